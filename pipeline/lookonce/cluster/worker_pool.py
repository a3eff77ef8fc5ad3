"""Keeps a worker on each node of the cluster, or on each of a node's GPUs."""

import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from lookonce.cluster.engine_sharing import EngineSharing
from lookonce.cluster.worker import Worker
from lookonce.cluster.worker_handle import Call, WorkerHandle, WorkerLocation, WorkerLost
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1  # between two looks for replies
_NODE_CHECK_SECONDS = 2  # between two looks for new nodes
_RESTART_SECONDS = 5  # before a lost worker is replaced
_CALLS_AT_ONCE = 4  # a poll, a request for previews, one for videos, and the call to finish
_START_UP_METHODS = ("platform", "build", "start")


class WorkerPool:
    """Starts workers wherever there is room, gets each an engine, collects their replies and replaces lost ones."""

    def __init__(self, settings: RunSettings, model: Model, worker_class: type[Worker]) -> None:
        self._actor_class: Any = ray.remote(worker_class)
        self._engines = EngineSharing(settings, model)
        self._uses_gpus = settings.device != "cpu"
        self.workers: dict[WorkerLocation, WorkerHandle] = {}
        self._restart_at: dict[WorkerLocation, float] = {}  # for each location that has lost a worker
        self._nodes_checked_at = -math.inf
        self._shared: dict[str, Call] = {}

    @property
    def live_count(self) -> int:
        """Return how many workers are running or starting, without those whose node may be dead."""
        return sum(not self._may_be_on_a_dead_node(worker) for worker in self.workers.values())

    def replies(self) -> Iterator[tuple[WorkerHandle, Any]]:
        """Wait a moment, and yield each worker whose call has ended, with the result.

        A worker's first reply is that of `build`, which means that it is ready. Its last may be a `WorkerLost`.
        """
        if time.monotonic() - self._nodes_checked_at > _NODE_CHECK_SECONDS:
            self._start_missing_workers()
        time.sleep(_TICK_SECONDS)
        callers = {worker.pending_call: worker for worker in self.workers.values() if worker.pending_call}
        for call in self.ended(list(callers)):
            worker = callers[call]
            worker.pending_call = None
            try:
                reply: Any = ray.get(call)
                worker.has_replied = True
                if worker.method == "platform":
                    self._engines.start_build(worker, reply)
                    continue
                if worker.method == "build":
                    self._engines.finish_build(worker, reply)
            except (RayError, InputError) as error:
                reply = self._handle_failure(worker, error)
            yield worker, reply

    def ended(self, calls: Sequence[Call], seconds: float = 0) -> list[Call]:
        """Wait at most so long for all the calls, and return those that have succeeded or failed."""
        if not calls:
            return []
        ended, _ = ray.wait(list(calls), num_returns=len(calls), timeout=seconds)
        return ended

    def results(self, calls: Sequence[Call], seconds: float) -> dict[Call, Any]:
        """Wait at most so long for all the calls, and return the result of each one that has succeeded."""
        results = {}
        for call in self.ended(calls, seconds):
            with suppress(RayError):
                results[call] = ray.get(call)
        return results

    def share(self, files: Mapping[str, bytes]) -> dict[str, Call]:
        """Return a reference by which workers can fetch each of these files, and free any other that was shared."""
        self._shared = {name: self._shared.get(name) or ray.put(content) for name, content in files.items()}
        return self._shared

    def remove(self, worker: WorkerHandle, reason: str, restart_seconds: float = _RESTART_SECONDS) -> WorkerLost:
        """End a worker's process, and start another in its place after `restart_seconds`."""
        if not self._may_be_on_a_dead_node(worker):  # or else this loss has been reported already
            log.warning(f"The worker on {worker} is lost: {reason}.")
        ray.kill(worker.actor)
        del self.workers[worker.location]
        self._engines.forget(worker)
        self._restart_at[worker.location] = time.monotonic() + restart_seconds
        return WorkerLost(reason)

    def locations(self) -> Iterator[WorkerLocation]:
        """Yield every place where a worker should run now."""
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            cores = node["Resources"].get("CPU", 0)
            if not (node["Alive"] and cores):
                continue
            name = f"{node['NodeManagerHostname']}/{node['NodeID'][:6]}"
            gpus = int(node["Resources"].get("GPU", 0)) if self._uses_gpus else 0
            if not gpus:
                yield WorkerLocation(node["NodeID"], name, cores, gpus=0)
            for number in range(gpus):
                yield WorkerLocation(node["NodeID"], f"{name}/GPU {number}", cores / gpus, gpus=1)

    def _may_be_on_a_dead_node(self, worker: WorkerHandle) -> bool:
        """Say whether the worker replaces a lost one and has never replied.

        Ray goes on listing a dead node until several of its health checks have failed, so such workers do get started.
        """
        return worker.location in self._restart_at and not worker.has_replied

    def _start_missing_workers(self) -> None:
        now = time.monotonic()
        self._nodes_checked_at = now
        for location in self.locations():
            if location not in self.workers and self._restart_at.get(location, 0) <= now:
                self._start_worker(location)

    def _start_worker(self, location: WorkerLocation) -> None:
        actor = self._actor_class.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(location.node_id, soft=False),
            num_cpus=0,
            num_gpus=location.gpus,
            max_concurrency=_CALLS_AT_ONCE,
        ).remote()
        worker = WorkerHandle(location, actor)
        worker.call("platform")
        self.workers[location] = worker

    def _handle_failure(self, worker: WorkerHandle, error: Exception) -> WorkerLost:
        """Remove a worker whose call has failed. One that cannot take the settings is not replaced."""
        if isinstance(error, RayTaskError):
            cause = error.cause
        elif isinstance(error, InputError):
            cause = error
        else:
            return self.remove(worker, "its process has ended")
        if not isinstance(cause, InputError):
            first_line = str(cause).strip().partition("\n")[0]
            return self.remove(worker, first_line.rstrip("."))
        if len(self.workers) == 1 and worker.method in _START_UP_METHODS:  # there is no other that could do better
            raise InputError(f"On {worker}: {cause}") from None
        return self.remove(worker, str(cause).rstrip("."), restart_seconds=math.inf)
