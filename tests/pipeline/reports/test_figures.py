"""The figures of `lookonce report`, from events that are written by hand."""

import errno
import gzip
import json
import re
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.events.event import new_event
from lookonce.reports.spans import Spans, most_at_once, overlap_seconds
from lookonce.reports.spreadsheet import as_text_cell
from support.command import ROOT, lookonce_here
from support.histories import NIGHT, visit, write_history, write_log
from support.reports import column, crossing, report_rows

pytestmark = pytest.mark.quick


@pytest.fixture(params=[write_log, write_history])
def stored(request, tmp_path):
    """Writes events as a log, and in a second test as a history."""
    return lambda events: request.param(tmp_path / "events", events)


def camera(kind, time):
    return new_event(f"camera_{kind}", "gate", NIGHT + time, **({"reason": "frozen"} if kind == "down" else {}))


def test_counts_and_speeds_are_those_of_the_events(stored):
    random = np.random.default_rng(0)
    events = [
        crossing(time, *map(str, map(random.choice, (["a", "b"], ["in", "out"], ["car", "bus"]))), speed=speed)
        for time, speed in random.uniform(0, 300, (300, 2)).round(1).tolist()
    ]
    rows = report_rows(stored([*events, *events[:20]]), every=60)
    assert len(rows) == 5 * 8
    for row in rows:
        start = datetime.fromisoformat(row["start"]).timestamp()
        keys = {key: row[key] for key in ("source", "direction", "label")}
        speeds = [one["speed"] for one in events if keys.items() <= one.items() and start <= one["at"] < start + 60]
        assert int(row["count"]) == len(speeds)
        shown = [float(row["median_kmh"]), float(row["p85_kmh"])]
        assert shown == pytest.approx(np.percentile(speeds, (50, 85)), abs=0.051)


def test_a_quiet_interval_is_zero_and_an_outage_or_a_stop_is_not(stored):
    events = [camera("up", 0), crossing(10), camera("down", 150), camera("up", 240), crossing(270)]
    file = stored([*events, camera("up", 360), crossing(365, speed=None)])
    rows = report_rows(file, every="1min")
    assert column(rows, "type") == ["cross", "cross", "cross", "not_watched", "cross", "not_watched", "cross"]
    assert column(rows, "count") == ["1", "0", "0", "0", "1", "0", "1"]
    assert column(rows, "watched_seconds") == ["60", "60", "30", "0", "30", "0", "5"]
    text = lookonce_here("report", file, every=60).stdout
    assert "22:04:00  The camera was down  1 min 30 s" in text and "22:06:00  No run was going on" in text


def test_stays_and_occupancy_follow_an_object_whose_class_changes(stored):
    van = visit("gate", 1, 10, seconds=80, label="truck")
    van[1] |= {"label": "car", "at": van[1]["at"] + 6}  # it was lost, which takes a while to be sure
    cut_off = visit("gate", 3, 100, seconds=5, label="truck")
    cut_off[1]["reason"] = "the zone was changed"
    still_inside = visit("gate", 4, 150, label="truck")[0]
    file = stored(
        [camera("up", 0), *van, *visit("gate", 2, 20, 10, "truck"), *cut_off, still_inside, camera("down", 180)]
    )
    rows = report_rows(file, every=60, label="truck", type="enter")[:3]
    assert column(rows, "count") == ["2", "1", "1"]
    assert column(rows, "median_stay_seconds") == ["45", "", ""]
    assert column(rows, "longest_stay_seconds") == ["80", "5", "30"]
    assert column(rows, "mean_inside") == ["1", "0.583", "0.5"]
    assert column(rows, "most_inside") == ["2", "1", "1"]
    later = report_rows(file, every=60, since=int(NIGHT + 60), until=int(NIGHT + 80), type="enter")
    assert [(row["count"], row["mean_inside"]) for row in later if row["label"] == "truck"] == [("0", "1")]


def test_a_visit_that_a_kill_left_open_ends_when_its_zone_is_empty(stored):
    events = [camera("up", 0), visit("gate", 9, 5)[0], camera("up", 60), *visit("gate", 1, 70), crossing(170)]
    assert column(report_rows(stored(events), every=60), "most_inside", type="enter")[-1] == "0"


