"""The history matches the files and the log, whatever happens to it or to the run."""

import contextlib
import random
import sqlite3
import subprocess
import time

import pytest

from lookonce import InputError, Pipeline
from lookonce.history.filters import EVENT_TYPES, EventFilter
from lookonce.history.reader import HistoryReader
from lookonce.history.searching import find_events
from lookonce.history.writer import HistoryWriter
from lookonce.runtime.base.health import Health
from lookonce.runtime.videos import RunVideos
from lookonce.settings.schema import RunSettings
from support.command import command_line
from support.histories import NIGHT, visit, write_log, write_old_segment
from support.processes import running
from support.receivers import visits
from support.rig import Watch, wait_until
from support.videos import decoded


def events_in(path, **filters):
    return list(find_events(path, EventFilter(**filters)))


def ids(events):
    return {event["id"] for event in events}


def listed_videos(path):
    with HistoryReader(path) as reader:
        sources = reader.videos.sources()
        return [
            video for name in sources for role in ("record", "clips") for video in reader.videos.between(name, role, 0)
        ]


def assert_matches_the_files(history, folder):
    videos = listed_videos(history)
    assert {f"{video.root}/{video.file}" for video in videos} == set(map(str, folder.glob("*/*/*_*.mp4")))
    assert not any(video.is_open for video in videos)


@contextlib.contextmanager
def writing(**given):
    """Keep a history as a run with these settings does, and yield it with the health once it has caught up."""
    settings = RunSettings.combine(given)
    health = Health()
    with contextlib.closing(HistoryWriter(settings, RunVideos(settings, is_live=False).store, health)) as writer:
        wait_until(lambda: not writer.is_catching_up or any(part["failures"] for part in health.reports()))
        yield writer, health


@pytest.fixture(autouse=True)
def no_head_start(monkeypatch):
    monkeypatch.setattr("lookonce.history.writer._HEAD_START_SECONDS", 0)


@pytest.fixture
def outputs(tmp_path):
    return {"history": tmp_path / "history.sqlite", "record": tmp_path / "video", "clips": tmp_path / "clips"}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return f"replay:{visits(tmp_path_factory.mktemp('gate') / 'gate.mp4', 0.3, 0.7, 1)}"


@pytest.mark.parametrize("kept", ["clips", "record"])
def test_a_lost_history_is_rebuilt_from_the_logs_beside_the_videos(spotter, gate, outputs, tmp_path, kept):
    history = outputs["history"]
    outputs["clips"] = outputs["record"] if kept == "clips" else None  # they may share a folder
    more = {"segment": 1, "record_mode": "copy", "alerts": [{"moving": False}], "events": tmp_path / "log"}
    with Watch(Pipeline(gate, **spotter, **outputs, **more)):
        wait_until(lambda: history.exists() and events_in(history, types=["alert"]) and len(listed_videos(history)) > 2)
    assert ids(events_in(history)) == ids(events_in(tmp_path / "log"))
    before = events_in(history, types=["enter", "alert"])
    assert {event["type"] for event in before} == {"enter", "alert"}
    for hit in before:
        frames = decoded(outputs["record"] / hit["recording"])
        shown = min(frames, key=lambda frame: abs(frame.time - hit["recording_position"]))
        assert shown.to_ndarray(format="rgb24")[68, 36, 0] > 200, "the object is at that place in the recording"

    history.unlink()
    with writing(**outputs):
        assert_matches_the_files(history, tmp_path)
        after = events_in(history, types=["enter", "alert"])
    keys = ("id", "clip", "snapshot", "recording", "recording_position")
    assert sorted([hit.get(key) for key in keys] for hit in after) == sorted(
        [hit.get(key) for key in keys] for hit in before
    )


def test_what_release_0_1_0_left_is_taken_in_and_follows_the_users_changes(outputs, tmp_path):
    first, second = (write_old_segment(outputs["record"], "gate", NIGHT + start, seconds=2) for start in (0, 2))
    log = write_log(tmp_path / "log", visit("gate", 1, 0.5))
    with writing(**outputs, events=log):
        places = [(hit["recording"], hit["recording_position"]) for hit in events_in(outputs["history"])]
    assert places == [(f"gate/{first.name}", 0.5), (f"gate/{second.name}", 0.5)]
    first.rename(first.with_name("gate_mine.mp4"))
    assert "recording" not in events_in(outputs["history"])[0], "even before a run has noticed"
    write_log(log, visit("gate", 2, 3) + visit("gate", 3, 4))  # as after a rotation
    with writing(**outputs, events=log):
        assert [video.name for video in listed_videos(outputs["history"])] == [second.name]
        assert len(events_in(outputs["history"])) == 6


