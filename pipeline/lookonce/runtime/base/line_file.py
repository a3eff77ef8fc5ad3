"""Writes logs of JSON Lines that survive full disks, kills and rotation."""

import contextlib
import io
import os
import sys
from pathlib import Path

STANDARD_OUTPUT = Path("-")

_SAMPLE_BYTES = 100_000  # of a file's start or end
_BLANKS = b"\0\r\n "  # a power cut can leave NULs in place of what was written last


class LineFile:
    """Appends whole lines to a file, a pipe or standard output. A file that is renamed or removed is made again."""

    def __init__(self, path: Path, replaces_content: bool = False) -> None:
        self.path = path
        self._replaces_content = replaces_content
        self._file: io.FileIO | None = None
        self._is_mid_line = False

    def write(self, lines: str) -> None:
        """Append text that ends with a line break. If that fails, a file keeps none of it."""
        if self.path == STANDARD_OUTPUT and sys.stdout is not sys.__stdout__:  # a program or a notebook replaced it
            sys.stdout.write(lines)
            sys.stdout.flush()
            return
        file = self._file or self._open()
        content = (f"\n{lines}" if self._is_mid_line else lines).encode()
        written = 0
        try:
            while written < len(content):
                written += os.write(file.fileno(), content[written:])
        except OSError:
            if written:
                self._take_back(file, written)
            self.close()
            raise
        self._is_mid_line = False

    def follow_path(self) -> None:
        """Open the file at `path`, creating it if needed. If it was renamed or removed while open, start a new one."""
        if self.path == STANDARD_OUTPUT:
            return
        if self._file and not is_at(self._file, self.path):
            self.close()
        if not self._file:
            self._open()

    def close(self) -> None:
        """Close the file. Another `write` opens it again."""
        file = self._file
        self._file = None
        if file:
            file.close()

    def _open(self) -> io.FileIO:
        if self.path == STANDARD_OUTPUT:
            # Python's buffer is bypassed, since a stalled reader would keep its lock held when the program exits.
            self._file = io.FileIO(1, "w", closefd=False)
            return self._file
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path.is_file():
            if self._replaces_content:
                os.truncate(self.path, 0)
            self._is_mid_line = _ends_mid_line(self.path)
        self._file = io.FileIO(self.path, "a")
        self._replaces_content = False
        return self._file

    def _take_back(self, file: io.FileIO, count: int) -> None:
        try:
            file.truncate(file.tell() - count)
        except OSError:  # it is a pipe
            self._is_mid_line = True


def is_at(file: io.FileIO, path: Path) -> bool:
    """Say whether an open file is still the one at this path."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:
        return False


def last_lines(path: Path) -> list[bytes]:
    """Return the lines in a file's last 100 kB, or an empty list if it is unreadable. The first line may be cut."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
                return [line.strip(_BLANKS) for line in file.read().splitlines()]
    return []


def is_log_of(path: Path, opening: bytes) -> bool:
    """Say whether log lines that begin with `opening` may be appended at this path without spoiling another file.

    They may unless the path is a file that holds neither such lines nor only what a power cut has left of them.
    """
    try:
        if not path.is_file():
            return True
        with path.open("rb") as file:
            first_lines = [line.strip(_BLANKS) for line in file.read(_SAMPLE_BYTES).splitlines()]
    except OSError:  # it cannot be opened for writing either, which its output then reports
        return True
    lines = first_lines + last_lines(path)
    return any(line.startswith(opening) for line in lines) or all(opening.startswith(line) for line in lines)


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        return file.read(1) not in (b"", b"\n")