def test_a_parked_car_stays_inside_when_a_killed_run_s_visitors_leave(stored):
    parked, _ = visit("gate", 9, 5)
    enter, leave = visit("gate", 1, 20)
    owed = {**leave, "inside": 1, "reason": "the run was interrupted"}
    events = [camera("up", 0), parked, enter, owed, camera("up", 60), crossing(170)]
    assert column(report_rows(stored(events), every=60), "mean_inside", type="enter")[1:] == ["1", "1"]


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_intervals_follow_the_clocks_when_they_change(day, hours, tmp_path):
    began = datetime.fromisoformat(f"{day}T00:00Z").timestamp() - 30 * 3600
    log = write_log(tmp_path / "log", [crossing(3600 * hour + 5, began=began) for hour in range(80)])
    days = report_rows(log, every="1d", timezone="Europe/Berlin")
    assert [row["count"] for row in days if row["start"].startswith(f"{day}T00:00:00+0")] == [str(hours)]
    flags = {"every": "1h", "timezone": "Europe/Berlin", "since": day, "until": f"{day}T23:59"}
    rows = report_rows(log, **flags)
    assert column(rows, "count") == ["1"] * hours and len(set(column(rows, "start"))) == hours
    assert ("02:00 CEST" in lookonce_here("report", log, **flags).stdout) == (hours == 25)
    assert report_rows(log, every="1h", timezone="Asia/Kolkata")[0]["start"].endswith(":00:00+05:30")


def test_times_that_go_back_without_repeating_have_their_zone(tmp_path):
    began = datetime.fromisoformat("2026-10-25T02:50+02:00").timestamp()
    log = write_log(tmp_path / "log", [crossing(time, began=began) for time in (0, 1200)])
    text = lookonce_here("report", log, every="5min", timezone="Europe/Berlin").stdout
    assert re.search(r"02:55 CEST .*\n2026-10-25 02:00 CET ", text)


def test_an_old_log_of_a_video_goes_by_the_videos_clock_and_keeps_its_runs_apart(stored):
    one_run = [(NIGHT + time / 20, time) for time in (3, 25, 28)]
    events = [{**crossing(time, "clips/a.mp4"), "at": at + delay} for delay in (0, 99) for at, time in one_run]
    rows = report_rows(stored(events), every=10)
    assert column(rows, "start", source="clips/a.mp4 (run 2)") == ["0", "10", "20"]
    assert column(rows, "count") == ["1", "0", "2"] * 2


def test_logs_of_the_first_release_and_damaged_ones_are_read(tmp_path):
    log = ROOT / "tests/stored/0.1.0/events.jsonl"
    expected = report_rows(log, every=60)
    assert column(expected, "median_stay_seconds", type="enter", label="red") == ["0.7"]
    odd = json.dumps(crossing(0, direction=7)).encode()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(log.read_bytes().replace(b"\n", b"\r\n") + odd + b'\n{"id": "ab'))
    assert report_rows(tmp_path / "cut.gz", every=60) == expected
    assert "are left out: 2." in lookonce_here("report", tmp_path / "cut.gz").stderr
    (tmp_path / "empty").touch()
    done = lookonce_here("report", tmp_path / "empty", csv="-", html=tmp_path / "empty.html")
    assert done.stdout.startswith("start,") and done.stdout.count("\n") == 1 and "no events" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"every": 0.5}, "the limit is 2,000,000. Give --every 16 or more"),
        ({"every": 100, "html": "-"}, "the limit is 100,000"),
        ({"every": 0}, "--every should be"),
        ({"every": "nan"}, "--every should be"),
        ({"timezone": "Europe/Berln"}, "Europe/Berlin"),
        ({"csv": "log"}, "is an input"),
        ({"csv": "-", "html": "-"}, "cannot both"),
        ({"picture": "log"}, "Give --html too"),
        ({"csv": "counts.xlsx"}, "Name it counts.csv"),
        ({"since": "2027-01-04", "until": "2027-01-04"}, "give it the next day"),
    ],
)
def test_mistakes_are_refused(flags, words, tmp_path):
    write_log(tmp_path / "log", [crossing(0), crossing(365 * 86400)])
    assert words in lookonce_here("report", "log", **flags, status=2, cwd=tmp_path).stderr


