"""Defines `Event`, which is logged, sent and given to Python programs. docs/events.md describes each key."""

import time
import uuid
from collections.abc import Iterable
from typing import Any, Literal, Required, TypedDict, Unpack, get_args

# These are the types of event that users get.
PublicType = Literal["enter", "dwell", "leave", "cross", "camera_up", "camera_down"]
# These types are internal. They travel with the others to keep their order, and never leave the program.
InternalType = Literal[
    "count",  # a zone's `inside` has changed without a public event
    "move",  # an object in a zone starts to move, or moves and has twice the `size` that its last event stated
    "settle",  # an open visit is now remembered with its scene, and so outlasts a kill
    "picture",  # the `jpeg` of a camera's latest alert
    "period",  # a stretch of time for which the source was watched has ended
]
EventType = PublicType | InternalType | Literal["alert"]

LATEST_TIME = 2**37  # Unix seconds; some 4000 years from now, which `datetime` can still show

_PUBLIC_TYPES = frozenset(get_args(PublicType))


class EventDetails(TypedDict, total=False):
    """Lists the keys that only some types of event have."""

    time: float  # on the source's clock
    # The zone's:
    zone: str
    inside: int
    seconds: float
    # The line's:
    line: str
    direction: str
    counts: dict[str, int]
    speed: float | None  # km/h, with ground points
    # The object's:
    track: int
    label: str
    score: float
    box: list[float]
    size: float  # the box's share of the picture's area
    moved: bool  # since it was first seen, or last settled
    # Why a camera is down, or a visit was cut off:
    reason: str
    # An alert's:
    rule: str
    cause: str  # the type of the event that raised it
    jpeg: bytes
    # What `periods.WatchedPeriod` describes:
    period: dict[str, Any]
    # From --clips:
    snapshot: str
    clip: str
    position: float


class Event(EventDetails, total=False):
    """Describes one thing that happened. At run time it is a plain dictionary."""

    id: Required[str]
    type: Required[EventType]
    source: Required[str]
    at: Required[float]  # Unix seconds


def new_event(kind: EventType, source: str, at: float | None = None, **details: Unpack[EventDetails]) -> Event:
    """Make an event with an id of its own. `at` defaults to now."""
    return {"id": uuid.uuid4().hex, "type": kind, "source": source, "at": round(at or time.time(), 3), **details}


def public_events(events: Iterable[Event]) -> list[Event]:
    """Return the zone, line and camera events, leaving out alerts and the internal types that users never see."""
    return [event for event in events if event["type"] in _PUBLIC_TYPES]


def alerts_among(events: Iterable[Event]) -> list[Event]:
    """Return those of the events that are alerts."""
    return [event for event in events if event["type"] == "alert"]


def is_internal(event: Event) -> bool:
    """Say whether the event is only for other parts of the program."""
    return event["type"] not in _PUBLIC_TYPES and event["type"] != "alert"
