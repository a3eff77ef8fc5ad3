"""Delivers events to one receiver from a thread of its own, so that each arrives at least once."""

import contextlib
import hashlib
import json
import math
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from lookonce.events.event import Event
from lookonce.events.queue import EventQueue
from lookonce.events.receivers.base import PerhapsRejected, Receiver, Rejected, Undelivered
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.line_file import LineFile
from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)

MAX_REJECTIONS = 5
_EVENTS_A_ROUND = 20
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_IDLE_SECONDS = 1.0
_FIRST_PAUSE_AFTER_REJECTION = 0.5  # it doubles with each further rejection
_MAX_REJECTED_BYTES = 10_000_000  # the file of rejected events is rotated once at this size


def receiver_digest(receiver: Receiver) -> str:
    """Return the stem of the file names of a receiver's queue: its kind, and a hash of its URL without the login.

    So a change of password does not strand the events that are waiting.
    """
    without_login = re.sub(r"(?<=://)[^/]*@", "", receiver.address.target, count=1)
    return f"{receiver.setting}-{hashlib.sha256(without_login.encode()).hexdigest()[:16]}"


class Delivery:
    """Queues events for one receiver, and retries each until it is delivered.

    An event that the receiver keeps rejecting is moved to a file of rejected events.
    """

    def __init__(self, folder: Path, receiver: Receiver) -> None:
        self.name = receiver.setting
        self.health = Component("receiver", f"--{self.name} {receiver.address.shown}")
        self.queue = EventQueue(folder / f"{receiver_digest(receiver)}.sqlite", f"--{self.name}")
        self._receiver = receiver
        self._rejected_path = folder / f"{receiver_digest(receiver)}.rejected.jsonl"
        self._retry_at: dict[str, float] = {}  # of rejected events, which let the others pass
        self._has_news = threading.Event()
        self._is_finishing = threading.Event()
        self._deadline = math.inf
        self._thread = threading.Thread(target=self._run, name=f"lookonce-{self.name}", daemon=True)
        self._thread.start()

    def add(self, events: Sequence[Event]) -> None:
        """Queue those of the events that the receiver wants, without waiting for their delivery."""
        if bodies := [json.dumps(event) for event in events if self._receiver.takes(event)]:
            self.queue.add(bodies)
        self._has_news.set()

    def finish_by(self, deadline: float) -> None:
        """Tell the sending thread to end once the queue is empty, the receiver fails, or `deadline` is reached.

        `deadline` is on the monotonic clock. This call does not wait.
        """
        self._deadline = deadline
        self._is_finishing.set()
        self._has_news.set()

    def close(self) -> None:
        """Wait for the sending thread until the deadline given to `finish_by`, and close the queue.

        A request that hangs is left to its timeout.
        """
        self._thread.join(max(0, self._deadline - time.monotonic()))
        if saved := self.queue.close():
            log.warning(f"{saved} events still wait for --{self.name} in {self.queue.path}. The next run sends them.")

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while time.monotonic() < self._deadline:
            self._has_news.clear()
            is_last_try = self._is_finishing.is_set()
            try:
                has_worked = self._send_a_round()
            except Exception as error:
                # Any other error's text might hold the address, and so a secret.
                self.health.fail(str(error) if isinstance(error, Undelivered) else type(error).__name__)
                if is_last_try:
                    break
                self._pause(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause = _FIRST_PAUSE
            if not has_worked:
                if is_last_try:
                    break
                self._has_news.wait(_FIRST_PAUSE if self._retry_at else _IDLE_SECONDS)
        with contextlib.suppress(Exception):
            self._receiver.close()

    def _pause(self, seconds: float) -> None:
        """Wait `seconds` before the next try at sending, and meanwhile keep the queue's file up to date."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self._is_finishing.wait(min(left, _IDLE_SECONDS)):
            self.queue.maintain()

    def _send_a_round(self) -> bool:
        """Send the oldest few waiting events to the receiver, and say whether there were any to send."""
        self.queue.maintain()
        self._receiver.maintain()
        now = time.monotonic()
        self._retry_at = {body: due for body, due in self._retry_at.items() if due > now}
        bodies = self.queue.oldest(_EVENTS_A_ROUND, skipping=self._retry_at)
        delivered: list[str] = []
        try:
            self._send(bodies, delivered)
        finally:
            self.queue.remove(delivered)
        if not self._retry_at and (delivered or not bodies):
            self.health.recover()
        return bool(bodies)

    def _send(self, bodies: Sequence[str], delivered: list[str]) -> None:
        suspects: list[tuple[str, str]] = []  # with the reason
        for body in bodies:
            if time.monotonic() > self._deadline:
                break
            try:
                self._receiver.send(body)
            except Rejected as error:
                self._note_rejection(body, str(error))
            except PerhapsRejected as error:
                suspects.append((body, str(error)))
            else:
                delivered.append(body)
                while suspects:  # the receiver works, so those events themselves caused the failures
                    self._note_rejection(*suspects.pop())
        if suspects:
            raise Undelivered(suspects[0][1])

    def _note_rejection(self, body: str, reason: str) -> None:
        self.health.fail(reason, "rejecting events")
        rejections = self.queue.count_rejection(body)
        if rejections < MAX_REJECTIONS:
            self._retry_at[body] = time.monotonic() + _FIRST_PAUSE_AFTER_REJECTION * 2 ** (rejections - 1)
        else:
            self._set_aside(body, reason)

    def _set_aside(self, body: str, reason: str) -> None:
        path = self._rejected_path
        try:
            if path.exists() and path.stat().st_size > _MAX_REJECTED_BYTES:
                path.replace(path.with_suffix(".1.jsonl"))
            with contextlib.closing(LineFile(path)) as file:
                file.write(f"{body}\n")
            fate = f"it is set aside in {path}"
        except OSError as failure:
            fate = f"it cannot be set aside: {reason_for(failure)}"
        self.health.lose("events")
        self.queue.remove([body])
        self.health.fail(f"{reason}. When it has refused an event {MAX_REJECTIONS} times, {fate}", "rejecting events")
