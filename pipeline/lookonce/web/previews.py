"""Streams previews of the sources. They are made only while someone watches, and once for all viewers."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection
from urllib.parse import quote

from lookonce.web.view import View

BOUNDARY = "preview"
_MIN_PAUSE_SECONDS = 0.15
_REPEAT_SECONDS = 2  # an unchanged picture is sent again this often, so that silence means a dead connection
_PAUSE_PER_CPU_SECOND = 20  # so that previews take a twentieth of one core at most


class Previews:
    """Fetches the watched sources' previews from a `View` in rounds, and gives each viewer the new ones."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._viewers: Counter[str] = Counter()  # of each source
        self._pictures: dict[str, bytes] = {}
        self._round_ended = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def stream(self, names: Collection[str]) -> AsyncIterator[bytes]:
        """Yield these sources' previews as multipart JPEG. A slow viewer misses pictures, and holds up nobody else."""
        self._viewers.update(names)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._fetch_while_watched())
        sent: dict[str, bytes] = {}
        repeat_at = time.monotonic() + _REPEAT_SECONDS
        try:
            while True:
                await self._round_ended.wait()
                if time.monotonic() > repeat_at:
                    sent.clear()
                wanted = {name: self._pictures[name] for name in names if name in self._pictures}
                new = {name: picture for name, picture in wanted.items() if picture != sent.get(name)}
                sent |= new
                if new:
                    repeat_at = time.monotonic() + _REPEAT_SECONDS
                yield b"".join(_part(name, picture) for name, picture in new.items())
        finally:
            self._viewers -= Counter(names)

    async def _fetch_while_watched(self) -> None:
        while self._viewers:
            self._pictures, cpu_seconds = await asyncio.to_thread(self._fetch, set(self._viewers))
            self._round_ended.set()  # wakes the viewers that are waiting now
            self._round_ended.clear()
            await asyncio.sleep(max(_MIN_PAUSE_SECONDS, _PAUSE_PER_CPU_SECOND * cpu_seconds))
        self._pictures = {}

    def _fetch(self, names: set[str]) -> tuple[dict[str, bytes], float]:
        """Return the previews, and the CPU time that they took."""
        start = time.thread_time()
        pictures = self._view.previews(names)
        return pictures, time.thread_time() - start


def _part(name: str, picture: bytes) -> bytes:
    headers = f"Content-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\nX-Source: {quote(name, safe='')}"
    return f"--{BOUNDARY}\r\n{headers}\r\n\r\n".encode() + picture + b"\r\n"
