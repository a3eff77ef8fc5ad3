"""Represents a worker in the coordinator's process."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from lookonce.cluster.worker import LogMessage

log = logging.getLogger(__name__)

Call = Any  # Ray's reference to the future result of a call


class WorkerLocation(NamedTuple):
    """Names a place for one worker: a whole node, or one GPU of a node with its share of the cores."""

    node_id: str
    name: str
    cores: float
    gpus: int


class WorkerLost(NamedTuple):
    """Stands in for the reply of a worker that has failed or ended."""

    reason: str


@dataclass(eq=False)
class WorkerHandle:
    """Calls a worker's methods one at a time, without waiting. `WorkerPool.replies` gives the results."""

    location: WorkerLocation
    actor: Any
    method: str = ""  # the one that was called last
    pending_call: Call | None = None
    has_replied: bool = False

    def __str__(self) -> str:
        return self.location.name

    def call(self, method: str, *arguments: Any) -> None:
        """Start a call of the worker's method with this name."""
        self.method = method
        self.pending_call = getattr(self.actor, method).remote(*arguments)

    def log_messages(self, messages: Iterable[LogMessage]) -> None:
        """Log the worker's messages in this process, each with the worker's name."""
        for level, text in messages:
            log.log(level, f"{text} [{self}]")
