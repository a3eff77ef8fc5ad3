"""Records what a report needs and events do not say: when a source was watched, its areas, and where objects stood.

A run cuts each source's time into periods. Each travels to the outputs inside an internal `period` event, and is kept
in the history and in a file beside the log of events. No picture is kept.
"""

import contextlib
import json
import logging
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from lookonce.events.event import LATEST_TIME, Event, new_event, public_events
from lookonce.media.frames import NO_FILE, Frame, LiveFrame
from lookonce.runtime.base.health import reason_for
from lookonce.runtime.base.line_file import LineFile
from lookonce.settings.areas import Line, Zone
from lookonce.settings.camera import CameraOptions
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Size

log = logging.getLogger(__name__)

PERIOD_FORMAT = 1
HEAT_GRID = Size(80, 60)  # cells, whatever the picture's shape

# Periods double in length, from the first of these to the second. So a report works soon after a run begins, and a kill
# loses little.
_FIRST_PERIOD_SECONDS = 10
LONGEST_PERIOD_SECONDS = 300

_Time = Annotated[float, Field(gt=-LATEST_TIME, lt=LATEST_TIME)]
_Cell = Annotated[int, Field(ge=0, lt=HEAT_GRID.width * HEAT_GRID.height)]  # row by row
_Side = Annotated[int, Field(gt=0, lt=2**20)]

# A camera's times and a dated video's are Unix seconds. Without `--start-time`, a video's count from its first frame.
SourceKind = Literal["camera", "dated video", "video"]


class WatchedPeriod(BaseModel):
    """Describes a stretch of time for which one source was watched without a break, with the same areas."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: int = PERIOD_FORMAT
    source: str
    run: str  # is the same in all the periods of one source in one run
    kind: SourceKind
    start: _Time
    end: _Time
    written_at: _Time  # Unix seconds
    # The ids of the source's first and latest event in this run, which tie the period to its log:
    first_event: str | None
    last_event: str | None
    size: tuple[_Side, _Side]  # of the picture
    zones: tuple[Zone, ...]
    lines: tuple[Line, ...]
    video: str | None  # the absolute path of a video file
    is_blurred: bool
    heat: dict[str, dict[_Cell, Annotated[float, Field(ge=0)]]]  # by class: the seconds that objects stood in each cell


class PeriodRecorder:
    """Follows one source's frames and events, and makes a `period` event whenever a period ends."""

    def __init__(self, source: str, started_at: float | None) -> None:
        """Prepare to follow a source. `started_at` is the Unix time of a video's first frame, if that is known."""
        self._source = source
        self._started_at = started_at
        self._run = uuid.uuid4().hex
        self._first_event: str | None = None
        self._last_event: str | None = None
        self._period: WatchedPeriod | None = None  # as it was at its start
        self._options: CameraOptions | None = None
        self._end = 0.0
        self._due = 0.0
        self._length = _FIRST_PERIOD_SECONDS
        self._heat = defaultdict[tuple[str, int], float](float)  # seconds, by class and cell

    def follow(self, frame: Frame, options: CameraOptions) -> None:
        """Add an analysed frame to the open period. If that is due to end, put its event into the frame's events."""
        if not frame.origin.is_video:
            return
        now = frame.captured_at if isinstance(frame, LiveFrame) else frame.time + (self._started_at or 0)
        start = self._end if self._period else now
        is_same_view = self._period and self._period.size == frame.picture.size and options is self._options
        if now >= self._due or not is_same_view:
            frame.events = [*self.end_period(), *frame.events]
            self._begin_period(frame, options, start, now)
        self._note(frame.events)
        end = max(self._end, now + frame.duration)
        self._add_heat(frame, end - self._end)
        self._end = end

    def end_period(self, last_events: Sequence[Event] = ()) -> list[Event]:
        """End the open period, if there is one, and return the `last_events` followed by that period's event."""
        self._note(last_events)
        if self._period is None:
            return list(last_events)
        heat: dict[str, dict[int, float]] = {}
        for (label, cell), seconds in self._heat.items():
            heat.setdefault(label, {})[cell] = round(seconds, 3)
        times = {"end": round(self._end, 3), "written_at": round(time.time(), 3)}
        ids = {"first_event": self._first_event, "last_event": self._last_event}
        period = self._period.model_copy(update={**times, **ids, "heat": heat})
        self._period = None
        self._heat.clear()
        return [*last_events, new_event("period", self._source, period=period.model_dump())]

    def _note(self, events: Iterable[Event]) -> None:
        for event in public_events(events):
            self._first_event = self._first_event or event["id"]
            self._last_event = event["id"]

    def _begin_period(self, frame: Frame, options: CameraOptions, start: float, now: float) -> None:
        kind: SourceKind = "video" if self._started_at is None else "dated video"
        self._period = WatchedPeriod.model_construct(
            source=self._source,
            run=self._run,
            kind="camera" if isinstance(frame, LiveFrame) else kind,
            start=round(start, 3),
            size=frame.picture.size,
            zones=options.watched_zones,
            lines=options.lines,
            video=None if frame.origin.path == NO_FILE else str(frame.origin.path.absolute()),
            is_blurred=bool(options.blur),
        )
        self._options = options
        self._end = start
        self._due = (now // self._length + 1) * self._length  # on the clock's round times, as a report's intervals are
        self._length = min(2 * self._length, LONGEST_PERIOD_SECONDS)

    def _add_heat(self, frame: Frame, seconds: float) -> None:
        """Add these seconds to the cell in which each tracked object has its feet."""
        found = frame.detections
        if found.tracks is None:
            return
        width, height = frame.picture.size
        columns, rows = HEAT_GRID
        objects = zip(found.tracks.tolist(), found.labels, found.boxes.tolist(), strict=True)
        for track, label, (left, _, right, bottom) in objects:
            if track != NO_TRACK:
                column = min(max(int((left + right) / 2 / width * columns), 0), columns - 1)
                row = min(max(int(bottom / height * rows), 0), rows - 1)
                self._heat[label, row * columns + column] += seconds


def periods_beside(events_log: Path) -> Path:
    """Return the file that holds the periods of a log of events."""
    return Path(f"{os.path.realpath(events_log)}.periods")


class PeriodLog:
    """Appends periods to the file beside a log of events. A failure is only a warning, since no event is lost by it."""

    def __init__(self, events_log: Path) -> None:
        """Prepare the file. If the log is new or empty, remove any periods that an earlier log has left beside it."""
        self._events_log = events_log
        self._has_warned = False
        with contextlib.suppress(OSError):
            if not (events_log.exists() and events_log.stat().st_size):
                periods_beside(events_log).unlink()

    def add(self, events: Iterable[Event]) -> None:
        """Write the periods among these events, unless the log is no ordinary file."""
        lines = "".join(f"{json.dumps(event['period'])}\n" for event in events if event["type"] == "period")
        try:
            if lines and self._events_log.is_file():
                with contextlib.closing(LineFile(periods_beside(self._events_log))) as file:
                    file.write(lines)
        except OSError as error:
            if not self._has_warned:
                log.warning(f"A report of {self._events_log} will lack its heat map: {reason_for(error)}.")
            self._has_warned = True
