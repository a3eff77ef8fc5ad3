"""Keeps running totals of entries, crossings and alerts, by class."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypedDict

from lookonce.events.event import Event


class CountKey(NamedTuple):
    """Identifies one running total by its source, type of event, area, direction and class."""

    source: str
    type: str  # enter, cross or alert
    area: str  # the zone, the line or the rule
    direction: str  # of a crossing, and otherwise empty
    label: str  # empty for an alert about a camera


class CountRow(TypedDict):
    """Holds one total, as `--stats` gives it."""

    source: str
    type: str
    area: str
    direction: str
    label: str
    count: int


class EventCounts:
    """Keeps running totals of zone entries, line crossings and alerts. One thread adds to it, and any may read it."""

    def __init__(self) -> None:
        self._totals: Counter[CountKey] = Counter()

    def add(self, events: Iterable[Event]) -> None:
        """Count those of the events that are entries, crossings or alerts."""
        for event in events:
            kind = event["type"]
            if kind == "enter":
                self._totals[CountKey(event["source"], kind, event["zone"], "", event["label"])] += 1
            elif kind == "cross":
                self._totals[CountKey(event["source"], kind, event["line"], event["direction"], event["label"])] += 1
            elif kind == "alert":
                self._totals[CountKey(event["source"], kind, event["rule"], "", event.get("label", ""))] += 1

    def forget(self, sources: Collection[str]) -> None:
        """Drop the totals of sources that have left the run."""
        self._totals = Counter({key: count for key, count in self._totals.items() if key.source not in sources})

    def rows(self) -> list[CountRow]:
        """Return every running total, sorted by source, type, area, direction and label."""
        return [
            CountRow(source=key.source, type=key.type, area=key.area, direction=key.direction, label=key.label, count=n)
            for key, n in sorted(self._totals.copy().items())
        ]
