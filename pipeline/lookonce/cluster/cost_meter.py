"""Measures what each camera asks of the worker that watches it."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from lookonce.cluster.assignment import CameraCost
from lookonce.runtime.base.health import UP
from lookonce.runtime.cameras.reader import CameraReader
from lookonce_engines.inference.pool import EnginePool

_PERIOD_SECONDS = 10


class _Usage(NamedTuple):
    """Holds a camera's totals at one moment."""

    at: float
    cpu_seconds: float
    wanted_frames: int
    inferred_frames: int
    crops: int


class CostMeter:
    """Turns the cameras' running totals into costs, once every ten seconds for each camera."""

    def __init__(self, engines: EnginePool, seconds_a_picture: float) -> None:
        """Take the run's own `engines`, and their seconds for a picture. All rates are in pictures of that model."""
        self._engines = engines
        self._seconds_a_picture = seconds_a_picture
        self._period_starts: dict[str, _Usage] = {}

    def new_costs(self, readers: Iterable[CameraReader]) -> dict[str, CameraCost]:
        """Return the cost of each camera that has been up for a whole period since its last cost."""
        costs = {}
        period_starts = {}
        for reader in readers:
            if reader.camera.state != UP:
                continue
            name = reader.camera.name
            now = _usage_of(reader)
            start = self._period_starts.get(name, now)
            if now.at - start.at >= _PERIOD_SECONDS:
                cost = _cost_between(start, now, reader.camera.settings.rate)
                costs[name] = cost._replace(rate=cost.rate * self._slowness_of(reader.detector.engines))
                start = now
            period_starts[name] = start
        self._period_starts = period_starts
        return costs

    def _slowness_of(self, engines: EnginePool) -> float:
        """Return how many times as long these engines take for a picture as the run's model does."""
        return 1 if engines is self._engines else engines.seconds_a_picture / self._seconds_a_picture


def _usage_of(reader: CameraReader) -> _Usage:
    # Count the frames that need the network, and not those that get it, which are too few on an overloaded worker.
    counts = reader.camera.counts
    wanted_frames = counts.inferred + counts.postponed if reader.pacer else counts.captured
    return _Usage(time.monotonic(), reader.cpu_seconds, wanted_frames, counts.inferred, reader.crops)


def _cost_between(start: _Usage, end: _Usage, max_rate: float | None) -> CameraCost:
    seconds = end.at - start.at
    cores = (end.cpu_seconds - start.cpu_seconds) / seconds
    rate = (end.wanted_frames - start.wanted_frames) / seconds
    crops_a_frame = (end.crops - start.crops) / max(1, end.inferred_frames - start.inferred_frames)
    return CameraCost(cores, min(rate, max_rate or rate) * (1 + crops_a_frame))
