"""Runs a number of simulated cameras for a few seconds, and judges whether the machine keeps up with them."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookonce.cli.capacity.footage import Footage
from lookonce.cli.capacity.rtsp_server import AddressOf
from lookonce.pipeline import Pipeline
from lookonce.runtime.run import IncompleteRun
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import HOLD_SECONDS

_WARM_UP_SECONDS = 2
# Under --adaptive, cameras decode everything until they have learnt that their scenes are quiet. If that overloads the
# machine, they take turns at it, so the warm-up goes on for as long as frames are skipped.
_LEARNING_SECONDS = 8
_MAX_FURTHER_WARM_UPS = 8
_SPREAD_SECONDS = 2  # a usual keyframe interval; keyframes are much of a quiet camera's work
_TRIAL_SECONDS = 8
_MIN_RESULTS = 2  # of the slowest camera, for which a trial is made longer
_MIN_SHARE_OF_RATE = 0.95
_MAX_AGE_MS = 1000


class CapacityTrial(NamedTuple):
    """Holds the figures of a run with a certain number of cameras."""

    cameras: int
    lowest_rate: float  # results a second of the camera that got the fewest
    age_ms: int  # 95th percentile, from capture to result
    dropped: int  # frames without a result, as --rate intends for most
    postponed: int  # frames for which --adaptive wanted the network, and did not get it
    undecoded: int
    unrecorded: int
    cpu_cores: float
    decode_cores: float
    record_cores: float
    keeps_up: bool


class _Reading(NamedTuple):
    """Holds a run's totals at one moment."""

    at: float
    cpu_seconds: float
    stats: dict[str, Any]

    @property
    def undecoded(self) -> int:
        return sum(counts["undecoded"] for counts in self.stats["cameras"].values())

    def stage_seconds(self, stage: str) -> float:
        ms_per_frame = self.stats["stages"].get(stage, {}).get("ms_per_frame", 0)
        return float(ms_per_frame * self.stats["frames"] / 1000)


class _Measurement(NamedTuple):
    """Holds what a run did between the end of its warm-up and the end of the trial."""

    start: _Reading
    end: _Reading
    ages: list[float]  # of each result, in seconds
    dropped: Counter[str]  # the frames between one result and the next, for each camera that had a result

    @property
    def seconds(self) -> float:
        return self.end.at - self.start.at

    def counts(self, key: str) -> list[int]:
        """Return how much one of the cameras' counts has grown, for each camera."""
        at_the_end = self.end.stats["cameras"]
        return [at_the_end[name][key] - counts[key] for name, counts in self.start.stats["cameras"].items()]

    def stage_cores(self, stage: str) -> float:
        return (self.end.stage_seconds(stage) - self.start.stage_seconds(stage)) / self.seconds


def run_trial(
    settings: RunSettings,
    footage: Sequence[Footage],
    count: int,
    folder: Path,
    address_of: AddressOf,
) -> CapacityTrial:
    """Watch `count` cameras that play the `footage` in turn, with any recordings and clips in `folder`."""
    videos = [footage[number % len(footage)] for number in range(count)]
    spread = _SPREAD_SECONDS if settings.adaptive else 0
    cameras = tuple(video.camera(number, count, address_of, spread) for number, video in enumerate(videos))
    folders = {key: folder for key in ("record", "clips") if getattr(settings, key)}
    rates = [video.rate for video in videos]
    seconds = max(settings.duration or _TRIAL_SECONDS, _MIN_RESULTS / min(rates))
    measurement = _measure(settings.model_copy(update={"sources": cameras, "duration": None, **folders}), seconds)
    return _judge(measurement, rates, HOLD_SECONDS if settings.adaptive else 0)


def _measure(settings: RunSettings, seconds: float) -> _Measurement:
    """Run a pipeline. Another thread takes the readings, since an overloaded run may give no result for a while."""
    readings: list[_Reading] = []
    ages: list[float] = []
    dropped: Counter[str] = Counter()
    latest_frames: dict[str, int] = {}
    has_a_result = threading.Event()
    has_ended = threading.Event()

    def reading_after(pause: float) -> _Reading:
        has_ended.wait(pause)
        return _Reading(time.monotonic(), time.process_time(), pipeline.stats)

    def take_readings() -> None:
        has_a_result.wait()
        start = reading_after(_LEARNING_SECONDS if settings.adaptive else _WARM_UP_SECONDS)
        for _ in range(_MAX_FURTHER_WARM_UPS if settings.adaptive else 0):
            before = start
            start = reading_after(_WARM_UP_SECONDS)
            if start.undecoded == before.undecoded:
                break
        readings.append(start)
        readings.append(reading_after(seconds))
        pipeline.stop()

    with suppress(IncompleteRun), Pipeline(settings) as pipeline:  # losses are expected, since overload is the point
        reader = threading.Thread(target=take_readings)
        reader.start()
        try:
            for result in pipeline:
                has_a_result.set()
                is_measuring = len(readings) == 1
                if is_measuring and result.captured_at:
                    ages.append(time.time() - result.captured_at)
                    dropped[result.source] += max(0, result.frame - latest_frames.get(result.source, result.frame) - 1)
                latest_frames[result.source] = result.frame
        finally:
            has_a_result.set()
            has_ended.set()
            reader.join()
    start, end = readings
    return _Measurement(start, end, ages or [seconds], dropped)


def _judge(measurement: _Measurement, wanted_rates: Sequence[float], burst_seconds: float) -> CapacityTrial:
    """Return the trial's figures and its verdict. A camera's results may come in bursts, `burst_seconds` apart."""
    seconds = measurement.seconds
    results = np.add(measurement.counts("inferred"), measurement.counts("predicted")).tolist()
    age_ms = round(1000 * float(np.percentile(measurement.ages, 95)))
    postponed = sum(measurement.counts("postponed"))
    undecoded = sum(measurement.counts("undecoded"))
    unrecorded = sum(measurement.counts("unrecorded"))
    # The difference of the counts would not do for the dropped frames: some are under way at each reading.
    captured = zip(measurement.start.stats["cameras"], measurement.counts("captured"), strict=True)
    # One result, or one burst of them, may fall just outside the measurement.
    has_the_rates = all(
        count + max(1, rate * burst_seconds) >= _MIN_SHARE_OF_RATE * rate * seconds
        for count, rate in zip(results, wanted_rates, strict=True)
    )
    # Predicted results are nearly free, so any number of cameras would pass if the network could skip its frames.
    network_keeps_up = postponed <= (1 - _MIN_SHARE_OF_RATE) * sum(results)
    return CapacityTrial(
        cameras=len(wanted_rates),
        lowest_rate=round(min(results) / seconds, 2),
        age_ms=age_ms,
        dropped=sum(measurement.dropped.get(name, count) for name, count in captured),
        postponed=postponed,
        undecoded=undecoded,
        unrecorded=unrecorded,
        cpu_cores=round((measurement.end.cpu_seconds - measurement.start.cpu_seconds) / seconds, 2),
        decode_cores=round(measurement.stage_cores("camera decode"), 2),
        record_cores=round(measurement.stage_cores("camera record"), 2),
        keeps_up=has_the_rates and network_keeps_up and age_ms <= _MAX_AGE_MS and not (undecoded or unrecorded),
    )
