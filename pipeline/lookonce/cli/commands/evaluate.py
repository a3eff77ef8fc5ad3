"""Implements `lookonce eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookonce.cli.console import messages, print_table, progress_bar, results
from lookonce.cli.flags import DataFlag, JsonFlag, OverwriteFlag, with_settings
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import EvalSettings

if TYPE_CHECKING:
    from lookonce_engines.evaluation.scores import Scores

_METRICS = ("ap50", "ap", "voc07")


@with_settings(EvalSettings, leave_out=["hier_threshold"])
def evaluate(
    settings: EvalSettings,
    data: DataFlag,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the held-out one.")] = None,
    plots: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write precision-recall plots here.")] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score the model's engine on a data set, and print the average precision of each class."""
    from lookonce.runtime.models import make_detector
    from lookonce_engines.datasets.layouts import read_dataset
    from lookonce_engines.evaluation.evaluate import evaluate
    from lookonce_engines.models.darknet.tree_files import read_map

    if plots:
        from lookonce_engines.evaluation.plots import PLOT_FILES, write_plots

        check_outputs([plots / name for name in PLOT_FILES], [], overwrite)
    dataset = read_dataset(data, split)
    detector = make_detector(settings, low_latency=False)
    class_map = read_map(settings.map, dataset.names, len(detector.selection.names)) if settings.map else None
    with progress_bar() as bar:
        task = bar.add_task("pictures", total=len(dataset.samples))
        scores = evaluate(detector, dataset, lambda: bar.advance(task), class_map)
    engines = detector.engines
    report = {**_as_dict(scores), "backend": engines.backend.name, "precision": engines.backend.plan.precision}
    if as_json:
        print(json.dumps(report))
    else:
        _print(report)
    if plots:
        write_plots(scores, f"{settings.model.stem} on {data.resolve().name}", plots)
        messages.print(f"Wrote plots to {plots}")


def _as_dict(scores: "Scores") -> dict[str, Any]:
    classes = [{key: getattr(entry, key) for key in ("label", "objects", *_METRICS)} for entry in scores.classes]
    return {**scores.overall(), "ap_by_size": scores.ap_by_size, "pictures": scores.pictures, "classes": classes}


def _print(report: dict[str, Any]) -> None:
    overall = {**report, "label": "all", "objects": sum(entry["objects"] for entry in report["classes"])}
    rows = [
        (entry["label"], entry["objects"], *(f"{100 * entry[key]:.1f}" for key in _METRICS))
        for entry in (*report["classes"], overall)
    ]
    print_table(("Class", "Objects", "AP50", "AP", "VOC07"), rows)
    sizes = ", ".join(f"{size} {100 * ap:.1f}" for size, ap in report["ap_by_size"].items())
    results.print(f"\n{report['pictures']} pictures ({report['backend']}, {report['precision']}). AP by size: {sizes}")
