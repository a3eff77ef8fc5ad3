"""Times detectors against each other."""

from collections.abc import Sequence

from lookonce_engines.backends.engine import pictures_a_second
from lookonce_engines.core.pictures import Picture
from lookonce_engines.inference.detector import PictureDetector

_ROUNDS = 3
_SECONDS_A_ROUND = 0.25


def engine_speeds(detectors: Sequence[PictureDetector], example: Picture) -> list[float]:
    """Return how many pictures like the `example` each detector's engine takes a second, without decoding or resizing.

    The engines take turns and each keeps its best round, since other work on the machine only ever slows one down.
    """
    trials = []
    for detector in detectors:
        pixels, placement = detector.prepare(example)
        trials.append((detector.engines.load(placement.canvas), pixels))
    rounds = [
        [pictures_a_second(engine, pixels, _SECONDS_A_ROUND) for engine, pixels in trials] for _ in range(_ROUNDS)
    ]
    return [max(rates) for rates in zip(*rounds, strict=True)]
