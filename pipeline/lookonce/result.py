"""Defines `Result`, which a pipeline gives for each frame."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from lookonce.events.event import Event, alerts_among, public_events
from lookonce.media.drawing import annotated
from lookonce.media.frames import Frame, LiveFrame, Overlay
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Pixels


class Result:
    """Holds one frame's picture, detections and events. docs/python.md describes each attribute."""

    def __init__(self, frame: Frame) -> None:
        self.source = frame.origin.name
        self.frame = frame.index
        self.time = frame.time
        self.captured_at = frame.captured_at if isinstance(frame, LiveFrame) else None
        self.width, self.height = frame.picture.size
        self.detections = frame.detections
        self.measured = frame.measured
        self.is_repeat = False
        self.events = public_events(frame.events)
        self.alerts = alerts_among(frame.events)
        self._picture = frame.picture
        self._strokes = frame.strokes

    @classmethod
    def repeating(cls, frame: Frame) -> Self:
        """Make a result that shows a frame once more, with nothing found in it, to carry events that came later."""
        result = cls(frame)
        result.detections = frame.detections[:0]
        result.measured = False
        result.is_repeat = True
        result.events = []
        result.alerts = []
        result._strokes = ()
        return result

    def __repr__(self) -> str:
        return (
            f"Result(source={self.source!r}, frame={self.frame}, time={self.time:.3f}, labels={self.detections.labels})"
        )

    @cached_property
    def image(self) -> Pixels:
        """Return the upright frame as BGR, converted on first use. It is yours to draw on."""
        return self._picture.bgr().copy()

    def annotated(self) -> Pixels:
        """Return a new BGR picture with the boxes drawn."""
        return annotated(self._picture, Overlay(self._picture.size, self.detections, self._strokes))

    def add_events(self, events: Sequence[Event], first: bool = False) -> None:
        """Add events and alerts that came without a frame: after this frame's own, or with `first`, before them."""
        for own, added in ((self.events, public_events(events)), (self.alerts, alerts_among(events))):
            place = 0 if first else len(own)
            own[place:place] = added

    def to_pandas(self) -> Any:
        """Return the detections as a `pandas.DataFrame`, with the source, frame and time in each row."""
        table = self.detections.to_pandas()
        for place, (name, value) in enumerate({"source": self.source, "frame": self.frame, "time": self.time}.items()):
            table.insert(place, name, value)
        return table

    def to_dict(self) -> dict[str, Any]:
        """Return the frame's line in a JSON Lines log."""
        line: dict[str, Any] = {"source": self.source, "frame": self.frame, "time": round(self.time, 6)}
        if self.captured_at is not None:
            line["captured_at"] = round(self.captured_at, 3)
        line["width"] = self.width
        line["height"] = self.height
        if self.detections.tracks is not None:
            line["measured"] = self.measured
        line["detections"] = _as_dicts(self.detections)
        return line


def _as_dicts(found: Detections) -> list[dict[str, Any]]:
    columns = (found.classes.tolist(), found.labels, found.scores.tolist(), found.boxes.tolist())
    entries = [
        {"class": index, "label": label, "score": round(score, 4), "box": [round(side, 2) for side in box]}
        for index, label, score, box in zip(*columns, strict=True)
    ]
    if found.tree:
        for entry, path in zip(entries, found.paths, strict=True):
            entry["path"] = list(path)
    if found.tracks is not None:
        for entry, track in zip(entries, found.tracks.tolist(), strict=True):
            entry["track"] = None if track == NO_TRACK else track
    if found.speeds is not None:
        for entry, speed in zip(entries, found.speeds.tolist(), strict=True):
            entry["speed"] = None if math.isnan(speed) else round(speed, 1)
    return entries
