"""Which camera goes where."""

from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from lookonce.sources.cameras.camera import MAX_CAMERAS

W = TypeVar("W", bound=Hashable)

_WORTH_A_MOVE = 0.9  # a move costs its camera a second or two, so its new home must stay clearly less busy


class Cost(NamedTuple):
    cores: float  # for decoding and recording
    rate: float  # frames a second that want the network


class Capacity(NamedTuple):
    cores: float
    rate: float  # of its engine, with nothing else to do

    def share(self, cost: Cost) -> float:
        return cost.cores / self.cores + cost.rate / self.rate


class Placement(Generic[W]):
    def __init__(self, capacities: Mapping[W, Capacity], costs: Mapping[str, Cost], homes: Mapping[str, W]) -> None:
        self._capacities, self._costs = capacities, costs
        self.cameras: dict[W, set[str]] = {worker: set() for worker in capacities}
        self.loads = dict.fromkeys(capacities, 0.0)
        for camera, worker in homes.items():
            if camera in costs and worker in capacities:
                self._put(camera, worker)

    @property
    def homes(self) -> dict[str, W]:
        return {camera: worker for worker, cameras in self.cameras.items() for camera in cameras}

    def place_the_homeless(self) -> None:
        """The dearest first, each where it leaves the lowest load."""
        typical = next(iter(self._capacities.values()), Capacity(1, 1))
        for camera in sorted(
            self._costs.keys() - self.homes, key=lambda name: (-typical.share(self._costs[name]), name)
        ):
            if with_room := self._with_room():
                self._put(camera, min(with_room, key=lambda worker: self._load_with(camera, worker)))

    def even_out(self, above: float) -> None:
        """Relieves the busiest worker for as long as its load is `above` this, and a move is worth it."""
        moved: set[str] = set()
        while with_room := self._with_room():
            busiest, idlest = max(self.loads, key=self.loads.__getitem__), min(with_room, key=self.loads.__getitem__)
            load, share = self.loads[busiest], self._capacities[busiest].share
            outcomes = [
                (max(self._load_with(camera, idlest), load - share(self._costs[camera])), camera)
                for camera in self.cameras[busiest] - moved
            ]
            if (
                load <= above
                or not outcomes
                or self._load_with(camera := min(outcomes)[1], idlest) > _WORTH_A_MOVE * load
            ):
                return
            moved.add(camera)
            self.cameras[busiest].remove(camera)
            self.loads[busiest] -= share(self._costs[camera])
            self._put(camera, idlest)

    def _with_room(self) -> list[W]:
        return [worker for worker, cameras in self.cameras.items() if len(cameras) < MAX_CAMERAS]

    def _load_with(self, camera: str, worker: W) -> float:
        return self.loads[worker] + self._capacities[worker].share(self._costs[camera])

    def _put(self, camera: str, worker: W) -> None:
        self.loads[worker] = self._load_with(camera, worker)
        self.cameras[worker].add(camera)
