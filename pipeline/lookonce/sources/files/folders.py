"""Finds the pictures and videos in a folder, and says what else it passes over."""

import logging
from collections import Counter
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import PICTURE_SUFFIXES, find_files

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    (
        *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".flv", ".ogv"),
        *(".mpg", ".mpeg", ".mpe", ".vob", ".mod", ".tod", ".ts", ".mts", ".m2ts", ".m2t", ".wmv", ".asf", ".mxf"),
        *(".dv", ".rm", ".rmvb", ".nut", ".y4m", ".gif"),
        # Bare streams and Dahua's format, as cameras and recorders export them.
        *(".264", ".h264", ".avc", ".265", ".h265", ".hevc", ".m1v", ".m2v", ".mjpg", ".mjpeg", ".ivf", ".obu", ".dav"),
    )
)
_MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
_OWN_LOG_SUFFIX = ".jsonl"
_LEFT_BY_DESKTOPS = ("thumbs.db", "desktop.ini")
_KINDS_NAMED = 8  # in the message about what was skipped


def media_in(folder: Path, leave_out: Path | None = None) -> list[Path]:
    """Return the pictures and videos under `folder`, but for those under `leave_out`, and log what is skipped."""
    others: list[Path] = []
    paths = find_files(folder, _MEDIA_SUFFIXES, others.append)
    if leave_out is not None and folder.resolve() in leave_out.resolve().parents and leave_out.is_dir():
        inner = folder / leave_out.resolve().relative_to(folder.resolve())
        paths = [path for path in paths if not path.is_relative_to(inner)]
        others = [path for path in others if not path.is_relative_to(inner)]
    skipped = _summary(Counter(filter(None, map(_kind_of, others))))
    if not paths:
        raise InputError(f"{folder} has no pictures or videos in it. {skipped}".rstrip())
    if skipped:
        log.warning(f"{folder}: {skipped}")
    return paths


def _kind_of(path: Path) -> str | None:
    """Return the word under which a skipped entry is counted, or None if nobody would expect it to be read."""
    suffix = path.suffix.lower()
    is_hidden = path.name.startswith(".")
    if path.is_dir():
        if is_hidden:
            return "hidden folder"
        return "linked folder" if path.is_symlink() else "unreadable folder"
    if is_hidden:
        # macOS writes a ._NAME beside each file that it copies to another system's disk.
        return "hidden" if suffix in _MEDIA_SUFFIXES and not path.name.startswith("._") else None
    if suffix == _OWN_LOG_SUFFIX or path.name.lower() in _LEFT_BY_DESKTOPS:
        return None
    if suffix == ".json" and path.with_suffix(".jpg").is_file():  # it describes that picture, as a correction's does
        return None
    return suffix or "without a suffix"


def _summary(kinds: Counter[str]) -> str:
    if not kinds:
        return ""
    counts = [f"{count} {kind}" for kind, count in kinds.most_common(_KINDS_NAMED)]
    if len(kinds) > _KINDS_NAMED:
        counts.append("others")
    return f"Skipped {kinds.total()} ({', '.join(counts)}). To have one read, name it as a source."
