"""What a receiver of events must offer, and the errors by which it tells why it did not take one."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar

from pydantic import PlainValidator

from lookonce.events.event import Event
from lookonce.events.summary import EventSummary
from lookonce.settings.addresses import Address, parse_receiver
from lookonce_engines.core.settings.setting_types import Schema


class Undelivered(Exception):
    """The receiver cannot take any event now. The text follows its name in the log, and must hold no secret."""


class Rejected(Undelivered):
    """The receiver is there, and refuses this one event."""


class PerhapsRejected(Undelivered):
    """The receiver failed, perhaps on this one event. That shows when it takes the next."""


def address_with(scheme: str) -> PlainValidator:
    """Return the validator of a setting that is a URL with this scheme, or with its secure form ending in `s`."""
    return PlainValidator(partial(_parse_address, scheme))


def _parse_address(scheme: str, value: Any) -> Address:
    return value if isinstance(value, Address) else parse_receiver(str(value), scheme)


class Receiver(ABC):
    """Sends events to one address. Queueing, retries and health are done for it, and only one thread calls it."""

    setting: ClassVar[str]  # the key of the setting that holds its address

    def __init__(self, settings: Schema, summary: EventSummary) -> None:
        """Take the settings that its own file declares. `summary` has each camera's counts and latest picture."""
        self.address: Address = getattr(settings, self.setting)
        self._summary = summary

    def takes(self, event: Event) -> bool:
        """Say whether this event or alert is to be queued for it. Another thread calls this one method."""
        return True

    def maintain(self) -> None:
        """Keep up a connection or a state. It is called before each round of events, and once a second without any."""

    @abstractmethod
    def send(self, event: str) -> None:
        """Deliver one event, which is given as JSON. Raise `Undelivered` unless the other side has confirmed it."""

    def close(self) -> None:
        """Say goodbye, at the end of the run."""
