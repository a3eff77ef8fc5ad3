"""Sends segments, clips and snapshots, whole or in the ranges that a video player asks for."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from lookonce.history.videos.description import Role, StoredFile
from lookonce.history.videos.store import VideoStore

URL_FOLDERS: dict[Role, str] = {"clips": "clips", "record": "recordings"}

_MEDIA_TYPES = {"mp4": "video/mp4", "jpg": "image/jpeg"}
_RANGE = re.compile(r"bytes=(?:([0-9]{1,18})-([0-9]{0,18})|-([0-9]{1,18}))")
_CHUNK_BYTES = 2**19


def url_of(file: StoredFile) -> str:
    """Return the address of a file, relative to the page."""
    return f"{URL_FOLDERS[file.role]}/{quote(str(file))}"


def send_file(store: VideoStore, role: Role, request: Request) -> Response:
    """Send the video or the snapshot that the request's path names.

    Starlette's `FileResponse` cannot, since the file may be on another node of a cluster.
    """
    name = request.path_params["file"]
    try:
        media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
        file = store.open(StoredFile(role, request.path_params["folder"], name))
        size = file.seek(0, os.SEEK_END)
    except (KeyError, OSError):
        raise HTTPException(404) from None
    wanted = _RANGE.fullmatch(request.headers.get("range", ""))  # any other kind of range may be ignored
    start, end = _bounds(wanted, size) if wanted else (0, size)
    if wanted and start >= end:
        file.close()
        raise HTTPException(416, headers={"Content-Range": f"bytes */{size}"})
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    chunks = _chunks(file, start, start if request.method == "HEAD" else end)
    return StreamingResponse(chunks, 206 if wanted else 200, headers, media_type)


def _bounds(wanted: re.Match[str], size: int) -> tuple[int, int]:
    first, last, count_from_the_end = wanted.groups()
    if count_from_the_end:
        return max(0, size - int(count_from_the_end)), size
    return int(first), min(size, int(last) + 1) if last else size


def _chunks(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    with file:
        file.seek(start)
        while chunk := file.read(min(_CHUNK_BYTES, end - file.tell())):
            yield chunk
