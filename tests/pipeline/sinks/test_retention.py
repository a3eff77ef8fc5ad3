"""Retention deletes the oldest recordings of its own, and nothing else, whatever the clock does."""

import itertools
import logging
import os
import shutil
import time

import pytest

from lookonce import Pipeline
from lookonce.sinks.recording import retention as retention_module
from lookonce.sinks.recording.ages import Clocks
from lookonce.sinks.recording.naming import clean_frame_of, is_segment, log_of, mark_for, snapshot_of
from lookonce.sinks.recording.retention import Limits, Retention

HOUR = 3600
DAY = 24 * HOUR
YEAR = 365 * DAY
SIZE = 1000


class Machine(Clocks):
    """A machine with one camera's folder, and clocks that move only when they are told to."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.error = 0  # of the wall clock
        self._now = time.time()
        self._count = 0
        folder.mkdir()
        self._touch_folder()
        # The kernel stamps a folder by the real clock, and this machine's kernel would use its own.
        monkeypatch.setattr("lookonce.sinks.recording.ages._last_use", lambda _: self._folder_used_at)
        monkeypatch.setattr("lookonce.sinks.recording.ages._mark_as_used", lambda _: self._touch_folder())

    def wall(self):
        return self._now + self.error

    def steady(self):
        return self._now

    def start(self, days=None, files=None, clip_days=None, clip_files=None):
        limits = Limits(days, files and (files + 0.5) * SIZE / 1e9)
        self.retention = Retention(limits, Limits(clip_days, clip_files and (clip_files + 0.5) * SIZE / 1e9), self)
        self.retention.cover([self.folder])
        self.wait(0)

    def wait(self, seconds):
        self._now += seconds
        while self.retention.sweep():
            pass

    def stay_off(self, seconds):
        self._now += seconds

    def record(self, count=1, every=HOUR, is_clip=False):
        for _ in range(count):
            self._count += 1
            path = self.folder / f"{self._count:05}.mp4"
            self.retention.opened(path)
            path.write_bytes(mark_for(path).encode().ljust(SIZE))
            os.utime(path, (self.wall(), self.wall()))
            if is_clip:
                snapshot_of(path, 1).touch()
                clean_frame_of(snapshot_of(path, 1)).touch()
            self._touch_folder()
            self.retention.closed(path)
            self.wait(every)

    @property
    def kept(self):
        return sorted(int(path.stem) for path in self.folder.glob("*.mp4"))

    def _touch_folder(self):
        self._folder_used_at = self.wall()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "gate", monkeypatch)


def test_recordings_go_at_their_age_and_each_deletion_is_logged(machine, caplog):
    caplog.set_level(logging.INFO)
    machine.start(days=1)
    machine.record(26)
    assert machine.kept == list(range(3, 27))
    assert [f"0000{number}.mp4" in line for number, line in enumerate(caplog.messages, start=1)] == [True, True]
    assert "older than `keep_days` 1" in caplog.messages[0]
    machine.stay_off(2 * HOUR)
    machine.start(days=1)
    assert machine.kept == list(range(5, 27))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("lasts", [4, 3 * HOUR])
@pytest.mark.parametrize("jump", [YEAR, -YEAR, 3 * DAY, -2 * HOUR])
def test_a_jump_of_the_clock_changes_no_age(machine, jump, lasts, restarts):
    machine.start(days=2)
    machine.record(5)
    machine.error = jump
    machine.record(every=lasts)
    if restarts:
        machine.start(days=2)
    machine.error = 0
    machine.record(5)
    if restarts:
        machine.start(days=2)
    assert machine.kept == list(range(1, 12))
    machine.wait(2 * DAY - 5.5 * HOUR - lasts)
    assert machine.kept == list(range(6, 12))


def test_a_clock_that_is_a_year_ahead_at_each_start_deletes_nothing(machine):
    machine.start(days=7)
    machine.record(5)
    machine.error = YEAR
    for _ in range(3):
        machine.start(days=7)
        machine.record()
    assert machine.kept == list(range(1, 9))
    machine.wait(7 * DAY)
    assert machine.kept == []


@pytest.mark.parametrize("while_off", [False, True])
def test_the_oldest_go_first_after_the_clock_is_set_back(machine, while_off):
    machine.start(files=4)
    machine.record(4)
    machine.error = -DAY
    if while_off:
        machine.start(files=4)
    machine.record(2)
    assert machine.kept == [3, 4, 5, 6]
    machine.start(files=3)
    assert machine.kept == [4, 5, 6]


def test_files_that_the_user_has_removed_make_room(machine):
    machine.start(files=4)
    machine.record(4, every=1)
    (machine.folder / "00003.mp4").unlink()
    machine.record(every=1)
    assert machine.kept == [1, 2, 4, 5]


def test_a_large_sweep_can_be_left_at_any_moment(tmp_path, monkeypatch):
    """Each look at the clock costs a hundredth of the time that a sweep may take."""
    for number in range(1000):
        path = tmp_path / f"{number}.mp4"
        path.write_text(mark_for(path))
    ticks = iter(range(10**9))
    clocks = Clocks()
    monkeypatch.setattr(clocks, "steady", lambda: next(ticks) * retention_module._WORK_SECONDS / 100)
    retention = Retention(Limits(gigabytes=1e-9), clocks=clocks)
    retention.cover([tmp_path])
    left = [1000]
    while retention.sweep():
        left.append(len(list(tmp_path.glob("*.mp4"))))
    assert max(before - after for before, after in itertools.pairwise(left)) <= 100
    assert not list(tmp_path.glob("*.mp4"))


def test_only_old_segments_of_its_own_are_deleted(spotter, footage, tmp_path):
    def run(**settings):
        list(Pipeline({"url": f"replay:{footage}", "name": "gate"}, **spotter, record=tmp_path, segment=1, **settings))

    run(frames=50)
    folder = tmp_path / "gate"
    oldest, old, recent, *_ = sorted(folder.glob("*.mp4"), key=os.path.getmtime)
    theirs = [
        shutil.copy(old, folder / "the burglar.mp4"),
        shutil.copy(footage, folder / "gate_2020-01-01_00-00-00+0000.mp4"),
        shutil.copy(old, folder / "gate_2020-01-02_00-00-00+0000.mp4"),
        shutil.copy(log_of(old), folder / "notes.jsonl"),
        *shutil.copytree(folder, tmp_path / "yard").iterdir(),
    ]
    for age, paths in ((9, [oldest, log_of(oldest), *theirs]), (3, [old, log_of(old)])):
        for path in paths:
            os.utime(path, (time.time() - age * DAY,) * 2)
    run(frames=1)
    assert oldest.exists()  # off unless it is set
    run(frames=5, keep_days=5)
    assert [path.exists() for path in (oldest, log_of(oldest), old)] == [False, False, True]

    total = sum(path.stat().st_size + log_of(path).stat().st_size for path in folder.iterdir() if is_segment(path))
    retention = Retention(Limits(gigabytes=(total - 1) / 1e9))
    retention.cover([folder])
    retention.sweep()
    assert (old.exists(), recent.exists()) == (False, True)
    retention = Retention(Limits(gigabytes=1e-9))
    retention.cover([folder])
    retention.opened(recent)
    retention.sweep()
    assert [path for path in folder.iterdir() if is_segment(path)] == [recent]
    assert all(path.exists() for path in theirs)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({"days": 2.5}, [7, 8]),
        ({"days": 2.5, "clip_days": 6.5}, [3, 5, 7, 8]),
        ({"clip_days": 2.5}, [2, 4, 6, 7, 8]),
        ({"files": 4}, [5, 6, 7, 8]),
        ({"files": 5, "clip_days": 99}, [1, 3, 5, 7, 8]),
        ({"files": 2, "clip_days": 99}, [5, 7]),
        ({"files": 5, "clip_files": 3}, [3, 5, 6, 7, 8]),
    ],
    ids=str,
)
def test_clips_with_limits_of_their_own_outlive_segments(machine, limits, kept):
    machine.start(**limits)
    for _ in range(4):  # so the odd numbers are clips
        machine.record(every=DAY, is_clip=True)
        machine.record(every=DAY)
    assert machine.kept == kept
    assert len(list(machine.folder.glob("*.jpg"))) == 2 * sum(number % 2 for number in kept)
