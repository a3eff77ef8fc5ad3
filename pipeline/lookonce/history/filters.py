"""Says which events a search is for."""

import math
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from lookonce.events.event import Event, PublicType
from lookonce_engines.models.class_matching import plain_name

EVENT_TYPES = (*get_args(PublicType), "alert")


@dataclass(frozen=True)
class EventFilter:
    """Chooses events by their keys and their time. An empty collection allows any value, and letter case is ignored."""

    sources: Collection[str] = ()
    labels: Collection[str] = ()  # in any spelling, such as motorcycle for motorbike
    areas: Collection[str] = ()  # zones and lines
    types: Collection[str] = ()
    since: float = -math.inf  # Unix seconds
    until: float = math.inf  # the first moment that is left out

    def allows(self, source: str, kind: str, label: str, area: str) -> bool:
        """Say whether events with these keys are wanted, whatever their time."""
        if self.labels and plain_name(label) not in map(plain_name, self.labels):
            return False
        choices = ((self.sources, source), (self.types, kind), (self.areas, area))
        return all(not wanted or _folded(value) in map(_folded, wanted) for wanted, value in choices)

    def allows_source(self, source: str) -> bool:
        """Say whether any events of this source are wanted."""
        return EventFilter(self.sources).allows(source, "", "", "")

    def matches(self, event: Event) -> bool:
        """Say whether the event is wanted."""
        if not self.since <= event["at"] < self.until:
            return False
        area = event.get("zone", event.get("line", ""))
        return self.allows(event["source"], event["type"], event.get("label", ""), area)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
