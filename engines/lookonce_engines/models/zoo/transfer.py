"""Copies a URL's content into a file, with a progress bar, going on from whatever the file already holds.

It uses `urllib.request` because that follows the system's proxy settings, which urllib3 does not.
"""

import http.client
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from lookonce_engines.core.errors import InputError

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_MAX_CONNECTIONS = 5  # for one file


def fetch(url: str, path: Path, max_bytes: int) -> None:
    """Download what the file at `path` lacks, and stop soon after `max_bytes`.

    A broken transfer is resumed a few times, as long as each try adds something.
    The network's errors become `InputError`, to tell them from a full disk.
    """
    for connections in range(1, _MAX_CONNECTIONS + 1):
        size_before = _size(path)
        try:
            _fetch_rest(url, path, max_bytes)
            return
        except InputError:
            if _size(path) <= size_before or connections == _MAX_CONNECTIONS:
                raise


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(url: str, path: Path, max_bytes: int) -> None:
    """Make one request for what the file lacks. If the server sends the whole content instead, rewrite the file."""
    with _network_errors():
        response = _open(url, _size(path))
    with response:
        is_rest = response.status == HTTPStatus.PARTIAL_CONTENT
        start = _size(path) if is_rest else 0
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        chunk = _read(response)
        if not is_rest and chunk.lstrip().lower().startswith((b"<!doctype", b"<html")):  # whatever its Content-Type
            raise InputError("it is a web page")
        with path.open("ab" if is_rest else "wb") as file, _progress_bar() as bar:
            task = bar.add_task("", total=total, completed=start)
            while chunk and file.tell() <= max_bytes:
                file.write(chunk)
                bar.advance(task, len(chunk))
                chunk = _read(response)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave a damaged file under the final name
    if total is not None and _size(path) < min(total, max_bytes):
        raise InputError(f"the connection closed after {_size(path):,} of {total:,} bytes")


def _open(url: str, start: int) -> http.client.HTTPResponse:
    """Ask for the content from the byte `start` on, or for all of it if it has no such byte."""
    request = urllib.request.Request(url, headers={"User-Agent": "lookonce"})
    if start:
        request.add_header("Range", f"bytes={start}-")
    try:
        response: http.client.HTTPResponse = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return _open(url, 0)
        raise
    return response


def _read(response: http.client.HTTPResponse) -> bytes:
    with _network_errors():
        return response.read(_CHUNK_BYTES)


@contextmanager
def _network_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException) as error:  # `ValueError` is for a malformed address
        raise InputError(str(error)) from None


def _progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
