"""What a receiver of events must offer, and the errors by which it tells why it did not take one."""

from abc import ABC, abstractmethod
from typing import ClassVar

from lookonce.events.summary import EventSummary
from lookonce.settings.addresses import Address


class Undelivered(Exception):
    """The receiver cannot take any event now. The text follows its name in the log, and must hold no secret."""


class Rejected(Undelivered):
    """The receiver is there, and refuses this one event."""


class PerhapsRejected(Undelivered):
    """The receiver failed, perhaps on this one event. That shows when it takes the next."""


class Receiver(ABC):
    """Sends events to one address. Queueing, retries and health are done for it, and only one thread calls it."""

    setting: ClassVar[str]  # the key of the setting that holds its address

    def __init__(self, address: Address, summary: EventSummary) -> None:
        self.address = address
        self._summary = summary

    def maintain(self) -> None:
        """Keep up a connection or a state. It is called before each round of events, and once a second without any."""

    @abstractmethod
    def send(self, event: str) -> None:
        """Deliver one event, which is given as JSON. Raise `Undelivered` unless the other side has confirmed it."""

    def close(self) -> None:
        """Say goodbye, at the end of the run."""
