"""Downloads published weights and trees. A file gets its final name only once it has passed its checks.

It uses `urllib.request` because that follows the system's proxy settings, which urllib3 does not.
"""

import http.client
import logging
import os
import urllib.request
from collections.abc import Callable, Iterator, Sequence, Sized
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from lookonce_engines import cache
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import MEGABYTE, sha256
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.names import MAX_NAMES_MB, read_names
from lookonce_engines.models.darknet.tree_files import read_tree
from lookonce_engines.models.darknet.weights import LONGEST_HEADER, check_weights

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 20


def download_weights(urls: Sequence[str], checksum: str | None, graph: Graph, path: Path) -> None:
    """Save the first of these files that has the graph's number of weights, and the SHA-256 if one is known."""

    def check(draft: Path) -> None:
        check_weights(draft, graph)
        if checksum and sha256(draft) != checksum:
            raise InputError(f"its SHA-256 is not that of the published file, {checksum}")

    _download(urls, path, 4 * graph.floats + LONGEST_HEADER, check)


def download_tree(url: str, nodes: int, path: Path) -> None:
    """Save a tree file, and the names file beside it."""

    def fetch(suffix: str, read: Callable[[Path], Sized]) -> None:
        def check(draft: Path) -> None:
            if len(read(draft)) != nodes:
                raise InputError(f"it does not have {nodes} lines")

        _download([url.removesuffix(".tree") + suffix], path.with_suffix(suffix), MAX_NAMES_MB * MEGABYTE, check)

    fetch(".tree", read_tree)
    fetch(".names", read_names)


def _download(urls: Sequence[str], path: Path, max_bytes: int, check: Callable[[Path], object]) -> None:
    """Save at `path` the first of these files that passes `check`, unless `path` exists.

    It raises `OSError` only if the file cannot be written, so that the cache can offer another folder.
    """
    if path.exists():
        return
    draft = path.with_name(f"{path.name}.part")
    failures = []
    for url in urls:
        log.info(f"Downloading {url}")
        try:
            _fetch(url, draft, max_bytes)
            check(draft)
        except InputError as error:
            failures.append(f"From {url}: {str(error).rstrip('.')}.")
        else:
            draft.replace(path)
            return
        finally:
            draft.unlink(missing_ok=True)
    by_hand = cache.downloads_folder() / path.name
    raise InputError(f"The download failed. {' '.join(failures)} Get {urls[0]} another way and save it as {by_hand}")


def _fetch(url: str, path: Path, max_bytes: int) -> None:
    """Write a URL's content to a file, with a progress bar. It stops soon after `max_bytes`."""
    console = Console(stderr=True)
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    with (
        path.open("wb") as file,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("", total=max_bytes)
        for chunk in _chunks(url):
            file.write(chunk)
            bar.advance(task, len(chunk))
            if file.tell() > max_bytes:
                break
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave a damaged file under the final name


def _chunks(url: str) -> Iterator[bytes]:
    """Yield a URL's content in pieces. Network errors become `InputError`, to tell them from a full disk."""
    request = urllib.request.Request(url, headers={"User-Agent": "lookonce"})
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            chunk = response.read(_CHUNK_BYTES)
            if chunk.lstrip().lower().startswith((b"<!doctype", b"<html")):  # whatever its Content-Type says
                raise InputError("it is a web page")
            while chunk:
                yield chunk
                chunk = response.read(_CHUNK_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(str(error)) from None
