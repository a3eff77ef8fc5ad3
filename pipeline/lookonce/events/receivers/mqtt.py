"""Publishes each event to an MQTT broker, with retained topics for each camera and their Home Assistant discovery."""

import contextlib
import hashlib
import json
import queue
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from lookonce.events.receivers.base import Receiver, Undelivered
from lookonce.events.summary import CameraSummary, EventSummary
from lookonce.settings.addresses import Address
from lookonce.settings.names import for_a_topic

if TYPE_CHECKING:
    from paho.mqtt.client import Client

_TIMEOUT_SECONDS = 5
_KEEP_ALIVE_SECONDS = 15
_DISCOVERY_TOPICS = "homeassistant/+/+/config"
_CONNECTION = {"device_class": "connectivity", "payload_on": "up", "payload_off": "down"}
_OCCUPANCY = {"device_class": "occupancy", "value_template": "{{ 'OFF' if value == '0' else 'ON' }}"}


class Mqtt(Receiver):
    """Sends events with QoS 1, and keeps the retained topics in step with the summary of the events."""

    setting = "mqtt"

    def __init__(self, address: Address, summary: EventSummary) -> None:
        super().__init__(address, summary)
        self._url = urlsplit(address.target)
        self._topics = _Topics(unquote(self._url.path).strip("/") or "lookonce")
        self._client: Client | None = None
        self._retained: dict[str, str] = {}  # as the broker has them
        self._published_cameras: Mapping[str, CameraSummary] | None = None
        self._discovered: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()  # retained by earlier runs

    def maintain(self) -> None:
        if not (self._client and self._client.is_connected()):
            self._connect()
        self._publish_cameras(self._summary.cameras())
        self._remove_outdated_entities()

    def send(self, event: str) -> None:
        self._publish(self._topics.events, event)

    def close(self) -> None:
        """After a clean goodbye the broker does not send the will, and nobody watches the cameras any more."""
        if self._client and self._client.is_connected():
            with contextlib.suppress(Undelivered):
                cameras = self._summary.cameras()
                self._publish_cameras({name: replace(camera, is_up=False) for name, camera in cameras.items()})
                self._publish(self._topics.availability, "offline", retain=True)
        self._disconnect()

    def _publish_cameras(self, cameras: Mapping[str, CameraSummary]) -> None:
        if cameras == self._published_cameras:
            return
        wanted = self._topics.retained_messages(cameras)
        removed = dict.fromkeys(self._retained, "")  # an empty message removes a retained topic
        for topic, payload in (removed | wanted).items():
            if self._retained.get(topic) != payload:
                self._publish(topic, payload, retain=True)
        self._retained = wanted
        self._published_cameras = cameras

    def _remove_outdated_entities(self) -> None:
        """Remove the zones and lines that this run's cameras had in an earlier run, and have no more."""
        while not self._discovered.empty():
            topic, payload = self._discovered.get()
            with contextlib.suppress(ValueError, KeyError, TypeError):  # another program's
                config = json.loads(payload)
                is_ours = config["availability_topic"] == self._topics.availability
                if is_ours and config["device"]["name"] in (self._published_cameras or ()):
                    for outdated in {topic, config["state_topic"]} - self._retained.keys():
                        self._publish(outdated, "", retain=True)

    def _connect(self) -> None:
        """Use a new client each time: the queue holds what is unsent, and paho would send it a second time."""
        from paho.mqtt.client import Client  # only a run with a broker spends the time
        from paho.mqtt.enums import CallbackAPIVersion

        self._disconnect()
        self._retained = {}
        self._published_cameras = None
        url = self._url
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        client = self._client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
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

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        assert self._client
        with contextlib.suppress(RuntimeError):  # paho's word for a lost connection
            sent = self._client.publish(topic, payload, qos=1, retain=retain)
            sent.wait_for_publish(_TIMEOUT_SECONDS)
            if sent.is_published():
                return
        self._disconnect()
        raise Undelivered("the connection was lost")

    def _disconnect(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None


class _Entity(NamedTuple):
    """One value of a camera, as Home Assistant shows it."""

    platform: str
    path: tuple[str, ...]  # below the camera's topic
    value: object
    config: dict[str, Any]


class _Topics:
    """Names the topics below one prefix."""

    def __init__(self, prefix: str) -> None:
        self._prefix = "/".join(map(for_a_topic, prefix.split("/")))
        self.events = f"{self._prefix}/events"
        self.availability = f"{self._prefix}/status"

    def retained_messages(self, cameras: Mapping[str, CameraSummary]) -> dict[str, str]:
        """Return the payload that each retained topic should have."""
        messages = {}
        for name, camera in cameras.items():
            device = {"identifiers": [self._id(name)], "name": name, "manufacturer": "lookonce"}
            for entity in _entities(camera):
                topic = "/".join((self._prefix, "cameras", *map(for_a_topic, (name, *entity.path))))
                entity_id = self._id(entity.platform, topic)
                shared = {"unique_id": entity_id, "state_topic": topic, "availability_topic": self.availability}
                config = {**entity.config, **shared, "device": device}
                messages[f"homeassistant/{entity.platform}/{entity_id}/config"] = json.dumps(config)
                messages[topic] = str(entity.value)
        return messages | {self.availability: "online"}

    def _id(self, *words: str) -> str:
        """Home Assistant allows only ASCII letters, digits, _ and -."""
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
