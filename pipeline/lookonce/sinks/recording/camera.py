"""Records a camera at its own pace, however slow detection is."""

import contextlib
import itertools
import math
import os
import time
from abc import abstractmethod
from collections import deque
from pathlib import Path
from typing import Any

from av.container import OutputContainer
from typing_extensions import override

from lookonce.media.copier import CopiedPacket, VideoCopier
from lookonce.media.encoder import VideoEncoder
from lookonce.media.frames import LiveFrame, Origin, Overlay, SourceEnd
from lookonce.result import Result
from lookonce.settings.output_paths import is_a_folder
from lookonce.settings.schema import RunSettings
from lookonce.sinks.base import Sink
from lookonce.sinks.recording.ledger import VideoObserver
from lookonce.sinks.recording.segment import LiveVideo, Segment, Writer

Recordable = LiveFrame | CopiedPacket | SourceEnd

_WAIT_FOR_BOXES = 0.3  # seconds from capture; a kill loses these too
_RETRY_SECONDS = 2.0
_MAX_UNLOGGED = 1000
# A camera that is lost again within this time is flapping, and its next connection goes on in the same segment,
_FLAPPING_SECONDS = 30.0
# provided that it comes within this time.
_BRIDGED_SECONDS = 10.0


class CameraRecorder(Sink[Recordable]):
    """Writes one camera's video. After a failure it pauses briefly, and then starts a new file."""

    def __init__(self, camera_name: str, may_use_gpu: bool) -> None:
        super().__init__(f"--record of {camera_name}")
        self._may_use_gpu = may_use_gpu
        self._video: LiveVideo | None = None
        self._retry_at = -math.inf
        self._newest_result: LiveFrame | None = None
        self._drawn_result: LiveFrame | None = None

    def note_result(self, frame: LiveFrame) -> None:
        """Remember that this frame has its boxes, to draw them on it and on later frames. Another thread calls this."""
        frame.has_result = True
        self._newest_result = frame

    @override
    def write(self, item: Recordable) -> None:
        try:
            if isinstance(item, SourceEnd):
                self._newest_result = None
                self._end_connection()
            elif time.monotonic() < self._retry_at:
                self.count_lost(item)
            else:
                self._write(item)
        except Exception:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            with contextlib.suppress(Exception):
                self._finish_video()
            raise

    @override
    def count_lost(self, item: Recordable) -> None:
        if isinstance(item, LiveFrame) or (isinstance(item, CopiedPacket) and item.stream_format):
            self.health.lose("frames")

    @override
    def close(self) -> None:
        self._finish_video()

    @abstractmethod
    def _open_video(self, first: LiveFrame | CopiedPacket) -> LiveVideo:
        """Open a new video file that will begin with this frame, or with this keyframe's packet."""

    def _is_time_for_a_new_video(self, first: LiveFrame | CopiedPacket) -> bool:
        return False

    def _end_connection(self) -> None:
        """Handle the loss of the camera's connection. By default the file stays open, and only has a pause."""

    def _write(self, item: LiveFrame | CopiedPacket) -> None:
        if self._video and self._video.has_moved():
            self._finish_video()
        can_start_a_file = isinstance(item, LiveFrame) or item.can_start_a_file
        if can_start_a_file and (self._video is None or self._is_time_for_a_new_video(item)):
            self._finish_video()
            self._video = self._open_video(item)
        if self._video is None:
            self.count_lost(item)
        elif isinstance(item, LiveFrame):
            self._video.write_frame(item, self._overlay_for(item))
        else:
            self._video.write_packet(item)

    def _new_writer(self, first: LiveFrame | CopiedPacket, container: OutputContainer) -> Writer:
        if isinstance(first, LiveFrame):
            return VideoEncoder(container, first, self._may_use_gpu, first.time)
        assert first.stream_format
        return VideoCopier(container, first.stream_format, first.time)

    def _overlay_for(self, frame: LiveFrame) -> Overlay | None:
        """Return the frame's own boxes if they come soon, and else the newest of an earlier frame."""
        frame.settled.wait(frame.read_at + _WAIT_FOR_BOXES - time.perf_counter())
        newest = frame if frame.has_result else self._newest_result
        if newest is None or newest.index <= frame.index:
            self._drawn_result = newest
        drawn = self._drawn_result
        return drawn.overlay if drawn and drawn.picture.size == frame.picture.size else None

    def _finish_video(self) -> None:
        video = self._video
        self._video = None
        if video:
            video.close()


