"""Downloads published files from their makers or a mirror. A file ends in .part until it has passed its checks."""

import logging
import os
import re
from collections.abc import Callable, Sequence, Sized
from pathlib import Path

from lookonce_engines import cache
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import MEGABYTE, sha256
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.names import MAX_NAMES_MB, read_names
from lookonce_engines.models.darknet.tree_files import read_tree
from lookonce_engines.models.darknet.weights import LONGEST_HEADER, check_weights
from lookonce_engines.models.zoo.transfer import fetch

log = logging.getLogger(__name__)

MIRROR_VARIABLE = "LOOKONCE_MIRROR"
_PLAIN_URL = re.compile(r"(https?|file)://[^@?#\s]+")

Check = Callable[[Path], object]  # raises `InputError` for a wrong file


def download_weights(urls: Sequence[str], checksum: str | None, graph: Graph, path: Path) -> None:
    """Save at `path` the first of these files that has the graph's number of weights, and any given SHA-256."""
    download(urls, path, 4 * graph.floats + LONGEST_HEADER, lambda draft: check_weights(draft, graph), checksum)


def download_tree(url: str, nodes: int, path: Path) -> None:
    """Save a tree file, and the names file beside it."""

    def save(suffix: str, read: Callable[[Path], Sized]) -> None:
        def check(draft: Path) -> None:
            if len(read(draft)) != nodes:
                raise InputError(f"it does not have {nodes} lines")

        download([url.removesuffix(".tree") + suffix], path.with_suffix(suffix), MAX_NAMES_MB * MEGABYTE, check)

    save(".tree", read_tree)
    save(".names", read_names)


def download(urls: Sequence[str], path: Path, max_bytes: int, check: Check, checksum: str | None = None) -> None:
    """Save at `path` the first of these files that passes `check` and has any given SHA-256, unless `path` exists.

    An interrupted download is kept, and the next call resumes it. Failures raise `InputError`, except that a file that
    cannot be written raises `OSError`, so that the cache can try another folder.
    """

    def check_with_checksum(draft: Path) -> None:
        check(draft)
        if checksum and sha256(draft) != checksum:
            raise InputError(f"its SHA-256 is not that of the published file, {checksum}")

    if path.exists():
        return
    draft = path.with_name(f"{path.name}.part")
    failures = []
    for url in _mirrored(urls):
        log.info(f"Downloading {url}")
        try:
            _fetch_checked(url, draft, max_bytes, check_with_checksum)
        except InputError as error:
            failures.append(f"From {url}: {str(error).rstrip('.')}.")
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        else:
            draft.replace(path)
            return
    if draft.exists():
        failures.append("The next try goes on from where this one stopped.")
    by_hand = cache.downloads_folder() / path.name
    raise InputError(f"The download failed. {' '.join(failures)} Get {urls[0]} another way and save it as {by_hand}")


def _mirrored(urls: Sequence[str]) -> Sequence[str]:
    """Return the file's address on the user's mirror if there is one, and otherwise its makers' addresses."""
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip()
    if not mirror:
        return urls
    if "://" not in mirror:
        mirror = Path(mirror).expanduser().resolve().as_uri()
    elif not _PLAIN_URL.fullmatch(mirror):  # it is not quoted, since it may hold a password
        raise InputError(f"{MIRROR_VARIABLE} must be a folder, or an http(s) URL with no user name, password or query.")
    file_name = urls[0].rpartition("/")[2]
    return [f"{mirror.rstrip('/')}/{file_name}"]


def _fetch_checked(url: str, draft: Path, max_bytes: int, check: Check) -> None:
    """Download what the partial file `draft` lacks, and check the whole. Delete it if the check fails."""
    had_start = draft.exists()
    fetch(url, draft, max_bytes)
    try:
        check(draft)
    except InputError:
        draft.unlink()
        if not had_start:
            raise
        _fetch_checked(url, draft, max_bytes, check)  # the fault may have been in the part from an earlier try
