"""An event, as it is logged, sent and given to Python programs. docs/events.md describes each key."""

import time
import uuid
from typing import Literal, Required, TypedDict, Unpack

EventType = Literal["enter", "dwell", "leave", "cross", "camera_up", "camera_down"]


class EventDetails(TypedDict, total=False):
    """The keys that only some types of event have."""

    time: float  # on the source's clock
    # The zone's:
    zone: str
    inside: int
    seconds: float
    # The line's:
    line: str
    direction: str
    counts: dict[str, int]
    # The object's:
    track: int
    label: str
    score: float
    box: list[float]
    # Why a camera is down, or a visit was ended:
    reason: str
    # From --clips:
    snapshot: str
    clip: str
    position: float


class Event(EventDetails, total=False):
    """One thing that happened. At run time it is a plain dictionary."""

    id: Required[str]
    type: Required[EventType]
    source: Required[str]
    at: Required[float]  # Unix seconds


def new_event(kind: EventType, source: str, at: float | None = None, **details: Unpack[EventDetails]) -> Event:
    """Make an event with an id of its own. `at` defaults to now."""
    return {"id": uuid.uuid4().hex, "type": kind, "source": source, "at": round(at or time.time(), 3), **details}
