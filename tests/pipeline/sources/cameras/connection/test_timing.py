"""The times of a camera's frames, and how long it is waited for. No real clock is involved."""

import itertools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.sources.cameras import stream as stream_module
from lookonce.sources.cameras.connection.announcer import Announcer
from lookonce.sources.cameras.connection.playout import Playout
from lookonce.sources.cameras.connection.timing import Backlog, LiveClock
from lookonce.sources.cameras.connection.watchdog import Watchdog

pytestmark = pytest.mark.quick


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0, 10)), min_size=2, max_size=30))
def test_a_cameras_time_only_goes_forward_and_never_leaps(packets):
    clock = LiveClock()
    arrivals = itertools.accumulate(pause for _, pause in packets)
    times = [clock.time_of(stamp, arrival) for (stamp, _), arrival in zip(packets, arrivals, strict=True)]
    for step, (_, pause) in zip(np.diff(times), packets[1:], strict=True):
        assert 0 <= step <= pause + 1.002


def test_a_cameras_time_follows_its_timestamps_through_bursts_and_jumps():
    clock = LiveClock()
    stamps = [None, 7, 7.1, 7.2, 9000, 9000.1, 3, 3.1]
    arrivals = [0, 0.1, 0.1, 0.1, 0.2, 0.45, 0.55, 0.56]
    assert list(map(clock.time_of, stamps, arrivals)) == pytest.approx([n / 10 for n in range(8)])


def test_a_camera_that_overstates_its_rate_is_not_taken_to_be_behind():
    backlog = Backlog()
    for _ in range(1000):
        backlog.update(worked=0.01, waited=0.09, lasted=0.04)
    assert backlog.seconds == 0


@pytest.mark.parametrize(("gap", "noticed_after"), [(0.04, 5), (2, 5), (10, 25)])
def test_the_real_waits(gap, noticed_after):
    clock = Clock()
    dog = Watchdog(threading.Event(), stream_module._PATIENCE[0], clock=clock)
    for seconds, step in [(25, dog.opened), (25, dog.note_packet), *[(gap, dog.note_packet)] * 5]:
        clock.now += seconds
        dog.check()
        step()
    clock.now += noticed_after - 0.01
    assert not dog.should_give_up()
    clock.now += 0.02
    assert dog.should_give_up()


@given(st.lists(st.tuples(st.integers(1, 70), st.integers(1, 70)), min_size=1, max_size=40))
def test_however_a_camera_flaps_it_has_few_events_and_they_come_true(periods):
    clock = Clock()
    events = []
    changes = Announcer(lambda reason: events.append((clock.now, reason)), clock)
    last_outage = 0
    for seconds_up, seconds_down in periods:
        changes.up()
        assert events[-1][1] is None
        clock.now += seconds_up
        changes.down("down", "gone")
        if clock.now - last_outage >= 60:
            assert events[-1] == (clock.now, "gone")
        last_outage = clock.now
        for _ in range(seconds_down):
            clock.now += 1
            changes.poll()
        if seconds_down >= 20:
            assert events[-1][1] == "gone"
    changes.flush()
    assert [reason for _, reason in events] == [None, "gone"] * (len(events) // 2)
    outages = [when for when, reason in events[:-1] if reason]
    assert all(sixth - first >= 60 for first, sixth in zip(outages, outages[5:], strict=False))


@given(st.lists(st.integers(2, 6), min_size=4, max_size=40))
def test_segments_of_two_to_six_seconds_play_without_a_pause(lengths):
    """A connection starts three segments back, and each later one is there as soon as it is whole."""
    playout = Playout(memory_seconds=60)
    ends = np.cumsum(lengths)
    due = []
    for length, end in zip(lengths, ends, strict=True):
        arrival = max(end, ends[2])
        due += [playout.due_time(stamp, arrival) for stamp in np.arange(end - length, end, 0.5)]
        assert due[-2 * length] >= arrival - 1e-9
    assert 0.45 - 1e-9 <= np.diff(due).min() <= np.diff(due[:100]).max() <= 0.5 + 1e-9


def test_the_delay_of_a_first_burst_is_caught_up_and_a_jump_in_the_timestamps_is_no_pause():
    playout = Playout(memory_seconds=15)
    for number in range(600):
        arrival = max(2, number / 10)
        due = playout.due_time(number / 10 + (0, 9000, -50)[number // 200], arrival)
        assert arrival - 1e-6 <= due <= arrival + 2 + 1e-6
    assert due == pytest.approx(arrival)
