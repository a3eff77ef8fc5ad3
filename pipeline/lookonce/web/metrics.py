"""Puts the status of a run into Prometheus's text format."""

from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lookonce.events.counts import CountRow
from lookonce.runtime.base.health import OK, UP, HealthReport

_COUNTS = {
    "captured": "Frames that arrived",
    "results": "Frames with a result",
    "inferred": "Frames that the network saw",
    "postponed": "Frames that needed the network and had to go without",
    "damaged": "Frames that were not trusted",
    "undecoded": "Frames that were not decoded",
    "unrecorded": "Frames left out of the recording",
    "outages": "Times that the camera was lost",
}


def metrics_text(status: dict[str, Any]) -> bytes:
    """Return the answer to `/metrics`: the status, and this process's own metrics."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_StatusCollector(status))
    return generate_latest(registry)


class _StatusCollector(Collector):
    def __init__(self, status: dict[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from _source_metrics(self._status["sources"])
        waiting = GaugeMetricFamily("lookonce_waiting_events", "Events not yet delivered", labels=["receiver"])
        for receiver, count in self._status["waiting"].items():
            waiting.add_metric([receiver], count)
        yield waiting
        yield _count_metric(self._status["counts"])
        yield from _health_metrics(self._status["health"])


def _source_metrics(sources: Sequence[dict[str, Any]]) -> Iterator[Metric]:
    up = GaugeMetricFamily("lookonce_up", "Whether the source gives pictures", labels=["source"])
    counts = {key: CounterMetricFamily(f"lookonce_{key}", text, labels=["source"]) for key, text in _COUNTS.items()}
    inside = GaugeMetricFamily("lookonce_inside", "Objects in a zone", labels=["source", "zone"])
    crossings = CounterMetricFamily("lookonce_crossings", "Crossings of a line", labels=["source", "line", "direction"])
    events = CounterMetricFamily("lookonce_events", "Events that were published", labels=["source", "type"])
    for source in sources:
        name = source["name"]
        up.add_metric([name], source["state"] == "up")
        for key in counts.keys() & source.keys():
            counts[key].add_metric([name], source[key])
        for zone, count in source["zones"].items():
            inside.add_metric([name, zone], count)
        for line, directions in source["lines"].items():
            for direction, count in directions.items():
                crossings.add_metric([name, line, direction], count)
        for kind, count in source["events"].items():
            events.add_metric([name, kind], count)
    yield from (up, *counts.values(), inside, crossings, events)


def _count_metric(rows: Sequence[CountRow]) -> Metric:
    labels = ["source", "type", "area", "direction", "label"]
    counted = CounterMetricFamily("lookonce_counted", "Entries, crossings and alerts, by class", labels=labels)
    for row in rows:
        counted.add_metric([row["source"], row["type"], row["area"], row["direction"], row["label"]], row["count"])
    return counted


def _health_metrics(reports: Sequence[HealthReport]) -> Iterator[Metric]:
    labels = ["kind", "name"]
    healthy = GaugeMetricFamily("lookonce_healthy", "Whether a part of the run works", labels=labels)
    failures = CounterMetricFamily("lookonce_failures", "Times that it stopped working", labels=labels)
    lost = CounterMetricFamily("lookonce_lost", "Frames, results and events that it lost", labels=[*labels, "what"])
    for report in reports:
        part = [report["kind"], report["name"]]
        healthy.add_metric(part, report["state"] in (OK, UP))
        failures.add_metric(part, report["failures"])
        for what, count in report["lost"].items():
            lost.add_metric([*part, what], count)
    yield from (healthy, failures, lost)
