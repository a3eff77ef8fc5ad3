"""Implements `lookonce bench`."""

import itertools
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookonce.cli.aligned import print_aligned
from lookonce.cli.console import messages, plural, print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.cli.running import run_to_the_end
from lookonce.cli.several_models import for_another_model, short_names
from lookonce.cli.summaries import print_cameras, speed_line
from lookonce.runtime.base.machine import tame_opencv
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.text.safe_text import printable

if TYPE_CHECKING:
    from lookonce.cli.capacity.trial import CapacityTrial

# What to try when a stage is the bottleneck.
_REMEDIES = {
    "capture": "Decoding sets the pace: use smaller or simpler video.",
    "camera decode": "Use the cameras' smaller streams.",
    "camera record": "Try --record-mode copy.",
    "infer": "Try --adaptive, --resize fit, a smaller --size or a lighter model.",
    "nms": "There are very many candidates: raise --conf.",
    "tiles": "Tiles set the pace: try a larger --tile-size.",
    "crops": "Small objects set the pace: try --no-look-closer, or with tiles a larger --tile-size.",
    "record": "Encoding sets the pace: keep --jsonl alone, or use smaller video.",
}
_SEVERAL = "Repeat it, or use commas, to compare several."
_ROUNDS = 3


@with_settings(RunSettings, arguments=["sources"], leave_out=["model", "size"])
def bench(
    settings: RunSettings,
    settings_source: SettingsSource,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help=f"A zoo name or a model's file. {_SEVERAL}")
    ] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="416|416x256", help=f"The network's input. {_SEVERAL}")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Also score each model on these labelled pictures, as eval does."),
    ] = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Of --data. Default: the held-out one.")] = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"How often a comparison times each. Default: {_ROUNDS}.")
    ] = None,
    cameras: Annotated[
        bool, typer.Option("--cameras", help="Find how many cameras like these sources can be watched at --rate.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Time a run and each of its stages, compare models, or find how many cameras this machine can watch."""
    variants = _variants(settings_source, _listed(model), _listed(size))
    settings = variants[0]
    if split and not data:
        raise InputError("--split is for --data. Give that too.")
    if len(variants) > 1 or data or rounds:
        if cameras:
            raise InputError("--cameras cannot be part of a comparison. Give it one model and one size.")
        _compare(variants, rounds or _ROUNDS, data, split, as_json)
    elif cameras:
        _count_cameras(settings, as_json)
    else:
        print_stats = _print_json if as_json else _print_stages
        run_to_the_end(settings, lambda stats: print_stats({"model": _models_of(settings), **stats}))


def _listed(values: Sequence[str] | None) -> Sequence[str | None]:
    """Return a flag's distinct values, or [None] without any. Commas separate values, except in an existing path."""
    parts = (part.strip() for value in values or () for part in ([value] if Path(value).exists() else value.split(",")))
    return list(dict.fromkeys(parts)) or [None]


def _variants(source: SettingsSource, models: Sequence[str | None], sizes: Sequence[str | None]) -> list[RunSettings]:
    """Return the settings for each model at each size."""
    variants = []
    for model, size in itertools.product(models, sizes):
        settings = source._replace(given={**source.given, "model": model, "size": size}).read(RunSettings)
        variants.append(settings if model == models[0] else for_another_model(settings, settings.model))
    return variants


def _compare(variants: list[RunSettings], rounds: int, data: Path | None, split: str | None, as_json: bool) -> None:
    """Print a comparison, and exit with 1 if a model is missing from it."""
    from lookonce.cli.comparison import DEFAULT_FRAMES, compare_models
    from lookonce_engines.datasets.layouts import read_dataset

    tame_opencv()
    dataset = read_dataset(data.expanduser(), split) if data else None
    if dataset and not variants[0].sources:
        pictures = tuple(str(sample.picture) for sample in dataset.samples[:DEFAULT_FRAMES])
        variants = [settings.model_copy(update={"sources": pictures}) for settings in variants]
    models = compare_models(variants, rounds, dataset)
    errors = [model.error for model in models if model.error]
    if not any(model.rounds for model in models) and len(set(map(str, errors))) == 1:
        raise errors[0]  # the mistake is not a model's
    entries = [model.figures() for model in models]
    if as_json:
        _print_json({"rounds": rounds, "models": entries})
    else:
        _print_comparison(entries, rounds)
    for entry in entries:
        if "error" in entry:
            row = f"{entry['model']} at {entry['size']}" if entry["size"] else entry["model"]
            subject = "" if entry["error"].startswith(row) else f"{row}: "
            messages.print(f"Error: {subject}{entry['error']}", style="red")
    raise typer.Exit(1 if errors else 0)


def _print_comparison(entries: list[dict[str, Any]], rounds: int) -> None:
    names = short_names(Path(entry["model"]) for entry in entries)
    headings = ("Model", "Input", "Engine", "Bottleneck", "FPS", "Range", "CPU ms", "Boxes", "AP50", "AP", "F1")
    rows = []
    for entry in entries:
        cells = [printable(names[Path(entry["model"])]), *_measured_cells(entry)]
        rows.append(cells + [""] * (len(headings) - len(cells)))
    print_aligned(headings, rows, text_columns=4)
    if timed := next((entry for entry in entries if "fps" in entry), None):
        frames = plural(timed["frames"], "frame")
        results.print(
            f"\nSpeeds are medians of {plural(rounds, 'round')} of {frames}. CPU time and boxes are for a frame."
        )
    if scored := next((entry["accuracy"] for entry in entries if "accuracy" in entry), None):
        pictures = plural(scored["pictures"], "picture")
        results.print(f"Accuracy is on {pictures}, for the classes that all models have ({len(scored['classes'])}).")


def _measured_cells(entry: dict[str, Any]) -> list[str]:
    """Return the cells of a comparison's row after the model's name, as far as they were measured."""
    if "fps" not in entry:
        return [str(entry["size"] or ""), "failed"]
    cells = [
        "{}x{}".format(*entry["input"]),
        f"{entry['backend']}, {entry['precision']}",
        entry["bottleneck"] or "",
        f"{entry['fps']:.1f}",
        f"{min(entry['fps_by_round']):.1f} to {max(entry['fps_by_round']):.1f}",
        f"{entry['cpu_ms_per_frame']:.1f}",
        f"{sum(entry['found'].values()) / max(entry['frames'], 1):.1f}",
    ]
    if accuracy := entry.get("accuracy"):
        cells += [f"{100 * share:.1f}" for share in (accuracy["ap50"], accuracy["ap"], accuracy["at_conf"]["f1"])]
    return cells


def _models_of(settings: RunSettings) -> str:
    return ", ".join(map(str, settings.models))


def _print_json(figures: dict[str, Any]) -> None:
    print(json.dumps(figures))


def _count_cameras(settings: RunSettings, as_json: bool) -> None:
    from lookonce.cli.capacity.search import find_capacity

    tame_opencv()
    # The trials overload the machine on purpose, and the table shows that, so their warnings are not printed.
    logging.getLogger("lookonce.runtime.base.health").setLevel(logging.ERROR)
    capacity = find_capacity(settings, lambda count: messages.print(f"Trying {count}", style="dim"))
    if as_json:
        trials = [trial._asdict() for trial in capacity.trials]
        _print_json({"model": _models_of(settings), **capacity._asdict(), "trials": trials})
        return
    headings = ("Cameras", "Rate", "Age, ms", "Dropped", "Postponed", "Lost", "Cores", "Decode", "Record", "")
    print_table(headings, map(_trial_row, capacity.trials), text_columns=0)
    count = plural(capacity.cameras, "such camera")
    recording = f", with {capacity.recording} recording" if capacity.recording else ""
    results.print(f"\nModel: {_models_of(settings)}")
    results.print(f"This machine can watch {count} at {capacity.rate:g} results a second{recording}.")


def _trial_row(trial: "CapacityTrial") -> list[object]:
    return [
        trial.cameras,
        f"{trial.lowest_rate:.1f}",
        trial.age_ms,
        trial.dropped,
        trial.postponed,
        trial.undecoded + trial.unrecorded,
        f"{trial.cpu_cores:.2f}",
        f"{trial.decode_cores:.2f}",
        f"{trial.record_cores:.2f}",
        "ok" if trial.keeps_up else "too many",
    ]


def _print_stages(stats: dict[str, Any]) -> None:
    results.print(speed_line(stats))
    print_cameras(stats, results)
    results.print()
    rows = [
        (name, stage["threads"], f"{stage['ms_per_frame']:.2f}", f"{stage['busy']:.0%}")
        for name, stage in stats["stages"].items()
    ]
    print_table(("Stage", "Threads", "ms a frame", "Busy"), rows)
    results.print(f"\nModel       {stats['model']}")
    results.print("Latency     " + ", ".join(f"{name} {ms:.0f} ms" for name, ms in stats["latency_ms"].items()))
    results.print(f"CPU         {stats['cpu_cores']:.2f} cores, {stats['cpu_ms_per_frame']:.1f} ms a frame")
    results.print(f"Memory      {stats['memory_mb']} MB at most")
    results.print(f"Bottleneck  {stats['bottleneck']}. {_REMEDIES.get(stats['bottleneck'], '')}".rstrip())
