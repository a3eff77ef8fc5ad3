"""Works out what a segment or a clip shows, from the file itself and the log beside it."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import av

from lookonce.events.event import Event
from lookonce.history.logs import LONGEST_LINE, is_event, parse_line
from lookonce.settings.times import time_in_name
from lookonce.sinks.recording.naming import is_segment, log_of, snapshot_of

Role = Literal["record", "clips"]  # the setting that names the video's root folder
ON_A_NODE = "node:"  # and a host name: the `root` of a video that a cluster's worker has

_HEADER_ONLY = {
    "probesize": "32",
    "skip_frame": "all",
}  # FFmpeg would decode frames to learn more, at 50 times the cost
_CLOCKS_AGREE_SECONDS = 5
_LAST_FRAME_SECONDS = 1  # after its end, since an outage is noticed only after the last frame
_OWN_X264_OPTIONS = re.compile(rb"x264 - core .* rc=cqp mbtree=0 qp=24 ")
_HEADER_BYTES = 16384
_LINES_TRIED = 3  # for a first line that is whole


class StoredFile(NamedTuple):
    """Names a segment or a clip, or the log or a snapshot beside it, on whichever machine has it."""

    role: Role
    folder: str  # its camera's
    name: str

    def __str__(self) -> str:
        return f"{self.folder}/{self.name}"

    @classmethod
    def parse(cls, role: Role, path: str) -> "StoredFile":
        """Return the file at a path such as an event's `clip`, which starts inside the role's root folder."""
        folder, _, name = path.partition("/")
        return cls(role, folder, name)

    @property
    def log(self) -> "StoredFile":
        """Return the log beside this video."""
        return self._replace(name=log_of(Path(self.name)).name)


class Video(NamedTuple):
    """Describes a segment or a clip, as a row of the history's table `videos` does."""

    role: Role
    folder: str
    name: str
    root: str  # the folder that `folder` is in
    source: str  # empty while its log has no line
    start: float  # Unix seconds
    end: float
    clock_start: float | None  # its start on the source's clock, if its log has a line
    size: int  # bytes
    is_open: bool  # it was still being written, so it has grown since
    has_boxes: bool  # they are drawn into its frames

    @property
    def file(self) -> StoredFile:
        """Return the name of its file."""
        return StoredFile(self.role, self.folder, self.name)

    def shows(self, event: Event) -> bool:
        """Say whether an event of the video's source lies within it."""
        return 0 <= self.position_of(event) < self.end - self.start + _LAST_FRAME_SECONDS

    def position_of(self, event: Event) -> float:
        """Return the seconds into the video at which an event of its time lies."""
        by_wall_clock = event["at"] - self.start
        if self.clock_start is not None and "time" in event:
            by_source_clock = event["time"] - self.clock_start  # exact, unless a clock has started again
            if abs(by_source_clock - by_wall_clock) < _CLOCKS_AGREE_SECONDS:
                return round(by_source_clock, 3) + 0.0  # never -0.0
        return round(by_wall_clock, 3)


def describe(root: Path, file: StoredFile, is_open: bool) -> Video | None:
    """Describe a video that lookonce wrote in this role. Return None for any other file, or a missing one."""
    path = root / file.folder / file.name
    if not is_segment(path):
        return None
    first = _first_line(log_of(path))
    is_clip = is_event(first) if first else snapshot_of(path, 1).exists()
    if is_clip != (file.role == "clips"):  # clips and segments may share a folder
        return None
    try:
        status = path.stat()
        with av.open(f"file:{path}", format="mp4", options=_HEADER_ONLY, metadata_errors="replace") as container:
            seconds = (container.duration or 0) / av.time_base
            mode = container.metadata.get("description") or _mode_of_old_segment(path)
    except (OSError, av.FFmpegError):
        return None
    start = time_in_name(file.name) or status.st_mtime - seconds
    clock_start = None
    with contextlib.suppress(KeyError, TypeError):
        start = first["at" if is_clip else "captured_at"] - first["position"]
        clock_start = first["time"] - first["position"]
    source = str(first.get("source", ""))
    has_boxes = is_clip or mode != "copy"
    return Video(*file, str(root), source, start, start + seconds, clock_start, status.st_size, is_open, has_boxes)


def events_beside(video: Path) -> Iterator[Event]:
    """Yield the events in a video's log. A clip's has one on each line, and a segment's has them in its results."""
    first = _first_line(log_of(video))
    if first and not (is_event(first) or "events" in first):  # written without tracking, or by release 0.1.0
        return
    with contextlib.suppress(OSError), log_of(video).open("rb") as log:
        for text in log:
            line = parse_line(text) if b'"id": ' in text else None
            if line is None:
                continue
            listed = line.pop("alerts", None) or line.pop("events", None)
            if is_event(line):
                line["position"] = max(0, line.get("position", 0))  # an `enter` can be dated to before its clip
                yield line
            if isinstance(listed, list):
                yield from filter(is_event, listed)


def _mode_of_old_segment(path: Path) -> str:
    """Say how release 0.1.0 recorded a segment, which does not state that. x264 writes its options into the video."""
    with path.open("rb") as file:
        return "annotated" if _OWN_X264_OPTIONS.search(file.read(_HEADER_BYTES)) else "copy"


def _first_line(log: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError), log.open("rb") as file:
        for _ in range(_LINES_TRIED):
            if line := parse_line(file.readline(LONGEST_LINE)):
                return line
    return {}
