"""Holds all the zones, lines and masks of one source, and replaces them when they change."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lookonce.analytics.areas import AreaEvent, PixelArea
from lookonce.analytics.labels import known_classes
from lookonce.analytics.lines import LineCounter
from lookonce.analytics.track import Box
from lookonce.analytics.zones import ZoneMonitor
from lookonce.media.frames import Stroke
from lookonce.settings.areas import WHOLE_PICTURE, Area, Areas
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.tree import Tree
from lookonce_engines.inference.nms import Selection

ZONE_CHANGED = "the zone was changed"


class Monitors:
    """Holds a source's `ZoneMonitor`s, `LineCounter`s and masks, scaled to the size of its pictures."""

    def __init__(self, areas: Areas, selection: Selection) -> None:
        """Make a monitor for each area. A class that `selection` lacks may come later, with `set_classes`."""
        self.areas = areas
        self.size = Size(1, 1)  # until the first picture
        self.zones: list[ZoneMonitor] = []
        self.lines: list[LineCounter] = []
        self._masks: list[PixelArea] = []
        self.selection = selection
        self.rearrange(areas, self.size, -np.inf)

    def rearrange(self, areas: Areas, size: Size, time: float) -> list[AreaEvent]:
        """Switch to these areas and this picture size, and return the events of the visits that this ends.

        An unchanged area keeps its visits and counts.
        """
        old_zones = {monitor.zone.name: monitor for monitor in self.zones}
        old_lines = {counter.line: counter for counter in self.lines}
        is_same_size = size == self.size
        self.zones = []
        for zone in areas.watched_zones:
            old = old_zones.get(zone.name)
            if old and is_same_size and (old.zone.points, old.zone.classes) == (zone.points, zone.classes):
                old.zone = zone  # with its new dwell time, if any
                self.zones.append(old_zones.pop(zone.name))
            else:
                self.zones.append(ZoneMonitor(zone, self._classes_of(zone), size))
        self.lines = []
        for line in areas.lines:
            counter = LineCounter(line, self._classes_of(line), size, watched_since=time)
            if line in old_lines and is_same_size:
                counter = old_lines[line]
            elif line in old_lines:
                counter.counts = old_lines[line].counts
            self.lines.append(counter)
        self._masks = [PixelArea(mask, self._classes_of(mask), size) for mask in areas.masks]
        self.areas = areas
        self.size = size
        return [event for monitor in old_zones.values() for event in monitor.cut_off((), time, ZONE_CHANGED)]

    def set_classes(self, names: tuple[str, ...], tree: Tree | None) -> None:
        """Replace the class names with a longer list, as when a program adds labels, and update each area's classes."""
        self.selection = replace(self.selection, names=names, tree=tree)
        for monitor in (*self.zones, *self.lines, *self._masks):
            monitor.classes = self._classes_of(monitor.area)

    def cut_off(self, kept: Collection[int], time: float, reason: str) -> list[AreaEvent]:
        """End the visits and pending crossings of all tracks whose ids are not in `kept`, and return the events."""
        crossings = [event for counter in self.lines for event in counter.cut_off(kept)]
        return crossings + [event for monitor in self.zones for event in monitor.cut_off(kept, time, reason)]

    def is_masked(self, box: Box, class_index: int) -> bool:
        """Say whether an object with this box and class stands in a mask."""
        return any(mask.concerns(class_index) and mask.depth(mask.foot(box)) >= 0 for mask in self._masks)

    def unmasked(self, found: Detections) -> Detections:
        """Return the detections that no mask hides."""
        if not self._masks:
            return found
        objects = zip(found.boxes.tolist(), found.classes.tolist(), strict=True)
        return found[np.array([not self.is_masked(box, class_index) for box, class_index in objects], bool)]

    def strokes(self) -> list[Stroke]:
        """Return the outlines of the zones and lines, to be drawn on a frame."""
        outlines = [
            stroke for monitor in self.zones if monitor.zone is not WHOLE_PICTURE for stroke in monitor.strokes()
        ]
        return outlines + [stroke for counter in self.lines for stroke in counter.strokes()]

    def _classes_of(self, area: Area) -> set[int] | None:
        return known_classes(area.classes, self.selection.names, self.selection.tree) if area.classes else None
