"""Defines the worker that watches its share of the cameras, with an ordinary run."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lookonce.cluster.assignment import CameraCost
from lookonce.cluster.cost_meter import CostMeter
from lookonce.cluster.worker import LogMessage, Worker
from lookonce.cluster.worker_handle import Call
from lookonce.events.event import Event, new_event
from lookonce.history.videos.description import StoredFile
from lookonce.history.videos.store import VideoChanges
from lookonce.runtime.base.health import Component, HealthReport
from lookonce.runtime.cameras.registry import CameraSpec
from lookonce.runtime.plan import plan_run
from lookonce.runtime.run import IncompleteRun, Run
from lookonce_engines import cache
from lookonce_engines.backends.engine import pictures_a_second
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.pictures import USUAL_PICTURE

log = logging.getLogger(__name__)

# A worker that is not polled for so long stops its cameras, since the coordinator is about to give them to others.
LEASE_SECONDS = 6
_LEASE_CHECK_SECONDS = 0.5
_POLL_SECONDS = 1.0
_GATHER_SECONDS = 0.2  # the shortest poll, so that events go in batches
_MAX_EVENTS = 100_000
_FETCH_SECONDS = 120  # for a model's file, after which the load fails and is tried again
# The engine's rate is the best of a few short timings, since other work can only slow one down.
_TIMINGS = 3
_TIMING_SECONDS = 0.3


class WorkerReport(NamedTuple):
    """Holds what a worker replies to a poll."""

    sources: dict[str, dict[str, Any]]  # as a `View` gives them, for every camera that has not yet left the worker
    costs: dict[str, CameraCost]  # only the new ones
    events: list[Event]
    health: list[HealthReport]
    shortfall: str | None  # what the worker has failed to deliver so far
    messages: list[LogMessage]
    needs_cameras: bool  # its lease has run out, so it must be sent its cameras again
    videos: VideoChanges = VideoChanges()


def idle_source(state: str) -> dict[str, Any]:
    """Return the entry in `View.sources` of a camera that no worker is reading."""
    return {"state": state, "results": 0, "inferred": 0, "idle": 0}


class _EventBuffer:
    """Holds a run's events until the coordinator asks for them."""

    def __init__(self) -> None:
        self.health = Component("output", "The link to the coordinator")
        self.has_events = threading.Event()
        self._events: deque[Event] = deque()

    def publish(self, events: Sequence[Event]) -> None:
        if len(self._events) < _MAX_EVENTS:
            self._events.extend(events)
        else:
            self.health.fall_behind(f"{_MAX_EVENTS:,} events wait, which is the limit")
            self.health.lose("events", len(events))
        self.has_events.set()

    def maintain(self) -> None:
        self.health.recover()

    def take_all(self) -> list[Event]:
        self.has_events.clear()
        return [self._events.popleft() for _ in range(len(self._events))]


