"""A snapshot for each event, and a clip from before it until after it. Events that overlap share a clip."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av

from lookonce.sinks.retention import Retention
from lookonce.sinks.segments import Segment, snapshot_of
from lookonce.video.drawing import annotated, as_jpeg
from lookonce.video.encoder import VideoEncoder
from lookonce.video.frames import Event, Frame, LiveFrame, Overlay
from lookonce.video.yuv import Orientation, YuvPicture
from lookonce_engines.files import write_atomically
from lookonce_engines.geometry import Size

# Every camera holds its last seconds in memory, so they are small.
_LONGEST_SIDE, _RATE = 800, 10
_MAX_SECONDS = 120


@dataclass(frozen=True)
class ClipSettings:
    folder: Path
    before: float
    after: float
    retention: Retention | None
    report: Callable[[str], None]


class Clips:
    """Of one source."""

    def __init__(self, name: str, settings: ClipSettings) -> None:
        self._folder, self._settings = settings.folder / name, settings
        self._recent: deque[tuple[Frame, Overlay]] = deque()
        self._open: tuple[Segment, VideoEncoder] | None = None
        self._due = self._until = -math.inf
        self._snapshots, self._is_failing = 0, False

    def add(self, frame: Frame, publish: Callable[[Sequence[Event]], None]) -> None:
        """Events are published once their snapshot is there, and before any time goes into video."""
        events, unwritten = frame.events, self._remember(frame)
        if self._open and (frame.time > self._until or frame.time - self._open[0].start > _MAX_SECONDS):
            self.close()
        try:
            if events:
                unwritten = unwritten if self._open else self._start(frame)
                events = self._with_files(frame)
        except (OSError, av.FFmpegError) as error:
            self._failed(error)
        if events:
            publish(events)
        try:
            if self._open:
                for small, overlay in unwritten:
                    self._open[1].write(small, overlay)
                self._is_failing &= not self._open[0].appear_if_playable()
        except (OSError, av.FFmpegError) as error:
            self._failed(error)

    def close(self) -> None:
        opened, self._open = self._open, None
        if opened:
            segment, encoder = opened
            try:
                encoder.close()
                segment.appear_if_playable()
            except (OSError, av.FFmpegError) as error:
                self._failed(error)
            segment.close_video()
            segment.close_log()
            if self._settings.retention:
                self._settings.retention.closed(segment.path)

    def _remember(self, frame: Frame) -> Sequence[tuple[Frame, Overlay]]:
        if frame.time < self._due and not frame.events:
            return ()
        self._due = max(self._due, frame.time - 0.5 / _RATE) + 1 / _RATE - 0.001
        picture = _shrunk(cast(YuvPicture, frame.picture))
        small = Frame(frame.source, frame.origin, frame.index, picture, frame.time, max(frame.duration, 1 / _RATE))
        self._recent.append((small, frame.overlay))
        while self._recent[0][0].time < frame.time - self._settings.before - 0.001:
            self._recent.popleft()
        return (self._recent[-1],)

    def _start(self, frame: Frame) -> Sequence[tuple[Frame, Overlay]]:
        first = self._recent[0][0]
        self._folder.mkdir(parents=True, exist_ok=True)
        segment = Segment(self._folder, first.time, frame.captured_at if isinstance(frame, LiveFrame) else time.time())
        self._open, self._snapshots = (segment, VideoEncoder(segment.container, first, False, first.time)), 0
        if self._settings.retention:
            self._settings.retention.opened(segment.path)
        return list(self._recent)

    def _with_files(self, frame: Frame) -> list[Event]:
        assert self._open
        segment, self._until = self._open[0], frame.time + self._settings.after
        snapshot = snapshot_of(segment.path, self._snapshots + 1)
        write_atomically(snapshot, as_jpeg(annotated(frame.picture, frame.overlay)))
        self._snapshots += 1
        files = {
            key: f"{path.parent.name}/{path.name}" for key, path in (("snapshot", snapshot), ("clip", segment.path))
        }
        events = [{**event, **files, "position": round(frame.time - segment.start, 3)} for event in frame.events]
        for event in events:
            segment.log(event)
        return events

    def _failed(self, error: OSError | av.FFmpegError) -> None:
        if not self._is_failing:
            self._is_failing = True
            self._settings.report(f"--clips failed in {self._folder}: {error.strerror}. Events go on without them.")
        with contextlib.suppress(OSError):
            self.close()


def _shrunk(picture: YuvPicture) -> YuvPicture:
    scale = min(1, _LONGEST_SIDE / max(picture.size))
    half = Size(*(max(1, round(side * scale / 2)) for side in picture.size))
    sizes = (Size(2 * half.width, 2 * half.height), half, half)
    planes = tuple(picture.resized_plane(index, size) for index, size in enumerate(sizes))
    return YuvPicture(planes, picture.colours, Orientation(), picture.pixel_aspect)
