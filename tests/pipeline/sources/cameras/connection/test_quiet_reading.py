"""Reading a camera costs little: FFmpeg asks Python nothing for each packet, and a quiet one is read in bursts."""

import contextlib
import itertools
import threading
from types import SimpleNamespace

import av
import pytest

from lookonce.sources.cameras.connection import interrupts, pauses, quick_reads
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.connection.turns import TurnQueue
from support.rig import camera_clip, wait_until

pytestmark = pytest.mark.quick


def test_pyav_still_keeps_its_timeout_where_we_lift_it(tmp_path, monkeypatch):
    """If this fails after an upgrade of PyAV, `quick_reads.py` needs another way in."""
    clip = camera_clip(tmp_path / "v.ts")
    monkeypatch.setattr(quick_reads, "_QUICK_SECONDS", 60)
    calls = itertools.count()
    monkeypatch.setattr(interrupts._LeapingClock, "monotonic", lambda clock: next(calls))

    def questions(read):
        options = {"blocksize": "188", "probesize": "32", "avioflags": "direct"}  # so that each packet needs reads
        with av.open(clip, timeout=interrupts.PYAV_TIMEOUT, container_options=options) as container:
            with contextlib.closing(read(container)) as packets:
                next(packets)
                start = next(calls)
                count = sum(1 for _ in packets)
            return next(calls) - start - 1 - count  # PyAV also reads its clock once for each packet

    assert questions(lambda container: container.demux()) > 10
    assert questions(quick_reads.quick_reads) == 0
    for thread in threading.enumerate():
        if thread.name == "lookonce-timeouts":
            thread.join()


def read_with_pauses(monkeypatch, packet_bytes, seconds=60):
    """Simulate a camera at 25 FPS. Return how long each packet lay unread, and the number of pauses."""
    now = SimpleNamespace(seconds=100.0, pauses=0)

    def hold_back(left):
        now.seconds += left
        now.pauses += 1

    monkeypatch.setattr(pauses, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    clock = LiveClock()
    reading = pauses.ReadingPauses(clock, SimpleNamespace(hold_back=hold_back))
    delays = []
    for index in range(25 * seconds):
        arrival = 100 + index / 25
        now.seconds = max(now.seconds, arrival)
        clock.time_of(index / 25, now.seconds)
        reading.note_packet(packet_bytes)
        delays.append(now.seconds - arrival)
        assert reading.seconds_unread == pytest.approx(delays[-1], abs=0.01)
        reading.pause(0.24)
    return delays, now.pauses


def test_pauses_gather_packets_and_never_add_up(monkeypatch):
    delays, count = read_with_pauses(monkeypatch, 600)
    assert count == pytest.approx(60 / 0.24, abs=2)
    assert max(delays) < 0.24


def test_no_more_gathers_than_a_socket_takes(monkeypatch):
    delays, _ = read_with_pauses(monkeypatch, 40_000)
    assert 0 < max(delays[250:]) * 25 * 40_000 < 128_000


def test_the_camera_whose_packet_has_waited_longest_decodes_first():
    queue = TurnQueue(1)
    served = []

    def decode(arrived_at):
        queue.take(arrived_at)
        served.append(arrived_at)
        queue.give_back()

    queue.take(0)
    threads = [threading.Thread(target=decode, args=(arrived_at,), daemon=True) for arrived_at in (3, 1, 2, 1)]
    for thread in threads:
        thread.start()
    wait_until(lambda: len(queue._waiting) == len(threads))
    assert not served
    queue.give_back()
    for thread in threads:
        thread.join()
    decode(4)  # the turn is free again
    assert served == [1, 1, 2, 3, 4]
