"""Lists the receivers of events. Each is one file, and is named here in `RECEIVERS` and in `ReceiverSettings`."""

from lookonce.events.receivers.base import Receiver
from lookonce.events.receivers.mqtt import Mqtt, MqttSettings
from lookonce.events.receivers.webhook import Webhook, WebhookSettings

RECEIVERS: tuple[type[Receiver], ...] = (Mqtt, Webhook)


class ReceiverSettings(WebhookSettings, MqttSettings):
    """Joins the settings of all receivers, from which a run's flags, config keys and keywords are made."""


# The settings that each switch a receiver on.
RECEIVER_KEYS = tuple(receiver.setting for receiver in RECEIVERS)
