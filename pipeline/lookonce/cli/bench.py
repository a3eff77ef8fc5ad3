import json
from typing import Any

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.cli.running import run_to_the_end, speed_line
from lookonce.config import RunSettings

_REMEDIES = {
    "capture": "Decoding sets the pace: use smaller or simpler video.",
    "infer": "Try --resize fit, a smaller --size or a lighter model.",
    "nms": "There are very many candidates: raise --conf.",
    "record": "Encoding sets the pace: keep --jsonl alone, or use smaller video.",
}


@with_settings(RunSettings, arguments=["sources"])
def bench(settings: RunSettings, as_json: JsonFlag = False) -> None:
    """Time the whole pipeline and each stage, and name the bottleneck."""
    run_to_the_end(settings, (lambda stats: print(json.dumps(stats))) if as_json else _report)


def _report(stats: dict[str, Any]) -> None:
    results.print(speed_line(stats), end="\n\n")
    print_table(
        ("Stage", "Threads", "ms a frame", "Busy"),
        ((name, s["threads"], f"{s['ms_per_frame']:.2f}", f"{s['busy']:.0%}") for name, s in stats["stages"].items()),
    )
    results.print("\nLatency     " + ", ".join(f"{name} {ms:.0f} ms" for name, ms in stats["latency_ms"].items()))
    results.print(f"CPU         {stats['cpu_cores']:.2f} cores, {stats['cpu_ms_per_frame']:.1f} ms a frame")
    results.print(f"Memory      {stats['memory_mb']} MB at most")
    results.print(f"Bottleneck  {stats['bottleneck']}. {_REMEDIES.get(stats['bottleneck'], '')}".rstrip())
