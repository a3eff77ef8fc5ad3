"""Where one camera's frames and packets go: to its recorder, and towards the network."""

import logging
import threading
import time
from dataclasses import dataclass

from lookonce.cameras.camera import Camera
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Stage
from lookonce.flow.lanes import Lanes
from lookonce.sinks.camera_recording import CameraRecording, Recordable
from lookonce.stages.pacing import Pacer
from lookonce.video.copier import Copy
from lookonce.video.frames import Item, LiveFrame, SourceEnd
from lookonce_engines.pictures import Picture

log = logging.getLogger(__name__)

QUEUED_PACKETS, _QUEUED_FRAMES = 1000, 30  # for a recorder
_USUAL_LOAD_SECONDS = 0.1  # when it is loaded already, so that the first frame is not missed

Loads = Channel[tuple[Picture, threading.Event]]


@dataclass
class Intake:
    camera: Camera
    lanes: Lanes[Item]
    pacer: Pacer | None
    recording: CameraRecording | None
    to_record: Channel[Recordable]
    is_leaving: bool = False
    _is_behind: bool = False

    def read(self, copies: bool, to_load: Loads, stage: Stage) -> None:
        camera, size, is_copied, skipping, loaded = self.camera, None, False, False, threading.Event()
        for item in camera.read(copies, stage.count):
            if isinstance(item, Copy):
                is_copied = True
                # After a lost packet the pictures would be smeared until a keyframe.
                skipping = (skipping and not item.can_start_a_file) or not self._record(item)
                camera.counts["unrecorded"] += skipping and item.layout is not None
                continue
            if isinstance(item, SourceEnd):
                is_copied = False
                self._record(item)
                self._offer(None)
                continue
            if not is_copied:
                camera.counts["unrecorded"] += not self._record(item)
            if item.picture.size != size:
                if copies and not is_copied and size is None:
                    log.warning(f"{camera} sends neither H.264, H.265 nor MJPEG, so it is recorded annotated.")
                size, loaded = item.picture.size, threading.Event()
                to_load.put((item.picture, loaded))
                loaded.wait(_USUAL_LOAD_SECONDS)
            if item.trusted and loaded.is_set():
                self._offer(item)
            else:
                item.settled.set()

    def write_recording(self, stage: Stage) -> None:
        assert self.recording
        try:
            for item in self.to_record:
                start = time.thread_time()  # it also waits for boxes
                with stage.working(on=self.camera, clock=time.thread_time):
                    self.recording.write(item)
                self.camera.recording_seconds += time.thread_time() - start
        finally:
            self.recording.close()

    def deliver(self, frame: LiveFrame) -> None:
        frame.has_result, self.camera.newest = True, frame
        if self.recording:
            self.recording.note(frame)
        frame.settled.set()

    def release(self, frame: LiveFrame) -> None:
        if self.pacer:
            self.pacer.released += 1
        if frame.measured:
            self.lanes.release(self.camera)

    def _record(self, item: Recordable) -> bool:
        # An end must get through, or two connections would share a file.
        limit = {LiveFrame: _QUEUED_FRAMES, SourceEnd: 2 * QUEUED_PACKETS}.get(type(item))
        if self.recording is None or self.to_record.offer(item, limit):
            return True
        if not self._is_behind:
            self._is_behind = True
            log.warning(
                f"Recording {self.camera} cannot keep up and leaves frames out. --record-mode copy is far lighter."
            )
        return False

    def _offer(self, frame: LiveFrame | None) -> None:
        if self.pacer:
            self.pacer.offer(frame)
        elif isinstance(displaced := self.lanes.replace(self.camera, frame), LiveFrame):
            displaced.settled.set()
