"""Adds cameras to a run, removes them and changes their zones, for `run` and `cluster` alike."""

import functools
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lookonce.media.frames import CameraChange, Item, LiveFrame
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import Health
from lookonce.runtime.base.threads import POLL_SECONDS, Stage, ThreadGroup
from lookonce.runtime.blur.gate import BlurGate
from lookonce.runtime.cameras.models import CameraModels
from lookonce.runtime.cameras.pacer import Pacer
from lookonce.runtime.cameras.reader import QUEUED_PACKETS, CameraReader, copies_packets
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.runtime.outputs.thread import OutputThread
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.sinks.recording.blurred import BlurredRecorder
from lookonce.sinks.recording.camera import recorder_for
from lookonce.sinks.recording.ledger import VideoObserver
from lookonce.sources.cameras.camera import Camera
from lookonce.sources.cameras.naming import camera_names
from lookonce.sources.cameras.two_streams import camera_for
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.contract import ModelInfo

_STOP_SECONDS = 1.5  # a camera that takes longer to stop is inside a call that cannot be interrupted


class CameraSpec(NamedTuple):
    """Describes a camera that a run should have."""

    settings: CameraSettings  # with the run's defaults filled in
    file_name: str


def camera_specs(entries: Sequence[CameraSettings], defaults: CameraOptions) -> dict[str, CameraSpec]:
    """Return each camera's settings, with `defaults` filled in, and its file name, keyed by a unique camera name."""
    return {
        name: CameraSpec(entry.with_defaults(defaults), file_name)
        for entry, (name, file_name) in zip(entries, camera_names(entries), strict=True)
    }


def check_named_classes(options: CameraOptions, run: RunSettings, info: ModelInfo) -> None:
    """Raise `InputError` if a source's areas or its `blur` name a class that its model lacks."""
    if not run.step:  # a step may give any label
        class_numbers(options.area_classes, info.names, info.tree)
    for word in options.blur or ():
        name = info.names[class_numbers([word], info.names, info.tree)[0]]
        # 0 is `person` in COCO and `aeroplane` in VOC, and nothing would show that the wrong class is blurred.
        if word.isdecimal() and word not in info.names:
            raise InputError(f"--blur takes names, since numbers differ between models. Here {word} is '{name}'.")


def camera_classes(camera: CameraSettings, run: RunSettings, info: ModelInfo) -> tuple[int, ...] | None:
    """Return the numbers, in the camera's model, of the classes that it keeps. None means all.

    Raises `InputError` if those classes, the camera's areas or its `blur` name one that the model lacks.
    """
    classes = camera.classes or run.classes
    try:
        check_named_classes(camera, run, info)
        return class_numbers(classes, info.names, info.tree) if classes else None
    except InputError as error:
        if camera.model is None:
            raise
        raise InputError(f"{camera.name or camera.address.shown} uses {camera.model}. {error}") from None


def camera_detector(camera: CameraSettings, run: RunSettings, shared: PictureDetector) -> PictureDetector:
    """Return the detector of the camera's model, with the camera's own thresholds and classes."""
    thresholds = camera.model_dump(include={"conf", "iou"}, exclude_none=True)
    classes = camera_classes(camera, run, shared.engines.model.info)
    return replace(shared, selection=replace(shared.selection, classes=classes, **thresholds))


@dataclass(frozen=True)
class RunParts:
    """Holds the parts of a run that every camera is connected to."""

    settings: RunSettings
    models: CameraModels
    threads: ThreadGroup
    health: Health
    scheduler: FrameScheduler[Item]
    analysis: Channel[Item | CameraChange] | None  # if the run tracks
    videos: VideoObserver | None  # to be told of each segment
    blur: BlurGate


