"""Events reach their log however slow the clips are, and keep their files if those come in time."""

import json
import threading

import pytest

from lookonce import Pipeline, RunError
from lookonce.runtime.outputs import opening
from lookonce.runtime.outputs import thread as output_thread
from lookonce.sinks import clips
from lookonce.sinks.recording.clips import ClipRecorder
from support.receivers import visits
from support.rig import Watch, wait_until


@pytest.fixture
def unblocked(monkeypatch):
    """Blocks every recorder of clips until this is set."""
    flag = threading.Event()
    add = ClipRecorder.add
    monkeypatch.setattr(ClipRecorder, "add", lambda *arguments: flag.wait() and add(*arguments))
    yield flag
    flag.set()
    wait_until(lambda: "lookonce-clips" not in [thread.name for thread in threading.enumerate()])


@pytest.fixture
def watch_a_visitor(spotter, tmp_path):
    source = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": "gate"}
    return lambda: Watch(Pipeline(source, **spotter, clips=tmp_path / "clips", events=tmp_path / "log"))


def logged(folder):
    """Return the events in the log, by their type."""
    lines = (folder / "log").read_text().splitlines(keepends=True) if (folder / "log").exists() else []
    return {event["type"]: event for event in (json.loads(line) for line in lines if line.endswith("\n"))}


def has_entered(watch):
    return any(event["type"] == "enter" for result in watch.results for event in result.events)


def test_an_event_keeps_its_files_when_other_frames_fill_the_queue(watch_a_visitor, unblocked, monkeypatch, tmp_path):
    monkeypatch.setattr(opening, "_QUEUED_CLIP_FRAMES", 1)
    with watch_a_visitor() as watch:
        wait_until(lambda: has_entered(watch))
        watch.wait_for("gate", 3)
        unblocked.set()
        wait_until(lambda: "enter" in logged(tmp_path))
    assert (tmp_path / "clips" / logged(tmp_path)["enter"]["snapshot"]).exists()
    lost = {report["name"]: report["lost"] for report in watch.pipeline.stats["health"] if report["lost"]}
    assert {name: list(counts) for name, counts in lost.items()} == {"--clips": ["frames for clips"]}


def test_an_event_goes_without_files_that_are_overdue(watch_a_visitor, unblocked, monkeypatch, tmp_path):
    monkeypatch.setattr(clips, "_MAX_WAIT_SECONDS", 0.05)
    with watch_a_visitor():
        wait_until(lambda: "enter" in logged(tmp_path))
        unblocked.set()
        wait_until(lambda: list(tmp_path.glob("clips/gate/*.jpg")))
    assert "snapshot" not in logged(tmp_path)["enter"]


@pytest.mark.usefixtures("unblocked")
def test_a_run_that_ends_while_clips_are_stuck_logs_every_event(watch_a_visitor, monkeypatch, tmp_path):
    monkeypatch.setattr(output_thread, "_STUCK_SECONDS", 1)
    with pytest.raises(RunError, match=r"`clips` lost .*1 snapshot.*: it does not respond"), watch_a_visitor() as watch:
        wait_until(lambda: has_entered(watch))
    assert "enter" in logged(tmp_path)
    assert not any(report["lost"].get("events") for report in watch.pipeline.stats["health"])


def test_an_error_in_a_clip_costs_no_event(watch_a_visitor, monkeypatch, tmp_path):
    monkeypatch.setattr("lookonce.sinks.recording.clips._shrink", lambda _: 1 / 0)
    with pytest.raises(RunError, match="ZeroDivisionError"), watch_a_visitor():
        wait_until(lambda: "enter" in logged(tmp_path))
