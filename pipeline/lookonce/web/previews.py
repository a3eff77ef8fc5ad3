"""Makes previews while someone watches, once for all viewers."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection
from urllib.parse import quote

from lookonce.web.view import View

BOUNDARY = "preview"
_LEAST_PAUSE = 0.15
_PAUSE_FOR_WORK = 20  # times the CPU time of a round, so that watching takes a twentieth of one core at most


class Previews:
    def __init__(self, view: View) -> None:
        self._view, self._wanted, self._pictures = view, Counter[str](), dict[str, bytes]()
        self._round = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def stream(self, names: Collection[str]) -> AsyncIterator[bytes]:
        """Multipart JPEG. A viewer that is slow misses pictures, and holds up nobody else."""
        self._wanted.update(names)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._make())
        sent: dict[str, bytes] = {}
        try:
            while True:
                await self._round.wait()
                fresh = {name: p for name in names if (p := self._pictures.get(name)) and p != sent.get(name)}
                sent |= fresh
                yield b"".join(_part(name, picture) for name, picture in fresh.items())
        finally:
            self._wanted -= Counter(names)

    async def _make(self) -> None:
        while self._wanted:
            self._pictures, seconds = await asyncio.to_thread(self._timed_round, set(self._wanted))
            self._round.set()
            self._round.clear()
            await asyncio.sleep(max(_LEAST_PAUSE, _PAUSE_FOR_WORK * seconds))
        self._pictures = {}

    def _timed_round(self, names: set[str]) -> tuple[dict[str, bytes], float]:
        start = time.thread_time()
        return self._view.previews(names), time.thread_time() - start


def _part(name: str, picture: bytes) -> bytes:
    headers = f"Content-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\nX-Source: {quote(name, safe='')}"
    return f"--{BOUNDARY}\r\n{headers}\r\n\r\n".encode() + picture + b"\r\n"
