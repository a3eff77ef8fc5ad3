"""Finds pictures by the names that labelling tools wrote for them, such as addresses or another machine's paths."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from urllib.parse import unquote

from lookonce_engines.core.text.spelling import find_ignoring_case, fold_case

# Label Studio puts eight hex digits before the name of a picture that it stores or downloads.
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:-|__))+")


def find_picture(written: str, folders: Sequence[Path]) -> Path | None:
    """Return the picture in one of the folders whose path shares the longest ending with the written one."""
    for candidate in _candidates(written, folders):
        if os.path.isfile(candidate):  # noqa: PTH113  # Path's own raises for an address too long to be a name
            return candidate
    for candidate in _candidates(written, folders):
        try:
            found = find_ignoring_case(candidate)
            if found and found.is_file():
                return found
        except (OSError, ValueError):  # no file can have such a name
            continue
    return None


def original_stem(stem: str) -> str:
    """Return what a picture's stem and its label file's have in common after an upload and an export."""
    return fold_case(_UPLOAD_PREFIX.sub("", unquote(stem))).replace(" ", "_")


def renamed_pairs(label_stems: Set[str], picture_stems: Set[str]) -> dict[str, str]:
    """Return the picture of each label file that has no exact namesake, where only one can be meant.

    They may differ in letter case, as on Windows and macOS, or by what an upload did to the name.
    """
    spare_labels = label_stems - picture_stems
    spare_pictures = picture_stems - label_stems
    namesakes = Counter(map(original_stem, spare_labels | spare_pictures))
    pictures = {original_stem(stem): stem for stem in spare_pictures}
    originals = {stem: original_stem(stem) for stem in spare_labels}
    return {stem: pictures[name] for stem, name in originals.items() if name in pictures and namesakes[name] == 2}


def _candidates(written: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Yield the paths that may be meant: ever shorter endings of each spelling, in each of the folders."""
    for spelling in _spellings(written):
        parts = Path(spelling.replace("\\", "/")).parts
        for start in range(len(parts)):
            yield from (folder.joinpath(*parts[start:]) for folder in folders)


def _spellings(written: str) -> Iterator[str]:
    """Yield the path as it is written, then without its query, URL-decoded, and without an upload's prefix."""
    yield written
    # Label Studio's local storage has /data/local-files/?d=PATH. Any other query is a signature.
    address, _, query = written.partition("?")
    path = query.removeprefix("d=") if query.startswith("d=") else address
    folder, slash, name = unquote(path).replace("\\", "/").rpartition("/")
    others = (path, unquote(path), folder + slash + _UPLOAD_PREFIX.sub("", name))
    yield from (spelling for spelling in dict.fromkeys(others) if spelling != written)
