"""Puts the figures of a finished run into words."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console

from lookonce.cli.console import plural
from lookonce.runtime.health import OK, HealthReport, describe_counts

_UNUSUAL_COUNTS = ("postponed", "damaged", "undecoded", "unrecorded", "outages")


def speed_line(stats: dict[str, Any]) -> str:
    """Return a line that says how many frames a run did, how fast, and with which engine."""
    frames = plural(stats["frames"], "frame")
    if stats["inferred"] != stats["frames"]:
        frames += f", {stats['inferred']} of them examined,"
    engine = "{backend}, {precision}, {input[0]}x{input[1]}".format_map(stats)
    return f"{frames} in {stats['seconds']:.1f} s: {stats['fps']:.1f} FPS ({engine})"


def print_cameras(stats: dict[str, Any], console: Console) -> None:
    """Print a line for each camera, with its frames and any counts of trouble."""
    for name, counts in stats.get("cameras", {}).items():
        unusual = [f"{counts[key]} {key}" for key in _UNUSUAL_COUNTS if counts[key]]
        console.print(", ".join([f"{name}: {counts['inferred']} of {counts['captured']} frames examined", *unusual]))


def print_health(reports: Sequence[HealthReport], console: Console) -> None:
    """Print a line for each output, receiver or disk that has lost something or is not working at the end."""
    for report in reports:
        facts = []
        if report["lost"]:
            facts.append(f"lost {describe_counts(report['lost'])}")
        if report["state"] != OK:
            facts.append(f"is {report['state']}: {report['reason']}")
        if facts and report["kind"] != "camera":
            console.print(f"{report['name']} {', and '.join(facts)}")
