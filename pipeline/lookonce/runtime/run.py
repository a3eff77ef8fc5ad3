"""Puts sources, stages and outputs together into one run, and takes them apart again."""

import atexit
import importlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from lookonce.events.alerts import Alerter
from lookonce.events.counts import EventCounts
from lookonce.media.frames import Frame, Item, LiveFrame, Notice, OutputItem
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Aborted, Channel
from lookonce.runtime.base.health import Component, Health
from lookonce.runtime.base.machine import CORES, release_freed_memory
from lookonce.runtime.base.threads import POLL_SECONDS, ThreadGroup
from lookonce.runtime.blur.gate import BlurGate
from lookonce.runtime.cameras.following import REFRESH_SECONDS
from lookonce.runtime.cameras.reader import COUNTS_BEFORE_THE_START
from lookonce.runtime.cameras.registry import CameraRegistry, RunParts
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.runtime.chores import Chores
from lookonce.runtime.disks import Disks
from lookonce.runtime.grouping import group_size, room_behind_inference
from lookonce.runtime.outputs.opening import RunOutputs
from lookonce.runtime.plan import RunPlan
from lookonce.runtime.run_cameras import RunCameras
from lookonce.runtime.stages.detect import DetectionStages
from lookonce.runtime.stages.dispatch import Dispatcher
from lookonce.runtime.stages.own_step import OwnStep
from lookonce.runtime.stages.schedule import Scheduling
from lookonce.runtime.statistics import RunStatistics
from lookonce.runtime.videos import RunVideos
from lookonce.settings.camera import CameraOptions
from lookonce.settings.output_paths import state_folder
from lookonce.settings.settings_source import SettingsSource
from lookonce.sinks.events import EventTarget
from lookonce.sinks.recording.retention import SWEEP_SECONDS
from lookonce_engines.core.errors import LookonceError, RunError
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection

log = logger_with_keywords(__name__)

_REVIEW_SECONDS = 1
_DISK_SECONDS = 2
_TIDY_SECONDS = 30
_ADAPTIVE_GROUP = 128  # results that the caller's thread takes at once, since they come in runs


class IncompleteRun(RunError):
    """Reports that a run reached its end, but a source was damaged or an output lost something. The log has details."""


