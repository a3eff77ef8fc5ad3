"""Defines the base class of event receivers, and the errors with which one says why it did not take an event."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar

from pydantic import PlainValidator

from lookonce.events.event import Event
from lookonce.events.summary import EventSummary
from lookonce.settings.addresses import Address, parse_receiver
from lookonce_engines.core.settings.setting_types import Schema


class Undelivered(Exception):
    """Reports that the receiver cannot take any event now. The message is logged, so it must hold no secret."""


class Rejected(Undelivered):
    """Reports that the receiver works, but refuses this one event."""


class PerhapsRejected(Undelivered):
    """Reports a failure that this event may have caused. It counts as rejected if the receiver takes the next."""


def address_with(scheme: str) -> PlainValidator:
    """Return the validator of a setting that is a URL with this scheme, or with its secure form ending in `s`."""
    return PlainValidator(partial(_parse_address, scheme))


def _parse_address(scheme: str, value: Any) -> Address:
    return value if isinstance(value, Address) else parse_receiver(str(value), scheme)


class Receiver(ABC):
    """Sends events to one address. `Delivery` does the queueing and the retries, and calls it from one thread."""

    setting: ClassVar[str]  # the key of the setting that holds its address

    def __init__(self, settings: Schema, summary: EventSummary) -> None:
        """Take the settings, which include this receiver's own. `summary` has each camera's counts and picture."""
        self.address: Address = getattr(settings, self.setting)
        self._summary = summary

    def takes(self, event: Event) -> bool:
        """Say whether this receiver wants the event or alert. Unlike the other methods, it runs on another thread."""
        return True

    def maintain(self) -> None:
        """Do upkeep, such as reconnecting. It is called before each batch of events, and once a second without any."""

    @abstractmethod
    def send(self, event: str) -> None:
        """Deliver one event, which is given as JSON. Raise `Undelivered` unless the other side has confirmed it."""

    def close(self) -> None:
        """Close the receiver's connection, if it has one, at the end of the run."""
