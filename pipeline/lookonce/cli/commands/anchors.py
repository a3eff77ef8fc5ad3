"""Implements `lookonce anchors`."""

import gc
import json
from pathlib import Path
from typing import Annotated

import typer

from lookonce.cli.console import messages, phase_bar, print_table, results
from lookonce.cli.flags import DataFlag, JsonFlag, OverwriteFlag, TrainingSplitFlag, with_settings
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import AnchorSettings
from lookonce_engines.core.errors import InputError

_PLOTTED_COUNTS = 15  # as in YOLOv2's paper
_CELL_PIXELS = 32  # the stride of YOLOv2, whose [region] layer gives anchors in cells


@with_settings(AnchorSettings)
def anchors(
    settings: AnchorSettings,
    data: DataFlag,
    split: TrainingSplitFlag = None,
    count: Annotated[int, typer.Option("--k", "-k", metavar="N", min=1, max=50, help="How many anchors.")] = 5,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Plot mean IoU against k, and the shapes.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Cluster a data set's boxes into `count` anchors, and show how well other counts would fit."""
    from lookonce_engines.datasets.anchors import box_sizes, cluster, mean_iou
    from lookonce_engines.datasets.checks.inspection import READ_HEADER, inspect_datasets
    from lookonce_engines.datasets.problems import Problems
    from lookonce_engines.datasets.splits import read_training_split

    if plot:
        from lookonce_engines.core.figures import check_figure_name  # this import loads matplotlib

        check_outputs([check_figure_name(plot)], [], overwrite)
    gc.disable()  # labels make millions of objects, and no cycles
    problems = Problems()
    with phase_bar() as report:
        (dataset,) = inspect_datasets([read_training_split(data, split, problems)], problems, report, READ_HEADER)
    problems.refuse_errors()
    problems.log_warnings()
    sizes = box_sizes(dataset, settings.size, settings.resize)
    if dataset.whole_pictures or not (len(sizes) and sizes.all()):
        raise InputError(f"{data} has no boxes to cluster at size {settings.size}.")
    clusters = {k: cluster(sizes, k) for k in sorted({count, *range(1, _PLOTTED_COUNTS + 1)})}
    iou_by_count = {k: mean_iou(sizes, found) for k, found in clusters.items()}
    iou = iou_by_count[count]
    pairs = clusters[count].tolist()
    if as_json:
        print(json.dumps({"anchors": pairs, "mean_iou": iou, "mean_iou_by_k": iou_by_count, "boxes": len(sizes)}))
    else:
        print_table(("k", "Mean IoU"), ((k, f"{100 * mean:.1f}") for k, mean in iou_by_count.items()))
        results.print(f"\n{count} anchors for {len(sizes):,} boxes at {settings.size}, mean IoU {100 * iou:.1f}")
        _print_cfg_lines(pairs)
    if plot:
        from lookonce_engines.datasets.plots import write_anchor_plot

        write_anchor_plot(iou_by_count, clusters[count], sizes, plot)
        messages.print(f"Wrote {plot}")


def _print_cfg_lines(pairs: list[list[float]]) -> None:
    in_pixels = ", ".join(f"{width:.0f},{height:.0f}" for width, height in pairs)
    in_cells = ", ".join(f"{width / _CELL_PIXELS:.2f},{height / _CELL_PIXELS:.2f}" for width, height in pairs)
    results.print(f"[yolo], in pixels:       anchors={in_pixels}")
    results.print(f"[region], in cells of {_CELL_PIXELS}: anchors={in_cells}")
