"""Publishes each event to an MQTT broker, and keeps retained topics in step with the board."""

import contextlib
import threading
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from lookonce.addresses import Address
from lookonce.events.board import Board
from lookonce.events.outbox import Undelivered
from lookonce.events.topics import Topics

_TIMEOUT, _KEEP_ALIVE_SECONDS = 5, 15


class Mqtt:
    name = "mqtt"

    def __init__(self, address: Address, board: Board) -> None:
        self.address, self._url, self._board = address, urlsplit(address.target), board
        self._topics = Topics(unquote(self._url.path).strip("/") or "lookonce")
        self._client: Client | None = None
        self._retained: dict[str, str] = {}  # as the broker has them
        self._told: object = None

    def tend(self) -> None:
        if not (self._client and self._client.is_connected()):
            self._connect()
        if (standings := self._board.standings()) != self._told:
            wanted = self._topics.retained(standings)
            for topic, payload in (dict.fromkeys(self._retained, "") | wanted).items():  # nothing removes a topic
                if self._retained.get(topic) != payload:
                    self._publish(topic, payload, retain=True)
            self._retained, self._told = wanted, standings

    def send(self, event: str) -> None:
        self._publish(self._topics.events, event)

    def close(self) -> None:
        if self._client and self._client.is_connected():  # after a clean goodbye the broker does not send the will
            with contextlib.suppress(Undelivered):
                self._publish(self._topics.availability, "offline", retain=True)
        self._drop()

    def _connect(self) -> None:
        """With a new client each time: the outbox holds what is unsent, and paho would send it a second time."""
        self._drop()
        url, answered, refusal = self._url, threading.Event(), list[str]()

        def on_connect(_: Client, __: Any, ___: Any, reason: Any, ____: Any) -> None:
            refusal.extend([str(reason).lower()] * reason.is_failure)
            answered.set()

        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect, self._retained, self._told = on_connect, {}, None
        client.will_set(self._topics.availability, "offline", qos=1, retain=True)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set()
        try:
            client.connect(
                url.hostname or "", url.port or (8883 if url.scheme == "mqtts" else 1883), _KEEP_ALIVE_SECONDS
            )
        except (OSError, ValueError) as error:
            raise Undelivered(getattr(error, "strerror", None) or "it does not answer") from None
        client.loop_start()
        if not answered.wait(_TIMEOUT) or refusal:
            raise Undelivered(f"it says '{refusal[0]}'" if refusal else "it does not answer in MQTT")

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        assert self._client
        try:
            sent = self._client.publish(topic, payload, qos=1, retain=retain)
            sent.wait_for_publish(_TIMEOUT)
            if sent.is_published():
                return
        except RuntimeError:  # paho's word for a lost connection
            pass
        self._drop()
        raise Undelivered("the connection was lost")

    def _drop(self) -> None:
        client, self._client = self._client, None
        if client:
            client.disconnect()
            client.loop_stop()