class SingleFileRecorder(CameraRecorder):
    """Writes one annotated file for the whole run. After a failure, `out.mp4` goes on as `out-2.mp4`."""

    def __init__(self, camera_name: str, path: Path, may_use_gpu: bool) -> None:
        super().__init__(camera_name, may_use_gpu)
        self._path = path
        self._first_video: LiveVideo | None = None

    @override
    def _open_video(self, first: LiveFrame | CopiedPacket) -> LiveVideo:
        # Before the run, the user has agreed that whatever is at the path may be replaced.
        is_first = not (self._first_video and self._first_video.is_on_disk)
        path = self._path if is_first else self._unused_path()
        video = LiveVideo(
            path, first.time, lambda container: self._new_writer(first, container), self.health, may_replace=is_first
        )
        if is_first:
            self._first_video = video
        return video

    def _unused_path(self) -> Path:
        numbered = (self._path.with_stem(f"{self._path.stem}-{number}") for number in itertools.count(2))
        return next(path for path in itertools.chain([self._path], numbered) if not os.path.lexists(path))


class SegmentRecorder(CameraRecorder):
    """Records a camera into a folder as segments: videos of a set length, each with a log of its results.

    A segment also ends when the connection does, or when the picture's size changes.
    """

    def __init__(
        self, camera_name: str, folder: Path, may_use_gpu: bool, seconds: float, observer: VideoObserver | None
    ) -> None:
        super().__init__(camera_name, may_use_gpu)
        self._folder = folder
        self._seconds = seconds
        self._observer = observer
        self._segments: deque[Segment] = deque(maxlen=2)  # the last results of the one before may be under way
        self._unlogged: deque[dict[str, Any]] = deque()
        self._format: object = None
        self._written_until = -math.inf
        self._is_connected = False
        self._disconnected_at = -math.inf

    @override
    def note_result(self, frame: LiveFrame) -> None:
        super().note_result(frame)
        if len(self._unlogged) < _MAX_UNLOGGED:
            self._unlogged.append(_log_line(frame))
        else:
            self.health.lose("log lines")

    @override
    def maintain(self) -> None:
        if self._is_connected:
            return
        self._write_log(until=math.inf)
        if time.monotonic() - self._disconnected_at > _BRIDGED_SECONDS:
            self._finish_video()

    @override
    def close(self) -> None:
        try:
            super().close()
        finally:
            self._write_log(until=math.inf)

    @override
    def _write(self, item: LiveFrame | CopiedPacket) -> None:
        self._is_connected = True
        self._write_log(until=self._written_until)
        super()._write(item)
        self._written_until = item.time

    @override
    def _end_connection(self) -> None:
        if not self._is_connected:  # only another try that failed
            return
        self._is_connected = False
        is_flapping = time.monotonic() - self._disconnected_at < _FLAPPING_SECONDS
        self._disconnected_at = time.monotonic()
        if not is_flapping:
            self._finish_video()

    @override
    def _is_time_for_a_new_video(self, first: LiveFrame | CopiedPacket) -> bool:
        assert self._video
        return _format_of(first) != self._format or first.time - self._video.start > self._seconds - 0.001

    @override
    def _open_video(self, first: LiveFrame | CopiedPacket) -> LiveVideo:
        segment = Segment(
            self._folder,
            first.captured_at if isinstance(first, LiveFrame) else time.time(),
            first.time,
            lambda container: self._new_writer(first, container),
            self.health,
            self._observer,
        )
        self._segments.append(segment)
        self._format = _format_of(first)
        return segment

    def _write_log(self, until: float) -> None:
        """Write each waiting result whose time is at most `until` to the log of the segment that holds its frame."""
        while self._unlogged and self._unlogged[0]["time"] <= until:
            line = self._unlogged.popleft()
            holders = [segment for segment in self._segments if segment.start <= line["time"] + 1e-6]
            if holders:
                holders[-1].log(line)
            else:
                self.health.lose("log lines")


def _log_line(frame: LiveFrame) -> dict[str, Any]:
    """Return a frame's line in a segment's log. With tracking it has the events too, so a history can be rebuilt."""
    result = Result(frame)
    line = result.to_dict()
    if result.detections.tracks is not None:
        line["events"] = result.events + result.alerts
    return line


def _format_of(item: LiveFrame | CopiedPacket) -> object:
    """Return a frame's size or a packet's stream format. A file's header fixes these, so a change needs a new file."""
    return item.picture.size if isinstance(item, LiveFrame) else item.stream_format


def recorder_for(origin: Origin, settings: RunSettings, observer: VideoObserver | None) -> CameraRecorder | None:
    """Make the recorder that the settings ask for, if any."""
    if settings.record is None:
        return None
    may_use_gpu = settings.encoder == "auto"
    if is_a_folder(settings.record):
        folder = settings.record / origin.short_path
        return SegmentRecorder(origin.name, folder, may_use_gpu, settings.segment, observer)
    return SingleFileRecorder(origin.name, settings.record, may_use_gpu)
