"""Warns of a filter's names that the events do not have, since a mistyped one would give a report of zeros."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from lookonce.history.filters import EventFilter
from lookonce.reports.reading import read_timelines
from lookonce.reports.tables import shown_name
from lookonce.reports.timeline import Timeline

log = logging.getLogger(__name__)

_MOST_LISTED = 10


def warn_of_unknown_names(file: Path, wanted: EventFilter, timelines: Sequence[Timeline]) -> None:
    """Warn of each wanted class and area that the timelines lack, or of the sources if there is no timeline."""
    if not timelines:
        if wanted.sources and file.is_file():  # a pipe cannot be read again
            everything = read_timelines(file, EventFilter(since=wanted.since, until=wanted.until))
            _warn("source", "' or '".join(wanted.sources), {timeline.name for timeline in everything})
        return
    keys = timelines[0].keys
    labels = {key.label for key in keys if key.label}
    for label in wanted.labels:
        if not any(EventFilter(labels=[label]).allows("", "", known, "") for known in labels):
            _warn("class", label, labels)
    periods = (period for timeline in timelines for period in timeline.periods)
    areas = {key.area for key in keys if key.area} | {area.name for period in periods for area in period.areas}
    for area in wanted.areas:
        if not any(EventFilter(areas=[area]).allows("", "", "", known) for known in areas):
            _warn("zone or line", area, areas)


def _warn(kind: str, name: str, known: Collection[str]) -> None:
    listed = ", ".join(sorted(known)[:_MOST_LISTED]) + (", ..." if len(known) > _MOST_LISTED else "")
    log.warning(shown_name(f"No event has the {kind} '{name}'." + (f" There are: {listed}." if known else "")))
