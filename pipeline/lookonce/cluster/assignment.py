"""Decides which worker watches which camera."""

from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from lookonce.sources.cameras.camera import MAX_CAMERAS

W = TypeVar("W", bound=Hashable)

# A move pauses a camera for a second or two, so the new worker's load must stay below this share of the old one's.
_WORTH_A_MOVE = 0.9


class CameraCost(NamedTuple):
    """Says what one camera asks of a worker."""

    cores: float  # for decoding and recording
    rate: float  # frames a second that need the network


class WorkerCapacity(NamedTuple):
    """Says what one worker can do."""

    cores: float
    rate: float  # frames a second of its engine, with nothing else running

    def load_of(self, cost: CameraCost) -> float:
        """Return the share of this worker that a camera takes. A total of 1 is all that the worker can do."""
        return cost.cores / self.cores + cost.rate / self.rate


class CameraAssignment(Generic[W]):
    """Assigns cameras to workers so that the workers' loads are about equal, and few cameras move."""

    def __init__(
        self, capacities: Mapping[W, WorkerCapacity], costs: Mapping[str, CameraCost], current: Mapping[str, W]
    ) -> None:
        """Start from the `current` worker of each camera, leaving out cameras and workers that are gone."""
        self._capacities = capacities
        self._costs = costs
        self.cameras: dict[W, set[str]] = {worker: set() for worker in capacities}
        self.loads = dict.fromkeys(capacities, 0.0)
        for camera, worker in current.items():
            if camera in costs and worker in capacities:
                self._add(camera, worker)

    @property
    def workers(self) -> dict[str, W]:
        """Return the worker of each camera that has one."""
        return {camera: worker for worker, cameras in self.cameras.items() for camera in cameras}

    def assign_remaining(self) -> None:
        """Give each camera without a worker to the one whose load it leaves lowest, the costliest camera first."""
        reference = next(iter(self._capacities.values()), WorkerCapacity(1, 1))

        def costliest_first(camera: str) -> tuple[float, str]:
            return -reference.load_of(self._costs[camera]), camera

        for camera in sorted(self._costs.keys() - self.workers, key=costliest_first):
            loads = {worker: self._load_with(camera, worker) for worker in self._workers_with_room()}
            if loads:
                self._add(camera, min(loads, key=loads.__getitem__))

    def rebalance(self, above: float) -> None:
        """Move cameras from the busiest worker to the idlest, while its load is `above` this and a move is worth it."""
        moved: set[str] = set()
        while with_room := self._workers_with_room():
            busiest = max(self.loads, key=self.loads.__getitem__)
            idlest = min(with_room, key=self.loads.__getitem__)
            movable = self.cameras[busiest] - moved
            if self.loads[busiest] <= above or not movable:
                return
            camera = self._best_to_move(movable, busiest, idlest)
            if self._load_with(camera, idlest) > _WORTH_A_MOVE * self.loads[busiest]:
                return
            moved.add(camera)
            self._remove(camera, busiest)
            self._add(camera, idlest)

    def _best_to_move(self, cameras: set[str], giver: W, taker: W) -> str:
        def higher_load_afterwards(camera: str) -> float:
            return max(self._load_without(camera, giver), self._load_with(camera, taker))

        return min(sorted(cameras), key=higher_load_afterwards)

    def _workers_with_room(self) -> list[W]:
        return [worker for worker, cameras in self.cameras.items() if len(cameras) < MAX_CAMERAS]

    def _load_with(self, camera: str, worker: W) -> float:
        return self.loads[worker] + self._capacities[worker].load_of(self._costs[camera])

    def _load_without(self, camera: str, worker: W) -> float:
        return self.loads[worker] - self._capacities[worker].load_of(self._costs[camera])

    def _add(self, camera: str, worker: W) -> None:
        self.loads[worker] = self._load_with(camera, worker)
        self.cameras[worker].add(camera)

    def _remove(self, camera: str, worker: W) -> None:
        self.loads[worker] = self._load_without(camera, worker)
        self.cameras[worker].remove(camera)
