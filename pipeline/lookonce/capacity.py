"""How many cameras like a given one this machine can watch, found by running ever more replays of it."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookonce.camera_settings import CameraSettings
from lookonce.cameras.camera import MAX_CAMERAS
from lookonce.config import RunSettings
from lookonce.pipeline import Pipeline
from lookonce.video.sources import find_sources
from lookonce.video.video_file import VideoFile, open_video
from lookonce_engines.errors import InputError

_WARM_UP, _TRIAL_SECONDS, _SAMPLE_SECONDS = 2, 8, 10
_MIN_SHARE_OF_RATE = 0.95
_MAX_AGE_MS = 1000


class Trial(NamedTuple):
    cameras: int
    lowest_rate: float  # of any camera
    age_ms: int  # 95th percentile, from capture to result
    dropped: int  # frames that the network did not see, as --rate intends for most
    undecoded: int
    unrecorded: int
    cpu_cores: float
    decode_cores: float
    record_cores: float
    keeps_up: bool


class Capacity(NamedTuple):
    cameras: int
    rate: float
    recording: str | None
    trials: list[Trial]


def find_capacity(settings: RunSettings, announce: Callable[[int], object]) -> Capacity:
    if len(settings.sources) != 1:
        raise InputError("--cameras takes one source: a camera, or a video from one.")
    if settings.record and settings.record.is_file():
        raise InputError("With --cameras, --record names a folder. Nothing is left in it.")
    # On the disk that would be recorded to, since it may be what sets the limit.
    disk = settings.record and next(p for p in (settings.record, *settings.record.absolute().parents) if p.is_dir())
    with tempfile.TemporaryDirectory(prefix=".lookonce-", dir=disk) as scratch:
        source = settings.sources[0]
        clip = _file(source) if isinstance(source, str) else _sample(settings, Path(scratch))
        own = {} if isinstance(source, str) else source.model_dump(include={"rate", "conf", "iou"}, exclude_none=True)
        settings = settings.model_copy(update={"show": False, "jsonl": None, "stats": None, "frames": None, **own})
        with open_video(clip.origins[0]) as container:
            if not container.streams.video:
                raise InputError(f"{clip} has no video in it.")
            frame_rate = float(container.streams.video[0].average_rate or 25)
        rate, trials = min(settings.rate or frame_rate, frame_rate), []
        enough, too_many = 0, MAX_CAMERAS + 1
        while too_many - enough > 1:
            count = min(max(1, 2 * enough), MAX_CAMERAS) if too_many > MAX_CAMERAS else (enough + too_many) // 2
            announce(count)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                trials.append(_trial(settings, clip.origins[0].path, count, rate, Path(folder)))
            enough, too_many = (count, too_many) if trials[-1].keeps_up else (enough, count)
    return Capacity(enough, rate, settings.record_mode if settings.record else None, sorted(trials))


def _file(name: str) -> VideoFile:
    first, *others = find_sources([name])
    if others or not isinstance(first, VideoFile):
        raise InputError(f"--cameras needs a camera or one video, and {name} is neither.")
    return first


def _sample(settings: RunSettings, folder: Path) -> VideoFile:
    """A real camera would not serve so many connections, so a few seconds of it stand in."""
    changes = {"record": folder, "record_mode": "copy", "duration": _SAMPLE_SECONDS}
    unwanted = dict.fromkeys(("jsonl", "stats", "frames", "keep_days", "keep_gb", "show"))
    with Pipeline(settings.model_copy(update=changes | unwanted)) as pipeline:
        for _ in pipeline:
            pass
    return _file(str(max(folder.glob("*/*.mp4"), key=lambda path: path.stat().st_size)))


def _trial(settings: RunSettings, clip: Path, count: int, rate: float, folder: Path) -> Trial:
    cameras = tuple(CameraSettings.model_validate({"url": f"replay:{clip}", "name": str(n)}) for n in range(count))
    changes = {"sources": cameras, "record": settings.record and folder, "duration": None}
    seconds, ages = max(settings.duration or _TRIAL_SECONDS, 2 / rate), list[float]()
    readings: list[tuple[float, float, dict[str, Any]]] = []
    started, over = threading.Event(), threading.Event()

    def measure() -> None:
        started.wait()
        for pause in (_WARM_UP, seconds):
            over.wait(pause)
            readings.append((time.monotonic(), time.process_time(), pipeline.stats))
        pipeline.stop()

    with Pipeline(settings.model_copy(update=changes)) as pipeline, contextlib.ExitStack() as stack:
        (thread := threading.Thread(target=measure)).start()
        for step in (thread.join, over.set, started.set):
            stack.callback(step)
        for result in pipeline:
            started.set()
            if len(readings) == 1 and result.captured_at:
                ages.append(time.time() - result.captured_at)
    (start, cpu_before, before), (end, cpu_after, after) = readings

    def grown(key: str) -> list[int]:
        return [after["cameras"][name][key] - counts[key] for name, counts in before["cameras"].items()]

    def cores(stage: str) -> float:
        spent = [stats["stages"].get(stage, {}).get("ms_per_frame", 0) * stats["frames"] for stats in (before, after)]
        return round(float(spent[1] - spent[0]) / 1000 / (end - start), 2)

    lowest, age_ms = min(grown("inferred")), round(1000 * float(np.percentile(ages or [seconds], 95)))
    lost = sum(grown("undecoded")), sum(grown("unrecorded"))
    # One result may fall just outside the span.
    keeps_up = lowest + 1 >= _MIN_SHARE_OF_RATE * rate * (end - start) and age_ms <= _MAX_AGE_MS and not any(lost)
    return Trial(
        *(count, round(lowest / (end - start), 2), age_ms, sum(grown("captured")) - sum(grown("inferred")), *lost),
        *(round((cpu_after - cpu_before) / (end - start), 2), cores("camera decode"), cores("camera record"), keeps_up),
    )
