"""Names of classes and files, which people and systems spell in more than one way."""

import functools
import os
import unicodedata
from pathlib import Path


def normalise_name(name: str) -> str:
    """With single spaces, and each accent as one character. macOS stores it as two."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold_case(name: str) -> str:
    """For comparing."""
    return unicodedata.normalize("NFC", name).casefold()


def find_ignoring_case(path: Path) -> Path | None:
    """The one file that Windows or macOS would open for this path."""
    if path.exists():
        return path
    folder = find_ignoring_case(path.parent) if path.parent != path else None
    names = (
        _names_in(folder, folder.stat().st_mtime_ns).get(fold_case(path.name), []) if folder and folder.is_dir() else []
    )
    return folder / names[0] if folder and len(names) == 1 else None


@functools.lru_cache(64)
def _names_in(folder: Path, changed_at: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():  # noqa: PTH208
        names.setdefault(fold_case(name), []).append(name)
    return names
