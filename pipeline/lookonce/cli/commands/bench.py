import json
import logging
from typing import Annotated, Any

import typer

from lookonce.cli.console import messages, print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.cli.running import print_cameras, run_to_the_end, speed_line
from lookonce.runtime.machine import tame_opencv
from lookonce.settings.schema import RunSettings

_REMEDIES = {
    "capture": "Decoding sets the pace: use smaller or simpler video.",
    "camera decode": "Use the cameras' smaller streams.",
    "camera record": "Try --record-mode copy.",
    "infer": "Try --adaptive, --resize fit, a smaller --size or a lighter model.",
    "nms": "There are very many candidates: raise --conf.",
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
    if cameras:
        _count_cameras(settings, as_json)
    else:
        report = _print_json if as_json else _report
        run_to_the_end(settings, lambda stats: report({"model": str(settings.model), **stats}))


def _print_json(figures: dict[str, Any]) -> None:
    print(json.dumps(figures))


def _count_cameras(settings: RunSettings, as_json: bool) -> None:
    from lookonce.cli.capacity import find_capacity

    tame_opencv()
    logging.getLogger("lookonce.runtime.health").setLevel(logging.ERROR)  # overload is the point, and is in the table
    capacity = find_capacity(settings, lambda count: messages.print(f"Trying {count}", style="dim"))
    if as_json:
        trials = [trial._asdict() for trial in capacity.trials]
        _print_json({"model": str(settings.model), **capacity._asdict(), "trials": trials})
        return
    print_table(
        ("Cameras", "Rate", "Age, ms", "Dropped", "Postponed", "Lost", "Cores", "Decode", "Record", ""),
        (
            (
                *(t.cameras, f"{t.lowest_rate:.1f}", t.age_ms, t.dropped, t.postponed, t.undecoded + t.unrecorded),
                *(f"{cores:.2f}" for cores in (t.cpu_cores, t.decode_cores, t.record_cores)),
                "ok" if t.keeps_up else "too many",
            )
            for t in capacity.trials
        ),
        text_columns=0,
    )
    count = f"{capacity.cameras} such camera" + "s" * (capacity.cameras != 1)
    recording = f", with {capacity.recording} recording" if capacity.recording else ""
    results.print(f"\nModel: {settings.model}")
    results.print(f"This machine can watch {count} at {capacity.rate:g} results a second{recording}.")


def _report(stats: dict[str, Any]) -> None:
    results.print(speed_line(stats))
    print_cameras(stats, results)
    results.print()
    print_table(
        ("Stage", "Threads", "ms a frame", "Busy"),
        ((name, s["threads"], f"{s['ms_per_frame']:.2f}", f"{s['busy']:.0%}") for name, s in stats["stages"].items()),
    )
    results.print(f"\nModel       {stats['model']}")
    results.print("Latency     " + ", ".join(f"{name} {ms:.0f} ms" for name, ms in stats["latency_ms"].items()))
    results.print(f"CPU         {stats['cpu_cores']:.2f} cores, {stats['cpu_ms_per_frame']:.1f} ms a frame")
    results.print(f"Memory      {stats['memory_mb']} MB at most")
    results.print(f"Bottleneck  {stats['bottleneck']}. {_REMEDIES.get(stats['bottleneck'], '')}".rstrip())
