"""Publishes each event to an MQTT broker, with retained topics for each camera and their Home Assistant discovery."""

import base64
import contextlib
import hashlib
import json
import queue
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from typing_extensions import override

from lookonce.events.receivers.base import Receiver, Undelivered, address_with
from lookonce.events.summary import CameraSummary, EventSummary
from lookonce.settings.addresses import Address
from lookonce.settings.names import for_a_topic
from lookonce.settings.secrets import secret_setting
from lookonce_engines.core.settings.setting_types import Schema

if TYPE_CHECKING:
    from paho.mqtt.client import Client, MQTTMessageInfo

_TIMEOUT_SECONDS = 5
_KEEP_ALIVE_SECONDS = 15
_DISCOVERY_TOPICS = "homeassistant/+/+/config"
_CONNECTION = {"device_class": "connectivity", "payload_on": "up", "payload_off": "down"}
_SNAPSHOT = {"name": "Latest alert", "content_type": "image/jpeg", "image_encoding": "b64"}
_OCCUPANCY = {"device_class": "occupancy", "value_template": "{{ 'OFF' if value == '0' else 'ON' }}"}


class MqttSettings(Schema):
    """Says which broker gets the events."""

    mqtt: Annotated[Address, address_with("mqtt")] | None = secret_setting(
        "URL", "Publish events to mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX]."
    )


