"""The files that a run leaves in --out."""

import errno
import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
from filelock import FileLock, Timeout

from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.figures import saved_figure
from lookonce_engines.core.files import write_atomically
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import Look
from lookonce_engines.datasets.plots import SHEET_PICTURES, CaptionedBox, SheetTile, write_contact_sheet
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import lines_text, tree_text
from lookonce_engines.models.darknet.weights import Weights, weights_file
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.saving.checkpoint import RunState

_COPY_SIDES = 2  # a copy's longer side, in the network's: enough for any zoom


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [
            path / name
            for name in (
                *("best.weights", "best.cfg", "best.names", "best.onnx", "checkpoint.safetensors"),
                *("history.json", "training.png", "predictions.jpg", "augmented.jpg", "best.tree"),
            )
        ]
        self.weights, self._cfg, self._names, self.onnx, self.checkpoint = self.files[:5]
        self._history, self._plot, self._predictions, self.augmented, self._tree = self.files[5:]

    @contextmanager
    def reserved(self, rank: int) -> Iterator[Path]:
        """Keeps other runs out, and gives this process a folder for its scratch files."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / f".lock-{rank}").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is training in {self.path}. Choose another folder.") from None
        scratch = self.path / f".scratch-{rank}"
        with held:
            scratch.mkdir(exist_ok=True)
            for draft in (
                draft for file in self.files for draft in self.path.glob(f".*{file.name}.*.tmp") if rank == 0
            ):
                draft.unlink()  # left by a kill
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch)

    def clear(self) -> None:
        for file in self.files:
            file.unlink(missing_ok=True)

    @contextmanager
    def explaining_full_disk(self) -> Iterator[None]:
        """Turn the error of a full disk into one that says what is left of the run."""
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
        """Return the content of best.weights and of the files that go with it."""
        tree = {self._tree: tree_text(graph.tree).encode()} if graph.tree else {}
        return tree | {
            self._cfg: cfg_text(graph, self._tree.name).encode(),
            self._names: lines_text(names).encode(),
            self.weights: weights_file(graph, weights, pictures_seen),
        }

    def replace_together(self, contents: dict[Path, bytes]) -> None:
        """Replace files that belong together. None is touched until all are on the disk."""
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

    def write_predictions(self, tiles: Sequence[SheetTile]) -> None:
        write_contact_sheet(tiles, self._predictions)

    def write_augmented(self, batch: Batch, names: Sequence[str], whole_pictures: bool) -> None:
        sides = (1,) * 4 if whole_pictures else batch.pixels.shape[2:0:-1] * 2
        tiles = [SheetTile(pixels, []) for pixels in batch.pixels[:SHEET_PICTURES]]
        for row in batch.truths[batch.truths[:, 0] < len(tiles)]:
            tiles[int(row[0])].marks.append(CaptionedBox((row[2:] / sides).tolist(), int(row[1]), names[int(row[1])]))
        write_contact_sheet(tiles, self.augmented)

    def write_history(self, state: RunState) -> None:
        entries = [state.start, *state.history] if state.start else state.history
        write_atomically(self._history, json.dumps([entry.model_dump() for entry in entries], indent=1).encode())
        with saved_figure(self._plot, figsize=(12, 4.5), layout="constrained") as figure:
            losses, scores = figure.subplots(1, 2, sharex=True)
            for name in state.history[-1].losses:
                losses.plot(*zip(*((at, parts[name]) for at, parts in state.loss_curve), strict=True), label=name)
            for name in entries[-1].scores:
                points = ((entry.epoch, entry.scores[name]) for entry in entries if name in entry.scores)
                scores.plot(*zip(*points, strict=True), marker=".", label=name)
            scores.axvline(state.best.epoch, color="0.6", linestyle=":", label="best.weights")
            losses.set(title="Training loss", xlabel="Epoch", yscale="log")
            losses.yaxis.set_major_formatter("{x:g}")
            losses.yaxis.set_minor_formatter("")
            scores.set(title="Validation", xlabel="Epoch", ylim=(0, 1.02))
            for axes in (losses, scores):
                axes.legend()
                axes.grid(alpha=0.3)


def small_copies(folder: Path, size: Size) -> Look:
    """Decoding a phone's photo takes longer than training on it, so large pictures are shrunk once."""
    return partial(_small_copy, folder, _COPY_SIDES * max(size))


def _small_copy(folder: Path, longest: int, path: Path) -> tuple[Size, Path]:
    picture = read_picture(path)
    scale = longest / max(picture.size)
    if scale > 0.7 or max(picture.size) <= 1000:
        return picture.size, path
    copy = folder / f"{uuid.uuid5(uuid.NAMESPACE_URL, path.absolute().as_uri())}.jpg"
    # Bilinear, as the engines shrink: a smoother copy would train on cleaner pictures than the model gets later.
    small = cv2.resize(picture.bgr(), [max(1, round(side * scale)) for side in picture.size])
    copy.write_bytes(cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].tobytes())
    return picture.size, copy
