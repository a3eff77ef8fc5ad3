"""Draws precision-recall plots."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lookonce_engines.core.figures import saved_figure
from lookonce_engines.evaluation.coco_rule import RECALLS
from lookonce_engines.evaluation.scores import Scores

PLOT_FILES = ("precision-recall.png", "precision-recall-by-class.png")
_MAX_PANELS = 100


def write_plots(models: Sequence[tuple[str, Scores]], title: str, folder: Path) -> None:
    """Write two precision-recall plots into the folder: one with all classes, and one with a panel for each class.

    `models` has each model's name and scores. Single classes are drawn only for the first.
    """
    _, scores = models[0]
    with saved_figure(folder / PLOT_FILES[0], figsize=(7, 6), layout="constrained") as figure:
        _draw_overall(figure, models, title)
    with saved_figure(folder / PLOT_FILES[1]) as figure:
        _draw_by_class(figure, scores)


def _draw_overall(figure: Figure, models: Sequence[tuple[str, Scores]], title: str) -> None:
    axes = figure.subplots()
    for number, (name, scores) in enumerate(models):
        curves = np.array([entry.precision for entry in scores.classes])
        if number == 0:
            axes.plot(RECALLS, curves.T, color="0.8", linewidth=0.7)[0].set_label(f"one class of {name}")
        label = f"mean of {name}, AP50 {100 * scores.overall()['ap50']:.1f}"
        axes.plot(RECALLS, curves.mean(axis=0), linewidth=3, label=label)
    axes.set(xlabel="Recall", ylabel="Precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.02), title=title)
    axes.legend(loc="upper right")


def _draw_by_class(figure: Figure, scores: Scores) -> None:
    """Draw each class's precision-recall curve in a square of its own.

    All squares share one pair of axes, because a hundred real subplots take seconds to lay out.
    """
    classes = sorted(scores.classes, key=lambda entry: -entry.objects)[:_MAX_PANELS]
    columns = math.ceil(math.sqrt(len(classes)))
    rows = math.ceil(len(classes) / columns)
    figure.set_size_inches(max(6, 1.8 * columns), max(6 / columns, 1.8) * rows + 0.4)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.15, 1.25 * columns - 0.1), ylim=(1.2 - 1.35 * rows, 1.55))
    axes.set_axis_off()
    axes.text(0, 1.35, "Precision (up) against recall (right), 0 to 1, at IoU 0.5", fontsize=11)
    for number, entry in enumerate(classes):
        row, column = divmod(number, columns)
        x = 1.25 * column
        y = -1.35 * row
        axes.fill_between(x + RECALLS, y, y + entry.precision, color="C0", alpha=0.6, linewidth=0)
        axes.plot([x, x + 1, x + 1, x, x], [y, y, y + 1, y + 1, y], color="0.5", linewidth=0.7)
        axes.text(x, y + 1.05, f"{entry.label:.16} ({entry.objects}): {100 * entry.ap50:.0f}", fontsize=9)