class Mqtt(Receiver):
    """Publishes events to an MQTT broker with QoS 1, and keeps each camera's state and counts in retained topics."""

    setting = "mqtt"

    def __init__(self, settings: MqttSettings, summary: EventSummary) -> None:
        super().__init__(settings, summary)
        self._url = urlsplit(self.address.target)
        self._topics = _Topics(unquote(self._url.path).strip("/") or "lookonce")
        self._client: Client | None = None
        self._retained: dict[str, str] = {}  # as the broker has them
        self._published_cameras: Mapping[str, CameraSummary] | None = None
        self._discovered: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()  # retained by earlier runs

    @override
    def maintain(self) -> None:
        if not (self._client and self._client.is_connected()):
            self._connect()
        self._publish_cameras(self._summary.cameras())
        self._remove_outdated_entities()

    @override
    def send(self, event: str) -> None:
        if json.loads(event)["type"] == "alert":
            self._publish_cameras(self._summary.cameras())  # whoever reacts to the alert finds its picture there
            self._publish({self._topics.alerts: event})
        else:
            self._publish({self._topics.events: event})

    @override
    def close(self) -> None:
        """Publish the cameras as down and the run as offline, and disconnect.

        The broker sends the last-will message only for a lost connection, so a clean end must say "offline" itself.
        """
        if self._client and self._client.is_connected():
            with contextlib.suppress(Undelivered):
                cameras = self._summary.cameras()
                self._publish_cameras({name: replace(camera, is_up=False) for name, camera in cameras.items()})
                self._publish({self._topics.availability: "offline"}, retain=True)
        self._disconnect()

    def _publish_cameras(self, cameras: Mapping[str, CameraSummary]) -> None:
        if cameras == self._published_cameras:
            return
        wanted = self._topics.retained_messages(cameras)
        removed = dict.fromkeys(self._retained, "")  # an empty message removes a retained topic
        changed = {topic: text for topic, text in (removed | wanted).items() if self._retained.get(topic) != text}
        self._publish(changed, retain=True)
        self._retained = wanted
        self._published_cameras = cameras

    def _remove_outdated_entities(self) -> None:
        """Remove Home Assistant's entities for zones and lines that this run's cameras had only in an earlier run.

        An earlier run's count of a class is set to 0 if its zone or line is still there.
        """
        while not self._discovered.empty():
            topic, payload = self._discovered.get()
            # A message that does not parse is another program's.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                config = json.loads(payload)
                is_ours = config["availability_topic"] == self._topics.availability
                if is_ours and config["device"]["name"] in (self._published_cameras or ()):
                    self._retire(topic, config["state_topic"])

    def _retire(self, config_topic: str, state_topic: str) -> None:
        if state_topic in self._retained:
            return
        if state_topic.rpartition("/")[0] in self._retained:  # a class that this run has not yet counted there
            self._publish({state_topic: "0"}, retain=True)
        else:
            self._publish({state_topic: "", config_topic: ""}, retain=True)

    def _connect(self) -> None:
        """Connect to the broker with a new client, since an old one would resend events that our queue also resends."""
        from paho.mqtt.client import Client  # only a run with a broker spends the time
        from paho.mqtt.enums import CallbackAPIVersion

        self._disconnect()
        self._retained = {}
        self._published_cameras = None
        url = self._url
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self._client = client
        client.on_connect = lambda _client, _userdata, _flags, reason, _properties: answers.put(reason)
        client.on_message = lambda _client, _userdata, message: self._note_discovery(message)
        client.will_set(self._topics.availability, "offline", qos=1, retain=True)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set()
        port = url.port or (8883 if url.scheme == "mqtts" else 1883)
        try:
            client.connect(url.hostname or "", port, _KEEP_ALIVE_SECONDS)
            client.loop_start()
            answer = answers.get(timeout=_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise Undelivered(getattr(error, "strerror", None) or "it does not answer") from None
        except queue.Empty:
            raise Undelivered("it does not answer in MQTT") from None
        if answer.is_failure:
            raise Undelivered(f"it says '{str(answer).lower()}'")
        client.subscribe(_DISCOVERY_TOPICS)

    def _note_discovery(self, message: Any) -> None:
        if message.retain:
            self._discovered.put((message.topic, message.payload))

    def _publish(self, messages: Mapping[str, str], retain: bool = False) -> None:
        """Send each topic its payload, and then wait until the broker has confirmed them all."""
        assert self._client
        with contextlib.suppress(RuntimeError):  # paho's word for a lost connection
            sent = [self._client.publish(topic, text, qos=1, retain=retain) for topic, text in messages.items()]
            if all(map(_is_confirmed, sent)):
                return
        self._disconnect()
        raise Undelivered("the connection was lost")

    def _disconnect(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None


def _is_confirmed(message: "MQTTMessageInfo") -> bool:
    message.wait_for_publish(_TIMEOUT_SECONDS)
    return message.is_published()


class _Entity(NamedTuple):
    """Describes one of a camera's values, as Home Assistant shows it."""

    platform: str
    path: tuple[str, ...]  # below the camera's topic
    value: object
    config: dict[str, Any]


class _Topics:
    """Names the topics below one prefix."""

    def __init__(self, prefix: str) -> None:
        self._prefix = "/".join(map(for_a_topic, prefix.split("/")))
        self.events = f"{self._prefix}/events"
        self.alerts = f"{self._prefix}/alerts"
        self.availability = f"{self._prefix}/status"

    def retained_messages(self, cameras: Mapping[str, CameraSummary]) -> dict[str, str]:
        """Return the payload that each retained topic should have."""
        messages = {}
        for name, camera in cameras.items():
            device = {"identifiers": [self._id(name)], "name": name, "manufacturer": "lookonce"}
            for entity in _entities(camera):
                topic = "/".join((self._prefix, "cameras", *map(for_a_topic, (name, *entity.path))))
                entity_id = self._id(entity.platform, topic)
                topic_key = "image_topic" if entity.platform == "image" else "state_topic"
                shared = {"unique_id": entity_id, topic_key: topic, "availability_topic": self.availability}
                config = {**entity.config, **shared, "device": device}
                messages[f"homeassistant/{entity.platform}/{entity_id}/config"] = json.dumps(config)
                messages[topic] = str(entity.value)
        return messages | {self.availability: "online"}

    def _id(self, *words: str) -> str:
        """Return an id for Home Assistant, which allows only ASCII letters, digits, _ and -."""
        return f"lookonce_{hashlib.sha256(json.dumps([self._prefix, *words]).encode()).hexdigest()[:16]}"


def _entities(camera: CameraSummary) -> Iterator[_Entity]:
    state = "up" if camera.is_up else "down"
    yield _Entity("binary_sensor", ("state",), state, {"name": "Connection", **_CONNECTION})
    for zone, inside in camera.zones.items():
        yield _Entity("binary_sensor", ("zones", zone), inside, {"name": zone, **_OCCUPANCY})
        yield _Entity("sensor", ("zones", zone), inside, {"name": f"{zone} count", "state_class": "measurement"})
    for line, counts in camera.lines.items():
        for direction, count in counts.items():
            config = {"name": f"{line} {direction}", "state_class": "total_increasing"}
            yield _Entity("sensor", ("lines", line, direction), count, config)
    for total in camera.totals:
        if total["type"] == "alert":
            continue
        if total["type"] == "enter":
            path: tuple[str, ...] = ("zones", total["area"], total["label"])
            name = f"{total['area']} {total['label']} entries"
        else:
            path = ("lines", total["area"], total["direction"], total["label"])
            name = f"{total['area']} {total['direction']} {total['label']}"
        yield _Entity("sensor", path, total["count"], {"name": name, "state_class": "total_increasing"})
    if camera.alert_picture:
        yield _Entity("image", ("snapshot",), base64.b64encode(camera.alert_picture).decode(), _SNAPSHOT)
