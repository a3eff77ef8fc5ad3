"""Turns the events that a rule chooses into alerts."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from lookonce.events.event import Event
from lookonce.settings.alerts import AlertRule

# An object that passes from one zone or line to the next within this time is still on the same visit.
VISIT_GAP_SECONDS = 10
_KEPT_ENDED_VISITS = 1000
_SIGNS_OF_A_VISIT = ("enter", "move", "dwell", "leave", "cross")


@dataclass
class _Visit:
    """Holds one object's stay in a source's zones, and the rules that have already alerted for it."""

    last_time: float
    has_moved: bool = False
    zones: set[str] = field(default_factory=set)
    alerted: set[tuple[int, str]] = field(default_factory=set)  # a rule's number, with a zone or ""


class Alerter:
    """Applies alert rules to the events of all sources, in their order."""

    def __init__(
        self,
        rules: Sequence[AlertRule],
        labels_for: Callable[[Sequence[str]], Collection[str]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Prepare the rules. `labels_for` gives the labels that a rule's `classes` stand for."""
        self._rules = rules
        self._labels = [labels_for(rule.classes) if rule.classes else None for rule in rules]
        self._clock = clock
        self._visits: dict[tuple[str, int], _Visit] = {}  # by source and track; the most recently active comes last
        self._last_alerts: dict[tuple[int, str, bool], float] = {}

    def alerts_for(self, events: Iterable[Event]) -> list[Event]:
        """Return an alert for each rule that each of these events meets."""
        alerts = []
        for event in events:
            visit = self._follow_visit(event)
            for number, rule in enumerate(self._rules):
                is_lively = visit is None or visit.has_moved or not rule.moving
                if is_lively and _matches(rule, self._labels[number], event) and self._is_news(number, event, visit):
                    alerts.append(_alert(rule, event))
        return alerts

    def _follow_visit(self, event: Event) -> _Visit | None:
        if event["type"] not in _SIGNS_OF_A_VISIT:
            return None
        key = (event["source"], event["track"])
        visit = self._visits.pop(key, None)
        if visit is None or (not visit.zones and abs(event["time"] - visit.last_time) > VISIT_GAP_SECONDS):
            visit = _Visit(event["time"])
            self._forget_ended_visits()
        self._visits[key] = visit
        visit.last_time = event["time"]
        if event["type"] in ("move", "cross") or event.get("moved", True):
            visit.has_moved = True
        if event["type"] == "leave":
            visit.zones.discard(event["zone"])
            visit.alerted = {mark for mark in visit.alerted if mark[1] != event["zone"]}
        elif "zone" in event:
            visit.zones.add(event["zone"])
        return visit

    def _forget_ended_visits(self) -> None:
        if len(self._visits) % _KEPT_ENDED_VISITS == 0:  # seldom, so that a crowd costs no more for each object
            ended = [key for key, visit in self._visits.items() if not visit.zones]
            for key in ended[: -_KEPT_ENDED_VISITS // 2]:
                del self._visits[key]

    def _is_news(self, number: int, event: Event, visit: _Visit | None) -> bool:
        """Say whether rule `number` should alert for this event, and remember it if so.

        It should not if it has already alerted for this visit of the object, or if its cooldown has not passed.
        """
        rule = self._rules[number]
        is_an_entry = event["type"] in ("enter", "move")
        if visit and (is_an_entry or not rule.types):
            mark = (number, event["zone"] if rule.types else "")
            if mark in visit.alerted:
                return False
            visit.alerted.add(mark)
        if not rule.cooldown:
            return True
        # An object's events go by their source's clock, so that a video gives the same alerts at any speed.
        now = event["time"] if visit else self._clock()
        key = (number, event["source"], visit is None)
        if 0 <= now - self._last_alerts.get(key, -math.inf) < rule.cooldown:
            return False
        self._last_alerts[key] = now
        return True


def _matches(rule: AlertRule, labels: Collection[str] | None, event: Event) -> bool:
    # Something that did not meet the rule when it entered may do so once it moves, or has come nearer.
    kind = "enter" if event["type"] == "move" else event["type"]
    if kind not in (rule.types or _SIGNS_OF_A_VISIT):
        return False
    if rule.sources and event["source"] not in rule.sources:
        return False
    if rule.hours and not _is_within_hours(rule, event["at"]):
        return False
    return "track" not in event or (_matches_area(rule, event) and _matches_object(rule, labels, event))


def _is_within_hours(rule: AlertRule, at: float) -> bool:
    local = datetime.fromtimestamp(at)
    return any(span.holds(60 * local.hour + local.minute) for span in rule.hours)


def _matches_area(rule: AlertRule, event: Event) -> bool:
    if not (rule.zones or rule.lines or rule.directions):
        return True
    if "zone" in event:
        return event["zone"] in rule.zones
    if rule.directions and event["direction"] not in rule.directions:
        return False
    return event["line"] in rule.lines if rule.lines else bool(rule.directions)


def _matches_object(rule: AlertRule, labels: Collection[str] | None, event: Event) -> bool:
    if event["type"] == "leave" and "reason" in event:  # the visit was cut off, and nothing has left
        return False
    if labels is not None and event["label"] not in labels:
        return False
    return rule.min_size <= event.get("size", rule.min_size) <= rule.max_size


def _alert(rule: AlertRule, event: Event) -> Event:
    alert = event.copy()
    alert["id"] = uuid.uuid4().hex
    alert["type"] = "alert"
    alert["rule"] = rule.name
    alert["cause"] = "enter" if event["type"] == "move" else event["type"]
    return alert
