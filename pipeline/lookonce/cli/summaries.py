"""Puts into words what a run is about to count, and the figures of a finished one."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from lookonce.cli.console import plural
from lookonce.events.counts import CountRow
from lookonce.runtime.base.health import HealthReport, describe_counts
from lookonce.settings.areas import Line
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource

log = logging.getLogger(__name__)

_FLAGS_THAT_CAMERAS_REPLACE = {"blur": "--blur", "lines": "--line", "zones": "--zone"}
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
        if report["reason"]:
            facts.append(f"is {report['state']}: {report['reason']}")
        if facts and report["kind"] != "camera":
            console.print(f"{report['name']} {', and '.join(facts)}")


def print_opening(settings: RunSettings, source: SettingsSource, console: Console) -> None:
    """Say which way each line's directions go. Warn of each flag that a camera's own setting replaces."""
    for key, flag in _FLAGS_THAT_CAMERAS_REPLACE.items():
        own = [camera.name or camera.address.shown for camera in settings.cameras if key in camera.model_fields_set]
        if own and source.given.get(key):
            log.warning(f"{flag} does not reach the cameras that have their own `{key}`: {', '.join(own)}.")
    for line in _lines_of(settings):
        console.print(f"{line.name}: {', '.join(f'{direction} = {way}' for direction, way in line.ways.items())}")


def print_counts(rows: Sequence[CountRow], settings: RunSettings, console: Console) -> None:
    """Print a line for each zone, each direction of each line and each alert rule, with its counts by class."""
    ways = {(line.name, direction): way for line in _lines_of(settings) for direction, way in line.ways.items()}
    names_sources = 1 < len({row["source"] for row in rows}) <= _MOST_SOURCES_NAMED
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    if not names_sources:  # so that whatever has counted nothing says so
        totals |= {_heading_of("cross", name, direction, ways): Counter() for name, direction in ways}
        zones = (zone for options in settings.options_in_use for zone in options.zones)
        totals |= {_heading_of("enter", zone.name, "", ways): Counter() for zone in zones}
    for row in sorted(rows, key=lambda row: (row["source"], row["type"] == "alert")):
        heading = _heading_of(row["type"], row["area"], row["direction"], ways)
        totals[f"{row['source']}: {heading}" if names_sources else heading][row["label"] or "camera"] += row["count"]
    for heading, by_label in totals.items():
        console.print(f"{heading}: {', '.join(f'{count} {label}' for label, count in by_label.most_common()) or 0}")


def _heading_of(kind: str, area: str, direction: str, ways: Mapping[tuple[str, str], str]) -> str:
    if kind == "enter":
        return f"Entered {area}"
    if kind == "cross":
        way = ways.get((area, direction))
        return f"Crossed {area}, {direction} ({way})" if way else f"Crossed {area}, {direction}"
    return f"Alerts of the rule '{area}'"


def _lines_of(settings: RunSettings) -> list[Line]:
    """Return the lines of all sources, one for each name. A name is left out if its lines go different ways."""
    by_name = defaultdict(list)
    for options in settings.options_in_use:
        for line in options.lines:
            by_name[line.name].append(line)
    return [first for first, *others in by_name.values() if all(other.ways == first.ways for other in others)]
