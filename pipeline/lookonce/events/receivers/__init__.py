"""The receivers of events, each in one file. A new one is added to `RECEIVERS` here."""

from lookonce.events.receivers.base import Receiver
from lookonce.events.receivers.mqtt import Mqtt
from lookonce.events.receivers.webhook import Webhook

RECEIVERS: tuple[type[Receiver], ...] = (Mqtt, Webhook)
