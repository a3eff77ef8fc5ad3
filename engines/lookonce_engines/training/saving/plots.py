"""Draws the pictures that show how a run is going: its curves, and a batch as the network saw it."""

import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes

from lookonce_engines.core.figures import saved_figure
from lookonce_engines.core.files import write_atomically
from lookonce_engines.datasets.plots import SHEET_PICTURES, CaptionedBox, SheetTile, write_contact_sheet
from lookonce_engines.training.feeding.augmentation import IGNORED
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.saving.checkpoint import RunState, Validation
from lookonce_engines.training.saving.run_folder import RunFolder


def write_augmented(batch: Batch, names: Sequence[str], whole_pictures: bool, path: Path) -> None:
    """Write a batch's first pictures with their labels, as a grid in one file. `whole_pictures` is for a classifier."""
    _, height, width, _ = batch.pixels.shape
    units = (1, 1, 1, 1) if whole_pictures else (width, height, width, height)  # a classifier's boxes are fractions
    tiles = [SheetTile(pixels, []) for pixels in batch.pixels[:SHEET_PICTURES]]
    for row in batch.truths[batch.truths[:, 1] != IGNORED]:
        picture, class_index = row[:2].astype(int).tolist()
        if picture < len(tiles):
            tiles[picture].boxes.append(CaptionedBox((row[2:] / units).tolist(), class_index, names[class_index]))
    write_contact_sheet(tiles, path)


def write_history(state: RunState, folder: RunFolder) -> None:
    """Write the validations so far to history.json, and plot them with the losses in training.png."""
    entries = [state.start, *state.history] if state.start else state.history
    write_atomically(folder.history, json.dumps([entry.model_dump() for entry in entries], indent=1).encode())
    with saved_figure(folder.curves, figsize=(12, 4.5), layout="constrained") as figure:
        loss_axes, score_axes = figure.subplots(1, 2, sharex=True)
        _plot_losses(loss_axes, state)
        _plot_scores(score_axes, entries, state.best)
        for axes in (loss_axes, score_axes):
            axes.legend()
            axes.grid(alpha=0.3)


def _plot_losses(axes: Axes, state: RunState) -> None:
    epochs = [epoch for epoch, _ in state.loss_curve]
    for name in state.history[-1].losses:
        axes.plot(epochs, [parts[name] for _, parts in state.loss_curve], label=name)
    axes.set(title="Training loss", xlabel="Epoch", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


def _plot_scores(axes: Axes, entries: Sequence[Validation], best: Validation) -> None:
    for name in entries[-1].scores:
        scored = [entry for entry in entries if name in entry.scores]
        axes.plot([entry.epoch for entry in scored], [entry.scores[name] for entry in scored], marker=".", label=name)
    axes.axvline(best.epoch, color="0.6", linestyle=":", label="best.weights")
    axes.set(title="Validation", xlabel="Epoch", ylim=(0, 1.02))
