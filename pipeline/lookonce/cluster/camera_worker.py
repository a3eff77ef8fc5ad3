"""A worker that watches whichever cameras it is told to, with an ordinary run."""

import logging
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from lookonce.cluster.placement import Cost
from lookonce.cluster.worker import Message, Worker
from lookonce.events.event import Event, new_event
from lookonce.runtime.cameras.reader import CameraReader
from lookonce.runtime.cameras.registry import CameraSpec
from lookonce.runtime.health import UP, Component, HealthReport
from lookonce.runtime.plan import plan_run
from lookonce.runtime.run import IncompleteRun, Run
from lookonce_engines.backends.engine import pictures_a_second
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.pictures import USUAL_PICTURE

log = logging.getLogger(__name__)

# A worker that is not asked for so long lets its cameras go, since the coordinator is about to give them to others.
LEASE_SECONDS = 6
_POLL_SECONDS = 1.0
_GATHER_SECONDS = 0.2  # for more events to go with the first
_COST_SECONDS = 10
_MAX_EVENTS = 100_000


class Report(NamedTuple):
    """What a worker answers to a poll."""

    sources: dict[str, dict[str, Any]]  # as a `View` gives them, of every camera that it has not yet let go
    costs: dict[str, Cost]
    events: list[Event]
    health: list[HealthReport]
    messages: list[Message]
    wants_cameras: bool  # its lease has run out, so it must be told its cameras again


class _Usage(NamedTuple):
    """What a camera had used at one moment."""

    at: float
    cpu_seconds: float
    wanted_frames: int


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
        self._usage: dict[str, _Usage] = {}
        self._announced_refusals: dict[str, str] = {}
        self._run = Run(plan_run(self._settings))
        detector = self._run.plan.detector
        pixels, placement = detector.prepare(USUAL_PICTURE)
        rate = max(pictures_a_second(detector.engines.load(placement.canvas), pixels, 0.3) for _ in range(3))
        self._run.health.add(self._buffer.health)
        self._run.start(self._buffer)
        self._running = ThreadPoolExecutor(1).submit(self._take_results)
        threading.Thread(target=self._watch_the_lease, daemon=True).start()
        return rate

    def poll(self, cameras: dict[str, CameraSpec] | None, file_names: Collection[str] = ()) -> Report:
        """Report within a second, and sooner with events. None for `cameras` keeps them as they are.

        `file_names` are those of the whole cluster: old recordings of cameras that are now elsewhere must go too.
        """
        with self._lock:
            self._polled_at = time.monotonic()
            self._run.retain(file_names)
            if cameras is not None:
                self._has_cameras = True
                self._run.cameras.update(cameras)
        time.sleep(_GATHER_SECONDS)
        self._buffer.has_events.wait(_POLL_SECONDS - _GATHER_SECONDS)
        if self._running.done():
            raise RunError(str(self._running.exception() or "its pipeline has ended"))
        return self._report()

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Return a JPEG of the newest result of each of these cameras."""
        return self._run.outputs.view.previews(names)

    def finish(self) -> Report:
        """End the run, and report its last events."""
        self._run.stop()
        self._running.exception()
        return self._report()

    def _take_results(self) -> None:
        with suppress(IncompleteRun):
            try:
                deque(self._run.results(), maxlen=0)
            finally:
                self._run.close()

    def _watch_the_lease(self) -> None:
        while not self._running.done():
            time.sleep(0.5)
            with self._lock:
                if self._has_cameras and time.monotonic() - self._polled_at > LEASE_SECONDS:
                    self._has_cameras = False
                    self._run.cameras.update({})

    def _report(self) -> Report:
        with self._lock:
            refused = self._run.cameras.refused
            for name, reason in refused.items() - self._announced_refusals.items():
                log.error(f"{name} cannot be watched here: {reason}.")
                self._buffer.publish([new_event("camera_down", name, reason=reason)])
            self._announced_refusals = refused
            sources = self._run.outputs.view.sources()
            sources |= {name: {"state": "down", "results": 0, "inferred": 0, "idle": 0} for name in refused}
            events = self._buffer.take_all()
            health = self._run.health.reports()
            return Report(sources, self._new_costs(), events, health, self._messages(), not self._has_cameras)

    def _new_costs(self) -> dict[str, Cost]:
        """Return the cost of each camera that has been up for long enough since its last one."""
        readers = {reader.camera.name: reader for reader in self._run.cameras.readers if reader.camera.state == UP}
        self._usage = {name: self._usage.get(name) or _usage_of(reader) for name, reader in readers.items()}
        costs = {}
        for name, reader in readers.items():
            before = self._usage[name]
            now = _usage_of(reader)
            seconds = now.at - before.at
            if seconds >= _COST_SECONDS:
                self._usage[name] = now
                rate = (now.wanted_frames - before.wanted_frames) / seconds
                cores = (now.cpu_seconds - before.cpu_seconds) / seconds
                costs[name] = Cost(cores, min(rate, reader.camera.settings.rate or rate))
        return costs


def _usage_of(reader: CameraReader) -> _Usage:
    """Count the frames that want the network, since an overloaded worker would understate those that get it."""
    counts = reader.camera.counts
    wanted = counts.inferred + counts.postponed if reader.pacer else counts.captured
    return _Usage(time.monotonic(), reader.cpu_seconds, wanted)
