"""Gives a live video's muxer a file that is always either absent or playable, whatever the disk does."""

import contextlib
import copy
import io
import os
from pathlib import Path

from lookonce.runtime.base.line_file import is_at

# What begins the first stretch of pictures in each container: an MP4's fragment, and a Matroska cluster.
_FIRST_PICTURES = {"mp4": b"moof", "matroska": b"\x1f\x43\xb6\x75"}
_HEADER_BYTES = 16384


class VideoTarget:
    """Serves as a muxer's file. It holds the bytes in memory until they can be played, and then writes them to disk.

    PyAV cannot cleanly pass on errors from `write` and `seek`, so they raise none, and `commit` raises them later.
    After the first error nothing more is written, since the muxer would go on to rewrite the header for an index that
    is not there.
    """

    def __init__(self, path: Path, container_format: str, may_replace: bool) -> None:
        self.path = path
        self._first_pictures = _FIRST_PICTURES[container_format]
        self._may_replace = may_replace
        self._memory = io.BytesIO()
        self._file: io.FileIO | None = None
        # Only copies of the error are kept and raised. Its traceback would hold frames in a reference cycle.
        self._error: OSError | None = None
        self._is_abandoned = False
        self._position = 0
        self._size = 0
        self._committed_size = 0

    @property
    def is_on_disk(self) -> bool:
        """Say whether the file has been made."""
        return self._committed_size > 0

    @property
    def has_moved(self) -> bool:
        """Say whether the file has been renamed or removed while it was open."""
        return self._file is not None and not is_at(self._file, self.path)

    @property
    def is_deleted(self) -> bool:
        """Say whether the open file has been deleted, as opposed to renamed."""
        return self._file is not None and os.fstat(self._file.fileno()).st_nlink == 0

    def write(self, content: bytes) -> int:
        """Take bytes from the muxer."""
        if not (self._error or self._is_abandoned):
            try:
                _write_all(self._file or self._memory, content, self._position)
            except OSError as error:
                # The muxer goes back only at its very end, to point at the index. The fragments play without that.
                if self._position >= self._committed_size:
                    self._error = copy.copy(error)
        self._position += len(content)
        self._size = max(self._size, self._position)
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move the place at which the muxer writes."""
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def tell(self) -> int:
        """Return the place at which the muxer writes."""
        return self._position

    def commit(self) -> bool:
        """Create the file once it would be playable, and say whether it has grown since the last call.

        Raises the error of any earlier write that has failed.
        """
        if self._file is None and self._first_pictures in self._memory.getvalue()[:_HEADER_BYTES]:
            self._move_to_disk()
        if self._error:
            raise copy.copy(self._error)
        if self._file is None or self._size == self._committed_size:
            return False
        self._committed_size = self._size
        return True

    def abandon(self) -> None:
        """Ignore all further writes, so that the file ends where it was at the last `commit`."""
        self._is_abandoned = True

    def close(self) -> None:
        """Close the file. After an error, cut it back to its last whole fragment, or remove it if it has none."""
        if self._file is None:
            return
        with contextlib.suppress(OSError), self._file:
            if self._error or self._is_abandoned:
                self._file.truncate(self._committed_size)
        self._file = None
        if not self.is_on_disk:
            with contextlib.suppress(OSError):
                self.path.unlink()

    def _move_to_disk(self) -> None:
        if self._error:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = io.FileIO(self.path, "w" if self._may_replace else "x")
            _write_all(self._file, self._memory.getvalue(), 0)
        except OSError as error:
            self._error = copy.copy(error)
        self._memory = io.BytesIO()


def _write_all(file: io.FileIO | io.BytesIO, content: bytes, position: int) -> None:
    file.seek(position)
    if isinstance(file, io.BytesIO):
        file.write(content)
        return
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[os.write(file.fileno(), remaining) :]