def test_events_go_with_their_videos_only_under_keep_days(outputs, tmp_path):
    write_old_segment(outputs["record"], "gate", NIGHT + 100, seconds=1)
    log = write_log(tmp_path / "log", visit("gate", 1, 0) + visit("gate", 2, 100) + visit("other", 1, 0))
    with writing(**outputs, events=log, keep_gb=1):
        assert len(events_in(outputs["history"])) == 6
    for _ in range(2):  # nor does the log bring them back
        with writing(**outputs, events=log, keep_days=1):
            assert {(hit["source"], hit["track"]) for hit in events_in(outputs["history"])} == {
                ("gate", 2),
                ("other", 1),
            }


def test_it_agrees_with_retention(spotter, gate, outputs, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("lookonce.runtime.run.SWEEP_SECONDS", 0.2)
    caplog.set_level("INFO")
    history = outputs["history"]

    def segments_after(event):
        return [video for video in listed_videos(history) if video.role == "record" and video.start > event["at"]]

    with Watch(Pipeline(gate, **spotter, **outputs, segment=1, post_roll=0, keep_gb=1e-6)):
        wait_until(lambda: f"Deleted {outputs['clips']}" in caplog.text)
        enter = wait_until(lambda: events_in(history, types=["enter"]))[0]
        wait_until(lambda: "clip" not in events_in(history, types=["enter"])[0])
        # The oldest go first, so the event's own segment has gone once a later one has.
        later = wait_until(lambda: segments_after(enter))[0]
        wait_until(lambda: f"Deleted {outputs['record'] / str(later.file)}" in caplog.text)
    assert_matches_the_files(outputs["history"], tmp_path)
    assert events_in(outputs["history"], types=["enter"])[0].keys().isdisjoint({"clip", "snapshot", "recording"})


def test_after_kills_at_random_moments_it_matches_the_files(spotter, gate, outputs, tmp_path):
    history = outputs["history"]
    log = tmp_path / "log"
    command = command_line(
        "run", gate, "--record-mode=copy", **spotter, **outputs, events=log, segment=1, queue=tmp_path
    )
    chance = random.Random(0)
    for run in range(1, 3):
        with running(command, stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: log.exists() and log.read_text().count("camera_up") == run, 60)  # noqa: B023
            time.sleep(chance.uniform(0.5, 2))
            process.kill()
        assert all((outputs["clips"] / hit["snapshot"]).exists() for hit in events_in(history) if "clip" in hit)
    with writing(**outputs, events=log):
        assert_matches_the_files(history, tmp_path)
        assert ids(events_in(log)) <= ids(events_in(history, types=EVENT_TYPES))


@pytest.mark.parametrize("fault", ["locked", "removed", "damaged"])
def test_no_event_is_lost_to_a_fault_of_the_file(tmp_path, fault, monkeypatch):
    monkeypatch.setattr("lookonce.history.database._BUSY_SECONDS", 0.01)
    monkeypatch.setattr("lookonce.history.writer._RETRY_SECONDS", 0.05)
    history = tmp_path / "history.sqlite"
    log = write_log(tmp_path / "log", visit("gate", 1, 0))
    if fault == "damaged":
        history.write_bytes(random.Random(0).randbytes(9000))
    with writing(history=history, events=log) as (writer, health):
        if fault == "removed":
            history.unlink()
        with contextlib.closing(sqlite3.connect(history if fault == "locked" else ":memory:")) as other:
            other.execute("BEGIN IMMEDIATE")
            writer.add(visit("gate", 2, 9))
            if fault == "locked":
                wait_until(lambda: "locked" in str(health.reports()))
        wait_until(lambda: not writer.is_catching_up and all(part["state"] == "ok" for part in health.reports()))
        wait_until(history.exists)
        time.sleep(0.3)
    assert len(events_in(history)) == 4 and health.shortfall() is None
    assert len(list(tmp_path.glob("*.damaged-*[0-9]"))) == (fault == "damaged")


def test_events_wait_for_a_full_disk(disk, monkeypatch):
    monkeypatch.setattr("lookonce.history.writer._RETRY_SECONDS", 0.05)
    with writing(history=disk.folder / "history") as (writer, health):
        disk.fill()
        writer.add(visit("gate", 1, 0))
        wait_until(lambda: health.reports()[0]["state"] == "failing")
        disk.free()
    assert len(events_in(disk.folder / "history")) == 2


def test_another_file_is_never_made_a_history(spotter, clip, tmp_path):
    notes = write_log(tmp_path / "notes.jsonl", visit("gate", 1, 0))
    sqlite3.connect(tmp_path / "mine.db").execute("CREATE TABLE a (b)").connection.close()
    for path in (notes, tmp_path / "mine.db"):
        content = path.read_bytes()
        with pytest.raises(InputError, match="is not a history"):
            Pipeline(clip, **spotter, history=path, overwrite=True)
        assert path.read_bytes() == content
