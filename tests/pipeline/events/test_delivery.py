"""Events reach their receiver once, whatever happens to the queue's file, its disk or the other runs."""

import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from lookonce.events import delivery as delivery_module
from lookonce.events import queue
from lookonce.events.delivery import Delivery
from lookonce.events.event import new_event
from lookonce.events.receivers.webhook import Webhook, WebhookSettings
from lookonce.events.summary import EventSummary
from support.receivers import webhook
from support.rig import wait_until

PAGE = 4096


class Hook:
    """A real HTTP receiver, and the deliveries to it."""

    def __init__(self):
        self.answer = lambda event: 200

    def start(self, folder):
        return Delivery(folder, Webhook(WebhookSettings(webhook=self.url), EventSummary()))

    def leave_waiting(self, folder, events):
        """Return the file in which a run has left these events."""
        self.answer = lambda event: 503
        delivery = self.start(folder)
        delivery.add(events)
        finish(delivery)
        self.answer = lambda event: 200
        return delivery.queue.path

    @property
    def events(self):
        return [event for event, _ in self.accepted]


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(queue, "_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(delivery_module, "_IDLE_SECONDS", 0.05)
    monkeypatch.setattr(delivery_module, "_LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(delivery_module, "_FIRST_PAUSE", 0.02)
    monkeypatch.setattr(delivery_module, "_FIRST_PAUSE_AFTER_REJECTION", 0.01)
    hook = Hook()
    with webhook(lambda event: hook.answer(event)) as (hook.url, hook.accepted):
        yield hook


def events(count, start=1):
    return [new_event("camera_down", "gate", at, reason="x" * 200) for at in range(start, start + count)]


def finish(delivery):
    delivery.finish_by(time.monotonic() + 20)
    delivery.close()


def test_a_disk_that_is_full_from_the_start_or_later_costs_no_event_and_repeats_none(hook, disk):
    disk.fill()
    delivery = hook.start(disk.folder / "queue")
    sent = events(60)
    for number, event in enumerate(sent):
        if number == 20:
            disk.free()
            wait_until(lambda: delivery.queue.health.is_working)
        if number == 40:
            disk.fill()
        delivery.add([event])
    wait_until(lambda: len(hook.events) >= 60)
    disk.free()
    finish(delivery)
    finish(hook.start(disk.folder / "queue"))
    assert hook.events == sent
    assert delivery.queue.health.failures >= 2 and not delivery.queue.health.lost


def test_events_that_neither_the_receiver_nor_the_disk_takes_are_counted(hook, disk, caplog):
    hook.answer = lambda event: 503
    disk.fill()
    delivery = hook.start(disk.folder)
    delivery.add(events(3))
    finish(delivery)
    assert delivery.queue.health.lost == {"events": 3}
    assert "The next run sends them" not in caplog.text


@pytest.mark.parametrize("damage", ["cut in half", "all zeros", *range(6)])
def test_a_damaged_queue_is_set_aside_and_what_can_be_read_is_delivered(hook, tmp_path, damage):
    old = events(60)
    path = hook.leave_waiting(tmp_path, old)
    content = bytearray(path.read_bytes())
    if damage == "cut in half":
        del content[len(content) // 2 :]
    elif damage == "all zeros":
        content = bytes(len(content))
    else:
        content[damage * PAGE : (damage + 1) * PAGE] = bytes(PAGE)
    path.write_bytes(content)
    readable = [event for event in old if json.dumps(event).encode() in content]
    delivery = hook.start(tmp_path)
    delivery.add(new := events(2, start=100))
    finish(delivery)
    assert hook.events == readable + new
    assert len(list(tmp_path.glob("*.damaged-*[0-9]"))) == 1


def test_a_queue_from_a_later_version_is_left_alone(hook, tmp_path, caplog):
    path = hook.leave_waiting(tmp_path, events(1))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    delivery = hook.start(tmp_path)
    delivery.add(new := events(1))
    finish(delivery)
    assert hook.events == new and path.read_bytes() == before and "Upgrade" in caplog.text


def test_a_queue_whose_folder_is_removed_is_made_again(hook, tmp_path):
    hook.answer = lambda event: 503
    delivery = hook.start(tmp_path / "queue")
    delivery.add(sent := events(3))
    shutil.rmtree(tmp_path / "queue", ignore_errors=True)
    wait_until(lambda: delivery.queue.health.failures and delivery.queue.health.is_working)
    finish(delivery)
    hook.answer = lambda event: 200
    finish(hook.start(tmp_path / "queue"))
    assert hook.events == sent


def test_each_event_of_two_runs_with_one_webhook_has_one_sender(hook, tmp_path):
    left = events(10)
    hook.leave_waiting(tmp_path, left)
    hook.answer = lambda event: 503
    runs = [hook.start(tmp_path), hook.start(tmp_path)]
    for number, run in enumerate(runs, start=1):
        run.add(own := events(10, start=100 * number))
        left += own
    assert sorted(len(run.queue) for run in runs) == [10, 20]
    for run in runs:
        finish(run)
    hook.answer = lambda event: 200
    finish(hook.start(tmp_path))
    assert sorted(hook.events, key=lambda event: event["at"]) == left


@pytest.mark.parametrize("status", [422, 500])
def test_an_event_that_is_always_refused_is_set_aside_and_a_later_outage_is_logged(hook, tmp_path, caplog, status):
    hook.answer = lambda event: status if event["at"] == 1 else 200
    delivery = hook.start(tmp_path)
    delivery.add(sent := events(1))

    def add_until_it_is_set_aside():
        sent.extend(events(1, start=len(sent) + 1))
        delivery.add(sent[-1:])
        return delivery.health.lost["events"]

    wait_until(add_until_it_is_set_aside)
    wait_until(lambda: not len(delivery.queue))
    hook.answer = lambda event: 503
    delivery.add(events(1, start=1000))
    wait_until(lambda: "is failing: it answers with status 503" in caplog.text)
    finish(delivery)
    assert hook.events == sent[1:]
    assert json.loads(next(tmp_path.glob("*.rejected.jsonl")).read_text()) == sent[0]


def test_a_receiver_that_fails_on_every_event_has_none_set_aside(hook, tmp_path):
    tries = []
    hook.answer = lambda event: tries.append(event) or 500
    delivery = hook.start(tmp_path)
    delivery.add(events(3))
    wait_until(lambda: len(tries) > 30)
    finish(delivery)
    assert len(delivery.queue) == 3 and not delivery.health.lost
