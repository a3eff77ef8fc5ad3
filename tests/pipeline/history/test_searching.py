"""`lookonce events` gives the same answers from a history and from a log."""

import gzip
import json
import sqlite3

import pytest

from lookonce import Pipeline
from lookonce.events.event import new_event
from lookonce.history.filters import EventFilter
from lookonce.history.searching import find_events
from support.command import ROOT, lookonce_here
from support.histories import NIGHT, visit, write_history, write_log, write_old_segment
from support.receivers import visits

CROSSING = new_event("cross", "入口", NIGHT + 7200, time=7200, line="door", direction="in", track=4, label="car")
DOWN = new_event("camera_down", "\x1b[2J", NIGHT + 9000, reason="no\nanswer")
EVENTS = [*visit("gate", 1, 0), *visit("yard", 1, 3600, label="dog", zone="lawn"), CROSSING, DOWN]


@pytest.fixture(params=[write_history, write_log])
def file(request, tmp_path):
    return request.param(tmp_path / "a file?#", EVENTS[::-1])


def search(file, *flags):
    return [json.loads(line) for line in lookonce_here("events", file, "--json", *flags).stdout.splitlines()]


@pytest.mark.quick
def test_filters(file):
    searches = {
        "": EVENTS,
        "--source gate --source 入口": [*EVENTS[:2], CROSSING],
        "--label DOG --type leave": [EVENTS[3]],
        "--zone door --since 2026-03-01T22:00:01": [EVENTS[1], CROSSING],
        "--since 2026-03-01T22:30 --until 00:00": EVENTS[2:4],
        "--source g%' --since 1h": [],
    }
    for flags, expected in searches.items():
        assert search(file, *flags.split()) == expected


@pytest.mark.quick
def test_the_table_is_in_local_time_and_names_stay_text(file):
    lines = lookonce_here("events", file).stdout.splitlines()
    assert len(lines) == 7 and "\x1b" not in lines[-1]
    assert lines[2].split() == ["2026-03-01", "22:00:02", "gate", "leave", "person", "#1", "door,", "2", "s"]


@pytest.mark.quick
def test_logs_as_kills_and_other_tools_leave_them(tmp_path):
    text = "".join(json.dumps(event, sort_keys=True, ensure_ascii=False) + "\r\n" for event in EVENTS)
    damaged = f'\0\0{text}{{"id": "cut\n[1]\n{{"id": "a", "type": "enter", "source": "b", "at": NaN}}\n{text}'
    for content in (text.encode("utf-8-sig"), text.encode("utf-16"), gzip.compress(text.encode()), damaged.encode()):
        (tmp_path / "log").write_bytes(content)
        assert list(find_events(tmp_path / "log", EventFilter())) == EVENTS
    assert len(search(ROOT / "tests/stored/0.1.0/events.jsonl", "--label", "red")) == 2


@pytest.mark.quick
def test_mistakes_get_advice(tmp_path):
    later = write_history(tmp_path / "later", [])
    sqlite3.connect(later).execute("PRAGMA user_version = 2").connection.close()
    sqlite3.connect(tmp_path / "other").execute("CREATE TABLE a (b)").connection.close()
    mistakes = {
        (tmp_path / "none",): "does not exist",
        (tmp_path,): "cannot be read",
        (ROOT / "README.md",): "neither a history nor a log",
        (tmp_path / "other",): "not a history",
        (later,): "Upgrade lookonce",
        (later, "--type", "entre"): "Did you mean 'enter'",
        (later, "--since", "dawn"): "an age such as 2h",
        (later, "--since", "1h", "--until", "2h"): "later than --until",
    }
    for arguments, advice in mistakes.items():
        assert advice in lookonce_here("events", *arguments, status=2).stderr


def test_a_logs_events_are_found_in_the_recordings(tmp_path):
    segment = write_old_segment(tmp_path / "video", "gate", NIGHT - 2.5, seconds=3)
    hits = search(write_log(tmp_path / "log", EVENTS), "--recordings", tmp_path / "video")
    assert [hit.get("recording") for hit in hits] == [f"gate/{segment.name}"] + [None] * 5
    assert hits[0]["recording_position"] == 2.5


@pytest.mark.parametrize("start_time", ["2026-03-01 22:00", "name"])
def test_a_video_can_be_given_its_start_time(spotter, tmp_path, start_time):
    video = visits(tmp_path / "gate_20260301_220000.mp4", 1, 1)
    night = [{"hours": "22:00-22:01", "moving": False}]
    list(
        Pipeline(
            video, **spotter, history=tmp_path / "h", clips=tmp_path / "clips", start_time=start_time, alerts=night
        )
    )
    (alert,) = search(tmp_path / "h", "--type", "alert")
    assert alert["at"] == pytest.approx(NIGHT + alert["time"], abs=0.001) and 1 <= alert["time"] < 2
    assert "2026-03-01_22-00-01" in alert["clip"] and (tmp_path / "clips" / alert["clip"]).exists()
    assert (alert["recording"], alert["recording_position"]) == (str(video), alert["time"])
