"""Manages the folder that a run writes to, which the user gives as --out."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.files import write_atomically
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import lines_text, tree_text
from lookonce_engines.models.darknet.weights import Weights, weights_file


class RunFolder:
    """Names the files of a run, keeps other runs out of their folder, and replaces them safely."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: list[Path] = []  # all of the following
        self.weights = self._add_file("best.weights")
        self._cfg = self._add_file("best.cfg")
        self._names = self._add_file("best.names")
        self.onnx = self._add_file("best.onnx")
        self.checkpoint = self._add_file("checkpoint.safetensors")
        self.history = self._add_file("history.json")
        self.curves = self._add_file("training.png")
        self.predictions = self._add_file("predictions.jpg")
        self.augmented = self._add_file("augmented.jpg")
        self._tree = self._add_file("best.tree")

    def _add_file(self, name: str) -> Path:
        self.files.append(self.path / name)
        return self.path / name

    @contextmanager
    def reserved(self, rank: int) -> Iterator[Path]:
        """Lock the folder against other runs during the block, and yield a folder for this process's scratch files.

        `rank` is the number that torchrun gave this process, or 0.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / f".lock-{rank}").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is training in {self.path}. Choose another folder.") from None
        scratch = self.path / f".scratch-{rank}"
        with held:
            scratch.mkdir(exist_ok=True)
            if rank == 0:
                self._remove_drafts()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch)

    def _remove_drafts(self) -> None:
        """Remove the half-written files that a killed run has left."""
        for file in self.files:
            for draft in self.path.glob(f".*{file.name}.*.tmp"):
                draft.unlink()

    def clear(self) -> None:
        """Remove the files of an earlier run."""
        for file in self.files:
            file.unlink(missing_ok=True)

    @contextmanager
    def explaining_full_disk(self) -> Iterator[None]:
        """Turn a full disk's OSError in the block into a RunError that says whether the run can be resumed."""
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            advice = "Make room and start again."
            if self.checkpoint.is_file():
                advice = f"The last checkpoint is intact. Make room, then: lookonce train --out {self.path} --resume"
            raise RunError(f"The disk is full ({error.strerror}), so training has stopped. {advice}") from None

    def model_files(
        self, graph: Graph, weights: Weights, names: Sequence[str], pictures_seen: int
    ) -> dict[Path, bytes]:
        """Return, by path, the content of best.weights, best.cfg, best.names and, for a tree of classes, best.tree."""
        tree = {self._tree: tree_text(graph.tree).encode()} if graph.tree else {}
        return tree | {
            self._cfg: cfg_text(graph, self._tree.name).encode(),
            self._names: lines_text(names).encode(),
            self.weights: weights_file(graph, weights, pictures_seen),
        }

    def replace_together(self, contents: dict[Path, bytes]) -> None:
        """Replace each file with its new content. No file is touched until all the new contents are on the disk."""
        drafts = {path: path.with_name(f".{path.name}.next.tmp") for path in contents}
        try:
            for path, content in contents.items():
                write_atomically(drafts[path], content, sync=True)
            if self.weights in contents:
                self.onnx.unlink(missing_ok=True)  # it would be of older weights
            for path, draft in drafts.items():
                draft.replace(path)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
