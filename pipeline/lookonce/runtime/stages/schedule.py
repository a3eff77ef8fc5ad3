"""Picks the frame that goes to the network next. This is the first stage of a run with cameras."""

import functools
import math
import threading
import time

from lookonce.media.frames import Frame, Item, LiveFrame
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.threads import POLL_SECONDS, Stage, ThreadGroup
from lookonce.runtime.cameras.registry import CameraRegistry
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.settings.schema import RunSettings

_LAST_SECONDS = 1.0  # of --duration, in which any frame may be a camera's last
_FILES = "files"  # all files share one slot of the scheduler


class Scheduling:
    """Moves frames from the scheduler into the pipeline, and ends the stream when the sources have ended."""

    def __init__(
        self,
        scheduler: FrameScheduler[Item],
        cameras: CameraRegistry,
        settings: RunSettings,
        stopping: threading.Event,
    ) -> None:
        self._scheduler = scheduler
        self._cameras = cameras
        self._settings = settings
        self._stopping = stopping
        self._files_ended = threading.Event()
        self._deadline = math.inf

    def start(self, threads: ThreadGroup, files: Channel[Item] | None, batch: int) -> Channel[Item]:
        """Start the threads, and return the channel of the frames chosen for detection.

        `files` is the channel of frames from files, if the run has any. Each chosen frame must be passed to `release`
        once its result has been used.
        """
        self._deadline = time.monotonic() + (self._settings.duration or math.inf)
        if files is None:
            self._files_ended.set()
        else:
            self._scheduler.add(_FILES, None)
            threads.start_stage(Stage("files"), functools.partial(self._queue_files, files, threads))
        outbox = threads.channel(batch)
        threads.start_stage(Stage("schedule"), functools.partial(self._run, outbox, threads), outbox)
        return outbox

    def is_ending(self, source: Source) -> bool:
        """Say whether a camera has been stopped, or is about to be."""
        reader = self._cameras.reader_of(source)
        has_stopped = reader is None or reader.camera.stopping.is_set()
        return has_stopped or self._stopping.is_set() or time.monotonic() > self._deadline - _LAST_SECONDS

    def release(self, item: Item, seconds_a_picture: float) -> None:
        """Let another frame enter the stages, since this one has reached the caller's loop.

        `seconds_a_picture` is what the source's model takes for the whole picture, and again for each crop.
        """
        reader = self._cameras.reader_of(item.source)
        if isinstance(item, Frame) and item.measured:
            self._scheduler.note_cost(reader.camera if reader else _FILES, seconds_a_picture * (1 + item.crops))
        if reader and isinstance(item, LiveFrame):
            reader.release(item)
        else:
            self._scheduler.release(_FILES)

    def _queue_files(self, files: Channel[Item], threads: ThreadGroup) -> None:
        """Give the files' frames to the scheduler one at a time. Each waits its turn, so that none is dropped."""
        for item in files:
            self._scheduler.replace(_FILES, item)
            while not (self._scheduler.wait_until_taken(_FILES, POLL_SECONDS) or threads.is_aborted):
                pass
        self._files_ended.set()

    def _run(self, outbox: Channel[Item], threads: ThreadGroup) -> None:
        try:
            while not threads.is_aborted:
                is_time_to_stop = self._stopping.is_set() or time.monotonic() >= self._deadline
                if is_time_to_stop:
                    self._cameras.stop()
                if self._files_ended.is_set() and (is_time_to_stop or self._all_have_their_frames()):
                    return
                item = self._scheduler.take(POLL_SECONDS)
                if item is not None and self._admit(item):
                    outbox.put(item)
        finally:
            self._cameras.stop()

    def _all_have_their_frames(self) -> bool:
        """Say whether --frames has stopped every camera."""
        return bool(self._settings.frames) and all(reader.camera.stopping.is_set() for reader in self._cameras.readers)

    def _admit(self, item: Item) -> bool:
        """Say whether a chosen frame goes on to detection, and count it if it is a camera's.

        A frame is dropped if its camera has been stopped meanwhile. A camera is stopped here when it reaches --frames.
        """
        reader = self._cameras.reader_of(item.source)
        if not (reader and isinstance(item, LiveFrame)):
            return True
        camera = reader.camera
        # A pacer has already reserved the frame's place among the results, and applies --frames itself.
        if reader.pacer:
            camera.counts.inferred += 1
            return True
        if camera.stopping.is_set():
            item.settled.set()
            reader.release(item)
            return False
        camera.counts.inferred += 1
        if camera.counts.inferred == self._settings.frames:
            camera.stopping.set()
        return True
