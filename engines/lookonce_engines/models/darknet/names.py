"""Class names, from a .names file or through a .data file."""

from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.text.spelling import find_ignoring_case, normalise_name

MAX_NAMES_MB = 10


def read_names(path: Path) -> tuple[str, ...]:
    if path.suffix.lower() == ".data":
        path = path_in_data_file(path, "names")
    return tuple(name for line in read_text(path, MAX_NAMES_MB).splitlines() if (name := normalise_name(line)))


def data_file_entries(data_file: Path) -> dict[str, str]:
    """The first value of a repeated key wins."""
    lines = (line.partition("=") for line in reversed(read_text(data_file, MAX_NAMES_MB).splitlines()))
    return {key.strip().lower(): value.strip().strip("\"'") for key, _, value in lines}


def path_in_data_file(data_file: Path, key: str) -> Path:
    if not (written := data_file_entries(data_file).get(key)):
        raise InputError(f"{data_file} has no `{key} = ...` line.")
    return find_moved(written, data_file)


def find_moved(written: str, named_in: Path) -> Path:
    """Find a path that was written for another working folder or machine.

    Darknet resolves paths from its own folder, so ever shorter tails are tried beside the file that names the path.
    """
    path = Path(written.replace("\\", "/"))
    folder = named_in.parent
    tails = [folder.joinpath(*path.parts[start:]) for start in range(1, len(path.parts))]
    candidates = folder / path, folder.absolute().parent / path, *tails, path
    if found := next(filter(Path.exists, candidates), None) or next(
        filter(None, map(find_ignoring_case, candidates)), None
    ):
        return found
    raise InputError(f"{named_in} names {written}, which is neither there nor beside that file.")
