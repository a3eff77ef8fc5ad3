"""Counts what a run finds and how fast, in memory that does not grow with the run's length."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import psutil

from lookonce.media.frames import Frame, Item
from lookonce.runtime.base.threads import Stage

_LATENCY_STEP = 1.01  # latencies are counted in buckets one per cent wide
_MEMORY_SAMPLE_SECONDS = 0.25


class _Moment(NamedTuple):
    wall: float
    cpu: float


def _now() -> _Moment:
    return _Moment(time.perf_counter(), time.process_time())


class RunStatistics:
    """Counts a run's results, their boxes and their latency, and samples its memory."""

    def __init__(self) -> None:
        self.frames = 0
        self._inferred = 0
        self._crops = 0
        self._found: Counter[str] = Counter()
        self._latencies: Counter[int] = Counter()  # by bucket
        self._process = psutil.Process()
        self._peak_bytes = 0
        self._sampled_at = -math.inf
        self._first_read = math.inf
        self._cpu_at_start = time.process_time()
        self._end: _Moment | None = None

    @contextmanager
    def starting_up(self) -> Iterator[None]:
        """Leave out the CPU time that this thread spends in the block, on imports and on opening outputs."""
        start = time.thread_time()
        yield
        self._cpu_at_start += time.thread_time() - start

    def count(self, item: Item) -> None:
        """Count a frame that has its result."""
        if not isinstance(item, Frame) or item.has_failed:
            return
        now = time.perf_counter()
        self.frames += 1
        if item.measured:
            self._inferred += 1
        self._crops += item.crops
        self._found.update(item.detections.labels)
        self._first_read = min(self._first_read, item.read_at)
        self._latencies[round(math.log(now - item.read_at, _LATENCY_STEP))] += 1
        if now - self._sampled_at > _MEMORY_SAMPLE_SECONDS:
            self._sampled_at = now
            self._peak_bytes = max(self._peak_bytes, self._process.memory_info().rss)

    def finish(self) -> None:
        """Fix the end time of the run's statistics. Later calls change nothing."""
        self._end = self._end or _now()

    def summary(self, stages: Sequence[Stage], dropped: int) -> dict[str, Any]:
        """Return the figures so far, under the keys of `--stats`."""
        stages = [stage for stage in stages if stage.busy_seconds]  # the others only hand frames on
        end = self._end or _now()
        seconds = max(end.wall - self._first_read, 0)
        cpu_seconds = end.cpu - self._cpu_at_start
        busy = {stage.name: min(1, _ratio(stage.busy_seconds, stage.threads * seconds)) for stage in stages}
        return {
            "frames": self.frames,
            "inferred": self._inferred,
            "crops": self._crops,
            "dropped": dropped,
            "seconds": round(seconds, 4),
            "fps": round(_ratio(self.frames, seconds), 2),
            "found": dict(self._found.copy().most_common()),
            "latency_ms": {f"p{percent}": round(1000 * self._latency(percent), 1) for percent in (50, 95, 99)},
            "stages": {
                stage.name: {
                    "threads": stage.threads,
                    "ms_per_frame": round(1000 * _ratio(stage.busy_seconds, self.frames), 3),
                    "busy": round(busy[stage.name], 3),
                }
                for stage in stages
            },
            "bottleneck": max(busy, key=busy.__getitem__, default=None),
            "cpu_cores": round(_ratio(cpu_seconds, seconds), 2),
            "cpu_ms_per_frame": round(1000 * _ratio(cpu_seconds, self.frames), 2),
            "memory_mb": round(self._peak_bytes / 1e6),
        }

    def _latency(self, percent: int) -> float:
        """Return the given percentile of the results' latency, in seconds."""
        counts = self._latencies.copy()
        wanted = counts.total() * percent / 100
        reached = 0
        for bucket in sorted(counts):
            reached += counts[bucket]
            if reached >= wanted:
                return _LATENCY_STEP**bucket
        return 0.0


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
