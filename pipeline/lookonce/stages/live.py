"""The threads of a run with cameras: one reads each, one deals their newest frames out, and one records each."""

import functools
import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence

from lookonce.analytics.gate import Gate
from lookonce.cameras.camera import Camera
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.flow.lanes import Lanes
from lookonce.machine import release_freed_memory
from lookonce.sinks.camera_recording import CameraRecording, Recordable
from lookonce.sinks.retention import SWEEP_SECONDS, Retention
from lookonce.stages.pacing import Pacer
from lookonce.video.copier import Copy
from lookonce.video.frames import CameraChange, Item, LiveFrame, SourceEnd
from lookonce_engines.backends.base import Engine
from lookonce_engines.pictures import Picture

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # a signal handler can set an event, but cannot safely wake a condition
_QUEUED_FRAMES, _QUEUED_PACKETS = 30, 1000  # for a recorder
_USUAL_LOAD_SECONDS = 0.1  # when it is loaded already, so that the first frame is not missed
_TIDY_SECONDS = 10
_FILES = "files"


class Live:
    def __init__(
        self, crew: Crew, cameras: Sequence[Camera], stopping: threading.Event, engine: Engine, adaptive: bool
    ) -> None:
        self._crew, self._cameras, self._stopping = crew, cameras, stopping
        rates: dict[Hashable, float | None] = {_FILES: None}
        rates |= {camera: None if adaptive else camera.settings.rate for camera in cameras}  # else its gate keeps it
        self._adaptive, self._pacers = adaptive, dict[object, Pacer]()
        self._lanes = Lanes[Item](rates, engine.concurrency, engine.max_batch)
        self._batch = engine.max_batch
        self._recorders: dict[Camera, tuple[CameraRecording, Channel[Recordable]]] = {}
        self._to_load: Channel[tuple[Picture, threading.Event]] = crew.channel(len(cameras))
        self._copies = False
        self._files_ended = threading.Event()
        self._behind: set[Camera] = set()

    def feed_analysis(self, inbox: Channel[Item | CameraChange], frames: int | None) -> None:
        """With what does not come through the network. Each camera's share of that has its own bound."""
        offer = functools.partial(inbox.offer, capacity=sys.maxsize)
        for camera in self._cameras:
            camera.on_change = offer
            if self._adaptive:
                gate = Gate(camera.settings, camera.settings.rate)
                self._pacers[camera] = Pacer(camera, gate, self._lanes, offer, frames)

    def add_recorders(self, recordings: Mapping[Camera, CameraRecording], copies: bool) -> None:
        stage, self._copies = Stage("camera record", len(recordings)), copies
        self._recorders = {camera: (each, self._crew.channel(_QUEUED_PACKETS)) for camera, each in recordings.items()}
        waiting = list(self._recorders.items())

        def run() -> None:
            camera, (recording, inbox) = waiting.pop()
            try:
                for item in inbox:
                    with stage.working(on=camera, clock=time.thread_time):  # it also waits for boxes
                        recording.write(item)
            finally:
                recording.close()

        self._crew.add(stage, run)

    def add_retention(self, retention: Retention) -> None:
        stage = Stage("retention")

        def sweep() -> None:
            with stage.working(on="the recordings"):
                retention.sweep()

        self._crew.add(stage, functools.partial(self._repeat, sweep, SWEEP_SECONDS))

    def add_capture(
        self,
        files: Channel[Item] | None,
        load_engine: Callable[[Picture], object],
        frames: int | None,
        seconds: float | None,
    ) -> Channel[Item]:
        """Each item that comes out holds a place until `release`."""
        stage, waiting = Stage("camera decode", len(self._cameras)), list(self._cameras)
        # A read cannot be interrupted, so the end of the run does not wait for a frozen camera.
        self._crew.add(stage, lambda: self._read(waiting.pop(), stage), may_linger=True)
        self._crew.add(Stage("load"), functools.partial(self._load, load_engine), may_linger=True)
        self._crew.add(Stage("tidy"), functools.partial(self._repeat, release_freed_memory, _TIDY_SECONDS))
        if files is None:
            self._files_ended.set()
        else:
            self._crew.add(Stage("files"), functools.partial(self._forward, files))
        outbox = self._crew.channel(self._batch)
        self._crew.add(Stage("deal"), functools.partial(self._deal, outbox, frames, seconds), [outbox, self._to_load])
        return outbox

    def add_delivery(self, results: Channel[Item]) -> None:
        def run() -> None:
            for frame in results:
                if isinstance(frame, LiveFrame) and isinstance(camera := frame.source, Camera):
                    frame.has_result, camera.newest = True, frame
                    if camera in self._recorders:
                        self._recorders[camera][0].note(frame)
                    frame.settled.set()

        self._crew.add(Stage("deliver"), run, [inbox for _, inbox in self._recorders.values()])

    def release(self, item: Item) -> None:
        if pacer := self._pacers.get(item.source):
            pacer.released += 1
        if not isinstance(item, LiveFrame):
            self._lanes.release(_FILES)
        elif item.measured:
            self._lanes.release(item.source)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        due = -math.inf
        while not self._is_over():
            if time.monotonic() >= due:
                chore()
                due = time.monotonic() + seconds
            time.sleep(_POLL_SECONDS)

    def _load(self, load_engine: Callable[[Picture], object]) -> None:
        """A new shape of picture may need an engine built. Neither the other cameras nor any recording waits for it."""
        for picture, loaded in self._to_load:
            load_engine(picture)
            loaded.set()

    def _read(self, camera: Camera, stage: Stage) -> None:
        size, is_copied, skipping, loaded = None, False, False, threading.Event()
        for item in camera.read(self._copies, stage.count):
            if isinstance(item, Copy):
                is_copied = True
                # After a lost packet the pictures would be smeared until a keyframe.
                skipping = (skipping and not item.can_start_a_file) or not self._record(camera, item)
                camera.counts["unrecorded"] += skipping and item.layout is not None
                continue
            if isinstance(item, SourceEnd):
                is_copied = False
                self._record(camera, item)
                self._offer(camera, None)
                continue
            if not is_copied:
                camera.counts["unrecorded"] += not self._record(camera, item)
            if item.picture.size != size:
                if self._copies and not is_copied and size is None:
                    log.warning(f"{camera} sends neither H.264, H.265 nor MJPEG, so it is recorded annotated.")
                size, loaded = item.picture.size, threading.Event()
                self._to_load.put((item.picture, loaded))
                loaded.wait(_USUAL_LOAD_SECONDS)
            if item.trusted and loaded.is_set():
                self._offer(camera, item)
            else:
                item.settled.set()

    def _record(self, camera: Camera, item: Recordable) -> bool:
        # An end must get through, or two connections would share a file.
        limit = {LiveFrame: _QUEUED_FRAMES, SourceEnd: 2 * _QUEUED_PACKETS}.get(type(item))
        if camera not in self._recorders or self._recorders[camera][1].offer(item, limit):
            return True
        if camera not in self._behind:
            self._behind.add(camera)
            log.warning(f"Recording {camera} cannot keep up and leaves frames out. --record-mode copy is far lighter.")
        return False

    def _offer(self, camera: Camera, frame: LiveFrame | None) -> None:
        if pacer := self._pacers.get(camera):
            pacer.offer(frame)
        elif isinstance(displaced := self._lanes.replace(camera, frame), LiveFrame):
            displaced.settled.set()

    def _forward(self, files: Channel[Item]) -> None:
        """All files share one lane, and wait for their turn."""
        for item in files:
            self._lanes.replace(_FILES, item)
            while not (self._lanes.wait_until_empty(_FILES, _POLL_SECONDS) or self._crew.is_aborted):
                pass
        self._files_ended.set()

    def _deal(self, outbox: Channel[Item], frames: int | None, seconds: float | None) -> None:
        deadline = time.monotonic() + (seconds or math.inf)
        try:
            while not (self._is_over() or self._crew.is_aborted):
                if self._stopping.is_set() or time.monotonic() >= deadline:
                    self._stop_cameras()
                item = self._lanes.take(_POLL_SECONDS)
                if isinstance(item, LiveFrame) and isinstance(camera := item.source, Camera):
                    if camera.stopping.is_set() and not self._adaptive:
                        item.settled.set()
                        self.release(item)
                        continue
                    camera.counts["inferred"] += 1
                    if camera.counts["inferred"] == frames and not self._adaptive:
                        camera.stopping.set()
                if item is not None:
                    outbox.put(item)
        finally:
            self._stop_cameras()

    def _stop_cameras(self) -> None:
        for camera in self._cameras:
            camera.stopping.set()

    def _is_over(self) -> bool:
        cameras_ended = all(camera.stopping.is_set() for camera in self._cameras)
        return cameras_ended and (self._files_ended.is_set() or self._crew.is_aborted)