def test_names_stay_text(tmp_path):
    changed = ["=1+1", " +x", "@SUM(A1)", "-2", "007", "1-2", "1e5", "12:30", "TRUE", "Mar-1", "3 pm", "#N/A", "50%"]
    assert [as_text_cell(name) for name in changed] == [f"'{name}" for name in changed]
    kept = ["gate 1", "line1", "A-1", "market 2", "e1", "may", "2027-01-04.mp4", ""]
    assert [as_text_cell(name) for name in kept] == kept
    assert as_text_cell("a;=b") == "a;'=b"
    log = write_log(tmp_path / "log", [crossing(0, "<b>\x1b[2J\udcff", "=in", "<i>", 'Tür,"<u>')])
    assert "\x1b" not in lookonce_here("report", log).stdout
    lookonce_here("report", log, csv=tmp_path / "r.csv", html=tmp_path / "r.html", title="<s>")
    assert (tmp_path / "r.csv").read_text().startswith("\ufeffstart,")
    assert ""","Tür,""<u>",<i>,'=in,1""" in (tmp_path / "r.csv").read_text()
    assert not any(tag in (tmp_path / "r.html").read_text() for tag in ("<b>", "<i>", "<u>", "<s>"))


stretches = st.lists(
    st.tuples(st.integers(0, 30), st.integers(1, 10)).map(lambda pair: (pair[0], sum(pair))), max_size=8
)


@given(stretches, stretches)
def test_spans_agree_with_counting_second_by_second(pairs, removed):
    levels = Counter(second for pair in pairs for second in range(*pair))
    by_interval = np.reshape([levels[second] for second in range(5, 35)], (-1, 5))
    edges = np.arange(5.0, 36, 5)
    starts, ends = np.array(pairs, float).reshape(-1, 2).T
    assert overlap_seconds(starts, ends, edges) == pytest.approx(by_interval.sum(axis=1))
    assert most_at_once(starts, ends, edges).tolist() == by_interval.max(axis=1).tolist()
    kept = set(levels) - {second for pair in removed for second in range(*pair)}
    seconds = Spans.covering(pairs).without(removed).seconds_until(edges)
    assert seconds == pytest.approx([sum(second < edge for second in kept) for edge in edges])


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ({"label": "cra"}, "No event has the class 'cra'. There are: car."),
        ({"zone": "kerb"}, "No event has the zone or line 'kerb'. There are: "),
        ({"source": "gat"}, "No event has the source 'gat'. There are: gate."),
        ({"label": "Car", "source": "gate"}, ""),
    ],
)
def test_a_name_that_no_event_has_gets_a_warning(stored, flags, warning):
    messages = lookonce_here("report", stored([crossing(0)]), **flags).stderr
    assert warning in messages if warning else not messages


def test_zeros_name_the_class_that_was_asked_for(stored):
    file = stored([crossing(1), crossing(9)])
    assert [(row["label"], row["count"]) for row in report_rows(file, label="bus", every=60)] == [("bus", "0")]
    assert re.search(r"in +bus +0", lookonce_here("report", file, label="bus").stdout)


def test_classes_may_be_listed_with_commas(stored):
    file = stored([crossing(time, label=label) for time, label in enumerate(("car", "bus", "cat"))])
    rows = report_rows(file, label="car, bus", type="cross,enter", every=60)
    assert {row["label"]: row["count"] for row in rows} == {"car": "1", "bus": "1"}


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (json.dumps([crossing(0)], indent=1), "not one JSON list"),
        (json.dumps({**crossing(0), "zone": None}), "`zone` should be a valid string"),
        (json.dumps({"source": "a.mp4", "frame": 0}), "Give the file of --history or --events"),
    ],
    ids=["list", "from pandas", "of --jsonl"],
)
def test_a_rewritten_log_is_refused_with_the_cause(saved, words, tmp_path):
    (tmp_path / "log").write_text(saved)
    assert words in lookonce_here("report", tmp_path / "log", status=2).stderr


def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(reports, output):
        output.write("start,end")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("lookonce.cli.commands.report.write_csv", fill_the_disk)
    log = write_log(tmp_path / "events", [crossing(0)])
    table = tmp_path / "counts.csv"
    table.write_text("last week's")
    assert "counts.csv cannot be written" in lookonce_here("report", log, "--overwrite", csv=table, status=1).stderr
    assert table.read_text() == "last week's"
    assert sorted(tmp_path.iterdir()) == [table, log]
