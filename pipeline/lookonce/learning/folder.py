"""Manages the folder that `learn` writes to: its data sets, its record of what was done, and its unfinished work."""

import itertools
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import write_atomically
from lookonce_engines.teaching.comparison import Comparison
from lookonce_engines.teaching.glimpses import Glimpse

FORMAT = 1
_DATA_NAME = re.compile(r"data(?:-([0-9]+))?")


class Outcome(BaseModel):
    """Records how the last finished run went."""

    fingerprint: str  # of all that decided it
    comparison: Comparison
    is_learned: bool  # best.onnx is the adapted model, and not the starting one
    training_pictures: int
    held_out_pictures: int


class Journal(BaseModel):
    """Is the content of learn.json."""

    format: int = FORMAT
    footage: dict[str, list[str]] = {}  # the files that were searched, by the name of the data set made from them
    outcome: Outcome | None = None


class _Search(BaseModel):
    """Records a finished search whose frames are not all labelled yet."""

    fingerprint: str
    glimpses: list[Glimpse]


class LearningFolder:
    """Names the files in --out, and keeps other runs out of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.onnx = path / "best.onnx"
        self.changes = path / "changes.jpg"
        self.journal_file = path / "learn.json"
        self._unfinished = path / ".unfinished"
        self.frames = self._unfinished / "frames"  # those that were looked at, with the teacher's labels so far
        self._search_file = self.frames / "search.json"
        self.scratch = self._unfinished / "scratch"
        self.journal = Journal()

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Make the folder, read its journal, and lock it against other runs during the block."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock-0").acquire(blocking=False)  # the lock that `train` takes too
        except Timeout:
            raise InputError(f"Another run is working in {self.path}. Choose another folder.") from None
        with held:
            self.journal = self._read_journal()
            _make_empty(self.scratch)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch)
                if not any(self._unfinished.iterdir()):
                    self._unfinished.rmdir()

    def _read_journal(self) -> Journal:
        if not self.journal_file.is_file():
            return Journal()
        try:
            journal = Journal.model_validate_json(self.journal_file.read_bytes())
        except ValidationError:
            raise InputError(f"{self.journal_file} is damaged. Delete it, and give --overwrite.") from None
        if journal.format > FORMAT:
            raise InputError(f"{self.journal_file} was written by a newer lookonce. Upgrade to go on with it.")
        return journal

    def save_journal(self) -> None:
        """Write learn.json."""
        write_atomically(self.journal_file, self.journal.model_dump_json(indent=1).encode(), sync=True)

    def data_sets(self) -> list[Path]:
        """Return the folders data, data-2 and so on, oldest first."""
        matches = ((_DATA_NAME.fullmatch(path.name), path) for path in self.path.glob("data*/"))
        return [path for _, path in sorted((int(match[1] or 1), path) for match, path in matches if match)]

    def owns(self, path: Path) -> bool:
        """Say whether a picture is one that `learn` has written, as in a folder that also holds the footage."""
        return any(path.resolve().is_relative_to(own) for own in self._own_paths)

    @cached_property
    def _own_paths(self) -> list[Path]:
        return [path.resolve() for path in (self.changes, *self.data_sets())]

    def searched_files(self) -> set[str]:
        """Return the files that the data sets were made from. Deleting a data set has its files searched again."""
        return {file for path in self.data_sets() for file in self.journal.footage.get(path.name, ())}

    @property
    def has_unfinished_training(self) -> bool:
        """Say whether a run was interrupted while it trained."""
        return any(self._unfinished.glob("*.safetensors"))

    def checkpoint(self, fingerprint: str) -> Path:
        """Return the file in which a run keeps its place in training."""
        return self._unfinished / f"{fingerprint}.safetensors"

    def forget_checkpoints(self) -> None:
        """Delete the checkpoints of all runs."""
        for path in self._unfinished.glob("*.safetensors*"):
            path.unlink()

    def resume_search(self, fingerprint: str) -> list[Glimpse] | None:
        """Return the frames of an interrupted run's search of the same footage, or else make room for a new search."""
        if self._search_file.is_file():
            search = _Search.model_validate_json(self._search_file.read_bytes())
            if search.fingerprint == fingerprint and all(glimpse.file.is_file() for glimpse in search.glimpses):
                return search.glimpses
        _make_empty(self.frames)
        return None

    def save_search(self, fingerprint: str, glimpses: list[Glimpse]) -> None:
        """Keep the result of a search for `resume_search`."""
        search = _Search(fingerprint=fingerprint, glimpses=glimpses)
        write_atomically(self._search_file, search.model_dump_json().encode(), sync=True)

    def forget_search(self) -> None:
        """Delete the frames that were looked at."""
        shutil.rmtree(self.frames)

    def add_data_set(self, draft: Path, files: list[str]) -> Path:
        """Move a finished data set into its place, note that it was made from these files, and return that place."""
        names = ("data" if number == 1 else f"data-{number}" for number in itertools.count(1))
        path = next(self.path / name for name in names if not (self.path / name).exists())
        self.journal.footage[path.name] = files
        self.save_journal()
        draft.rename(path)
        return path


def _make_empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
