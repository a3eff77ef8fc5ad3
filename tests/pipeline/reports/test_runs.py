"""Reports of real runs, which also keep their watched periods."""

import base64
import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from lookonce import Pipeline
from lookonce.events.periods import periods_beside
from lookonce.history.database import HistoryFile
from lookonce.history.importing import import_log, import_periods
from support.command import lookonce_here
from support.reports import column, report_rows
from support.scripted_objects import texture
from support.videos import write_video

AREAS = {"zones": ["left=0,0,0.5,0,0.5,1,0,1"], "lines": ["unused=0.6,0.2,0.9,0.2"]}
GROUND = texture(0, 128, 128)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Twelve seconds, in the first three of which one red cell stands with its feet at 0.28, 0.75."""
    visited = GROUND.copy()
    visited[88:96, 32:40] = (0, 0, 255)
    return write_video(tmp_path_factory.mktemp("yard") / "yard.mp4", [visited] * 15 + [GROUND] * 45, rate=5)


@pytest.fixture
def run(video, spotter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda source=video, **settings: list(Pipeline(source, **spotter, **{**AREAS, "events": "log", **settings}))


def heat_map(file, **flags):
    page = lookonce_here("report", file, html="-", **flags).stdout
    assert not re.search(r"https?:|<script", page)
    jpeg = base64.b64decode(re.search(r'base64,([^"]*)', page)[1])
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def detail(picture):
    """Return how closely the right half of a picture has the fine pattern of the ground, up to 1."""
    fine = [(one.astype(float) - cv2.blur(one, (9, 9)))[:, 64:].ravel() for one in (picture, GROUND)]
    return np.corrcoef(*fine)[0, 1] if fine[0].any() else 0


def test_a_video_is_reported_to_its_end_with_every_area_and_a_heat_map(run):
    run(history="history")
    rows = report_rows("log", every=5)
    assert column(rows, "count", type="enter", area="left") == ["1", "0", "0"]
    assert column(rows, "watched_seconds", area="unused", direction="out") == ["5", "5", "2"]
    assert report_rows("history", every=5) == rows
    picture = heat_map("history")
    assert detail(picture) > 0.8
    paint = cv2.blur(np.ptp(picture, axis=2).astype(float), (5, 5))
    assert np.abs(np.argwhere(paint > 60) - (96, 36)).max() < 12
    assert np.ptp(heat_map("log", label="green"), axis=2).max() < 30

    rebuilt = HistoryFile(Path("rebuilt"))
    for take_in in (import_log, import_periods):
        list(take_in(rebuilt, Path("log")))
    rebuilt.close()
    assert report_rows("rebuilt", every=5) == rows


def test_a_second_run_is_not_added_to_the_first_and_a_rotated_one_is_gone(run, video):
    run()
    first_run = Path("log").read_text()
    run(frames=10)
    rows = report_rows("log", every=60, type="enter")
    expected = [(f"{video} (run 1)", "1", "12"), (f"{video} (run 2)", "1", "2")]
    assert [(row["source"], row["count"], row["watched_seconds"]) for row in rows] == expected
    Path("log").write_text(Path("log").read_text().removeprefix(first_run))
    assert column(report_rows("log", every=60, type="enter"), "watched_seconds", source=str(video)) == ["2"]
    assert "--start-time" in lookonce_here("report", "log", join=True, status=2).stderr

    with periods_beside(Path("log")).open("a") as file:
        file.write(f'{{"heat": \n{json.dumps({"format": 2})}\n')
    assert "Upgrade lookonce" in lookonce_here("report", "log", status=2).stderr


def test_a_recorders_files_join_into_one_timeline(run, video):
    files = [shutil.copy(video, f"yard_2026-03-01_22-0{minute}-00.mp4") for minute in (0, 2)]
    run(files, start_time="name")
    rows = report_rows("log", every=60, type="enter", join=True)
    assert [(row["start"][11:16], row["type"], row["count"]) for row in rows] == [
        ("22:00", "enter", "1"),
        ("22:01", "not_watched", "0"),
        ("22:02", "enter", "1"),
    ]
    run(files[0], start_time="name", frames=30)
    assert "count it twice" in lookonce_here("report", "log", join=True, status=2).stderr


def test_the_video_of_a_blurred_run_is_never_shown_sharp(run, video):
    run(blur="red")
    run(frames=10)
    assert detail(heat_map("log")) < 0.5
    assert lookonce_here("report", "log", html="-").stdout.count("The whole picture is blurred") == 2
    assert detail(heat_map("log", picture=video)) < 0.5
    cv2.imwrite("empty.png", GROUND)
    assert detail(heat_map("log", picture="empty.png")) > 0.8
    periods_beside(Path("log")).unlink()
    assert "base64" not in lookonce_here("report", "log", html="-").stdout


def test_no_joined_video_of_a_blurred_run_is_shown_sharp(run, video):
    files = [shutil.copy(video, f"yard_2026-03-01_22-0{minute}-00.mp4") for minute in (0, 2)]
    run(files, start_time="name", blur="red", frames=5)
    assert detail(heat_map("log", join=True, picture=files[0])) < 0.5


def test_a_cameras_heat_map_is_on_its_own_recording(run, video):
    run({"url": f"replay:{video}", "name": "yard"}, frames=3, history="history", record="recordings", lines=[])
    assert detail(heat_map("history")) > 0.5
    assert detail(heat_map("log")) < 0.1
