"""How many cameras like the given ones this machine can watch, found by running ever more replays of them."""

import contextlib
import operator
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from lookonce.pipeline import Pipeline
from lookonce.runtime.run import IncompleteRun
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import MAX_CAMERAS
from lookonce.sources.files.base import FileSource
from lookonce.sources.files.finding import find_sources
from lookonce.sources.files.video import open_video
from lookonce_engines.core.errors import InputError

_WARM_UP, _TRIAL_SECONDS, _SAMPLE_SECONDS = 2, 8, 10
_SLOWEST_START_SECONDS = 60
_MIN_SHARE_OF_RATE = 0.95
_MAX_AGE_MS = 1000
_UNWANTED = ("show", "jsonl", "stats", "frames", "keep_days", "keep_gb", "events", "mqtt", "webhook", "web")


class Trial(NamedTuple):
    cameras: int
    lowest_rate: float  # of any camera
    age_ms: int  # 95th percentile, from capture to result
    dropped: int  # frames without a result, as --rate intends for most
    postponed: int  # frames for which --adaptive wanted the network, and did not get it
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


class _Clip(NamedTuple):
    path: Path
    seconds: float
    rate: float  # of results that a camera like it is to get
    settings: dict[str, Any]


def find_capacity(settings: RunSettings, announce: Callable[[int], object]) -> Capacity:
    """Of several sources, the cameras take each in turn."""
    if not settings.sources:
        raise InputError("--cameras needs a camera, or a video from one.")
    if settings.record and settings.record.is_file():
        raise InputError("With --cameras, --record names a folder. Nothing is left in it.")
    # On the disk that would be recorded to, since it may be what sets the limit.
    disk = settings.record and next(p for p in (settings.record, *settings.record.absolute().parents) if p.is_dir())
    settings = settings.model_copy(update={**dict.fromkeys(_UNWANTED), "track": settings.tracks})
    with tempfile.TemporaryDirectory(prefix=".lookonce-", dir=disk) as scratch:
        clips = [_clip(source, settings, Path(scratch, str(n))) for n, source in enumerate(settings.sources)]
        trials, enough, too_many = [], 0, MAX_CAMERAS + 1
        while too_many - enough > 1:
            count = min(max(1, 2 * enough), MAX_CAMERAS) if too_many > MAX_CAMERAS else (enough + too_many) // 2
            announce(count)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                trials.append(_trial(settings, clips, count, Path(folder)))
            enough, too_many = (count, too_many) if trials[-1].keeps_up else (enough, count)
    recording = settings.record_mode if settings.record else None
    return Capacity(enough, min(clip.rate for clip in clips), recording, sorted(trials))


def _clip(source: str | CameraSettings, settings: RunSettings, folder: Path) -> _Clip:
    video = _file(source) if isinstance(source, str) else _sample(source, settings, folder)
    given = () if isinstance(source, str) else source.model_fields_set & {"rate", "conf", "iou", *Areas.model_fields}
    own = {key: getattr(source, key) for key in given}
    with open_video(video.origins[0]) as container:
        if not container.streams.video:
            raise InputError(f"{video} has no video in it.")
        rate, seconds = float(container.streams.video[0].average_rate or 25), (container.duration or 0) / av.time_base
    limit = None if settings.adaptive else own.get("rate", settings.rate)
    return _Clip(video.origins[0].path, seconds, min(limit or rate, rate), own)


def _file(name: str) -> FileSource:
    first, *others = find_sources([name])
    if others or not first.is_video_file:
        raise InputError(f"--cameras needs a camera or one video, and {name} is neither.")
    return first


def _sample(camera: CameraSettings, settings: RunSettings, folder: Path) -> FileSource:
    """A real camera would not serve so many connections, so a few seconds of it stand in."""
    changes = {
        "sources": (camera,),
        "record": folder,
        "record_mode": "copy",
        "duration": _SAMPLE_SECONDS + _SLOWEST_START_SECONDS,
        "clips": None,
        "rate": None,
    }
    with Pipeline(settings.model_copy(update=changes)) as pipeline:
        first_time = None
        for result in pipeline:
            first_time = result.time if first_time is None else first_time
            if result.time - first_time >= _SAMPLE_SECONDS:
                break
    return _file(str(max(folder.glob("*/*.mp4"), key=lambda path: path.stat().st_size)))


def _replay(clip: _Clip, number: int, count: int) -> CameraSettings:
    """Each starts at another place, so that together they show the whole clip, and are not all busy at once."""
    place = {"url": f"replay:{clip.path}", "name": str(number), "start": clip.seconds * number / count}
    return CameraSettings.model_validate(place | clip.settings)


def _trial(settings: RunSettings, clips: Sequence[_Clip], count: int, folder: Path) -> Trial:
    clips = [clips[number % len(clips)] for number in range(count)]
    cameras = tuple(_replay(clip, number, count) for number, clip in enumerate(clips))
    folders = {key: folder for key in ("record", "clips") if getattr(settings, key)}
    changes = {"sources": cameras, "duration": None, **folders}
    seconds, ages = max(settings.duration or _TRIAL_SECONDS, *(2 / clip.rate for clip in clips)), list[float]()
    readings: list[tuple[float, float, dict[str, Any]]] = []
    started, over = threading.Event(), threading.Event()

    def measure() -> None:
        started.wait()
        for pause in (_WARM_UP, seconds):
            over.wait(pause)
            readings.append((time.monotonic(), time.process_time(), pipeline.stats))
        pipeline.stop()

    with (
        contextlib.suppress(IncompleteRun),  # overload is the point
        Pipeline(settings.model_copy(update=changes)) as pipeline,
        contextlib.ExitStack() as stack,
    ):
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

    results = np.add(grown("inferred"), grown("predicted")).tolist()
    age_ms = round(1000 * float(np.percentile(ages or [seconds], 95)))
    lost = sum(grown("undecoded")), sum(grown("unrecorded"))
    # One result may fall just outside the span.
    wanted = (_MIN_SHARE_OF_RATE * clip.rate * (end - start) - 1 for clip in clips)
    keeps_up = all(map(operator.ge, results, wanted)) and age_ms <= _MAX_AGE_MS and not any(lost)
    # Predictions are nearly free, so any number would pass if the network were not held to its part.
    postponed = sum(grown("postponed"))
    keeps_up &= postponed <= (1 - _MIN_SHARE_OF_RATE) * sum(results)
    counts = sum(grown("captured")) - sum(results), postponed, *lost
    used = round((cpu_after - cpu_before) / (end - start), 2), cores("camera decode"), cores("camera record")
    return Trial(count, round(min(results) / (end - start), 2), age_ms, *counts, *used, keeps_up)
