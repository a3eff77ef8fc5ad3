"""Opens, writes and closes the video files that grow as frames come: a camera's segments and an event's clips."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from av.container import OutputContainer
from typing_extensions import override

from lookonce.media.copier import CopiedPacket, VideoCopier
from lookonce.media.encoder import CONTAINERS, VideoEncoder, open_output
from lookonce.media.frames import Frame, Overlay
from lookonce.runtime.base.health import Component
from lookonce.runtime.base.line_file import LineFile
from lookonce.sinks.recording.ledger import VideoObserver
from lookonce.sinks.recording.naming import log_of, mark_for, release_name, reserve_name
from lookonce.sinks.recording.video_target import VideoTarget

FRAGMENT_SECONDS = 0.25  # of video, which a kill can lose
_CHECK_SECONDS = 1.0  # between looks at whether the file is still there

Writer = VideoEncoder | VideoCopier


class LiveVideo:
    """Writes one video file as its frames come, and counts in `health` the frames that it fails to keep.

    The file is made when it can first be played. After an error, the owner must call `close`.
    """

    def __init__(
        self,
        path: Path,
        start: float,
        new_writer: Callable[[OutputContainer], Writer],
        health: Component,
        fragment_seconds: float = FRAGMENT_SECONDS,
        may_replace: bool = False,
    ) -> None:
        """Prepare a video file whose first frame has the time `start` on its source's clock.

        `new_writer` makes the encoder or packet copier. Video reaches the disk in fragments of `fragment_seconds`. An
        existing file at `path` is overwritten only if `may_replace` is set.
        """
        self.path = path
        self.start = start
        self._health = health
        container_format = CONTAINERS[path.suffix.lower()]
        self._target = VideoTarget(path, container_format, may_replace)
        self._container = open_output(self._target, container_format, fragment_seconds)
        self._writer: Writer | None = new_writer(self._container)
        self._has_failed = False
        self._unsaved_frames = 0  # frames that the muxer still holds
        self._unchecked_frames = 0  # frames that were saved since the file was last seen under its name
        self._checked_at = time.monotonic()

    @property
    def is_on_disk(self) -> bool:
        """Say whether the file has been made, and so can be played."""
        return self._target.is_on_disk

    @property
    def _is_closed(self) -> bool:
        return self._writer is None

    def write_frame(self, frame: Frame, overlay: Overlay | None) -> None:
        """Encode a frame. If this raises, the caller counts that frame as lost."""
        assert isinstance(self._writer, VideoEncoder)
        with self._saving():
            self._writer.write(frame, overlay)
        self._unsaved_frames += 1

    def write_packet(self, copy: CopiedPacket) -> None:
        """Add a packet as the camera sent it, without re-encoding. If this raises, the caller counts it as lost."""
        assert isinstance(self._writer, VideoCopier)
        with self._saving():
            self._writer.write(copy)
        if copy.stream_format:
            self._unsaved_frames += 1

    def has_moved(self) -> bool:
        """Say whether someone has renamed or removed the file. It looks only once a second."""
        if time.monotonic() - self._checked_at < _CHECK_SECONDS:
            return False
        self._checked_at = time.monotonic()
        if self._target.has_moved:
            return True
        self._unchecked_frames = 0
        return False

    def close(self) -> None:
        """Finish the file. It raises if the last frames cannot be written, and what came before them still plays."""
        writer = self._writer
        if writer is None:
            return
        self._writer = None  # a closed segment is kept for its log, and an encoder holds megabytes
        try:
            writer.close()
            if not self._has_failed:
                self._commit()
            if self._target.is_deleted:
                self._health.fail("a video was removed while it was being written")
                self._unsaved_frames += self._unchecked_frames
        finally:
            self._target.close()
            self._health.lose("frames", self._unsaved_frames)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        """Save what the block writes. After an error nothing more is saved, so the count of lost frames is exact."""
        try:
            yield
            self._commit()
        except Exception:
            self._has_failed = True
            self._target.abandon()
            raise

    def _commit(self) -> None:
        if self._target.commit():
            self._unchecked_frames += self._unsaved_frames
            self._unsaved_frames = 0
            self._on_saved()

    def _on_saved(self) -> None:
        self._health.recover()


class Segment(LiveVideo):
    """Writes a segment or a clip: a video that is named by its time, has a log, and is subject to retention."""

    def __init__(
        self,
        folder: Path,
        captured_at: float,
        start: float,
        new_writer: Callable[[OutputContainer], Writer],
        health: Component,
        observer: VideoObserver | None,
        fragment_seconds: float = FRAGMENT_SECONDS,
    ) -> None:
        path = reserve_name(folder, captured_at)
        try:
            super().__init__(path, start, new_writer, health, fragment_seconds)
        except BaseException:
            release_name(path)
            raise
        self._container.metadata["comment"] = mark_for(path)
        self._container.metadata["description"] = "copy" if isinstance(self._writer, VideoCopier) else "annotated"
        self._log = LineFile(log_of(path))
        self._has_log = False
        self._waiting_lines: list[str] = []  # for as long as the video is not on disk
        self._observer = observer
        if observer:
            observer.opened(path)

    def log(self, line: Mapping[str, Any]) -> None:
        """Append a result or an event to the video's JSON Lines file, with its position in the video.

        This may still be called after `close`.
        """
        text = json.dumps({**line, "position": round(line["time"] - self.start, 6)}) + "\n"
        if not (self._has_log or self._is_closed):
            self._waiting_lines.append(text)
        elif not self._is_closed:
            self._log.write(text)
        elif self._has_log and self.path.exists():
            with contextlib.closing(self._log):
                self._log.write(text)
        else:
            self._health.lose("log lines")

    @override
    def close(self) -> None:
        if self._is_closed:
            return
        try:
            super().close()
        finally:
            self._health.lose("log lines", len(self._waiting_lines))
            release_name(self.path)
            if self._observer:
                self._observer.closed(self.path)
            self._log.close()

    def _on_saved(self) -> None:
        if not self._has_log:
            self._log.follow_path()
            self._log.write("".join(self._waiting_lines))
            self._waiting_lines.clear()
            self._has_log = True
        super()._on_saved()
