"""Keeps each camera on one worker, and gathers the workers' events and figures."""

import contextlib
import logging
import math
import statistics
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError

from lookonce.cluster.camera_worker import LEASE_SECONDS, Report
from lookonce.cluster.fleet import Fleet
from lookonce.cluster.members import Lost, Member
from lookonce.cluster.placement import Capacity, Cost, Placement
from lookonce.cluster.roster import Roster
from lookonce.events.event import new_event
from lookonce.events.publisher import EventPublisher
from lookonce.runtime.cameras.registry import CameraSpec
from lookonce.runtime.health import Component, Health, HealthReport
from lookonce.settings.areas import Areas

log = logging.getLogger(__name__)

_SILENT_SECONDS = LEASE_SECONDS + 2
_REVIEW_SECONDS, _ROSTER_SECONDS, _FINISH_SECONDS = 30, 0.5, 5
_GATHER_SECONDS = 5  # for others that are starting too, so that cameras move once
_BUSY = 0.8  # below this load, only a new worker is a reason to move a camera
_WORKER_LOST = "its worker is lost"
_FIRST_GUESS = Cost(cores=0.02, rate=5)


@dataclass
class _Post:
    capacity: Capacity
    orders: dict[str, CameraSpec] | None = None  # as last sent
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)  # as last reported
    held: set[str] = field(default_factory=set)  # either of those: no other worker may have them
    is_current: bool = False
    health: list[HealthReport] = field(default_factory=list)  # as last reported


class Coordinator:
    """It is also the web server's `View`."""

    def __init__(self, fleet: Fleet, roster: Roster, events: EventPublisher, health: Health) -> None:
        self._fleet, self._roster, self._events = fleet, roster, events
        self._posts: dict[Member, _Post] = {}
        self._homes: dict[str, Member] = {}
        self._costs: dict[str, Cost] = {}
        self._share_by = math.inf  # when new workers get cameras at the latest
        self._health = health
        self._capacity_health = Component("engine", "The cluster")
        health.add(self._capacity_health)

    def run(self, stopping: threading.Event, seconds: float | None) -> None:
        deadline, review_at, roster_at = time.monotonic() + (seconds or math.inf), 0.0, 0.0
        while not stopping.is_set() and (now := time.monotonic()) < deadline:
            if now >= roster_at:
                roster_at = now + _ROSTER_SECONDS
                self._events.maintain()
                self._health.log_held_changes()
                if self._roster.refresh():
                    self._events.summary.set_cameras({name: o.settings for name, o in self._roster.orders.items()})
                    self._place()
            if now >= review_at:
                review_at = now + _REVIEW_SECONDS
                self._place(even_out_above=_BUSY)
            self._listen()
        self._finish()

    def sources(self) -> dict[str, dict[str, Any]]:
        homes, posts = self._homes, self._posts
        sources = {
            name: {"state": "connecting" if name in homes else "unplaced", "results": 0, "inferred": 0, "idle": 0}
            for name in self._roster.orders
        }
        for member, post in posts.items():
            sources |= {name: {**own, "node": str(member)} for name, own in post.sources.items() if name in sources}
        return sources

    def health(self) -> list[HealthReport]:
        """Return the health of the coordinator's own parts, and of each worker's."""
        reports = self._health.reports()
        for member, post in self._posts.items():
            for report in post.health:  # a camera's name is its own, but each worker has an engine and disks
                name = report["name"] if report["kind"] == "camera" else f"{report['name']} [{member}]"
                reports.append({**report, "name": name})
        return reports

    def areas(self, name: str) -> Areas:
        return order.settings if (order := self._roster.orders.get(name)) else Areas()

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        shares = {member: post.sources.keys() & names for member, post in self._posts.items()}
        previews: dict[str, bytes] = {}
        calls = [member.actor.previews.remote(share) for member, share in shares.items() if share]
        for call in ray.wait(calls, num_returns=len(calls), timeout=1)[0] if calls else ():
            with contextlib.suppress(RayError):
                previews |= ray.get(call)
        return previews

    def _listen(self) -> None:
        has_left = False
        answers = list(self._fleet.answers())
        for member in self._posts:
            if member.call and time.monotonic() - member.called_at > _SILENT_SECONDS:
                answers.append((member, self._fleet.dismiss(member, "it does not answer")))
        for member, answer in answers:
            if isinstance(answer, Lost):
                if post := self._posts.get(member):
                    for name in post.sources:
                        self._events.end_visits(name, _WORKER_LOST)
                        self._events.publish([new_event("camera_down", name, reason=_WORKER_LOST)])
                    self._posts, has_left = {m: p for m, p in self._posts.items() if m is not member}, True
            elif member.step == "build":
                member.ask("start")
            elif member.step == "start":
                log.info(f"The worker on {member} is ready: {member.slot.cores:g} cores, {answer:.0f} frames a second")
                self._posts = {**self._posts, member: _Post(Capacity(member.slot.cores, answer))}
                self._share_by = min(self._share_by, time.monotonic() + _GATHER_SECONDS)
            else:
                self._note(member, answer)
        all_are_ready = len(self._posts) == len(self._fleet.members)
        if self._share_by < (math.inf if all_are_ready else time.monotonic()):
            self._share_by = math.inf
            self._place(even_out_above=0)
        elif has_left:
            self._place()
        for member, post in self._posts.items():
            if member.call is None:
                self._poll(member, post)

    def _note(self, member: Member, report: Report) -> None:
        post = self._posts[member]
        member.pass_on(report.messages)
        if report.events:
            self._events.publish(report.events)
        post.health = report.health
        self._costs |= report.costs
        post.sources, post.held = report.sources, {*report.sources, *(post.orders or ())}
        if report.wants_cameras:
            post.orders, post.is_current = None, False

    def _poll(self, member: Member, post: _Post) -> None:
        """A camera that moves is ordered from its new worker only when the old one has let it go."""
        if post.is_current:
            member.ask("poll", None)
            return
        own = {name for name, home in self._homes.items() if home is member}
        free = own.difference(*(other.held for other in self._posts.values() if other is not post))
        orders = {name: self._roster.orders[name] for name in free}
        if orders == post.orders:
            member.ask("poll", None)
        else:
            member.ask("poll", orders, [order.file_name for order in self._roster.orders.values()])
        post.orders, post.held, post.is_current = orders, post.held | free, free == own

    def _place(self, even_out_above: float = math.inf) -> None:
        known = [cost for name, cost in self._costs.items() if name in self._roster.orders] or [_FIRST_GUESS]
        typical = Cost(*map(statistics.fmean, zip(*known, strict=True)))
        costs = {name: self._costs.get(name, typical) for name in self._roster.orders}
        placement = Placement({member: post.capacity for member, post in self._posts.items()}, costs, self._homes)
        placement.place_the_homeless()
        placement.even_out(even_out_above)
        self._homes = placement.homes
        for post in self._posts.values():
            post.is_current = False
        least = min(placement.loads.values(), default=0)
        if self._costs and len(self._posts) == len(self._fleet.members):
            if least > 1:
                self._capacity_health.fail(
                    "the cameras want more than the nodes can do, so their rates are lower", "overloaded"
                )
            else:
                self._capacity_health.recover()

    def _finish(self) -> None:
        calls = [(m, call) for m in self._posts for call in (m.call, m.actor.finish.remote()) if call]
        deadline = time.monotonic() + _FINISH_SECONDS
        for member, call in calls:
            with contextlib.suppress(RayError):
                self._note(member, ray.get(call, timeout=max(0, deadline - time.monotonic())))