class Run:
    """Owns the threads, cameras and outputs of one run. `Pipeline` wraps it, and a cluster's worker uses it as is."""

    def __init__(self, plan: RunPlan, source: SettingsSource | None = None) -> None:
        """Load the engine and create the parts of the run that `plan` describes. No thread starts before `start`.

        With the `source` of the plan's settings, the cameras follow edits of its config file.
        """
        self.plan = plan
        self.health = Health()
        settings = plan.settings
        self._input = plan.first_input
        engine = plan.detector.engines.load(self._input)
        self._batch = group_size(plan, engine)
        concurrency = max(engine.concurrency, min(CORES, sum(pool.concurrency for pool in plan.models.pools)))
        self._threads = ThreadGroup()
        self._chores = Chores(self._threads)
        self._statistics = RunStatistics()
        self._detection_health = Component("engine", "Detection") if plan.is_live else None
        self._detection = DetectionStages(
            self._threads, self._detector_for, self._options_of, concurrency, self._batch, self._detection_health
        )
        self.videos = RunVideos(settings, plan.is_live)
        self._followed = RunCameras(plan, source or SettingsSource({}))
        self._parts = RunParts(
            settings,
            plan.models,
            self._threads,
            self.health,
            FrameScheduler(concurrency, self._batch),
            self._threads.channel(1) if settings.tracks else None,
            self.videos.observer,
            BlurGate(self._options_of, plan.is_live),
        )
        self.cameras = CameraRegistry(self._parts)
        self.outputs = RunOutputs(self._parts, self.cameras, self.videos, plan.is_live, self._batch)
        self._scheduling = Scheduling(self._parts.scheduler, self.cameras, settings, plan.stopping)
        self._counts = EventCounts()
        self._results: Channel[OutputItem] = self._threads.channel(1)
        self._taken: deque[OutputItem] = deque()
        self._closing = threading.RLock()
        self._process_id = os.getpid()
        self.has_started = False
        self.is_closed = False

    def start(self, event_target: EventTarget | None = None) -> None:
        """Open the outputs and start the threads. An `event_target` replaces the settings' event log and receivers."""
        plan = self.plan
        self._statistics = RunStatistics()
        atexit.register(self._close_at_exit)
        try:
            with self._statistics.starting_up():
                self.outputs.open(self._followed, plan.recordings, event_target, self.stop)
                if plan.is_live:
                    self._update_cameras()
                    self._start_chores()
                    self._chores.repeat(self.cameras.review, _REVIEW_SECONDS)
                if plan.settings.tracks:  # or the first frames would wait for SciPy
                    importlib.import_module("lookonce.analytics.pairing")
                self._start_stages(publishes_here=event_target is None)
        except BaseException:
            self.abort()
            with suppress(RunError):
                self.close()
            raise
        self.has_started = True

    def results(self) -> Iterator[OutputItem]:
        """Yield all that comes out of the last stage, and at the end wait until the outputs have written everything."""
        with suppress(Aborted):
            yield from self._take_items()
            self._join()
            if self.plan.cameras and not (self.plan.stopping.is_set() or self._statistics.frames):
                self.health.note_problem("No camera gave a picture.")
            has_only_pictures = not any(source.is_video for source in self.plan.files)
            if self.outputs.window and has_only_pictures and not self.plan.is_live:
                self.outputs.window.wait_for_quit(self.plan.stopping)  # or a picture would only flash up

    def may_be_last(self, frame: Frame) -> bool:
        """Say whether this frame may be its source's last, so that events of the source's end may still follow it."""
        if self._parts.analysis is None or not frame.origin.is_video:
            return False
        return not isinstance(frame, LiveFrame) or self._scheduling.is_ending(frame.source)

    def stop(self) -> None:
        """Stop reading the sources, and let the frames under way finish. Any thread or signal handler may call this."""
        self.plan.stopping.set()

    def abort(self) -> None:
        """End the stages at once, and drop the frames that are still in them."""
        self._threads.abort()

    def close(self) -> None:
        """Stop, finish every output, end every thread, and raise whatever went wrong."""
        with self._closing:
            if self.is_closed:
                return
            self.is_closed = True
            self._finish()
        if self._threads.error:
            raise self._threads.error
        if shortfall := self.health.shortfall():
            raise IncompleteRun(shortfall)

    @property
    def stats(self) -> dict[str, Any]:
        """Return the run's figures up to now, as `--stats` writes them."""
        backend = self.plan.detector.engines.backend
        cameras = {name: dict(COUNTS_BEFORE_THE_START) for name in self.plan.cameras if not self.has_started}
        cameras |= {reader.camera.name: reader.counts for reader in self.cameras.readers}
        dropped = sum(counts["captured"] - counts["inferred"] - counts["predicted"] for counts in cameras.values())
        return {
            **self._statistics.summary(self._threads.stages, dropped),
            "backend": backend.name,
            "device": backend.device,
            **backend.plan._asdict(),
            "input": list(self._input),
            **({"cameras": cameras} if self.plan.is_live else {}),
            **({"counts": self._counts.rows()} if self.plan.settings.tracks else {}),
            "health": self.health.reports(),
        }

    def _start_stages(self, publishes_here: bool) -> None:
        plan = self.plan
        threads = self._threads
        frames = plan.capture.start(threads, self.health, self._batch, plan.is_live) if plan.capture else None
        observers = [self._statistics.count, *self.outputs.observers]
        if plan.is_live:
            frames = self._scheduling.start(threads, frames, self._batch)
            observers += [self.cameras.note_result, self._note_input]
        assert frames is not None
        frames = self._detection.start_preprocess(frames)
        frames = self._detection.start_inference(frames, room_behind_inference(plan))
        if plan.detector.tiles:
            frames = self._detection.start_tiles(frames, room_behind_inference(plan))
        alerter = Alerter(plan.settings.alerts, plan.models.labels_for)
        counts = self._counts if plan.settings.sources else None  # a cluster counts at its coordinator
        outputs = self.outputs.leading_threads
        dispatcher = Dispatcher(observers, outputs, self._results, alerter, counts, self._parts.blur)
        tracked = self._parts.analysis
        sources = None if plan.is_live else len(plan.files)
        step = OwnStep(plan.settings.step, threads, self._detection_health) if plan.settings.step else None
        if tracked is None:
            send = (lambda items: dispatcher.send(step.apply(items))) if step else dispatcher.send
            self._detection.start_nms(frames, sources, send, dispatcher.finish)
            return
        # A run without tracking starts sooner without SciPy.
        from lookonce.analytics.analyzer import with_weak_detections
        from lookonce.runtime.stages.analyze import Analysis, memory_store_for

        def to_analysis(items: Sequence[Item]) -> None:
            # The cameras' frames that skip the network keep that channel full, and the scheduler bounds the others.
            tracked.put(*items, capacity=sys.maxsize if plan.is_live else None)

        self._detection.start_nms(frames, sources, to_analysis, tracked.close, with_weak_detections)
        store = memory_store_for(plan.settings) if plan.cameras and publishes_here else None
        if store:
            self.health.add(store.health)
        analysis = Analysis(self._options_of, self._selection_for, self._detection_health, store, step=step)
        analysis.start(threads, tracked, dispatcher)

    def _start_chores(self) -> None:
        settings = self.plan.settings
        assert self._detection_health
        self.health.add(self._detection_health)
        builds = Component("engine", "Building engines")
        self.health.add(builds)
        self._chores.repeat(lambda: self._review(builds), _REVIEW_SECONDS)
        self._chores.repeat(release_freed_memory, _TIDY_SECONDS)
        written = [
            settings.record,
            settings.clips,
            settings.jsonl,
            settings.events,
            settings.alert_log,
            settings.history,
        ]
        if settings.publishes_events:
            written.append(state_folder(settings))
        self._chores.repeat(Disks([path for path in written if path], self.health).check, _DISK_SECONDS)
        if self.plan.cameras and (self._followed.config or settings.web):
            self._chores.repeat(self._follow_changes, REFRESH_SECONDS)
        if retention := self.videos.retention:
            self.health.add(retention.health)
            self._chores.repeat(retention.sweep, SWEEP_SECONDS, retention.health)

    def _follow_changes(self) -> None:
        if self._followed.refresh():
            self._update_cameras()

    def _update_cameras(self) -> None:
        specs = self._followed.specs
        self.videos.retain([spec.file_name for spec in specs.values()])
        if self.outputs.publisher:
            self.outputs.publisher.summary.set_cameras(self._followed.settings)
        self.cameras.update(specs)

    def _review(self, builds: Component) -> None:
        if problem := self.plan.models.problem:
            builds.fail(problem)
        else:
            builds.recover()
        builds.lose(
            "weak candidates of pictures", self.plan.models.truncated - builds.lost["weak candidates of pictures"]
        )
        self.health.log_held_changes()

    def _note_input(self, item: Item) -> None:
        """Remember the size of the network's input, which follows the cameras' shape under `--resize fit`."""
        is_of_first_model = self._detector_for(item.source).engines is self.plan.detector.engines
        if isinstance(item, Frame) and item.measured and not item.has_failed and is_of_first_model:
            self._input = item.placement.canvas

    def _detector_for(self, source: Source) -> PictureDetector:
        reader = self.cameras.reader_of(source)
        return reader.detector if reader else self.plan.detector

    def _selection_for(self, source: Source) -> Selection:
        return self._detector_for(source).selection

    def _options_of(self, source: Source) -> CameraOptions:
        reader = self.cameras.reader_of(source)
        return reader.camera.settings if reader else self.plan.settings

    def _take_items(self) -> Iterator[OutputItem]:
        most = _ADAPTIVE_GROUP if self.plan.settings.adaptive else self._batch
        while self._taken or not self._results.is_drained:
            try:
                item = self._taken.popleft()
            except IndexError:
                self._taken.extend(self._results.take(most, POLL_SECONDS))
                continue
            if self.plan.is_live and not isinstance(item, Notice):
                # The next frame is let in only now, so that a slow loop gets fresh frames too.
                self._scheduling.release(item, self._detector_for(item.source).engines.seconds_a_picture)
            yield item

    def _join(self) -> None:
        self._threads.join()
        self.cameras.join()
        self.outputs.join()
        self._statistics.finish()

    def _finish(self) -> None:
        self.stop()
        try:
            if self.has_started:
                with suppress(Aborted):
                    deque(self._take_items(), maxlen=0)
                self._join()
        finally:
            self.abort()
            self._join()
            self._chores.stop()
            self.plan.models.close()
            if self.plan.capture:
                self.plan.capture.close()
            if self.plan.own_frames:
                self.plan.own_frames.close()
            self.outputs.close()
            if self.has_started:
                self.outputs.write_stats(self.stats)
            atexit.unregister(self._close_at_exit)

    def _close_at_exit(self) -> None:
        """Close a run that is still open when Python exits.

        A thread that is inside FFmpeg while the interpreter shuts down would abort the process.
        """
        if os.getpid() != self._process_id:  # a forked child has this handler, and none of the threads
            return
        try:
            self.close()
        except IncompleteRun:
            pass
        except LookonceError as error:
            log.error(error)
