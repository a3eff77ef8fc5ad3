"""Each recipe in the docs runs as written, on a scene that the quick stand-in for a model can read."""

import csv
import itertools
import json
import os
import re
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest

from support.command import ROOT, lookonce_here
from support.networks import write_spotter
from support.patch_footage import write_passing_patches, write_shy_spotter
from support.receivers import webhook
from support.videos import decoded, write_video

SECTIONS = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
RECIPES = {section.partition("\n")[0]: section for section in SECTIONS}
RED = (0, 0, 255)


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    """Holds the videos that the recipes name. In each, a red patch goes down the middle."""
    monkeypatch.chdir(tmp_path)
    pictures = np.full((12, 128, 128, 3), 110, np.uint8)
    for step, picture in enumerate(pictures):
        picture[16 + 8 * step : 24 + 8 * step, 64:72] = RED
    for name in ("shop.mp4", "road.mp4", "street.mp4"):
        write_video(tmp_path / name, pictures)


def follow(title, stand_ins):
    """Save a recipe's config and run its commands, with `stand_ins` for parts of its text. Return all that they say."""
    text = RECIPES[title]
    for written, used in stand_ins.items():
        assert written in text
        text = text.replace(written, used)
    for config, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", text, re.DOTALL):
        Path(name).write_text(config)
    commands = re.findall(r"(?m)^lookonce (.*)", text)
    return "".join(done.stdout + done.stderr for done in (lookonce_here(*shlex.split(line)) for line in commands))


def run_seeing(red_as, spotter):
    """Return the start of a `run` command whose model gives red patches this label."""
    Path("names").write_text(f"{red_as}\nmotorbike\n")
    return f"lookonce run --model {spotter['model']} --names names --precision fp32"


def crossings_in(path):
    rows = csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())
    return [
        (row["label"], row["direction"], row["count"]) for row in rows if row["type"] == "cross" and row["count"] != "0"
    ]


@pytest.mark.quick
def test_every_recipe_has_a_test():
    assert {f"test_{title.lower().replace(' ', '_')}" for title in RECIPES} <= globals().keys()


def test_count_visitors(spotter):
    said = follow("Count visitors", {"lookonce run": run_seeing("person", spotter)})
    assert "Crossed door, in (downwards): 1 person" in said and "door" in Path("visitors.html").read_text()
    assert crossings_in("visitors.csv") == [("person", "in", "1")]


def test_count_traffic(spotter):
    seen_from_above = {"0.3,0.3,0.7,0.3": "0.1,0.1,0.9,0.1"}  # as the patch is, which keeps its pace in pixels
    follow("Count traffic", {"lookonce run": run_seeing("car", spotter), "truck,bus,": "", **seen_from_above})
    assert crossings_in("traffic.csv") == [("car", "in", "1")]
    events = map(json.loads, Path("traffic.jsonl").read_text().splitlines())
    assert next(event["speed"] for event in events if event["type"] == "cross") == pytest.approx(56, abs=3)


def test_guard_a_drive(spotter):
    alerts = itertools.count()

    def stop_at_the_first(_alert):
        if next(alerts) == 0:
            os.kill(os.getpid(), signal.SIGTERM)
        return 204

    with webhook(stop_at_the_first) as (url, accepted):
        stand_ins = {
            "lookonce run": run_seeing("person", spotter),
            "rtsp://drive.local/stream1": "replay:street.mp4",
            "--config drive.yaml": "--config drive.yaml --duration 120",
            "https://hooks.example/drive": url,
            "web: 8080": "web: 0",
            ", car, truck]": "]",
        }
        said = follow("Guard a drive", stand_ins)
    alert, _ = accepted[0]
    assert alert["rule"] == "visitor" and decoded(Path("clips", alert["clip"]))
    assert "visitor" in said.partition("Wrote")[2]  # where the search of the history begins


def test_blur_a_video(spotter):
    follow("Blur a video", {"lookonce run": run_seeing("person", spotter)})
    before, after = (decoded(name)[5].to_ndarray(format="bgr24")[..., 2] for name in ("street.mp4", "blurred.mp4"))
    assert before.max() > 240 and 120 < after.max() < 220


def test_teach_a_camera(tmp_path, monkeypatch):
    monkeypatch.setattr("lookonce_engines.evaluation.speed._SECONDS_A_ROUND", 0.001)
    monkeypatch.setattr("lookonce_engines.training.hardware._fastest_precision", lambda device: "fp32")
    write_passing_patches(tmp_path / "gate.mp4")
    models = f"--teacher {write_spotter(tmp_path)} --model {write_shy_spotter(tmp_path)} --precision fp32"
    stand_ins = {
        "--minutes 10": f"--minutes 10 --pictures 24 --steps 2 --size 128 {models}",
        "rtsp://gate.local/stream1": "replay:gate.mp4 --frames 2 --precision fp32",
    }
    assert "F1" in follow("Teach a camera", stand_ins)
    assert len(Path("gate.jsonl").read_text().splitlines()) == 2
