"""Records a camera at its own pace, however slow detection is."""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av

from lookonce.cameras.camera import Camera
from lookonce.result import Result
from lookonce.sinks.retention import Retention
from lookonce.sinks.segments import Segment
from lookonce.video.copier import Copy, VideoCopier
from lookonce.video.encoder import VideoEncoder, open_output_file
from lookonce.video.frames import LiveFrame, SourceEnd

log = logging.getLogger(__name__)

Recordable = LiveFrame | Copy | SourceEnd

_WAIT_FOR_BOXES = 0.3  # seconds from capture; a kill loses these too
_RETRY_SECONDS = 5
_MAX_UNLOGGED = 1000


class CameraRecording:
    """One annotated file for the whole run. An outage is a pause on the last picture before it."""

    def __init__(self, camera: Camera, path: Path, may_use_gpu: bool, report: Callable[[str], None]) -> None:
        self._camera, self._path, self._may_use_gpu, self._report = camera, path, may_use_gpu, report
        self._writer: VideoEncoder | VideoCopier | None = None
        self._boxes_from: LiveFrame | None = None
        self._retry_at = -math.inf

    def note(self, frame: LiveFrame) -> None:
        """A result, from another thread."""

    def write(self, item: Recordable) -> None:
        if time.monotonic() < self._retry_at:
            self._camera.counts["unrecorded"] += isinstance(item, LiveFrame) or bool(getattr(item, "layout", None))
            return
        try:
            self._write(item)
        except (OSError, av.FFmpegError) as error:
            self._failed(error)
            with contextlib.suppress(OSError, av.FFmpegError):
                self._finish()

    def close(self) -> None:
        try:
            self._finish()
        except (OSError, av.FFmpegError) as error:
            self._failed(error)

    def _write(self, item: Recordable) -> None:
        if isinstance(item, LiveFrame):
            if self._writer is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                container = open_output_file(self._path, fragment_seconds=0.25)
                self._writer = VideoEncoder(container, item, self._may_use_gpu, item.time)
            self._annotate(item)

    def _annotate(self, frame: LiveFrame) -> None:
        """With its own boxes if they come soon, and else with the newest of an earlier frame."""
        assert isinstance(self._writer, VideoEncoder)
        frame.settled.wait(frame.read_at + _WAIT_FOR_BOXES - time.perf_counter())
        newest = frame if frame.has_result else self._camera.newest
        if newest is None or newest.index <= frame.index:
            self._boxes_from = newest
        source = self._boxes_from
        self._writer.write(frame, source.overlay if source and source.picture.size == frame.picture.size else None)

    def _finish(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _failed(self, error: OSError | av.FFmpegError) -> None:
        self._retry_at = math.inf
        self._report(f"--record stopped for {self._camera}: {error.strerror}. What it wrote before is kept.")


class SegmentedRecording(CameraRecording):
    """A folder of timed files. One also ends with its connection, or when the picture's size changes."""

    def __init__(
        self,
        camera: Camera,
        folder: Path,
        may_use_gpu: bool,
        report: Callable[[str], None],
        seconds: float,
        retention: Retention | None,
    ) -> None:
        super().__init__(camera, folder, may_use_gpu, report)
        self._seconds, self._retention = seconds, retention
        self._segment: Segment | None = None
        self._logging: list[Segment] = []  # with the one before, whose last results may still be under way
        self._unlogged: deque[dict[str, Any]] = deque(maxlen=_MAX_UNLOGGED)
        self._form: object = None
        self._is_failing = False

    def note(self, frame: LiveFrame) -> None:
        self._unlogged.append(Result(frame).to_dict())

    def close(self) -> None:
        super().close()
        with contextlib.suppress(OSError):
            self._write_log(until=math.inf)
        self._close_logs(keep=0)

    def _write(self, item: Recordable) -> None:
        if isinstance(item, SourceEnd):
            self._finish()
            self._write_log(until=math.inf)
            return
        form = item.picture.size if isinstance(item, LiveFrame) else item.layout
        if (isinstance(item, LiveFrame) or item.can_start_a_file) and self._needs_a_new_file(item.time, form):
            self._finish()
            self._start(item)
            self._form = form
        if isinstance(item, LiveFrame):
            self._annotate(item)
        elif isinstance(self._writer, VideoCopier):
            self._writer.write(item)
        if self._segment and self._segment.appear_if_playable() and self._is_failing:
            self._is_failing = False
            log.info(f"{self._camera} is being recorded again.")
        self._write_log(until=item.time)

    def _needs_a_new_file(self, now: float, form: object) -> bool:
        return self._segment is None or form != self._form or now - self._segment.start > self._seconds - 0.001

    def _start(self, first: LiveFrame | Copy) -> None:
        self._close_logs(keep=1)
        segment = Segment(self._path, first.time, first.captured_at if isinstance(first, LiveFrame) else time.time())
        if self._retention:
            self._retention.opened(segment.path)
        self._segment = segment
        self._logging.append(segment)
        if isinstance(first, LiveFrame):
            self._writer = VideoEncoder(segment.container, first, self._may_use_gpu, first.time)
        elif first.layout:
            self._writer = VideoCopier(segment.container, first.layout, first.time)

    def _finish(self) -> None:
        segment, self._segment = self._segment, None
        if segment:
            try:
                super()._finish()
                segment.appear_if_playable()
            finally:
                segment.close_video()
                if self._retention:
                    self._retention.closed(segment.path)

    def _write_log(self, until: float) -> None:
        while self._unlogged and self._unlogged[0]["time"] <= until:
            line = self._unlogged.popleft()
            if holders := [segment for segment in self._logging if segment.start <= line["time"] + 1e-6]:
                holders[-1].log(line)

    def _close_logs(self, keep: int) -> None:
        while len(self._logging) > keep:
            self._logging.pop(0).close_log()

    def _failed(self, error: OSError | av.FFmpegError) -> None:
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._unlogged.clear()
        self._close_logs(keep=0)
        if not self._is_failing:
            self._is_failing = True
            self._report(f"--record paused for {self._camera}: {error.strerror}. What it wrote before is kept.")
