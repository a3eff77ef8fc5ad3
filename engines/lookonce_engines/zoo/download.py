"""Fetches published weights and trees into the cache, once."""

import http.client
import logging
import urllib.request
from collections.abc import Callable, Sized
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from lookonce_engines import cache
from lookonce_engines.darknet.graph import Graph
from lookonce_engines.darknet.names import MAX_NAMES_MB, read_names
from lookonce_engines.darknet.tree_files import read_tree
from lookonce_engines.darknet.weights import LONGEST_HEADER, check_weights
from lookonce_engines.errors import InputError
from lookonce_engines.files import MEGABYTE

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 20


def download_weights(url: str, graph: Graph, path: Path) -> None:
    """Only a file with exactly the graph's number of weights gets the name `path`."""
    _download(url, path, 4 * graph.floats + LONGEST_HEADER, lambda draft: check_weights(draft, graph))


def download_tree(url: str, nodes: int, path: Path) -> None:
    """And the names file beside it."""

    def fetch(suffix: str, read: Callable[[Path], Sized]) -> None:
        def check(draft: Path) -> None:
            if len(read(draft)) != nodes:
                raise InputError(f"it does not have {nodes} lines")

        if not (target := path.with_suffix(suffix)).exists():
            _download(url.removesuffix(".tree") + suffix, target, MAX_NAMES_MB * MEGABYTE, check)

    fetch(".tree", read_tree)
    fetch(".names", read_names)


def _download(url: str, path: Path, most_bytes: int, check: Callable[[Path], object]) -> None:
    with cache.locked(path):
        if path.exists():  # another process fetched it meanwhile
            return
        log.info(f"Downloading {url}")
        draft = path.with_name(f"{path.name}.part")
        try:
            _fetch(url, draft, most_bytes)
            check(draft)
            draft.replace(path)
        except (OSError, http.client.HTTPException, InputError) as error:
            raise InputError(
                f"The download failed: {str(error).rstrip('.')}. Get {url} another way and save it as {path}"
            ) from None
        finally:
            draft.unlink(missing_ok=True)


def _fetch(url: str, path: Path, most_bytes: int) -> None:
    console = Console(stderr=True)
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    request = urllib.request.Request(url, headers={"User-Agent": "lookonce"})
    with (
        urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response,
        path.open("wb") as file,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("", total=most_bytes)
        while file.tell() <= most_bytes and (chunk := response.read(_CHUNK_BYTES)):
            bar.advance(task, file.write(chunk))
