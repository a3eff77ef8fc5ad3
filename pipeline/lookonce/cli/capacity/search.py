"""Searches for the largest number of cameras that the machine keeps up with."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lookonce.cli.capacity.footage import Footage, footage_of
from lookonce.cli.capacity.rtsp_server import AddressOf, can_be_served, serving
from lookonce.cli.capacity.trial import CapacityTrial, run_trial
from lookonce.events.receivers import RECEIVER_KEYS
from lookonce.runtime.cameras.reader import copies_packets
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import MAX_CAMERAS
from lookonce_engines.core.errors import InputError

# A trial must not reach the user's own files and receivers, or end early.
_TURNED_OFF = ("show", "jsonl", "stats", "frames", "keep_days", "keep_gb", "events", "alert_log", "web")


class CameraCapacity(NamedTuple):
    """Says how many cameras the machine can watch, at which rate of results, and with which mode of recording."""

    cameras: int
    rate: float
    recording: str | None
    trials: list[CapacityTrial]


def find_capacity(settings: RunSettings, on_trial: Callable[[int], object]) -> CameraCapacity:
    """Find how many cameras like the settings' sources can be watched. `on_trial` gets each count before its trial."""
    if not settings.sources:
        raise InputError("--cameras needs a camera, or a video from one.")
    if settings.record and settings.record.is_file():
        raise InputError("With --cameras, --record names a folder. Nothing is left in it.")
    turned_off = dict.fromkeys((*_TURNED_OFF, *RECEIVER_KEYS))
    settings = settings.model_copy(update={**turned_off, "track": settings.tracks})
    # The trials write to the disk that would be recorded to, since it may be what sets the limit.
    disk = _nearest_folder(settings.record) if settings.record else None
    trials = []
    with tempfile.TemporaryDirectory(prefix=".lookonce-", dir=disk) as scratch:
        footage = [footage_of(source, settings, Path(scratch, str(n))) for n, source in enumerate(settings.sources)]
        with playing(footage) as address_of:

            def keeps_up(count: int) -> bool:
                on_trial(count)
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    trials.append(run_trial(settings, footage, count, Path(folder), address_of))
                return trials[-1].keeps_up

            cameras = largest_passing(keeps_up, MAX_CAMERAS)
    recording = None
    if settings.record:
        is_copied = all(
            copies_packets(settings, "detect_url" in each.videos, bool(each.camera_settings.get("blur", settings.blur)))
            for each in footage
        )
        recording = "copy" if is_copied else settings.record_mode
    return CameraCapacity(cameras, min(video.rate for video in footage), recording, sorted(trials))


@contextmanager
def playing(footage: Sequence[Footage]) -> Iterator[AddressOf]:
    """Yield a function that gives a camera's address for a video and a start: RTSP if it can be, or else a replay."""
    served = [video for each in footage for video in each.videos.values() if can_be_served(video)]
    with serving(served) as rtsp_address:

        def address_of(video: Path, start: float, delay: float = 0) -> str:
            return rtsp_address(video, start, delay) if video in served else f"replay:{video}"

        yield address_of


def largest_passing(passes: Callable[[int], bool], limit: int) -> int:
    """Return the largest count up to `limit` that passes, or 0. The count doubles until one fails, and then bisects."""
    passed = 0
    failed = limit + 1
    while failed - passed > 1:
        has_failed = failed <= limit
        count = (passed + failed) // 2 if has_failed else min(max(1, 2 * passed), limit)
        if passes(count):
            passed = count
        else:
            failed = count
    return passed


def _nearest_folder(path: Path) -> Path:
    """Return the path itself if it is a folder, and otherwise its nearest parent that exists."""
    return next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())
