"""Closing an engine while calls are under way."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lookonce_engines.backends.engine import EngineClosed, Slots

pytestmark = pytest.mark.quick


class HeldSlot:
    """Answers only when it is allowed to."""

    def __init__(self):
        self.started = threading.Event()
        self.allowed = threading.Event()
        self.times_closed = 0

    def run(self, pictures):
        self.started.set()
        assert self.allowed.wait(60)
        return pictures

    def close(self):
        self.times_closed += 1


def test_closing_frees_an_idle_slot_at_once_and_a_busy_one_after_its_call():
    busy = HeldSlot()
    idle = HeldSlot()
    slots = Slots()
    slots.add(busy)
    slots.add(idle)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(slots.run, ["picture"])
        assert busy.started.wait(60)
        slots.close()
        assert (busy.times_closed, idle.times_closed) == (0, 1)
        busy.allowed.set()
        assert call.result() == ["picture"]
    slots.close()
    assert (busy.times_closed, idle.times_closed) == (1, 1)


def test_a_call_that_has_no_slot_yet_is_told_of_the_closing():
    slots = Slots()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(slots.run, [])
        slots.close()
        with pytest.raises(EngineClosed):
            waiting.result(60)
