"""Measures what each camera asks of the worker that watches it."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from lookonce.cluster.assignment import CameraCost
from lookonce.runtime.base.health import UP
from lookonce.runtime.cameras.reader import CameraReader

_PERIOD_SECONDS = 10


class _Usage(NamedTuple):
    """Holds a camera's totals at one moment."""

    at: float
    cpu_seconds: float
    wanted_frames: int


class CostMeter:
    """Turns the cameras' running totals into costs, once every ten seconds for each camera."""

    def __init__(self) -> None:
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
                costs[name] = _cost_between(start, now, reader.camera.settings.rate)
                start = now
            period_starts[name] = start
        self._period_starts = period_starts
        return costs


def _usage_of(reader: CameraReader) -> _Usage:
    # These are the frames that need the network. Those that get it would be too few on an overloaded worker.
    counts = reader.camera.counts
    wanted_frames = counts.inferred + counts.postponed if reader.pacer else counts.captured
    return _Usage(time.monotonic(), reader.cpu_seconds, wanted_frames)


def _cost_between(start: _Usage, end: _Usage, max_rate: float | None) -> CameraCost:
    seconds = end.at - start.at
    cores = (end.cpu_seconds - start.cpu_seconds) / seconds
    rate = (end.wanted_frames - start.wanted_frames) / seconds
    return CameraCost(cores, min(rate, max_rate or rate))
