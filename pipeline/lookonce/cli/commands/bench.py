"""Implements `lookonce bench`."""

import json
import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookonce.cli.console import messages, plural, print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.cli.running import run_to_the_end
from lookonce.cli.summaries import print_cameras, speed_line
from lookonce.runtime.base.machine import tame_opencv
from lookonce.settings.schema import RunSettings

if TYPE_CHECKING:
    from lookonce.cli.capacity.trial import CapacityTrial

# What to try when a stage is the bottleneck.
_REMEDIES = {
    "capture": "Decoding sets the pace: use smaller or simpler video.",
    "camera decode": "Use the cameras' smaller streams.",
    "camera record": "Try --record-mode copy.",
    "infer": "Try --adaptive, --resize fit, a smaller --size or a lighter model.",
    "nms": "There are very many candidates: raise --conf.",
    "crops": "Small objects set the pace: try --no-look-closer, or with tiles a larger --tile-size.",
    "record": "Encoding sets the pace: keep --jsonl alone, or use smaller video.",
}


@with_settings(RunSettings, arguments=["sources"])
def bench(
    settings: RunSettings,
    cameras: Annotated[
        bool, typer.Option("--cameras", help="Find how many cameras like these sources can be watched at --rate.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Time a run and each of its stages, or find how many cameras this machine can watch."""
    if cameras:
        _count_cameras(settings, as_json)
    else:
        print_stats = _print_json if as_json else _print_stages
        run_to_the_end(settings, lambda stats: print_stats({"model": _models_of(settings), **stats}))


def _models_of(settings: RunSettings) -> str:
    return ", ".join(map(str, settings.models))


def _print_json(figures: dict[str, Any]) -> None:
    print(json.dumps(figures))


def _count_cameras(settings: RunSettings, as_json: bool) -> None:
    from lookonce.cli.capacity.search import find_capacity

    tame_opencv()
    # Overload is the point, and is in the table.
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
