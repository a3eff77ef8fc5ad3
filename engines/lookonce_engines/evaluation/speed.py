"""Times detectors against each other."""

from collections.abc import Sequence

from lookonce_engines.backends.engine import pictures_a_second
from lookonce_engines.core.pictures import Picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.inference.detector import PictureDetector

_ROUNDS = 3
_SECONDS_A_ROUND = 0.25


def engine_speeds(detectors: Sequence[PictureDetector], example: Picture) -> list[float]:
    """Return how many pictures like the `example` each detector's engine takes a second, without decoding or resizing.

    The time for the picture's tiles is included. The engines take turns and each keeps its best round, since other work
    on the machine only ever slows one down.
    """
    rounds = [[1 / _seconds_for(detector, example) for detector in detectors] for _ in range(_ROUNDS)]
    return [max(rates) for rates in zip(*rounds, strict=True)]


def _seconds_for(detector: PictureDetector, example: Picture) -> float:
    """Return the time that a fully busy engine needs for the `example` and its tiles."""
    pixels, placement = detector.prepare(example)
    engines = detector.engines
    seconds = 1 / pictures_a_second(engines.load(placement.canvas), pixels, _SECONDS_A_ROUND)
    if tiles := detector.tiles_of(example):
        tile = stretched(example.cropped(tiles[0]), engines.size, engines.model.info.channels)
        seconds += len(tiles) / pictures_a_second(engines.load(engines.size), tile, _SECONDS_A_ROUND)
    return seconds
