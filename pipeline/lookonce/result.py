"""What a pipeline gives for each frame."""

from functools import cached_property
from typing import Any

from lookonce.media.drawing import annotated
from lookonce.media.frames import Frame, LiveFrame, Overlay
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Pixels


class Result:
    def __init__(self, frame: Frame) -> None:
        self.source = frame.origin.name
        self.frame = frame.index
        self.time = frame.time
        self.captured_at = frame.captured_at if isinstance(frame, LiveFrame) else None
        self.width, self.height = frame.picture.size
        self.detections = frame.detections
        self.measured = frame.measured
        self.events = list(frame.events)
        self._picture, self._strokes = frame.picture, frame.strokes

    def __repr__(self) -> str:
        return (
            f"Result(source={self.source!r}, frame={self.frame}, time={self.time:.3f}, labels={self.detections.labels})"
        )

    @cached_property
    def image(self) -> Pixels:
        """The upright frame as BGR, converted on first use. It is yours to draw on."""
        return self._picture.bgr().copy()

    def annotated(self) -> Pixels:
        """A new BGR picture with the boxes drawn."""
        return annotated(self._picture, Overlay(self._picture.size, self.detections, self._strokes))

    def to_dict(self) -> dict[str, Any]:
        """The frame's line in a JSON Lines log."""
        found = self.detections
        columns = (found.classes.tolist(), found.labels, found.scores.tolist(), found.boxes.tolist())
        detections = [
            {"class": index, "label": label, "score": round(score, 4), "box": [round(side, 2) for side in box]}
            for index, label, score, box in zip(*columns, strict=True)
        ]
        if found.tree:
            detections = [{**entry, "path": list(path)} for entry, path in zip(detections, found.paths, strict=True)]
        if found.tracks is not None:
            for entry, track in zip(detections, found.tracks.tolist(), strict=True):
                entry["track"] = None if track == NO_TRACK else track
        return {
            "source": self.source,
            "frame": self.frame,
            "time": round(self.time, 6),
            **({} if self.captured_at is None else {"captured_at": round(self.captured_at, 3)}),
            "width": self.width,
            "height": self.height,
            **({} if found.tracks is None else {"measured": self.measured}),
            "detections": detections,
        }
