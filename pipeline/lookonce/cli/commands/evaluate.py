"""Implements `lookonce eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookonce.cli.console import messages, plural, print_table, progress_bar, results
from lookonce.cli.flags import DataFlag, JsonFlag, OverwriteFlag, with_settings
from lookonce.cli.several_models import for_another_model, short_names
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import EvalSettings

if TYPE_CHECKING:
    from lookonce_engines.datasets.dataset import Dataset
    from lookonce_engines.evaluation.sheets import Contender
    from lookonce_engines.inference.detector import PictureDetector

_WORST = "worst.jpg"
_DIFFERENCES = "differences.jpg"
_AVERAGE_PRECISIONS = {"AP50": "ap50", "AP": "ap", "VOC07": "voc07"}
_AT_THRESHOLD = {"Precision": "precision", "Recall": "recall", "F1": "f1"}

Report = dict[str, Any]


@with_settings(EvalSettings, leave_out=["hier_threshold"])
def evaluate(
    settings: EvalSettings,
    data: DataFlag,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the held-out one.")] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="NAME|FILE", help="Score this model too, and show the two side by side.")
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write precision-recall plots and the worst pictures here.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score the model's engine on a data set, and print each class's average precision, precision, recall and F1."""
    from lookonce.runtime.models import make_detector
    from lookonce_engines.core.pictures import read_picture
    from lookonce_engines.datasets.layouts import read_dataset
    from lookonce_engines.evaluation.plots import PLOT_FILES, write_plots
    from lookonce_engines.evaluation.scores import score
    from lookonce_engines.evaluation.sheets import write_differences, write_worst
    from lookonce_engines.evaluation.speed import engine_speeds
    from lookonce_engines.evaluation.summary import summarise

    if plots:
        sheets = (_WORST, _DIFFERENCES) if against else (_WORST,)
        check_outputs([plots / name for name in (*PLOT_FILES, *sheets)], [], overwrite)
    dataset = read_dataset(data, split)
    models = [settings]
    if against:
        models.append(for_another_model(settings, against.expanduser()))
    detectors = [make_detector(model, low_latency=False) for model in models]
    contenders = _detect(models, detectors, dataset)
    scores = [score(contender.pictures, dataset.names) for contender in contenders]
    reports = []
    for contender, own_scores, detector in zip(contenders, scores, detectors, strict=True):
        backend = detector.engines.backend
        engine = {"backend": backend.name, "precision": backend.plan.precision}
        reports.append(summarise(contender, own_scores, dataset.names, settings.conf) | engine)
    if against:
        speeds = engine_speeds(detectors, read_picture(dataset.samples[0].picture))
        reports = [report | {"pictures_a_second": speed} for report, speed in zip(reports, speeds, strict=True)]

    if as_json:
        print(json.dumps({**reports[0], "against": reports[1]} if against else reports[0]))
    elif against:
        _print_side_by_side(reports)
    else:
        _print(reports[0])
    if plots:
        named_scores = [(contender.name, own) for contender, own in zip(contenders, scores, strict=True)]
        write_plots(named_scores, f"Scores on {data.resolve().name}", plots)
        write_worst(contenders[0], plots / _WORST)
        if against:
            write_differences(contenders[0], contenders[1], plots / _DIFFERENCES)
        messages.print(f"Wrote plots and {_WORST} to {plots}")


def _detect(models: list[EvalSettings], detectors: list["PictureDetector"], dataset: "Dataset") -> list["Contender"]:
    """Run each model over the data set, and return its results for the classes that all the models have."""
    from lookonce_engines.evaluation.evaluate import detect_in, warn_of_unscored_classes
    from lookonce_engines.evaluation.sheets import Contender
    from lookonce_engines.models.darknet.tree_files import read_map

    warn_of_unscored_classes(dataset)
    findings = []
    with progress_bar() as bar:
        task = bar.add_task("pictures", total=len(models) * len(dataset.samples))
        for model, detector in zip(models, detectors, strict=True):
            class_map = read_map(model.map, dataset.names, len(detector.selection.names)) if model.map else None
            findings.append(detect_in(detector, dataset, lambda: bar.advance(task), class_map))
    shared = set.intersection(*(found.classes for found in findings))
    names = short_names(model.model for model in models)
    contenders = []
    for model, detector, found in zip(models, detectors, findings, strict=True):
        name = names[model.model]
        conf = model.conf if "conf" in model.model_fields_set else detector.engines.model.info.conf
        contenders.append(Contender(name, [picture.only(shared) for picture in found.pictures], conf))
    return contenders


def _percentages(entry: Report) -> dict[str, str]:
    """Return the scores of one class, or of a whole report, by their headings."""
    shares = {heading: entry[key] for heading, key in _AVERAGE_PRECISIONS.items()}
    shares |= {heading: entry["at_conf"][key] for heading, key in _AT_THRESHOLD.items()}
    return {heading: f"{100 * share:.1f}" for heading, share in shares.items()}


def _print(report: Report) -> None:
    overall = {**report, "label": "all", "objects": sum(entry["objects"] for entry in report["classes"])}
    rows = [
        (entry["label"], entry["objects"], *_percentages(entry).values()) for entry in (*report["classes"], overall)
    ]
    print_table(("Class", "Objects", *_AVERAGE_PRECISIONS, *_AT_THRESHOLD), rows)
    sizes = ", ".join(f"{size} {100 * ap:.1f}" for size, ap in report["ap_by_size"].items())
    pictures = plural(report["pictures"], "picture")
    results.print(f"\n{pictures} ({report['backend']}, {report['precision']}). AP by size: {sizes}")
    at_conf = report["at_conf"]
    results.print(
        f"Precision, recall and F1 are at --conf {at_conf['conf']:g}: {at_conf['misses']} missed, "
        f"{plural(at_conf['false_alarms'], 'false alarm')}. The best F1 is {_best_f1(report)}."
    )


def _best_f1(report: Report) -> str:
    best = report["at_best_conf"]
    return f"{100 * best['f1']:.1f} at {best['conf']:g}"


def _print_side_by_side(reports: list[Report]) -> None:
    columns = [_column(report) for report in reports]
    rows = [(heading, *(column[heading] for column in columns)) for heading in columns[0]]
    print_table(("", *(report["model"] for report in reports)), rows)
    results.print(f"\n{plural(reports[0]['pictures'], 'picture')}, and the classes that both models have.")


def _column(report: Report) -> dict[str, object]:
    """Return one model's figures for the table of two, by their headings."""
    at_conf = report["at_conf"]
    return {
        **_percentages(report),
        "At --conf": f"{at_conf['conf']:g}",
        "Missed": at_conf["misses"],
        "False alarms": at_conf["false_alarms"],
        "Best F1": _best_f1(report),
        "Pictures a second": f"{report['pictures_a_second']:.0f}",
        "Engine": f"{report['backend']}, {report['precision']}",
        **{f"F1 of {entry['label']} ({entry['objects']})": _percentages(entry)["F1"] for entry in report["classes"]},
    }