class CameraRegistry:
    """Starts, changes and stops a run's cameras to match the latest `update`, without disturbing unchanged ones."""

    def __init__(self, parts: RunParts) -> None:
        self._parts = parts
        self._readers: dict[Source, CameraReader] = {}  # replaced and never changed, so reading it needs no lock
        self._wanted: dict[str, CameraSpec] = {}
        self._refused: dict[str, str] = {}  # the reason, by name
        self._waiting: set[str] = set()  # the names of cameras whose model is being loaded
        self._is_stopped = False
        self._lock = threading.RLock()
        self._decoding = Stage("camera decode", threads=0)
        self._recording = Stage("camera record", threads=0)

    @property
    def readers(self) -> list[CameraReader]:
        """Return every camera's reader, also those that are still leaving."""
        return list(self._readers.values())

    @property
    def refused(self) -> dict[str, str]:
        """Return the reason, by camera name, for each camera whose settings this run has refused."""
        with self._lock:
            return dict(self._refused)

    def reader_of(self, source: Source) -> CameraReader | None:
        """Return the source's reader, if it is a camera that has not left."""
        return self._readers.get(source)

    def update(self, wanted: Mapping[str, CameraSpec]) -> None:
        """Start, stop and change cameras to match `wanted`, without waiting for any of them.

        New zones, lines and masks take effect without a reconnection. Any other change restarts that camera. One
        whose model is new to the run starts at the first `review` after its load. Until then it goes on as it
        was, unless its `blur` has changed.
        """
        with self._lock:
            # A camera that was refused gets another try only if its spec has changed.
            self._refused = {name: why for name, why in self._refused.items() if wanted.get(name) == self._wanted[name]}
            self._wanted = dict(wanted)
            self._parts.models.expect(spec.settings.model for spec in wanted.values())
            self._match_wanted()

    def review(self) -> None:
        """Start the cameras whose model has been loaded meanwhile, and free the models that no camera needs."""
        with self._lock:
            if self._waiting:
                self._match_wanted()
            in_use = [reader.detector.engines for reader in self.readers]
            running = {reader.camera.name for reader in self.readers if not reader.is_leaving}
            starting = (self._wanted.keys() - running - self._refused.keys()) | self._waiting
            self._parts.models.free_unused(in_use, [self._wanted[name].settings.model for name in starting])

    def note_result(self, item: Item) -> None:
        """Hand a finished frame back to its `CameraReader`, which draws its boxes on the recording and preview."""
        if isinstance(item, LiveFrame):
            self._readers[item.source].note_result(item)

    def stop(self) -> None:
        """Tell every camera to stop, and let no other join."""
        with self._lock:
            self._is_stopped = True
            for reader in self.readers:
                reader.camera.stopping.set()

    def join(self) -> None:
        """Wait until the cameras have stopped and their recordings are finished."""
        self.stop()
        readers = self.readers
        deadline = time.monotonic() + _STOP_SECONDS
        for reader in readers:
            reader.thread.join(max(0, deadline - time.monotonic()))
        recordings = [reader.recording for reader in readers if reader.recording]
        for recording in recordings:
            recording.close()
        for recording in recordings:
            recording.join()

    def _match_wanted(self) -> None:
        self._waiting.clear()
        for reader in self.readers:
            self._change_or_remove(reader)
        self._start_missing()

    def _loaded_model_of(self, name: str) -> PictureDetector | None:
        """Return the detector of a wanted camera's model. If there is none, note the camera as waiting or refused."""
        if name in self._refused:
            return None
        try:
            detector = self._parts.models.find(self._wanted[name].settings.model)
        except InputError as error:
            self._refuse(name, error)
            return None
        if detector is None:
            self._waiting.add(name)
        return detector

    def _refuse(self, name: str, error: InputError) -> None:
        self._refused[name] = str(error).rstrip(".")

    def _change_or_remove(self, reader: CameraReader) -> None:
        """Give a running camera its new zones, lines and masks. Stop it if it was removed or other settings changed."""
        camera = reader.camera
        spec = self._wanted.get(camera.name)
        if spec and self._differs_only_in_areas(spec, camera):
            if spec.settings != camera.settings:
                camera.settings = spec.settings  # the analysis and the motion gate see that with the next frame
            return
        if spec and spec.settings.blur == camera.settings.blur:
            self._loaded_model_of(camera.name)
            if camera.name in self._waiting:
                return
        reader.is_leaving = True
        camera.stopping.set()

    @staticmethod
    def _differs_only_in_areas(spec: CameraSpec, camera: Camera) -> bool:
        others = CameraSettings.model_fields.keys() - Areas.model_fields.keys()
        is_same = all(getattr(spec.settings, key) == getattr(camera.settings, key) for key in others)
        return is_same and spec.file_name == camera.origin.short_path.name

    def _start_missing(self) -> None:
        """Start each camera of the latest `update` that is neither running nor refused.

        A camera that restarts waits until its old reader has left, so that the two never share a file.
        """
        present = {reader.camera.name for reader in self.readers}
        for name, spec in self._wanted.items():
            if self._is_stopped or name in present or not (shared := self._loaded_model_of(name)):
                continue
            try:
                self._start(camera_for(spec.settings, name, spec.file_name, self._send_to_analysis), shared)
            except InputError as error:
                self._refuse(name, error)

    def _start(self, camera: Camera, shared: PictureDetector) -> None:
        """Connect a camera to the scheduler, the health and a recorder, and start its thread."""
        parts = self._parts
        settings = parts.settings
        detector = camera_detector(camera.settings, settings, shared)
        detector.engines.threshold = min(detector.engines.threshold, detector.selection.conf)
        pacer = Pacer(camera, parts.scheduler, self._send_to_analysis, settings.frames) if settings.adaptive else None
        rate = None if pacer else camera.settings.rate  # a pacer's gate keeps the rate itself
        parts.scheduler.add(camera, rate, detector.engines.concurrency)
        for component in camera.components:
            parts.health.add(component)

        recorder = recorder_for(camera.origin, settings, parts.videos)
        recording = None
        if recorder:
            parts.health.add(recorder.health)
            self._recording.threads += 1
            sink = BlurredRecorder(recorder, parts.blur.for_recording) if camera.settings.blur else recorder
            # It is timed in CPU time, since it also waits for boxes.
            recording = OutputThread(
                sink, parts.threads, self._recording, QUEUED_PACKETS, is_live=True, clock=time.thread_time
            )
        copies = copies_packets(settings, has_sub_stream=len(camera.streams) > 1, is_blurred=bool(camera.settings.blur))
        needs_all_pixels = settings.show or (recorder is not None and not copies)
        reader = CameraReader(camera, detector, parts.scheduler, pacer, recorder, recording, copies, needs_all_pixels)
        self._readers = self._readers | {camera: reader}
        self._decoding.threads += 1
        reader.thread = parts.threads.start_thread(self._decoding, functools.partial(self._read, reader))

    def _send_to_analysis(self, item: LiveFrame | CameraChange) -> None:
        if self._parts.analysis:  # each camera's share of that queue has a bound of its own
            self._parts.analysis.offer(item, capacity=sys.maxsize)

    def _read(self, reader: CameraReader) -> None:
        """Read the camera, on its own thread. If it was removed, wait for its last frames and then drop it."""
        reader.read(self._decoding.add_time)
        while reader.is_leaving and not (self._is_stopped or self._parts.threads.is_aborted):
            if reader.is_idle:
                self._forget(reader)
                return
            time.sleep(POLL_SECONDS)

    def _forget(self, reader: CameraReader) -> None:
        """Finish the recording of a camera that has left, and undo all that `_start` did."""
        camera = reader.camera
        self._send_to_analysis(CameraChange(camera, None, is_removed=True))
        if reader.recording:
            reader.recording.close()
            reader.recording.join()
        with self._lock:
            if reader.recorder:
                self._parts.health.remove(reader.recorder.health)
                self._recording.threads -= 1
            for component in camera.components:
                self._parts.health.remove(component)
            self._parts.scheduler.remove(camera)
            self._decoding.threads -= 1
            self._readers = {source: other for source, other in self._readers.items() if other is not reader}
            self._start_missing()
