"""Defines `Sink`, the base class of every output."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from lookonce.runtime.base.health import Component

T = TypeVar("T")


class Sink(ABC, Generic[T]):
    """Is the base of the outputs. Each gets its own thread and queue, and must not change the items, which are shared.

    A method that fails just raises. The error becomes the sink's health, and the next item is tried as usual. The sink
    calls `health.recover` whenever it has written something.
    """

    def __init__(self, name: str) -> None:
        self.health = Component("output", name)

    def wants(self, item: T) -> bool:
        """Say whether the item should be queued for this sink."""
        return True

    def wait_before(self, item: T) -> None:
        """Wait for whatever another output must do before this item is written. That time does not count as work."""

    @abstractmethod
    def write(self, item: T) -> None:
        """Write one item."""

    @abstractmethod
    def count_lost(self, item: T) -> None:
        """Count in `health` what is lost with an item that failed, or that found the queue full."""

    def maintain(self) -> None:
        """Do upkeep, such as reopening a file. It is called at the start and about once a second, items or not."""

    def abandon(self) -> None:
        """Take note, on another thread, that the run has ended without this sink, which is stuck in a call."""

    @abstractmethod
    def close(self) -> None:
        """Finish the output. It is always called, also after an error."""
