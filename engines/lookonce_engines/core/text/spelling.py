"""Compares names of classes and files, which people and systems spell in more than one way."""

import functools
import os
import unicodedata
from pathlib import Path

# Darknet spells six of COCO's classes as VOC does. These are COCO's own spellings.
RESPELLED = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "pottedplant": "potted plant",
    "diningtable": "dining table",
    "tvmonitor": "tv",
}


def normalise_name(name: str) -> str:
    """Return a name with single spaces, and with each accented letter as one character (macOS stores two)."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold_case(name: str) -> str:
    """Return a form of the name in which letter case and the encoding of accents make no difference."""
    return unicodedata.normalize("NFC", name).casefold()


def find_ignoring_case(path: Path) -> Path | None:
    """Return the file that Windows or macOS would open for this path, or None unless there is exactly one."""
    if path.exists():
        return path
    if path.parent == path:
        return None
    folder = find_ignoring_case(path.parent)
    if folder is None or not folder.is_dir():
        return None
    names = _names_in(folder, folder.stat().st_mtime_ns).get(fold_case(path.name), [])
    return folder / names[0] if len(names) == 1 else None


@functools.lru_cache(64)
def _names_in(folder: Path, changed_at: int) -> dict[str, list[str]]:
    """Return the names in a folder, grouped by their form without letter case.

    `changed_at` is the folder's modification time. It serves only as a key, so that a cached result is never stale.
    """
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():  # noqa: PTH208
        names.setdefault(fold_case(name), []).append(name)
    return names
