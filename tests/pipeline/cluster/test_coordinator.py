"""The coordinator, with simulated workers and a simulated clock in place of Ray."""

import contextlib
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from lookonce.cli import streams
from lookonce.cluster import modes
from lookonce.cluster.camera_list import CameraList
from lookonce.cluster.camera_worker import WorkerReport
from lookonce.cluster.coordinator import Coordinator
from lookonce.cluster.videos import ClusterVideos
from lookonce.cluster.worker_handle import WorkerHandle, WorkerLocation, WorkerLost
from lookonce.events.event import new_event
from lookonce.events.publisher import EventPublisher
from lookonce.runtime.base.health import Component, Health
from lookonce.runtime.models import model_for
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from support.command import lookonce_here

pytestmark = pytest.mark.quick

CAMERAS = [f"rtsp://127.0.0.1:9/{number}" for number in range(4)]
SHORTFALL = "--record of a lost 3 frames: No space left on device."


class Call:
    def __init__(self, worker, result):
        self.worker = worker
        self.result = result


class SimulatedWorker:
    """Stands in for the actor of a `CameraWorker`."""

    def __init__(self):
        self.cameras = []
        self.events = []
        self.shortfall = None
        self.is_frozen = False
        self.calls = Counter()

    def __getattr__(self, method):
        def remote(*arguments):
            self.calls[method] += 1
            return Call(self, self._answer(method, *arguments))

        return SimpleNamespace(remote=remote)

    def _answer(self, method, cameras=None, *_):
        if method == "start":
            return 100.0
        if method == "previews":
            return dict.fromkeys(cameras, b"jpeg")
        if cameras is not None:
            self.cameras = list(cameras)
        sources = {name: {"state": "up"} for name in self.cameras}
        return WorkerReport(sources, {}, self.events, [], self.shortfall, [], needs_cameras=False)


class SimulatedPool:
    """Stands in for a `WorkerPool`. Each look for replies takes a tenth of a second, and then runs the due `script`."""

    def __init__(self):
        self.now = 0.0
        self.handles = []
        self.script = {}  # functions, by the time at which to call them
        self.removed_at = []

    @property
    def live_count(self):
        return len(self.handles)

    def share(self, files):
        return files

    def add(self):
        handle = WorkerHandle(WorkerLocation("node", f"worker {len(self.handles)}", 2, 0), SimulatedWorker())
        handle.call("build")
        self.handles.append(handle)
        return handle.actor

    def replies(self):
        self.now = round(self.now + 0.1, 1)
        if self.now in self.script:
            self.script[self.now]()
        for handle in self.handles:
            if handle.pending_call and not handle.actor.is_frozen:
                result = handle.pending_call.result
                handle.pending_call = None
                yield handle, result

    def ended(self, calls):
        return [call for call in calls if not call.worker.is_frozen]

    def results(self, calls, seconds):
        return {call: call.result for call in self.ended(calls)}

    def remove(self, handle, reason):
        self.handles.remove(handle)
        self.removed_at.append(self.now)
        return WorkerLost(reason)


@pytest.fixture
def pool():
    return SimulatedPool()


@pytest.fixture
def health():
    return Health()


@pytest.fixture
def coordinator(pool, health, spotter):
    settings = RunSettings.combine({"sources": CAMERAS, **spotter})
    cameras = CameraList(settings, model_for(settings).info, SettingsSource({}))
    with contextlib.closing(EventPublisher(settings, cameras.settings, health)) as events:
        yield Coordinator(pool, cameras, events, ClusterVideos(settings, pool), health, clock=lambda: pool.now)


def freeze(worker):
    worker.is_frozen = True


def test_an_equal_worker_that_joins_takes_half_and_no_camera_is_ever_on_both(pool, coordinator):
    def check():
        running = [name for handle in pool.handles for name in handle.actor.cameras]
        assert len(running) == len(set(running))

    pool.add()
    pool.script = {tenths / 10: check for tenths in range(11, 30)} | {1: pool.add}
    coordinator.run(threading.Event(), 3)
    assert Counter(source["node"] for source in coordinator.sources().values()) == {"worker 0": 2, "worker 1": 2}


def test_a_silent_workers_cameras_move_after_eight_seconds(pool, coordinator):
    first = pool.add()
    second = pool.add()
    pool.script = {1: lambda: freeze(second)}
    coordinator.run(threading.Event(), 9.6)
    assert pool.removed_at == [pytest.approx(9.1, abs=0.15)]
    assert sorted(first.cameras) == CAMERAS


def test_requests_for_previews_do_not_pile_up_at_a_slow_worker(pool, coordinator):
    worker = pool.add()
    coordinator.run(threading.Event(), 1)
    freeze(worker)
    assert [coordinator.previews(CAMERAS) for _ in range(3)] == [{}, {}, {}]
    assert worker.calls["previews"] == 1
    worker.is_frozen = False
    assert sorted(coordinator.previews(CAMERAS)) == CAMERAS


def test_the_shortfall_of_a_worker_counts_also_after_it_is_lost(pool, coordinator, health):
    worker = pool.add()
    worker.shortfall = SHORTFALL
    pool.script = {1: lambda: freeze(worker)}
    coordinator.run(threading.Event(), 20)
    assert pool.removed_at
    assert health.shortfall() == f"{SHORTFALL} [worker 0]"


@pytest.fixture
def run_command(pool, spotter, monkeypatch):
    """Runs `lookonce cluster` for a second on the simulated pool, and returns its standard error."""
    monkeypatch.setattr(modes, "connected", contextlib.nullcontext)
    monkeypatch.setattr(modes, "Coordinator", lambda *parts: Coordinator(*parts, clock=lambda: pool.now))
    monkeypatch.setitem(sys.modules, "lookonce.cluster.worker_pool", SimpleNamespace(WorkerPool=lambda *_: pool))
    return lambda **flags: lookonce_here("cluster", *CAMERAS, **spotter, duration=1, **flags).stderr


def test_the_status_is_1_when_a_worker_has_lost_something(pool, run_command):
    pool.add().shortfall = SHORTFALL
    assert f"Error: {SHORTFALL} [worker 0]" in run_command(status=1)


def test_the_status_is_1_when_the_coordinator_has_lost_events(pool, run_command):
    pool.add().events = [new_event("camera_up", CAMERAS[0])]
    assert "--events lost" in run_command(events="/dev/full", status=1)


def test_lost_lines_of_the_log_are_reported_and_leave_the_status_0(pool, run_command, monkeypatch):
    log_health = Component(streams.log_health.kind, streams.log_health.name)
    log_health.lose("lines", 2)
    monkeypatch.setattr("lookonce.cli.commands.cluster.log_health", log_health)
    pool.add()
    assert "The log lost 2 lines" in run_command(status=0)
