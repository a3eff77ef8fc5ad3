"""The threads of a run with cameras: one reads each, one deals their newest frames out, and one records each."""

import functools
import math
import sys
import threading
import time
from collections.abc import Callable

from lookonce.analytics.gate import Gate
from lookonce.cameras.camera import MAX_CAMERAS, Camera
from lookonce.config import RunSettings
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.flow.lanes import Lanes
from lookonce.machine import release_freed_memory
from lookonce.sinks.camera_recording import CameraRecording
from lookonce.sinks.retention import SWEEP_SECONDS, Retention
from lookonce.stages.intake import QUEUED_PACKETS, Intake, Loads
from lookonce.stages.pacing import Pacer
from lookonce.video.frames import CameraChange, Item, LiveFrame
from lookonce_engines.backends.base import Engine
from lookonce_engines.pictures import Picture

_POLL_SECONDS = 0.1  # a signal handler can set an event, but cannot safely wake a condition
_TIDY_SECONDS = 10
_FILES = "files"


class Live:
    def __init__(
        self, crew: Crew, settings: RunSettings, stopping: threading.Event, engine: Engine, is_open_ended: bool
    ) -> None:
        """A run that `is_open_ended` goes on without cameras, until it is stopped."""
        self._crew, self._settings, self._stopping, self._is_open_ended = crew, settings, stopping, is_open_ended
        self._lanes, self._batch = Lanes[Item](engine.concurrency, engine.max_batch), engine.max_batch
        self._lanes.add(_FILES, None)
        self._intakes: dict[object, Intake] = {}
        self._to_load: Loads = crew.channel(MAX_CAMERAS)
        self._decoding, self._recording = Stage("camera decode", 0), Stage("camera record", 0)
        self._files_ended = threading.Event()
        self.analysis: Channel[Item | CameraChange] | None = None

    def __contains__(self, camera: Camera) -> bool:
        return camera in self._intakes

    def add_camera(self, camera: Camera, recording: CameraRecording | None) -> None:
        """Before the crew starts, or after."""
        settings, pacer = self._settings, None
        if self.analysis:  # each camera's share of its queue has a bound of its own
            camera.on_change = bypass = functools.partial(self.analysis.offer, capacity=sys.maxsize)
            if settings.adaptive:
                pacer = Pacer(camera, Gate(camera.settings, camera.settings.rate), self._lanes, bypass, settings.frames)
        self._lanes.add(camera, None if pacer else camera.settings.rate)  # or else its gate keeps the rate
        intake = Intake(camera, self._lanes, pacer, recording, self._crew.channel(QUEUED_PACKETS))
        self._intakes[camera] = intake
        if recording:
            self._crew.add_thread(self._recording, functools.partial(intake.write_recording, self._recording))
        # A read cannot be interrupted, so the end of the run does not wait for a frozen camera.
        self._crew.add_thread(self._decoding, functools.partial(self._read, intake), may_linger=True)

    def remove_camera(self, camera: Camera) -> None:
        """It is gone once its connection has ended and its last results have been taken."""
        self._intakes[camera].is_leaving = True
        camera.stopping.set()

    def add_retention(self, retention: Retention) -> None:
        stage = Stage("retention")

        def sweep() -> None:
            with stage.working(on="the recordings"):
                retention.sweep()

        self._crew.add(stage, functools.partial(self._repeat, sweep, SWEEP_SECONDS))

    def add_capture(self, files: Channel[Item] | None, load_engine: Callable[[Picture], object]) -> Channel[Item]:
        """Each item that comes out holds a place until `release`."""
        self._crew.add(Stage("load"), functools.partial(self._load, load_engine), may_linger=True)
        self._crew.add(Stage("tidy"), functools.partial(self._repeat, release_freed_memory, _TIDY_SECONDS))
        if files is None:
            self._files_ended.set()
        else:
            self._crew.add(Stage("files"), functools.partial(self._forward, files))
        outbox = self._crew.channel(self._batch)
        self._crew.add(Stage("deal"), functools.partial(self._deal, outbox), [outbox, self._to_load])
        return outbox

    def add_delivery(self, results: Channel[Item]) -> None:
        def run() -> None:
            for frame in results:
                if isinstance(frame, LiveFrame) and (intake := self._intakes.get(frame.source)):
                    intake.deliver(frame)
            for intake in list(self._intakes.values()):
                intake.to_record.close()

        self._crew.add(Stage("deliver"), run)

    def release(self, item: Item) -> None:
        if isinstance(item, LiveFrame):
            self._intakes[item.source].release(item)
        else:
            self._lanes.release(_FILES)

    def _read(self, intake: Intake) -> None:
        camera = intake.camera
        intake.read(self._settings.record_mode == "copy", self._to_load, self._decoding)
        while intake.is_leaving and not self._crew.is_aborted:
            if not (intake.pacer and intake.pacer.under_way) and self._lanes.remove_if_idle(camera):
                camera.on_change(CameraChange(camera, None, is_removed=True))
                intake.to_record.close()
                del self._intakes[camera]
                return
            time.sleep(_POLL_SECONDS)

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

    def _forward(self, files: Channel[Item]) -> None:
        """All files share one lane, and wait for their turn."""
        for item in files:
            self._lanes.replace(_FILES, item)
            while not (self._lanes.wait_until_empty(_FILES, _POLL_SECONDS) or self._crew.is_aborted):
                pass
        self._files_ended.set()

    def _deal(self, outbox: Channel[Item]) -> None:
        deadline, is_paced = time.monotonic() + (self._settings.duration or math.inf), self._settings.adaptive
        try:
            while not (self._is_over() or self._crew.is_aborted):
                if self._stopping.is_set() or time.monotonic() >= deadline:
                    self._stop_cameras()
                item = self._lanes.take(_POLL_SECONDS)
                if isinstance(item, LiveFrame) and isinstance(camera := item.source, Camera):
                    if camera.stopping.is_set() and not is_paced:  # a pacer has promised it a place among the results
                        item.settled.set()
                        self.release(item)
                        continue
                    camera.counts["inferred"] += 1
                    if camera.counts["inferred"] == self._settings.frames and not is_paced:
                        camera.stopping.set()
                if item is not None:
                    outbox.put(item)
        finally:
            self._stop_cameras()

    def _stop_cameras(self) -> None:
        self._is_open_ended = False
        for intake in list(self._intakes.values()):
            intake.camera.stopping.set()

    def _is_over(self) -> bool:
        cameras_ended = all(intake.camera.stopping.is_set() for intake in list(self._intakes.values()))
        return cameras_ended and not self._is_open_ended and (self._files_ended.is_set() or self._crew.is_aborted)
