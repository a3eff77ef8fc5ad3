"""Implements `lookonce run`."""

from functools import partial
from typing import Any

from lookonce.cli.console import messages
from lookonce.cli.flags import with_settings
from lookonce.cli.running import run_to_the_end
from lookonce.cli.summaries import print_cameras, print_counts, print_health, print_opening, speed_line
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource

_CLASSES_SHOWN = 10


@with_settings(RunSettings, arguments=["sources"])
def run(settings: RunSettings, settings_source: SettingsSource) -> None:
    """Detect objects in the sources, and print a summary at the end."""
    print_opening(settings, settings_source, messages)
    run_to_the_end(settings, partial(_print_summary, settings), settings_source)


def _print_summary(settings: RunSettings, stats: dict[str, Any]) -> None:
    found = [f"{count} {label}" for label, count in stats["found"].items()]
    more = f" and {len(found) - _CLASSES_SHOWN} more classes" if len(found) > _CLASSES_SHOWN else ""
    messages.print(speed_line(stats))
    print_cameras(stats, messages)
    print_health(stats["health"], messages)
    has_areas = any(options.zones or options.lines for options in settings.options_in_use)
    if stats.get("counts") or has_areas:  # counts say more than all frames' boxes added up
        print_counts(stats["counts"], settings, messages)
    elif settings.conf != 1:  # that asks for no boxes, as when a video is only to be blurred
        messages.print(f"Boxes: {', '.join(found[:_CLASSES_SHOWN])}{more}" if found else "Found nothing")
