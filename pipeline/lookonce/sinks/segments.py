"""The files of a camera's recording: how they are named, made and known again."""

import contextlib
import io
import itertools
import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from lookonce.video.encoder import open_output

_HEAD_BYTES = 16384  # the header, with the mark, lies within these
_FRAGMENT_SECONDS = 0.25


class Segment:
    """An MP4 and its log. Neither is on disk before the first fragment is whole, so a kill leaves none unplayable."""

    def __init__(self, folder: Path, start: float, captured_at: float) -> None:
        self.start = start
        self.path = next(path for path in _names(folder, captured_at) if not any(map(os.path.lexists, files_of(path))))
        self._video, self._log = _LateFile(), _LateFile()
        self.container = open_output(self._video, "mp4", _FRAGMENT_SECONDS)
        self.container.metadata["comment"] = _mark(self.path)
        self.is_on_disk = False

    def appear_if_playable(self) -> bool:
        """True the one time that it does."""
        if self.is_on_disk or not self._video.holds_a_fragment():
            return False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for file, path in zip((self._video, self._log), files_of(self.path), strict=False):
            file.appear(path)
            self.is_on_disk = True
        return True

    def log(self, line: dict[str, Any]) -> None:
        line = {**line, "position": round(line["time"] - self.start, 6)}
        self._log.write(json.dumps(line).encode() + b"\n")

    def close_video(self) -> None:
        self._video.close()

    def close_log(self) -> None:
        self._log.close()


def files_of(video: Path) -> list[Path]:
    """With its log and, for a clip, its snapshots."""
    snapshots = (snapshot_of(video, number) for number in itertools.count(1))
    return [video, video.with_suffix(".jsonl"), *itertools.takewhile(os.path.lexists, snapshots)]


def snapshot_of(video: Path, number: int) -> Path:
    return video.with_suffix(f".{number}.jpg")


def is_segment(path: Path) -> bool:
    """It holds its own name, so a copy or a renamed one is the user's."""
    with contextlib.suppress(OSError):
        if path.suffix == ".mp4" and path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return _mark(path).encode() in file.read(_HEAD_BYTES)
    return False


def _mark(path: Path) -> str:
    return f"lookonce segment <{path.name}>"


def _names(folder: Path, captured_at: float) -> Iterator[Path]:
    stem = f"{folder.name}_{datetime.fromtimestamp(captured_at).astimezone():%Y-%m-%d_%H-%M-%S%z}"
    yield folder / f"{stem}.mp4"
    yield from (folder / f"{stem}_{number}.mp4" for number in itertools.count(2))


class _LateFile:
    """Memory at first, and a new file from `appear` on."""

    def __init__(self) -> None:
        self._memory = io.BytesIO()
        self._file: BinaryIO = self._memory

    def holds_a_fragment(self) -> bool:
        return b"moof" in self._memory.getvalue()[:_HEAD_BYTES]

    def appear(self, path: Path) -> None:
        self._file = path.open("xb")
        try:
            self.write(self._memory.getvalue())
        except OSError:
            self.close()
            path.unlink()
            raise
        self._memory.close()

    def write(self, content: bytes) -> int:
        self._file.write(content)
        self._file.flush()
        return len(content)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # only what a failed write left in the buffer, which has been reported
            self._file.close()
