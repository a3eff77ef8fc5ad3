"""Works out the paths that a run's settings imply."""

import hashlib
import os
from pathlib import Path

import platformdirs

from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.schema import RunSettings

# A path with one of these is meant as a file, also where lookonce cannot write that kind.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".ts", ".wmv", ".flv"}
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"}


def is_a_folder(record: Path) -> bool:
    """Say whether this value of `--record` names a folder rather than one file."""
    return record.is_dir() or record.suffix.lower() not in _VIDEO_SUFFIXES | _PICTURE_SUFFIXES


def state_folder(settings: RunSettings) -> Path:
    """Return the folder in which waiting events and open visits outlast a run."""
    return settings.queue or platformdirs.user_state_path("lookonce")


def history_path(settings: RunSettings) -> Path | None:
    """Return the file of the run's history, if it keeps one.

    The default one is named after the run's main output. So a later run finds it again, and an unrelated one does not.
    """
    if settings.history or not settings.web:
        return settings.history
    outputs = (segments_folder(settings), settings.clips, settings.events)
    owner = next((path for path in outputs if path and path != STANDARD_OUTPUT), Path.cwd())
    digest = hashlib.sha256(os.fsencode(os.path.realpath(owner))).hexdigest()[:16]
    return state_folder(settings) / f"history-{digest}.sqlite"


def segments_folder(settings: RunSettings) -> Path | None:
    """Return the folder of `--record`, unless that names one file."""
    return settings.record if settings.record and is_a_folder(settings.record) else None
