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
    """Return the picture that a path or URL in a label file means, or None if none of the `folders` has it.

    The longest ending of `written` that exists in one of the folders wins.
    """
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
    """Return a file's stem without what an upload or export may change: a prefix, URL escapes, case and spaces.

    A picture and its label file then have the same stem again.
    """
    return fold_case(_UPLOAD_PREFIX.sub("", unquote(stem))).replace(" ", "_")


def renamed_pairs(label_stems: Set[str], picture_stems: Set[str]) -> dict[str, str]:
    """Map the stems of label files to the stems of their pictures, where the two are not spelled alike.

    They may differ in letter case, as on Windows and macOS, or by what an upload did to the name. A label file is left
    out unless exactly one picture can be meant.
    """
    spare_labels = label_stems - picture_stems
    spare_pictures = picture_stems - label_stems
    namesakes = Counter(map(original_stem, spare_labels | spare_pictures))
    pictures = {original_stem(stem): stem for stem in spare_pictures}
    originals = {stem: original_stem(stem) for stem in spare_labels}
    return {stem: pictures[name] for stem, name in originals.items() if name in pictures and namesakes[name] == 2}


def _candidates(written: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Yield the files that a written path may mean: ever shorter endings of each of its spellings, in each folder."""
    for spelling in _spellings(written):
        parts = Path(spelling.replace("\\", "/")).parts
        for start in range(len(parts)):
            yield from (folder.joinpath(*parts[start:]) for folder in folders)


def _spellings(written: str) -> Iterator[str]:
    """Yield a path or URL as written, then without its query, URL-decoded, and without Label Studio's upload prefix."""
    yield written
    # Label Studio's local storage has /data/local-files/?d=PATH. Any other query is a signature.
    address, _, query = written.partition("?")
    path = query.removeprefix("d=") if query.startswith("d=") else address
    folder, slash, name = unquote(path).replace("\\", "/").rpartition("/")
    others = (path, unquote(path), folder + slash + _UPLOAD_PREFIX.sub("", name))
    yield from (spelling for spelling in dict.fromkeys(others) if spelling != written)
