"""Tracks, counts and draws the detections of a program that has its own loop."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.analytics.labels import ClassNumbering, require_detections, warn_of_mistyped_classes
from lookonce.analytics.placeholder import PlaceholderCheck
from lookonce.drawing import draw_in_place
from lookonce.events.event import Event, public_events
from lookonce.media.arrays import AbsentPicture, ArrayPicture, as_bgr
from lookonce.media.frames import NO_FILE, Frame, Origin, Overlay
from lookonce.media.source import Source
from lookonce.settings.area_keywords import with_full_areas
from lookonce.settings.own_frames import TrackerSettings
from lookonce.sources.own.clock import FrameClock
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.geometry import AnyPixels, Size
from lookonce_engines.core.pictures import Picture
from lookonce_engines.core.tree import Tree
from lookonce_engines.inference.nms import Selection

log = logging.getLogger(__name__)

_BOUNDLESS = Size(2**20, 2**20)  # stands for the picture's size while that is unknown


class Tracker:
    """Gives the detections of one video lasting ids, and follows them through zones and across lines.

    It is the tracker that `Pipeline` uses, and takes the detections of any detector. `zones`, `lines`, `masks` and
    `ground` are as for `Pipeline`. `fps` times frames that come without a time, and `size` stands in for the image
    where none is given. A detection that scores `conf` or less can only continue a track. `name` is the events'
    `source`.

        tracker = Tracker(lines=[(0, 0.5, 1, 0.5)], fps=30)
        for image in frames:
            found = tracker.update(detector(image), image)
            tracker.annotate(image)
        print(tracker.line_counts)
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = TrackerSettings.combine(with_full_areas(settings))
        name = self._settings.name
        self._source = Source(name)
        self._origin = Origin(name, NO_FILE, Path(), is_video=True)
        self._clock = FrameClock(self._settings.fps)
        self._numbering = ClassNumbering()
        self._tree: Tree | None = None
        self._analyzer = SourceAnalyzer(name, self._settings, Selection((), self._settings.conf, iou=1))
        if self._settings.ground:
            self._analyzer.measure_speeds_on(self._settings.ground)
        self._size = self._settings.size
        self._overlay = Overlay(_BOUNDLESS, Detections([], tracks=[]), ())
        self._has_had_boxes = False
        self._placeholder = PlaceholderCheck()
        self.events: list[Event] = []  # of the last `update` or `finish`

    def update(self, detections: Detections, image: AnyPixels | None = None, time: float | None = None) -> Detections:
        """Take the next frame's detections, and return them with ids in `tracks`. Call it for empty frames too.

        With the `image`, colours tell neighbours apart, and a still object lasts while its pixels show it. `time` is
        in seconds; without it, frames are 1 / `fps` apart.
        """
        require_detections(detections)
        if self._clock.index < 0:
            self._learn_classes_of(detections)
        found = self._numbering.adopt(detections, self._tree)
        if len(found) and not self._has_had_boxes:
            self._has_had_boxes = True
            if found.boxes.max() <= 1:
                log.warning(
                    "The boxes seem to be fractions of the picture. Give them in pixels, or nothing is counted."
                )
        picture = self._picture_for(image)
        self._clock.advance(time)
        if image is not None and self._placeholder.is_placeholder(image, self._overlay.detections, self._clock.time):
            picture = AbsentPicture(picture.size)
        frame = Frame(self._source, self._origin, self._clock.index, picture, self._clock.time)
        frame.detections = found
        self._analyzer.follow(frame)
        self._overlay = frame.overlay
        self.events = public_events(frame.events)
        return frame.detections

    def finish(self) -> list[Event]:
        """End every track, as at the end of a video, and return the last crossings and a `leave` for each visit."""
        self.events = public_events(self._analyzer.end("the source has ended"))
        return self.events

    def annotate(self, image: AnyPixels) -> AnyPixels:
        """Draw the last update's boxes, labels, trails, zones and lines on a BGR image, in place, and return it."""
        overlay = self._overlay
        return draw_in_place(image, overlay.detections, overlay.strokes, self._size)

    @property
    def line_counts(self) -> dict[str, dict[str, int]]:
        """Return the crossings so far by line and direction, as in `{"line1": {"in": 3, "out": 1}}`."""
        return {counter.line.name: dict(counter.counts) for counter in self._analyzer.monitors.lines}

    @property
    def zone_counts(self) -> dict[str, int]:
        """Return how many objects are in each zone now, those that are hidden for a moment included."""
        return {monitor.zone.name: len(monitor.visits) for monitor in self._analyzer.monitors.zones}

    def in_zone(self, name: str) -> NDArray[np.bool_]:
        """Say for each detection that the last update returned whether its object is in the zone of this name."""
        visits = {monitor.zone.name: monitor.visits for monitor in self._analyzer.monitors.zones}
        if name not in visits:
            raise InputError(f"There is no zone '{name}'.{did_you_mean(name, visits)}")
        tracks = self._overlay.detections.tracks
        assert tracks is not None
        return np.isin(tracks, list(visits[name]))

    def _learn_classes_of(self, first: Detections) -> None:
        warn_of_mistyped_classes(self._settings.area_classes, first.names)
        if first.tree:  # a tree of classes needs the names of all its nodes from the start
            self._tree = first.tree
            self._numbering = ClassNumbering(first.names)

    def _picture_for(self, image: AnyPixels | None) -> Picture:
        if image is not None:
            picture = ArrayPicture(as_bgr(image, "The image"))
            self._size = picture.size
            return picture
        if self._size is None and (self._settings.has_areas or self._settings.ground):
            raise InputError("Areas and speeds need the picture's size. Pass the image, or give size=(width, height).")
        return AbsentPicture(self._size or _BOUNDLESS)
