"""Reads one camera on a thread, and sends its frames to its recorder and towards the network."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

from lookonce.media.copier import CopiedPacket
from lookonce.media.frames import Item, LiveFrame
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.machine import wake_without_preempting
from lookonce.runtime.cameras.newest_result import NewestResult
from lookonce.runtime.cameras.pacer import Pacer
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.runtime.outputs.thread import OutputThread
from lookonce.settings.output_paths import is_a_folder
from lookonce.settings.schema import RunSettings
from lookonce.sinks.recording.camera import CameraRecorder, Recordable
from lookonce.sources.cameras.camera import DAMAGED_FRAMES, UNDECODED_FRAMES, Camera, FrameCounts
from lookonce.sources.cameras.stream import CONNECTING, DOWN, CameraStream
from lookonce_engines.inference.detector import PictureDetector

log = logging.getLogger(__name__)

# What may wait for a recorder. A decoded frame is megabytes, and a packet kilobytes.
QUEUED_PACKETS = 1000
_QUEUED_FRAMES = 30
_TOO_SLOW = "it leaves frames out. --record-mode copy is far lighter"
_TOO_SLOW_TO_BLUR = "it leaves frames out. Give the camera a smaller picture or fewer frames a second"
_RESTART_SECONDS = 1.0


def copies_packets(settings: RunSettings, has_sub_stream: bool, is_blurred: bool) -> bool:
    """Say whether a camera is recorded by copying. With a sub-stream, that is the default for a folder."""
    if is_blurred:
        return False
    if has_sub_stream and settings.record and "record_mode" not in settings.model_fields_set:
        return is_a_folder(settings.record)
    return settings.record_mode == "copy"


def _camera_stats(health: Component, counts: FrameCounts, unrecorded: int) -> dict[str, Any]:
    """Return a camera's entry in `--stats`."""
    lost = health.lost
    return {
        "state": health.state,
        **asdict(counts),
        "damaged": lost[DAMAGED_FRAMES],
        "undecoded": lost[UNDECODED_FRAMES],
        "unrecorded": unrecorded,
        "outages": health.failures,
    }


COUNTS_BEFORE_THE_START = _camera_stats(Component("camera", "", CONNECTING), FrameCounts(), unrecorded=0)


