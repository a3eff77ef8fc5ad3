"""Adds up where objects stood, and paints that on a picture of the scene."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from lookonce.events.periods import HEAT_GRID, WatchedPeriod
from lookonce.history.filters import EventFilter
from lookonce.history.searching import scan_periods
from lookonce.reports.spans import Numbers
from lookonce.reports.summing import SourceReport
from lookonce_engines.core.geometry import Pixels

_SMOOTHING_CELLS = 1.0
_BRIGHTEST_PERCENTILE = 98  # of the cells that anything stood in; a parked car must not outshine all the paths
_OPACITY = 0.75
_FAINTEST = 0.25  # of the colour scale: below this the paint fades out
_COLOUR_MAP = cv2.COLORMAP_PLASMA


@dataclass
class SceneHeat:
    """Holds the seconds that objects stood in each cell of one source's picture."""

    latest: WatchedPeriod  # the period whose picture size and areas are drawn
    is_blurred: bool = False  # in any run over the source
    blurred_videos: Collection[str] = ()  # the paths of all such sources' videos, since --join shows several as one
    seconds: Numbers = field(default_factory=lambda: np.zeros(HEAT_GRID.width * HEAT_GRID.height))


def read_heat(path: Path, wanted: EventFilter, reports: Sequence[SourceReport]) -> list[SceneHeat | None]:
    """Return each report's heat for the wanted classes, or None if it has no periods.

    A period that reaches out of the report's time counts by the share that is inside.
    """
    owners = {period.run: number for number, report in enumerate(reports) for period in report.timeline.periods}
    known = {(period.run, period.start) for report in reports for period in report.timeline.periods}
    of_classes = EventFilter(labels=wanted.labels)
    heats: list[SceneHeat | None] = [None] * len(reports)
    blurred_sources = set()
    videos = defaultdict[str, set[str]](set)  # by source
    for period in scan_periods(path, wanted):
        if period.is_blurred:
            blurred_sources.add(period.source)
        if period.video:
            videos[period.source].add(period.video)
        if (period.run, period.start) not in known:
            continue
        number = owners[period.run]
        inside = min(period.end, reports[number].end) - max(period.start, reports[number].start)
        if inside <= 0:
            continue
        heat = heats[number] = heats[number] or SceneHeat(period)
        heat.latest = max(heat.latest, period, key=lambda one: one.end)
        for label, cells in period.heat.items():
            if of_classes.allows("", "", label, ""):
                heat.seconds[list(cells)] += np.array(list(cells.values())) * inside / (period.end - period.start)
    blurred_videos = {video for source in blurred_sources for video in videos[source]}
    for heat in filter(None, heats):
        heat.is_blurred = heat.latest.source in blurred_sources
        heat.blurred_videos = blurred_videos
    return heats


def painted(background: Pixels, heat: SceneHeat) -> Pixels:
    """Return the BGR picture with the heat on it. Colours go by the square root of the time, so that paths show too."""
    if not heat.seconds.any():
        return background
    grid = cv2.GaussianBlur(heat.seconds.reshape(HEAT_GRID.height, HEAT_GRID.width), (0, 0), _SMOOTHING_CELLS)
    brightest = np.percentile(grid.ravel()[heat.seconds > 0], _BRIGHTEST_PERCENTILE)
    shares = cv2.resize((grid / brightest).astype(np.float32), background.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    levels = np.sqrt(shares.clip(0, 1))
    colours = cv2.applyColorMap((255 * levels).astype(np.uint8), _COLOUR_MAP)
    opacity = _OPACITY * (levels / _FAINTEST).clip(0, 1)
    return cast(Pixels, cv2.blendLinear(colours, background, opacity, 1 - opacity))


def scale_colours() -> list[str]:
    """Return the colours of the heat from least to most, for CSS."""
    ramp = cv2.applyColorMap(np.linspace(0, 255, 6).astype(np.uint8)[None], _COLOUR_MAP)[0]
    return [f"#{red:02x}{green:02x}{blue:02x}" for blue, green, red in ramp.tolist()]
