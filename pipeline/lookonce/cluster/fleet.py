"""Keeps a worker on each node, or on each of its GPUs, and gets them the model and an engine."""

import hashlib
import importlib.metadata
import logging
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from lookonce.cluster.members import Lost, Member, Slot
from lookonce.cluster.worker import Built, Kind, Worker
from lookonce.runtime.models import preferences_in
from lookonce.settings.schema import RunSettings
from lookonce_engines import cache
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.core.errors import InputError
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)

_TICK_SECONDS, _LOOK_SECONDS, _RETRY_SECONDS = 0.1, 2, 5
_SHAPE_AN_ENGINE = {"backend", "device", "precision", "conf"}  # the others are in the model's file
_CALLS_AT_ONCE = 3  # a poll, previews, and the end


class Fleet:
    def __init__(self, settings: RunSettings, model: Model, worker: type[Worker]) -> None:
        self._worker: Any = ray.remote(worker)
        self._model = ray.put(content := _as_one_file(model, settings))  # Ray sends it to each node once
        self._recipe = hashlib.sha256(content).hexdigest(), settings.model_dump(include=_SHAPE_AN_ENGINE)
        # What the file holds need not be found on the nodes.
        held = dict.fromkeys(("cfg", "names", "layout", "calibrate"))
        self._settings = settings.model_copy(
            update={**held, "model": Path("m.engine" if model.engine_file else "m.onnx")}
        )
        self.members: dict[Slot, Member] = {}
        self._builds: dict[Kind, tuple[Member, Any]] = {}
        self._not_before: dict[Slot, float] = {}
        self._looked_at = -math.inf

    def answers(self) -> Iterator[tuple[Member, Any]]:
        """Those of a moment. A member's first has the step "build", and its last may be `Lost`."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._recruit()
        time.sleep(_TICK_SECONDS)
        calling = {member.call: member for member in self.members.values() if member.call}
        for call in ray.wait(list(calling), num_returns=len(calling), timeout=0)[0] if calling else ():
            member, calling[call].call = calling[call], None
            try:
                answer = ray.get(call)
                if member.step == "kind":
                    self._equip(member, answer)
                    continue
                if member.step == "build":
                    self._remember(member, answer)
            except (RayError, InputError) as error:
                answer = self._fail(member, error)
            yield member, answer

    def dismiss(self, member: Member, reason: str, pause: float = _RETRY_SECONDS) -> Lost:
        log.warning(f"The worker on {member} is lost: {reason}.")
        ray.kill(member.actor)
        del self.members[member.slot]
        self._builds = {kind: build for kind, build in self._builds.items() if build[0] is not member}
        self._not_before[member.slot] = time.monotonic() + pause
        return Lost(reason)

    def slots(self) -> Iterator[Slot]:
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            cores, gpus = node["Resources"].get("CPU", 0), int(node["Resources"].get("GPU", 0))
            name, gpus = f"{node['NodeManagerHostname']}/{node['NodeID'][:6]}", gpus * (self._settings.device != "cpu")
            if node["Alive"] and cores:
                on_gpus = [Slot(node["NodeID"], f"{name}/GPU {number}", cores / gpus, 1) for number in range(gpus)]
                yield from on_gpus or [Slot(node["NodeID"], name, cores, 0)]

    def _recruit(self) -> None:
        self._looked_at = now = time.monotonic()
        for slot in self.slots():
            if slot not in self.members and self._not_before.get(slot, 0) <= now:
                there = NodeAffinitySchedulingStrategy(slot.node, soft=False)
                options = {"num_cpus": 0, "num_gpus": slot.gpus, "max_concurrency": _CALLS_AT_ONCE}
                self.members[slot] = Member(slot, self._worker.options(scheduling_strategy=there, **options).remote())
                self.members[slot].ask("kind")

    def _equip(self, member: Member, kind: Kind) -> None:
        """Ray holds a call back until its arguments are ready, so the others of a kind wait for the first's engine."""
        if kind.version != (ours := importlib.metadata.version("lookonce")):
            raise InputError(f"it has lookonce {kind.version}, and this is {ours}")
        log.info(f"Preparing the engine on {member}")
        built = self._builds[kind][1] if kind in self._builds else cache.kept_set(cache.digest(kind, self._recipe))
        member.ask("build", self._settings, self._model, built)
        if built == {}:
            self._builds[kind] = member, member.call

    def _remember(self, builder: Member, built: Built) -> None:
        """For workers that join later, also in another run."""
        for kind in [kind for kind, (member, _) in self._builds.items() if member is builder]:
            cache.keep_set(cache.digest(kind, self._recipe), built)
            del self._builds[kind]

    def _fail(self, member: Member, error: Exception) -> Lost:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if not isinstance(cause, InputError):
            reason = (
                str(cause).strip().partition("\n")[0].rstrip(".") if cause is not error else "its process has ended"
            )
            return self.dismiss(member, reason)
        if len(self.members) == 1 and member.step in ("kind", "build", "start"):  # no other could do better
            raise InputError(f"On {member}: {cause}") from None
        return self.dismiss(member, str(cause).rstrip("."), pause=math.inf)


def _as_one_file(model: Model, settings: RunSettings) -> bytes:
    if model.engine_file:
        return model.path.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(model, path := Path(folder, "model.onnx"), preferences_in(settings))
        return path.read_bytes()
