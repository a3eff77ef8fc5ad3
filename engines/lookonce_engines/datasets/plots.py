"""Draws a data set: contact sheets (grids of small pictures with their boxes), and a plot of its anchors."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lookonce_engines.core.figures import saved_figure
from lookonce_engines.core.geometry import Floats, Pixels, Size, place
from lookonce_engines.core.pictures import Picture, read_picture
from lookonce_engines.datasets.dataset import Dataset, Sample

SHEET_PICTURES = 16
_TILE = Size(480, 400)
_MAX_CAPTIONS = 12  # in one picture; further boxes get a caption only if their class has none yet


class CaptionedBox(NamedTuple):
    """Describes a box to draw on a picture in a contact sheet, a grid of small pictures. Its class sets its colour."""

    xyxy: Sequence[float]  # fractions of the picture
    class_index: int
    caption: str


class SheetTile(NamedTuple):
    """Holds one small picture for a contact sheet (a grid of pictures), with the boxes to draw on it."""

    rgb: Pixels
    boxes: list[CaptionedBox]
    title: str = ""


def thumbnail(picture: Picture) -> Pixels:
    """Return the picture's RGB pixels, resized to fit one cell of a contact sheet (a grid of pictures)."""
    return picture.resized_rgb(place(picture.size, _TILE, "letterbox").inner)


def labelled_tiles(dataset: Dataset) -> list[SheetTile]:
    """Return small pictures with their labelled boxes, for `write_contact_sheet` to draw in a grid.

    The data set must come from `inspect_datasets`, so that its boxes are fractions of their pictures. One picture is
    chosen for each class, rarest first, and then others from all over the data set.
    """
    counts = Counter(truth.class_index for sample in dataset.samples for truth in sample.truths)
    examples = {truth.class_index: sample for sample in dataset.samples for truth in sample.truths}
    rarest_first = [examples[index] for index, _ in reversed(counts.most_common())]
    chosen = list(dict.fromkeys(rarest_first + dataset.spread_samples(SHEET_PICTURES)))
    return [_labelled_tile(sample, dataset.names) for sample in chosen[:SHEET_PICTURES]]


def _labelled_tile(sample: Sample, names: Sequence[str]) -> SheetTile:
    boxes = [CaptionedBox(truth.xyxy, truth.class_index, names[truth.class_index]) for truth in sample.truths]
    return SheetTile(thumbnail(read_picture(sample.picture)), boxes, sample.picture.name)


def write_contact_sheet(tiles: Sequence[SheetTile], path: Path, columns: int | None = None) -> None:
    """Draw small pictures with their boxes in a grid, square unless `columns` is given, and write it as one file."""
    columns = columns or math.ceil(math.sqrt(len(tiles)))
    rows = math.ceil(len(tiles) / columns)
    with saved_figure(path, figsize=(columns * _TILE.width / 100, rows * _TILE.height / 100)) as figure:
        for number, tile in enumerate(tiles):
            row, column = divmod(number, columns)
            left = (column + 0.01) / columns
            bottom = 1 - (row + 0.99) / rows
            _draw_tile(figure, (left, bottom, 0.98 / columns, 0.92 / rows), tile)


def _draw_tile(figure: Figure, area: tuple[float, float, float, float], tile: SheetTile) -> None:
    axes = figure.add_axes(area)
    height, width = tile.rgb.shape[:2]
    axes.imshow(tile.rgb, extent=(0, width, height, 0), cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
    axes.set_title(f"{tile.title:.55}", fontsize=9, pad=3)
    captioned: set[int] = set()
    for number, box in enumerate(tile.boxes):
        x1, y1, x2, y2 = np.multiply(box.xyxy, (width, height) * 2)
        colour = f"C{box.class_index % 10}"
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, edgecolor=colour, linewidth=1.5))
        if box.caption and (number < _MAX_CAPTIONS or box.class_index not in captioned):
            captioned.add(box.class_index)
            plate = {"facecolor": colour, "pad": 1, "linewidth": 0}
            axes.text(
                x1 + 2, y1 + 2, f"{box.caption:.30}", color="white", fontsize=8, va="top", bbox=plate, clip_on=True
            )


def write_anchor_plot(by_count: dict[int, float], anchors: Floats, sizes: Floats, path: Path) -> None:
    """Plot the mean IoU for each number of anchors, the chosen anchors' shapes, and the boxes' sizes.

    `by_count` maps a number of anchors to its mean IoU. `anchors` and `sizes` are (n, 2) widths and heights.
    """
    with saved_figure(path, figsize=(14, 4.8), layout="constrained") as figure:
        curve, shapes, cloud = figure.subplots(1, 3)
        curve.plot(list(by_count), list(by_count.values()), marker="o")
        curve.plot(len(anchors), by_count[len(anchors)], "o", color="C1", markersize=11)
        curve.set(xlabel="Anchors, k", ylabel="Mean IoU with the best anchor", ylim=(0, 1), xticks=list(by_count))
        curve.grid(alpha=0.3)
        for rectangle in _centred_rectangles(anchors):
            shapes.add_patch(rectangle)
        shapes.autoscale()
        shapes.set(aspect="equal", title=f"{len(anchors)} anchors, mean IoU {100 * by_count[len(anchors)]:.1f}")
        cloud.plot(*sizes[:: 1 + len(sizes) // 10_000].T, ".", markersize=2, alpha=0.3)
        cloud.plot(*anchors.T, "o", color="C1")
        cloud.set(xlabel="Width, input pixels", ylabel="Height", title=f"{len(sizes):,} boxes")


def _centred_rectangles(anchors: Floats) -> Iterable[Rectangle]:
    for number, (width, height) in enumerate(anchors):
        yield Rectangle((-width / 2, -height / 2), width, height, fill=False, edgecolor=f"C{number % 10}", linewidth=2)
