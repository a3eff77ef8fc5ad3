"""Writes `--jsonl`: one line of JSON for each frame."""

import json
from collections.abc import Callable
from pathlib import Path

from typing_extensions import override

from lookonce.media.frames import Frame, OutputItem
from lookonce.result import Result
from lookonce.runtime.base.line_file import STANDARD_OUTPUT, LineFile
from lookonce.sinks.base import Sink

RESULT_OPENING = b'{"source": "'


class JsonLines(Sink[OutputItem]):
    """Writes the `--jsonl` log, which can be rotated at any time."""

    def __init__(self, path: Path, replaces_content: bool, on_reader_gone: Callable[[], None] | None) -> None:
        """Prepare the log at `path`, which is emptied first if `replaces_content` is set.

        `on_reader_gone` is called when the program that reads standard output closes the pipe. Without it, a closed
        pipe is a failure like any other.
        """
        super().__init__("--jsonl")
        self._file = LineFile(path, replaces_content)
        self._on_reader_gone = on_reader_gone if path == STANDARD_OUTPUT else None

    @override
    def wants(self, item: OutputItem) -> bool:
        return isinstance(item, Frame)

    @override
    def write(self, item: OutputItem) -> None:
        assert isinstance(item, Frame)
        try:
            self._file.write(json.dumps(Result(item).to_dict()) + "\n")
        except BrokenPipeError:
            if self._on_reader_gone is None:
                raise
            self._on_reader_gone()
        self.health.recover()

    @override
    def count_lost(self, item: OutputItem) -> None:
        self.health.lose("results")

    @override
    def maintain(self) -> None:
        self._file.follow_path()

    @override
    def close(self) -> None:
        self._file.close()
