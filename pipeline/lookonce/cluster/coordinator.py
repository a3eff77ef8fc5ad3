"""Keeps each camera on exactly one worker, and gathers the workers' events and figures."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

from lookonce.cluster.assignment import CameraAssignment, CameraCost, WorkerCapacity
from lookonce.cluster.camera_list import CameraList
from lookonce.cluster.camera_worker import LEASE_SECONDS, WorkerReport, idle_source
from lookonce.cluster.videos import ClusterVideos
from lookonce.cluster.worker_handle import Call, WorkerHandle, WorkerLost
from lookonce.events.event import new_event
from lookonce.events.publisher import EventPublisher
from lookonce.runtime.base.health import Component, Health, HealthReport
from lookonce.runtime.cameras.following import REFRESH_SECONDS
from lookonce.runtime.cameras.registry import CameraSpec

if TYPE_CHECKING:
    from lookonce.cluster.worker_pool import WorkerPool

log = logging.getLogger(__name__)

_SILENT_SECONDS = LEASE_SECONDS + 2  # by then, a worker that is cut off has stopped its cameras
_REBALANCE_SECONDS = 30
_PREVIEW_SECONDS = 1
_FINISH_SECONDS = 5
_GATHER_SECONDS = 5  # a new worker waits this long for others that are starting, so that cameras move once
_BUSY_LOAD = 0.8  # below this, only a new worker is a reason to move a camera
_WORKER_LOST = "its worker is lost"
_FIRST_GUESS = CameraCost(cores=0.02, rate=5)  # until any camera has been measured


@dataclass
class _WorkerState:
    """Holds what the coordinator knows about a worker that is ready for cameras."""

    capacity: WorkerCapacity
    polled_at: float = math.inf
    sent_cameras: dict[str, CameraSpec] | None = None
    is_up_to_date: bool = False  # it has been sent all the cameras that are assigned to it, and no others
    held_cameras: set[str] = field(default_factory=set)  # sent or reported, so no other worker may start them
    preview_call: Call | None = None
    # From its last report:
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    health: list[HealthReport] = field(default_factory=list)
    shortfall: str | None = None


class Coordinator:
    """Assigns the cameras to the workers, and publishes their events. It is also the web server's `View`."""

    def __init__(
        self,
        pool: "WorkerPool",
        cameras: CameraList,
        events: EventPublisher,
        videos: ClusterVideos,
        health: Health,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._pool = pool
        self._cameras = cameras
        self._events = events
        self._videos = videos
        self._health = health
        self._clock = clock
        # The web server's threads read these two, so each is replaced as a whole when its keys change.
        self._states: dict[WorkerHandle, _WorkerState] = {}
        self._assigned: dict[str, WorkerHandle] = {}
        self._costs: dict[str, CameraCost] = {}
        self._new_workers_due = math.inf  # the time at which new workers get cameras at the latest
        self._capacity_health = Component("engine", "The cluster")
        health.add(self._capacity_health)

    def run(self, stopping: threading.Event, seconds: float | None) -> None:
        """Coordinate until `stopping` is set or `seconds` have passed, and then let the workers finish."""
        deadline = self._clock() + (seconds or math.inf)
        upkeep_at = -math.inf
        rebalance_at = -math.inf
        while not stopping.is_set() and self._clock() < deadline:
            now = self._clock()
            if now >= upkeep_at:
                upkeep_at = now + REFRESH_SECONDS
                self._do_upkeep()
            if now >= rebalance_at:
                rebalance_at = now + _REBALANCE_SECONDS
                self._assign(rebalance_above=_BUSY_LOAD)
            self._take_replies()
            self._include_new_workers()
            for worker, state in self._states.items():
                if worker.pending_call is None:
                    self._poll(worker, state)
        self._finish()

    def sources(self) -> dict[str, dict[str, Any]]:
        """Return each camera's state and counts, with the name of its node if it has one."""
        assigned = self._assigned
        sources = {name: idle_source("connecting" if name in assigned else "unplaced") for name in self._cameras.specs}
        for worker, state in self._states.items():
            for name, source in state.sources.items():
                if name in sources:
                    sources[name] = {**source, "node": str(worker)}
        return sources

    def health(self) -> list[HealthReport]:
        """Return the health of the coordinator's own parts, and of each worker's."""
        reports = self._health.reports()
        for worker, state in self._states.items():
            for report in state.health:  # a camera's name is unique, but each worker has an engine and disks
                name = report["name"] if report["kind"] == "camera" else f"{report['name']} [{worker}]"
                reports.append({**report, "name": name})
        return reports

    def still(self, name: str, with_boxes: bool) -> bytes:
        """Fetch a large JPEG of a camera's newest result from its worker."""
        worker = self._assigned.get(name)
        return (worker and self._videos.ask(worker, "still", name, with_boxes)) or b""

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Fetch a JPEG of each of these cameras from its worker. Those of a slow worker are left out."""
        calls = []
        for worker, state in self._states.items():
            wanted = state.sources.keys() & names
            # Calls that piled up would hold the worker's polls back, and it would be taken for lost.
            is_busy = state.preview_call is not None and not self._pool.ended([state.preview_call])
            if wanted and not is_busy:
                state.preview_call = worker.actor.previews.remote(wanted)
                calls.append(state.preview_call)
        previews: dict[str, bytes] = {}
        for pictures in self._pool.results(calls, _PREVIEW_SECONDS).values():
            previews |= pictures
        return previews

    def _do_upkeep(self) -> None:
        self._events.maintain()
        self._health.log_held_changes()
        if self._cameras.refresh():
            self._events.summary.set_cameras(self._cameras.settings)
            self._assign()

    def _take_replies(self) -> None:
        # The time is read before waiting for replies, so that a pause of this process is not held against a worker.
        looked_at = self._clock()
        replies = list(self._pool.replies())
        for worker, state in self._states.items():
            if worker.pending_call and looked_at - state.polled_at > _SILENT_SECONDS:
                replies.append((worker, self._pool.remove(worker, "it does not answer")))
        lost = []
        for worker, reply in replies:
            if isinstance(reply, WorkerLost):
                lost.append(worker)
            elif worker.method == "build":
                worker.call("start")
            elif worker.method == "start":
                self._add_worker(worker, engine_rate=reply)
            else:
                self._take_report(worker, reply)
        self._drop_workers([worker for worker in lost if worker in self._states])

    def _add_worker(self, worker: WorkerHandle, engine_rate: float) -> None:
        cores = worker.location.cores
        log.info(f"The worker on {worker} is ready: {cores:g} cores, {engine_rate:.0f} frames a second")
        self._states = {**self._states, worker: _WorkerState(WorkerCapacity(cores, engine_rate))}
        self._new_workers_due = min(self._new_workers_due, self._clock() + _GATHER_SECONDS)

    def _drop_workers(self, lost: list[WorkerHandle]) -> None:
        """Publish that the lost workers' cameras are down, and assign them to the other workers."""
        if not lost:
            return
        for worker in lost:
            self._videos.forget(worker)
            self._note_shortfall(worker)
            for name in self._states[worker].sources:
                self._events.end_visits(name, _WORKER_LOST)
                self._events.publish([new_event("camera_down", name, reason=_WORKER_LOST)])
        self._states = {worker: state for worker, state in self._states.items() if worker not in lost}
        self._assign()

    def _include_new_workers(self) -> None:
        """Give new workers their share, once no other is still starting or they have waited long enough."""
        if self._new_workers_due == math.inf:
            return
        if self._all_workers_are_ready() or self._clock() > self._new_workers_due:
            self._new_workers_due = math.inf
            self._assign(rebalance_above=0)

    def _all_workers_are_ready(self) -> bool:
        return len(self._states) == self._pool.live_count

    def _take_report(self, worker: WorkerHandle, report: WorkerReport) -> None:
        worker.log_messages(report.messages)
        if report.events:
            self._events.publish(report.events)
        self._videos.note_report(worker, report.videos)
        self._costs |= report.costs
        state = self._states[worker]
        state.sources = report.sources
        state.health = report.health
        state.shortfall = report.shortfall
        state.held_cameras = {*report.sources, *(state.sent_cameras or ())}
        if report.needs_cameras:
            state.sent_cameras = None
            state.is_up_to_date = False

    def _poll(self, worker: WorkerHandle, state: _WorkerState) -> None:
        """Ask a worker for a report, and send it its cameras if they have changed."""
        state.polled_at = self._clock()
        if state.is_up_to_date:
            worker.call("poll", None)
            return
        assigned = {name for name, owner in self._assigned.items() if owner is worker}
        # A camera that moves is sent to its new worker only when the old one has stopped it.
        free = assigned.difference(*(other.held_cameras for other in self._states.values() if other is not state))
        cameras = {name: self._cameras.specs[name] for name in free}
        if cameras == state.sent_cameras:
            worker.call("poll", None)
        else:
            file_names = [spec.file_name for spec in self._cameras.specs.values()]
            worker.call("poll", cameras, file_names, self._pool.share(self._cameras.model_files))
        state.sent_cameras = cameras
        state.held_cameras |= free
        state.is_up_to_date = free == assigned

    def _assign(self, rebalance_above: float = math.inf) -> None:
        """Find a worker for each camera that has none, and relieve workers whose load is above `rebalance_above`."""
        capacities = {worker: state.capacity for worker, state in self._states.items()}
        assignment = CameraAssignment(capacities, self._estimated_costs(), self._assigned)
        assignment.assign_remaining()
        assignment.rebalance(rebalance_above)
        self._assigned = assignment.workers
        for state in self._states.values():
            state.is_up_to_date = False
        if self._costs and self._all_workers_are_ready():
            self._judge_capacity(lowest_load=min(assignment.loads.values(), default=0))

    def _estimated_costs(self) -> dict[str, CameraCost]:
        """Return each camera's measured cost, or else the mean of the others'."""
        known = [cost for name, cost in self._costs.items() if name in self._cameras.specs] or [_FIRST_GUESS]
        mean = CameraCost(fmean(cost.cores for cost in known), fmean(cost.rate for cost in known))
        return {name: self._costs.get(name, mean) for name in self._cameras.specs}

    def _judge_capacity(self, lowest_load: float) -> None:
        if lowest_load > 1:
            reason = "the cameras want more than the nodes can do, so their rates are lower"
            self._capacity_health.fail(reason, "overloaded")
        else:
            self._capacity_health.recover()

    def _note_shortfall(self, worker: WorkerHandle) -> None:
        """Count what a departing worker has failed to deliver against the whole run."""
        if shortfall := self._states[worker].shortfall:
            self._health.note_problem(f"{shortfall} [{worker}]")

    def _finish(self) -> None:
        """Take the reports of the polls under way, and each worker's last one."""
        callers = {}
        for worker in self._states:
            if worker.pending_call:
                callers[worker.pending_call] = worker
            callers[worker.actor.finish.remote()] = worker
        reports = self._pool.results(list(callers), _FINISH_SECONDS)
        for call, worker in callers.items():
            if call in reports:
                self._take_report(worker, reports[call])
        for worker in self._states:
            self._note_shortfall(worker)