@dataclass
class CameraReader:
    """Reads one camera, and sends its frames to its recorder and to the scheduler.

    It holds everything that a run has for that camera, so dropping it frees all of that.
    """

    camera: Camera
    detector: PictureDetector  # with its own thresholds and classes
    scheduler: FrameScheduler[Item]
    pacer: Pacer | None  # under --adaptive
    recorder: CameraRecorder | None
    recording: OutputThread[Recordable] | None  # the recorder's thread and queue
    copies_packets: bool
    needs_all_pixels: bool  # an output reads every frame, so leaving frames undecoded would save nothing
    thread: threading.Thread = field(init=False)
    newest: NewestResult = field(default_factory=NewestResult)
    crops: int = 0  # how many the network has seen, besides whole frames
    is_leaving: bool = False  # it has been removed from the run, and its last frames are under way
    _awaits_keyframe: bool = False
    _has_had_frames: bool = False

    @property
    def cpu_seconds(self) -> float:
        """Return the CPU time that decoding and recording have taken."""
        return self.camera.decoding_seconds + (self.recording.cpu_seconds if self.recording else 0)

    @property
    def counts(self) -> dict[str, Any]:
        """Return the camera's state and what became of its frames, as `--stats` gives them."""
        unrecorded = self.recorder.health.lost["frames"] if self.recorder else 0
        return _camera_stats(self.camera.health, self.camera.counts, unrecorded)

    @property
    def is_idle(self) -> bool:
        """Say whether none of the camera's frames is still waiting or on its way through the stages."""
        return self.scheduler.is_idle(self.camera) and not (self.pacer and self.pacer.under_way)

    def read(self, add_decoding_time: Callable[[float], None]) -> None:
        """Read the camera until it is stopped. A sub-stream gets a second thread."""
        main, *others = self.camera.streams
        helpers = [
            threading.Thread(target=self._read, args=(stream, add_decoding_time), name="lookonce-sub", daemon=True)
            for stream in others
        ]
        for helper in helpers:
            helper.start()
        self._read(main, add_decoding_time)
        for helper in helpers:
            helper.join()

    def _read(self, stream: CameraStream, add_decoding_time: Callable[[float], None]) -> None:
        """Read one stream until the camera is stopped. After an unexpected error, start again with a new connection."""
        camera = self.camera
        watch = None if self.needs_all_pixels else self.pacer
        if watch:  # dozens of such cameras may share a core
            wake_without_preempting()
        while not camera.stopping.is_set():
            try:
                with closing(camera.read(self.copies_packets, add_decoding_time, watch, stream)) as items:
                    for item in items:
                        self._route(item)
            except Exception as error:
                stream.health.fail(reason_for(error), DOWN)
                with closing(camera.end_connection(stream)) as items:
                    for item in items:
                        self._route(item)
                camera.stopping.wait(_RESTART_SECONDS)

    def note_result(self, frame: LiveFrame) -> None:
        """Record that a frame has passed the stages, with boxes or failed, and wake the recorder that waits for it."""
        self.crops += frame.crops
        if self.pacer:
            self.pacer.note_result(frame)
        if not frame.has_failed:
            self.newest.update(frame)
            if self.recorder and (frame.is_recorded or not self._is_copying):
                self.recorder.note_result(frame)
        frame.settled.set()

    def release(self, frame: LiveFrame) -> None:
        """Let another of the camera's frames enter the stages, since this one has reached the caller's loop."""
        if frame.measured:
            self.scheduler.release(self.camera)
        if self.pacer:
            self.pacer.release()

    @property
    def _is_copying(self) -> bool:
        """Say whether the camera's packets are recorded, so that its frames need not be."""
        return self.copies_packets and self.camera.streams[0].can_be_copied

    def _route(self, item: Recordable) -> None:
        """Send a packet to the recorder. Send a frame, or the end of a connection, to both recorder and scheduler."""
        if isinstance(item, CopiedPacket):
            self._record_packet(item)
        elif isinstance(item, LiveFrame):
            self._route_frame(item)
        else:
            self._record(item, 2 * QUEUED_PACKETS)  # an end must get through, or two connections would share a file
            self._schedule(None)

    def _route_frame(self, frame: LiveFrame) -> None:
        if not self._is_copying:
            if self.copies_packets and self.recording and not self._has_had_frames:
                log.warning(f"{self.camera} sends neither H.264, H.265 nor MJPEG, so it is recorded annotated.")
            self._record(frame, _QUEUED_FRAMES)
        self._has_had_frames = True
        if frame.trusted:
            self._schedule(frame)
        else:
            frame.settled.set()

    def _record_packet(self, copy: CopiedPacket) -> None:
        # After a lost packet the pictures would be smeared until a keyframe.
        if self.recorder and self._awaits_keyframe and not copy.can_start_a_file:
            self.recorder.count_lost(copy)
        else:
            was_queued = self._record(copy, QUEUED_PACKETS)
            self._awaits_keyframe = not was_queued

    def _record(self, item: Recordable, capacity: int) -> bool:
        """Queue an item for the recorder, if the camera has one.

        If `capacity` items are waiting already, count the item as lost and return False.
        """
        if self.recording is None or self.recording.offer(item, capacity):
            return True
        self.recording.count_missed(item, _TOO_SLOW_TO_BLUR if self.camera.settings.blur else _TOO_SLOW)
        return False

    def _schedule(self, frame: LiveFrame | None) -> None:
        """Offer this frame for detection, in place of the camera's waiting one. None only withdraws the waiting one."""
        if self.pacer:
            self.pacer.offer(frame)
            return
        displaced = self.scheduler.replace(self.camera, frame)
        if isinstance(displaced, LiveFrame):
            displaced.settled.set()
