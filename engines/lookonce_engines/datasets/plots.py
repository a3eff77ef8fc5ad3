"""Pictures of a data set: contact sheets, and its anchors."""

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
from lookonce_engines.datasets.dataset import Dataset

SHEET_PICTURES = 16
_TILE = Size(480, 400)
_MAX_CAPTIONS = 12  # in one picture; further boxes get a caption only if their class has none yet


class CaptionedBox(NamedTuple):
    xyxy: Sequence[float]  # fractions of the picture
    class_index: int
    caption: str


class SheetTile(NamedTuple):
    rgb: Pixels
    marks: list[CaptionedBox]
    title: str = ""


def thumbnail(picture: Picture) -> Pixels:
    return picture.resized_rgb(place(picture.size, _TILE, "letterbox").inner)


def labelled_tiles(dataset: Dataset) -> list[SheetTile]:
    """A picture for each class, rarest first, then others from all over the data set, which has been inspected."""
    counts = Counter(truth.class_index for sample in dataset.samples for truth in sample.truths)
    examples = {truth.class_index: sample for sample in dataset.samples for truth in sample.truths}
    spread = dataset.samples[:: max(1, len(dataset.samples) // SHEET_PICTURES)]
    chosen = dict.fromkeys([*(examples[index] for index, _ in reversed(counts.most_common())), *spread])
    return [
        SheetTile(
            thumbnail(read_picture(sample.picture)),
            [CaptionedBox(truth.xyxy, truth.class_index, dataset.names[truth.class_index]) for truth in sample.truths],
            sample.picture.name,
        )
        for sample in list(chosen)[:SHEET_PICTURES]
    ]


def write_contact_sheet(tiles: Sequence[SheetTile], path: Path) -> None:
    columns = math.ceil(math.sqrt(len(tiles)))
    lines = math.ceil(len(tiles) / columns)
    with saved_figure(path, figsize=(columns * _TILE.width / 100, lines * _TILE.height / 100)) as figure:
        for number, tile in enumerate(tiles):
            line, column = divmod(number, columns)
            left, bottom = (column + 0.01) / columns, 1 - (line + 0.99) / lines
            _draw(figure, (left, bottom, 0.98 / columns, 0.92 / lines), tile)


def _draw(figure: Figure, area: tuple[float, float, float, float], tile: SheetTile) -> None:
    axes = figure.add_axes(area)
    height, width = tile.rgb.shape[:2]
    axes.imshow(tile.rgb, extent=(0, width, height, 0), cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
    axes.set_title(f"{tile.title:.55}", fontsize=9, pad=3)
    captioned: set[int] = set()
    for number, mark in enumerate(tile.marks):
        x1, y1, x2, y2 = np.multiply(mark.xyxy, (width, height) * 2)
        colour = f"C{mark.class_index % 10}"
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, edgecolor=colour, linewidth=1.5))
        if number < _MAX_CAPTIONS or mark.class_index not in captioned:
            captioned.add(mark.class_index)
            plate = {"facecolor": colour, "pad": 1, "linewidth": 0}
            axes.text(
                x1 + 2, y1 + 2, f"{mark.caption:.30}", color="white", fontsize=8, va="top", bbox=plate, clip_on=True
            )


def write_anchor_plot(by_count: dict[int, float], anchors: Floats, sizes: Floats, path: Path) -> None:
    with saved_figure(path, figsize=(14, 4.8), layout="constrained") as figure:
        curve, shapes, cloud = figure.subplots(1, 3)
        curve.plot(list(by_count), list(by_count.values()), marker="o")
        curve.plot(len(anchors), by_count[len(anchors)], "o", color="C1", markersize=11)
        curve.set(xlabel="Anchors, k", ylabel="Mean IoU with the best anchor", ylim=(0, 1), xticks=list(by_count))
        curve.grid(alpha=0.3)
        for rectangle in _centred(anchors):
            shapes.add_patch(rectangle)
        shapes.autoscale()
        shapes.set(aspect="equal", title=f"{len(anchors)} anchors, mean IoU {100 * by_count[len(anchors)]:.1f}")
        cloud.plot(*sizes[:: 1 + len(sizes) // 10_000].T, ".", markersize=2, alpha=0.3)
        cloud.plot(*anchors.T, "o", color="C1")
        cloud.set(xlabel="Width, input pixels", ylabel="Height", title=f"{len(sizes):,} boxes")


def _centred(anchors: Floats) -> Iterable[Rectangle]:
    for number, (width, height) in enumerate(anchors):
        yield Rectangle((-width / 2, -height / 2), width, height, fill=False, edgecolor=f"C{number % 10}", linewidth=2)
