"""One line of JSON for each frame."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from lookonce.result import Result
from lookonce.video.frames import Frame, Item

STANDARD_OUTPUT = Path("-")


class JsonLines:
    name = "jsonl"

    def __init__(self, path: Path, on_reader_gone: Callable[[], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = sys.stdout if path == STANDARD_OUTPUT else path.open("w", encoding="ascii", newline="\n")
        self._on_reader_gone = on_reader_gone

    def write(self, item: Item) -> None:
        if not isinstance(item, Frame):
            return
        try:
            self._file.write(json.dumps(Result(item).to_dict()) + "\n")
            self._file.flush()
        except BrokenPipeError:
            # `| head` has seen enough. Python would complain at exit about what is still in the buffer.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())
            self._on_reader_gone()

    def close(self) -> None:
        if self._file is not sys.stdout:
            self._file.close()
