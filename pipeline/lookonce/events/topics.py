"""The MQTT topics, and how Home Assistant discovers them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from lookonce.events.board import Standing
from lookonce.names import for_a_topic

_CONNECTION = {"device_class": "connectivity", "payload_on": "up", "payload_off": "down"}
_OCCUPANCY = {"device_class": "occupancy", "value_template": "{{ 'OFF' if value == '0' else 'ON' }}"}


class Topics:
    def __init__(self, prefix: str) -> None:
        self._prefix = "/".join(map(for_a_topic, prefix.split("/")))
        self.events, self.availability = f"{self._prefix}/events", f"{self._prefix}/status"

    def retained(self, standings: Mapping[str, Standing]) -> dict[str, str]:
        messages = {}
        for camera, standing in standings.items():
            device = {"identifiers": [self._id(camera)], "name": camera, "manufacturer": "lookonce"}
            for component, path, value, settings in _entities(standing):
                topic = "/".join((self._prefix, "cameras", *map(for_a_topic, (camera, *path))))
                entity = self._id(component, topic)
                shared = {"unique_id": entity, "state_topic": topic, "availability_topic": self.availability}
                messages[f"homeassistant/{component}/{entity}/config"] = json.dumps(
                    {**settings, **shared, "device": device}
                )
                messages[topic] = str(value)
        return messages | {self.availability: "online"}

    def _id(self, *words: str) -> str:
        """Home Assistant allows only ASCII letters, digits, _ and -."""
        return f"lookonce_{hashlib.sha256(json.dumps([self._prefix, *words]).encode()).hexdigest()[:16]}"


def _entities(standing: Standing) -> Iterator[tuple[str, tuple[str, ...], object, dict[str, Any]]]:
    yield "binary_sensor", ("state",), "up" if standing.is_up else "down", {"name": "Connection", **_CONNECTION}
    for zone, inside in standing.zones.items():
        yield "binary_sensor", ("zones", zone), inside, {"name": zone, **_OCCUPANCY}
        yield "sensor", ("zones", zone), inside, {"name": f"{zone} count", "state_class": "measurement"}
    for line, counts in standing.lines.items():
        for way, count in counts.items():
            yield "sensor", ("lines", line, way), count, {"name": f"{line} {way}", "state_class": "total_increasing"}
