"""A worker, as the coordinator knows it."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from lookonce.cluster.worker import Message

log = logging.getLogger(__name__)


class Slot(NamedTuple):
    node: str
    name: str
    cores: float
    gpus: int


@dataclass(eq=False)
class Member:
    """It has one call under way at most."""

    slot: Slot
    actor: Any
    step: str = ""
    call: Any = None
    called_at: float = 0

    def __str__(self) -> str:
        return self.slot.name

    def ask(self, step: str, *arguments: Any) -> None:
        self.step, self.call, self.called_at = step, getattr(self.actor, step).remote(*arguments), time.monotonic()

    def pass_on(self, messages: Iterable[Message]) -> None:
        for level, text in messages:
            log.log(level, f"{text} [{self}]")


class Lost(NamedTuple):
    reason: str