class CameraWorker(Worker):
    """Runs cameras on one node. Ray calls its public methods, several at once."""

    def start(self) -> float:
        """Start a run without cameras, and return its engine's frames a second."""
        self._buffer = _EventBuffer()
        self._lock = threading.Lock()
        self._has_cameras = False
        self._polled_at = time.monotonic()
        self._models: dict[str, Call] = {}
        self._announced_refusals: dict[str, str] = {}
        self._run = Run(plan_run(self._settings))
        self._run.plan.models.fetch = self._fetch_model
        rate = self._measure_engine()
        self._run.health.add(self._buffer.health)
        self._run.start(self._buffer)
        self._running = ThreadPoolExecutor(1).submit(self._take_results)
        threading.Thread(target=self._watch_the_lease, daemon=True).start()
        return rate

    def poll(
        self,
        cameras: dict[str, CameraSpec] | None,
        file_names: Collection[str] = (),
        models: dict[str, Call] | None = None,
    ) -> WorkerReport:
        """Watch these cameras, or the same as before if it is None. Report within a second, and sooner with events.

        `file_names` are those of the whole cluster, since retention must also cover cameras that have moved away.
        `models` has Ray's reference to the file of each camera's own model, by its name.
        """
        with self._lock:
            self._polled_at = time.monotonic()
            self._run.videos.retain(file_names)
            if cameras is not None:
                self._has_cameras = True
                self._models = models or {}
                self._run.cameras.update(cameras)
        time.sleep(_GATHER_SECONDS)
        self._buffer.has_events.wait(_POLL_SECONDS - _GATHER_SECONDS)
        if self._running.done():
            raise RunError(str(self._running.exception() or "its pipeline has ended"))
        return self._report()

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Return a JPEG of the newest result of each of these cameras."""
        return self._run.outputs.view.previews(names)

    def still(self, name: str, with_boxes: bool) -> bytes:
        """Return a large JPEG of a camera's newest result."""
        return self._run.outputs.view.still(name, with_boxes)

    def ask_videos(self, method: str, *arguments: Any) -> Any:
        """Return what a method of this node's `LocalVideos` answers."""
        return getattr(self._run.videos.store, method)(*arguments)

    def read_video(self, file: StoredFile, offset: int, count: int) -> tuple[bytes, int] | None:
        """Return bytes of a video, a log or a snapshot, and the file's size. Return None if this node lacks it."""
        with suppress(OSError), self._run.videos.store.open(file) as content:
            size = content.seek(0, os.SEEK_END)
            content.seek(offset)
            return content.read(count), size
        return None

    def finish(self) -> WorkerReport:
        """End the run, and report its last events."""
        self._run.stop()
        error = self._running.exception()
        if error:
            self._run.health.note_problem(str(error))
        return self._report()

    def _fetch_model(self, name: Path) -> Path:
        """Copy a camera's own model from the coordinator into the cache, and return its path there."""
        import ray  # the coordinator imports this module before it has made Ray's settings

        if name.name not in self._models:
            raise InputError("Its camera has left.")
        content: Any = ray.get(self._models[name.name], timeout=_FETCH_SECONDS)
        return cache.keep(name.name, content)

    def _measure_engine(self) -> float:
        """Return the frames a second of the run's model, and make the meter that counts costs in such frames."""
        detector = self._run.plan.detector
        pixels, placement = detector.prepare(USUAL_PICTURE)
        engine = detector.engines.load(placement.canvas)
        rate = max(pictures_a_second(engine, pixels, _TIMING_SECONDS) for _ in range(_TIMINGS))
        self._cost_meter = CostMeter(detector.engines, engine.concurrency / rate)
        return rate

    def _take_results(self) -> None:
        with suppress(IncompleteRun):  # the reports carry the shortfall
            try:
                deque(self._run.results(), maxlen=0)
            finally:
                self._run.close()

    def _watch_the_lease(self) -> None:
        while not self._running.done():
            time.sleep(_LEASE_CHECK_SECONDS)
            with self._lock:
                if self._has_cameras and time.monotonic() - self._polled_at > LEASE_SECONDS:
                    self._has_cameras = False
                    self._run.cameras.update({})

    def _report(self) -> WorkerReport:
        with self._lock:
            refused = self._run.cameras.refused
            self._announce_new_refusals(refused)
            return WorkerReport(
                sources=self._run.outputs.view.sources() | {name: idle_source("down") for name in refused},
                costs=self._cost_meter.new_costs(self._run.cameras.readers),
                events=self._buffer.take_all(),
                health=self._run.health.reports(),
                shortfall=self._run.health.shortfall(),
                messages=self._take_log_messages(),
                needs_cameras=not self._has_cameras,
                videos=self._run.videos.store.take_changes(),
            )

    def _announce_new_refusals(self, refused: dict[str, str]) -> None:
        for name, reason in refused.items() - self._announced_refusals.items():
            log.error(f"{name} cannot be watched here: {reason}.")
            self._buffer.publish([new_event("camera_down", name, reason=reason)])
        self._announced_refusals = refused
