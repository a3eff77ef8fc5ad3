"""Reads class names from a .names file, or from the one that a Darknet .data file points to."""

from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.text.spelling import find_ignoring_case, normalise_name

MAX_NAMES_MB = 10


def read_names(path: Path) -> tuple[str, ...]:
    """Return the class names in a .names file, one a line.

    Given a .data file, read the .names file that it points to.
    """
    if path.suffix.lower() == ".data":
        path = path_in_data_file(path, "names")
    names = map(normalise_name, read_text(path, MAX_NAMES_MB).splitlines())
    return tuple(name for name in names if name)


def data_file_entries(data_file: Path) -> dict[str, str]:
    """Return the `key = value` lines of a .data file. As in Darknet, the first value of a repeated key wins."""
    entries: dict[str, str] = {}
    for line in read_text(data_file, MAX_NAMES_MB).splitlines():
        key, _, value = line.partition("=")
        entries.setdefault(key.strip().lower(), value.strip().strip("\"'"))
    return entries


def path_in_data_file(data_file: Path, key: str) -> Path:
    """Return the existing file that a key of a .data file names."""
    written = data_file_entries(data_file).get(key)
    if not written:
        raise InputError(f"{data_file} has no `{key} = ...` line.")
    return find_moved(written, data_file)


def find_moved(written: str, named_in: Path) -> Path:
    """Return the existing path that is meant by `written`, a path in the file `named_in`, or raise InputError.

    It may have been written for another machine or working folder, as Darknet resolves paths from its own folder. So
    ever shorter endings of it are tried beside `named_in`.
    """
    path = Path(written.replace("\\", "/"))
    folder = named_in.parent
    tails = [folder.joinpath(*path.parts[start:]) for start in range(1, len(path.parts))]
    candidates = folder / path, folder.absolute().parent / path, *tails, path
    for candidate in candidates:
        if candidate.exists():
            return candidate
    for candidate in candidates:
        if found := find_ignoring_case(candidate):
            return found
    raise InputError(f"{named_in} names {written}, which is neither there nor beside that file.")
