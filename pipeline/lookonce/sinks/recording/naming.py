"""Names the files of segments and clips, and recognises those that lookonce wrote."""

import contextlib
import itertools
import os
import re
import threading
from datetime import datetime
from pathlib import Path

_HEADER_BYTES = 16384  # the mark lies within these
_SUFFIX = re.compile(r"\.(mp4|jsonl|[0-9]+(\.clean)?\.jpg)$")

# A video is not on disk at first, and segments and clips may share a folder, so names are reserved here.
_reserved: set[str] = set()
_reserving = threading.Lock()


def reserve_name(folder: Path, captured_at: float) -> Path:
    """Return an unused path for a new video, named by its folder and the local time.

    No other video of this process gets the name until `release_name` is called.
    """
    stem = f"{folder.name}_{datetime.fromtimestamp(captured_at).astimezone():%Y-%m-%d_%H-%M-%S%z}"
    for number in itertools.count(1):
        path = folder / (f"{stem}.mp4" if number == 1 else f"{stem}_{number}.mp4")
        with _reserving:
            if path.name in _reserved:
                continue
            _reserved.add(path.name)
        if not any(map(os.path.lexists, (path, log_of(path), snapshot_of(path, 1)))):
            break
        release_name(path)
    return path


def release_name(video: Path) -> None:
    """Free a video's name that `reserve_name` has reserved."""
    with _reserving:
        _reserved.discard(video.name)


def log_of(video: Path) -> Path:
    """Return the path of the JSON Lines file beside a video."""
    return video.with_suffix(".jsonl")


def snapshot_of(video: Path, number: int) -> Path:
    """Return the path of one of a clip's snapshots, which count from 1."""
    return video.with_suffix(f".{number}.jpg")


def clean_frame_of(snapshot: Path) -> Path:
    """Return the path of the picture that shows a snapshot's frame with nothing drawn on it."""
    return snapshot.with_suffix(".clean.jpg")


def video_name_for(file_name: str) -> str | None:
    """Return the name of the video that a file of this name would belong to, or None for any other kind of file."""
    suffix = _SUFFIX.search(file_name)
    return f"{file_name[: suffix.start()]}.mp4" if suffix else None


def mark_for(video: Path) -> str:
    """Return the comment for a video's metadata, which shows that lookonce wrote it under this very file name."""
    return f"lookonce segment <{video.name}>"


def is_segment(path: Path) -> bool:
    """Say whether lookonce wrote this video under its present name. A renamed one counts as the user's own file."""
    with contextlib.suppress(OSError):
        if path.suffix == ".mp4" and path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return mark_for(path).encode() in file.read(_HEADER_BYTES)
    return False
