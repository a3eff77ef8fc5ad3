"""Reads a camera with a `detect_url`: its small sub-stream is examined, and its main stream is recorded undecoded."""

import math
import time
from collections.abc import Callable, Iterator

from typing_extensions import override

from lookonce.media.frames import CameraChange, SourceEnd
from lookonce.media.holding.policy import Candidate, HoldPolicy
from lookonce.media.sub_stream import PicturePairing
from lookonce.media.yuv import YuvPicture
from lookonce.runtime.base.health import UP, Component
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.camera import Camera, CameraItem
from lookonce.sources.cameras.connection.decoding import ReceivedFrame
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.stream import CONNECTING, CameraStream, StreamItem
from lookonce.sources.files.clock import LEAST_GAP

_SILENT_SECONDS = 3.0  # without a frame of the sub-stream, after which the main one is examined instead
_START_SECONDS = 5.0  # how long each stream waits for the other's first picture


def camera_for(
    settings: CameraSettings,
    name: str,
    file_name: str,
    on_change: Callable[[CameraChange], object] = lambda change: None,
) -> Camera:
    """Return the kind of camera that the settings describe. The arguments are those of `Camera`."""
    kind = TwoStreamCamera if settings.sub_stream else Camera
    return kind(settings, name, file_name, on_change)


class TwoStreamCamera(Camera):
    """Gives the sub-stream's frames, with the main stream's size and on its clock. It is up while either stream is.

    While the sub-stream fails, it gives the main stream's frames instead.
    """

    def __init__(
        self, settings: CameraSettings, name: str, file_name: str, on_change: Callable[[CameraChange], object]
    ) -> None:
        super().__init__(settings, name, file_name, on_change)
        self._main, self._sub = self.streams
        self._pairing = PicturePairing()
        self._start_ends_at = time.monotonic() + _START_SECONDS
        self._sub_silent_at = self._start_ends_at  # unless it gives another frame
        self._time = -math.inf  # of the latest frame
        self._has_copied = False  # packets of the main stream's present connection

    @override
    def _make_streams(self) -> list[CameraStream]:
        assert self.settings.sub_stream
        now = time.monotonic()
        roles = (("main stream", self.settings), ("sub-stream", self.settings.sub_stream))
        return [
            CameraStream(settings, Component("stream", f"{self}'s {role}", CONNECTING), LiveClock(now), self.stopping)
            for role, settings in roles
        ]

    @override
    def _policy_for(self, stream: CameraStream, usual: HoldPolicy | None) -> HoldPolicy | None:
        return _Standby(self._examines_main, usual) if stream is self._main else usual

    @override
    def _items_for(self, item: StreamItem, stream: CameraStream) -> Iterator[CameraItem]:
        if isinstance(item, ReceivedFrame):
            chosen = self._from_main(item) if stream is self._main else self._from_sub(item)
            if chosen:
                yield from self._frame_for(chosen, stream)
        elif item is not None:
            self._has_copied = True
            yield item
        else:
            yield from self._end_connection(stream)

    def _examines_main(self) -> bool:
        return time.monotonic() > self._sub_silent_at

    def _from_main(self, received: ReceivedFrame) -> ReceivedFrame | None:
        """Keep the frame's picture for snapshots, and return the frame if it has to stand in for the sub-stream's."""
        if received.picture and received.trusted:
            self._pairing.add_main(received.picture, received.time)
        return received if self._examines_main() and received.time > self._time else None

    def _from_sub(self, received: ReceivedFrame) -> ReceivedFrame | None:
        """Return a sub-stream's frame at the main stream's size and on its clock, or None until that size is known."""
        now = time.monotonic()
        self._sub_silent_at = now + max(_SILENT_SECONDS, 3 * self._sub.clock.gap)
        is_main_starting = self._main.health.state == CONNECTING and now < self._start_ends_at
        if is_main_starting or (self._main.is_up and not self._pairing.knows_the_size):
            return None
        # The streams' timestamps are unrelated, but frames of the same moment arrive together.
        on_main_clock = received.time + self._sub.clock.lag - self._main.clock.lag
        picture = received.picture and self._pairing.paired(received.picture, on_main_clock)
        return received._replace(picture=picture, time=max(on_main_clock, self._time + LEAST_GAP))

    def _frame_for(self, received: ReceivedFrame, stream: CameraStream) -> Iterator[CameraItem]:
        self._time = received.time
        if received.trusted:
            self.health.recover(UP)
        if frame := self._counted(received, stream.clock.gap):
            frame.is_recorded = self._has_copied
            yield frame

    def _end_connection(self, stream: CameraStream) -> Iterator[CameraItem]:
        """Handle the loss of one stream. Yield a `SourceEnd` only if the camera's frames or its recording stop here."""
        ends_recording = stream is self._main and self._has_copied
        if stream is self._main:
            self._pairing.end_main()
            self._has_copied = False
        else:
            self._sub_silent_at = -math.inf
        was_up = self.state == UP
        states = {each.health.state for each in self.streams}
        if UP not in states and (was_up or CONNECTING not in states):
            failed = self._sub if self._main.health.state == CONNECTING else self._main
            self.health.fail(failed.health.reason or "", failed.health.state)
            self._announce_outage()
        if ends_recording or self.stopping.is_set() or (was_up and self.state != UP):
            yield SourceEnd(self)


class _Standby:
    """Keeps all of the main stream's packets undecoded. While that stream is examined, the `usual` policy decides."""

    def __init__(self, is_examined: Callable[[], bool], usual: HoldPolicy | None) -> None:
        self._is_examined = is_examined
        self._usual = usual

    @property
    def delay(self) -> float:
        return self._usual.delay if self._usual and self._is_examined() else 0

    @property
    def pause(self) -> float:
        return self._usual.pause if self._usual else 0

    def holds(self, candidate: Candidate) -> bool:
        if self._is_examined():
            return self._usual is not None and self._usual.holds(candidate)
        self.note_break()
        return True

    def is_unchanged(self, keyframe: YuvPicture) -> bool:
        return self._usual is not None and self._usual.is_unchanged(keyframe)

    def note_break(self) -> None:
        if self._usual:
            self._usual.note_break()
