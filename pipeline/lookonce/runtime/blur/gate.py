"""Blurs every frame on its way out of the pipeline. No output and no caller gets a frame that has not passed here."""

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING

from lookonce.media.blurring import LOOK_AHEAD_SECONDS
from lookonce.media.frames import NO_FILE, Frame, LiveFrame, OutputItem, SourceEnd
from lookonce.media.source import Source
from lookonce.settings.camera import CameraOptions
from lookonce.sources.own.frames import OwnFrames

if TYPE_CHECKING:
    from lookonce.analytics.blur.timeline import BlurTimeline

# How many of a file's frames may wait for the detections of later ones. Their pixels take about 200 MB.
_MOST_WAITING_FRAMES = 30
_MOST_WAITING_PIXELS = 130_000_000
_MOST_DELAYED_FRAMES = 18  # of a camera; its recorder has room for 30


class BlurGate:
    """Replaces the picture of each frame with a blurred one, if its source has `blur`. Other frames pass unchanged."""

    def __init__(self, options_of: Callable[[Source], CameraOptions], is_live: bool) -> None:
        """Make the gate of a run.

        In a run with cameras (`is_live`) no frame waits for later ones, because the scheduler lets no further frame in
        while earlier ones are under way.
        """
        self._options_of = options_of
        self._is_live = is_live
        self._timelines: weakref.WeakKeyDictionary[Source, BlurTimeline] = weakref.WeakKeyDictionary()
        self._waiting: dict[Source, deque[Frame]] = {}
        self._lock = threading.Lock()  # over `_timelines`

    def pass_on(self, items: Sequence[OutputItem]) -> list[OutputItem]:
        """Take the next items, and return those that may leave now. A video's frames wait for those that follow."""
        ready: list[OutputItem] = []
        for item in items:
            if isinstance(item, Frame) and self._options_of(item.source).blur:
                ready += self._take(item)
            else:
                ready += self._release_all_of(item.source)
                ready.append(item)
            if isinstance(item, SourceEnd):  # a run keeps its file sources to its end, and may have thousands
                with self._lock:
                    self._timelines.pop(item.source, None)
        return ready

    def flush(self) -> list[OutputItem]:
        """Return the frames that still wait, since no more will come."""
        return [frame for source in list(self._waiting) for frame in self._release_all_of(source)]

    def for_recording(self, frame: LiveFrame) -> LiveFrame:
        """Return a blurred copy of a frame that comes straight from its camera. Any thread may call this.

        It first waits for the results of the frames that follow.
        """
        delay = min(LOOK_AHEAD_SECONDS, _MOST_DELAYED_FRAMES * (frame.duration or math.inf))
        time.sleep(max(0, frame.read_at + delay - time.perf_counter()))
        has_result = frame.has_result  # read first, since a result may come in the middle of the copying
        blurred = copy(frame)
        blurred.has_result = has_result
        blurred.picture = self._timeline_of(frame.source).picture_of(blurred)
        return blurred

    def _take(self, frame: Frame) -> Iterator[Frame]:
        if frame.blur_targets:
            self._timeline_of(frame.source).add(frame, frame.blur_targets)
        # A generator's frames cannot be held back, since it may wait for each result before it gives the next frame.
        is_listed = isinstance(frame.source, OwnFrames) and frame.source.length is not None
        can_wait = frame.origin.is_video and (frame.origin.path != NO_FILE or is_listed)
        if self._is_live or not can_wait:
            yield self._blurred(frame)
            return
        waiting = self._waiting.setdefault(frame.source, deque())
        waiting.append(frame)
        most = min(_MOST_WAITING_FRAMES, _MOST_WAITING_PIXELS // math.prod(frame.picture.size))
        while waiting and (len(waiting) > most or frame.time - waiting[0].time >= LOOK_AHEAD_SECONDS):
            yield self._blurred(waiting.popleft())

    def _release_all_of(self, source: Source) -> list[Frame]:
        return [self._blurred(frame) for frame in self._waiting.pop(source, ())]

    def _blurred(self, frame: Frame) -> Frame:
        frame.picture = self._timeline_of(frame.source).picture_of(frame)
        return frame

    def _timeline_of(self, source: Source) -> "BlurTimeline":
        from lookonce.analytics.blur.timeline import BlurTimeline  # a run without --blur starts sooner

        with self._lock:
            if source not in self._timelines:
                self._timelines[source] = BlurTimeline()
            return self._timelines[source]
