"""A worker that runs the ordinary pipeline on whichever cameras it is told to."""

import collections
import logging
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from lookonce.analytics.watch import new_event
from lookonce.camera_settings import CameraSettings
from lookonce.cameras.camera import Camera
from lookonce.cluster.placement import Cost
from lookonce.cluster.worker import Message, Worker
from lookonce.open_pipeline import OpenPipeline
from lookonce.pipeline import IncompleteRun
from lookonce.video.frames import Event
from lookonce_engines.backends.base import pictures_a_second
from lookonce_engines.errors import InputError, RunError
from lookonce_engines.pictures import USUAL_PICTURE

log = logging.getLogger(__name__)

# A worker that is not asked for so long lets its cameras go, since the coordinator is about to give them to others.
LEASE_SECONDS = 6
_POLL_SECONDS, _GATHER_SECONDS = 1.0, 0.2
_COST_SECONDS = 10
_MAX_EVENTS = 100_000


class Order(NamedTuple):
    settings: CameraSettings
    file_name: str


class Report(NamedTuple):
    sources: dict[str, dict[str, Any]]  # as a `View` gives them, of every camera that it has not yet let go
    costs: dict[str, Cost]
    events: list[Event]
    messages: list[Message]
    wants_orders: bool = False


class CameraWorker(Worker):
    def start(self) -> float:
        """Returns its engine's frames a second."""
        self._events: collections.deque[Event] = collections.deque(maxlen=_MAX_EVENTS)
        self._has_news, self._lock = threading.Event(), threading.Lock()
        self._orders: dict[str, Order] | None = None
        self._running: dict[str, tuple[Order, Camera]] = {}
        self._failed: dict[str, Order] = {}
        self._readings: dict[Camera, tuple[float, float, int]] = {}
        self._polled_at = time.monotonic()
        detector = self._loaded_detector()
        pixels, placement = detector.prepare(USUAL_PICTURE)
        rate = max(pictures_a_second(detector.engines.load(placement.canvas), pixels, 0.3) for _ in range(3))
        self._pipeline = OpenPipeline(self._settings, self._relay).__enter__()
        self._run = ThreadPoolExecutor(1).submit(self._take_results)
        threading.Thread(target=self._keep_the_lease, daemon=True).start()
        return rate

    def poll(self, orders: dict[str, Order] | None, file_names: Collection[str] = ()) -> Report:
        """Answers within a second, and sooner with events. Orders stand until others come."""
        with self._lock:
            self._polled_at, self._orders = time.monotonic(), self._orders if orders is None else orders
            self._pipeline.also_retain(file_names)
            self._obey()
        time.sleep(_GATHER_SECONDS)
        self._has_news.wait(_POLL_SECONDS - _GATHER_SECONDS)
        if self._run.done():
            raise RunError(str(self._run.exception() or "its pipeline has ended"))
        with self._lock:
            self._obey()
            return self._report()

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        return self._pipeline.view.previews(names)

    def finish(self) -> Report:
        self._pipeline.stop()
        self._run.exception()
        with self._lock:
            self._orders = {}
            return self._report()

    def _take_results(self) -> None:
        with suppress(IncompleteRun):
            collections.deque(self._pipeline, maxlen=0)

    def _relay(self, events: Sequence[Event]) -> None:
        self._events.extend(events)
        self._has_news.set()

    def _obey(self) -> None:
        orders = self._orders or {}
        for name, (order, camera) in list(self._running.items()):
            if not self._pipeline.has(camera):
                del self._running[name]
                self._readings.pop(camera, None)
            elif orders.get(name) != order and not camera.stopping.is_set():
                self._pipeline.remove(camera)
        self._failed = {name: order for name, order in self._failed.items() if orders.get(name) == order}
        for name in orders.keys() - self._running.keys() - self._failed.keys():
            try:
                self._pipeline.add(camera := Camera(orders[name].settings, name, orders[name].file_name))
                self._running[name] = orders[name], camera
            except InputError as error:
                self._failed[name] = orders[name]
                log.error(f"{name} cannot be watched here: {error}")
                self._relay([new_event("camera_down", name, reason=str(error).rstrip("."))])

    def _keep_the_lease(self) -> None:
        while not self._run.done():
            time.sleep(0.5)
            with self._lock:
                if time.monotonic() - self._polled_at > LEASE_SECONDS and self._orders:
                    self._orders = None
                    self._obey()

    def _report(self) -> Report:
        self._has_news.clear()
        events, sources = [self._events.popleft() for _ in range(len(self._events))], self._pipeline.view.sources()
        sources = {name: sources[name] for name in self._running if name in sources}
        sources |= {name: {"state": "down", "results": 0, "inferred": 0, "idle": 0} for name in self._failed}
        costs = {name: cost for name, (_, camera) in self._running.items() if (cost := self._new_cost(camera))}
        return Report(sources, costs, events, self._messages(), wants_orders=self._orders is None)

    def _new_cost(self, camera: Camera) -> Cost | None:
        """By the frames that it wants examined, since an overloaded worker would understate those that are."""
        if camera.state != "up":
            self._readings.pop(camera, None)
            return None
        counts, now = camera.counts, time.monotonic()
        wanted = counts["inferred"] + counts["postponed"] if self._settings.adaptive else counts["captured"]
        then, cpu_seconds, wanted_then = self._readings.setdefault(camera, (now, camera.cpu_seconds, wanted))
        if now - then < _COST_SECONDS:
            return None
        del self._readings[camera]
        rate = (wanted - wanted_then) / (now - then)
        return Cost((camera.cpu_seconds - cpu_seconds) / (now - then), min(rate, camera.settings.rate or rate))
