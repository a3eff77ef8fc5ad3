"""Puts the figures of a finished run into words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from lookonce.cli.console import plural
from lookonce.events.counts import CountRow
from lookonce.runtime.base.health import OK, HealthReport, describe_counts

_UNUSUAL_COUNTS = ("postponed", "damaged", "undecoded", "unrecorded", "outages")
_MOST_SOURCES_NAMED = 10  # the counts of more are added up


def speed_line(stats: dict[str, Any]) -> str:
    """Return a line that says how many frames a run did, how fast, and with which engine."""
    frames = plural(stats["frames"], "frame")
    if stats["inferred"] != stats["frames"]:
        frames += f", {stats['inferred']} of them examined,"
    if stats["crops"]:
        frames += f" and {plural(stats['crops'], 'crop')}"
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


def print_counts(rows: Sequence[CountRow], console: Console) -> None:
    """Print a line for each zone, each direction of each line and each alert rule, with its counts by class."""
    names_sources = 1 < len({row["source"] for row in rows}) <= _MOST_SOURCES_NAMED
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in sorted(rows, key=lambda row: (row["source"], row["type"] == "alert")):
        heading = f"{row['source']}: {_heading_of(row)}" if names_sources else _heading_of(row)
        totals[heading][row["label"] or "camera"] += row["count"]
    for heading, by_label in totals.items():
        console.print(f"{heading}: {', '.join(f'{count} {label}' for label, count in by_label.most_common())}")


def _heading_of(row: CountRow) -> str:
    if row["type"] == "enter":
        return f"Entered {row['area']}"
    if row["type"] == "cross":
        return f"Crossed {row['area']}, {row['direction']}"
    return f"Alerts of the rule '{row['area']}'"
