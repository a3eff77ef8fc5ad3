"""Presents a program's own frames as a source, which the pipeline reads as it does a video file."""

import logging
import threading
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from typing_extensions import override

from lookonce.media.arrays import ArrayPicture, as_bgr
from lookonce.media.frames import NO_FILE, Frame, Item, Origin, SourceEnd
from lookonce.media.holding.policy import HoldPolicy
from lookonce.runtime.base.health import reason_for
from lookonce.runtime.base.threads import POLL_SECONDS
from lookonce.settings.names import for_a_file
from lookonce.settings.own_frames import OwnFrameSettings
from lookonce.sources.files.base import FileSource
from lookonce.sources.own.clock import USUAL_FPS, FrameClock
from lookonce.sources.own.reader import IterableEnd, IterableReader
from lookonce_engines.core.errors import InputError, LookonceError, RunError
from lookonce_engines.core.geometry import Pixels, Size

log = logging.getLogger(__name__)

_EARLIEST_UNIX_TIME = 1e9  # the year 2001; no video's own clock gets so far
_MOST_VIDEO_SIZES = 3  # frames of any further size are treated as photos, so they build no new engine
_STALL_SECONDS = 0.25
_STALLS_IN_A_ROW = 2  # after so many, the program is taken to wait for each result before it gives the next frame


class OwnFrames(FileSource):
    """Turns the items of a `reader`, which are arrays or pairs of an array and seconds, into frames, dropping none.

    A wrong item, or an error in the iterable, ends the frames in good order and is kept as `error`.
    """

    def __init__(
        self, reader: IterableReader, settings: OwnFrameSettings, length: int | None, is_video: bool = True
    ) -> None:
        """Take the reader, and the number of its items if that is known. Without `is_video`, frames are not tracked."""
        name = settings.name
        super().__init__(name, [Origin(name, NO_FILE, Path(f"{for_a_file(name)}.png"), is_video)], length)
        self.error: LookonceError | None = None
        self._reader = reader
        self._clock = FrameClock(settings.fps)
        self._has_fps = settings.fps is not None
        self._needs_times = False
        self._limit: int | None = None
        self._stopping = threading.Event()
        self._sizes: set[Size] = set()
        self._progress = threading.Condition()
        self._items_read = 0  # the end counts as one
        self._stalls = 0

    def join_run(self, stopping: threading.Event, limit: int | None, needs_times: bool) -> None:
        """Tie the source to a run, so that it ends when `stopping` is set or after `limit` frames.

        With `needs_times`, a warning is logged if the frames come with neither times nor `fps`.
        """
        self._stopping = stopping
        self._limit = limit
        self._needs_times = needs_times and self.is_video

    @property
    @override
    def is_ready(self) -> bool:
        return self._reader.has_next(0)

    @override
    def read(
        self, report: Callable[[str], None], audio: bool = False, share: float = 1, policy: HoldPolicy | None = None
    ) -> Generator[Item]:
        while frame := self._next_frame():
            self._count_item()
            yield frame
        self._count_item()
        yield SourceEnd(self)

    def stalls_after(self, frame: Frame) -> bool:
        """Wait a moment for the frame's successor or for the end, and say whether neither has come."""
        if self.length is not None:  # a list never waits for a result
            return False
        patience = _STALL_SECONDS if self._stalls < _STALLS_IN_A_ROW else 0
        with self._progress:
            has_gone_on = self._progress.wait_for(lambda: self._items_read > frame.index + 1, patience)
        self._stalls = 0 if has_gone_on else self._stalls + 1
        return not has_gone_on

    def close(self) -> None:
        """Stop reading the program's iterable."""
        self._reader.close()

    def check_first_item(self) -> None:
        """Raise now if the first item is no frame or the iterable has failed. Do nothing if it has not come yet."""
        if not self.is_ready:
            return
        item = self._reader.peek()
        if isinstance(item, IterableEnd):
            raise self._failure_of(item) or InputError("There is nothing to read: the iterable gave no frame.")
        _, seconds = _image_and_time(item, 0)
        FrameClock(None).advance(seconds)

    def _count_item(self) -> None:
        with self._progress:
            self._items_read += 1
            self._progress.notify_all()

    def _next_frame(self) -> Frame | None:
        """Wait for the next item, and return it as a frame. Return None at the end, at a stop and at an error."""
        if self._items_read == self._limit:
            return None
        while not self._reader.has_next(POLL_SECONDS):
            if self._stopping.is_set():
                return None
        item = self._reader.take()
        if isinstance(item, IterableEnd):
            self.error = self._failure_of(item)
            return None
        try:
            return self._frame_of(item)
        except InputError as error:
            self.error = error
            return None

    def _frame_of(self, item: Any) -> Frame:
        clock = self._clock
        image, seconds = _image_and_time(item, clock.index + 1)
        clock.advance(seconds)
        if clock.index == 0:
            self._start_at(clock.time, is_given=seconds is not None)
        return Frame(self, self.origins[0], clock.index, self._picture_of(image), clock.time, clock.gap)

    def _start_at(self, time: float, is_given: bool) -> None:
        """Note the first frame's time, from which recordings and `duration` count, and tie the clock to Unix time."""
        self.first_time = time
        if self.started_at is not None:
            self.started_at -= time
        elif time > _EARLIEST_UNIX_TIME:
            self.started_at = 0
        if self._needs_times and not (is_given or self._has_fps):
            log.warning(f"The frames are taken to be {USUAL_FPS:g} a second. Give `fps`, or pairs of (frame, seconds).")

    def _picture_of(self, image: Pixels) -> ArrayPicture:
        picture = ArrayPicture(image)
        if len(self._sizes) < _MOST_VIDEO_SIZES:
            self._sizes.add(picture.size)
        return picture if self.is_video and picture.size in self._sizes else ArrayPicture(image, is_photo=True)

    def _failure_of(self, end: IterableEnd) -> RunError | None:
        if end.error is None:
            return None
        failure = RunError(f"The iterable failed to give frame {self._clock.index + 1}: {reason_for(end.error)}")
        failure.__cause__ = end.error
        return failure


def _image_and_time(item: Any, index: int) -> tuple[Pixels, Any]:
    """Return an item's BGR pixels, and its time if it has one. Raise `InputError` if it is no frame."""
    if isinstance(item, str | Path):
        raise InputError(
            f"Frame {index} is a name, not an array. Give files and cameras in a list, and without frames."
        )
    if not isinstance(item, tuple):
        return as_bgr(item, f"Frame {index}"), None
    if len(item) != 2 or isinstance(item[0], bool | int | float):  # as from `capture.read()` or `enumerate`
        kinds = ", ".join(type(part).__name__ for part in item[:4])
        raise InputError(f"Frame {index} must be an array or (array, seconds), not ({kinds}).")
    return as_bgr(item[0], f"Frame {index}"), item[1]
