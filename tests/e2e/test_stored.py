"""What each release wrote still opens. A release adds a folder to `stored/`, and no file there is ever changed."""

import csv
import json
import os
import shutil
import time
from types import SimpleNamespace

import av
import onnx
import pytest

from lookonce import Detector, Pipeline
from lookonce.analytics.memory import SceneMemory
from lookonce.events.delivery import Delivery
from lookonce.events.log import EventLog
from lookonce.events.visits import OpenVisits, VisitJournal
from lookonce.history.corrections import Corrections
from lookonce.history.videos.description import StoredFile, describe, events_beside
from lookonce.learning.disputes import disputed_objects
from lookonce.learning.folder import LearningFolder
from lookonce.settings.addresses import parse_receiver
from lookonce.settings.schema import RunSettings, TrainSettings
from lookonce.sinks.recording.ages import Clocks, FolderAges
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.models.model import open_model
from support.command import ROOT, lookonce_here, train
from support.labelled import write_voc
from support.onnx_runtime import OnnxRuntimeEngine
from support.receivers import visits
from support.videos import assert_scene, scene

DAY = 24 * 3600
RELEASES = sorted(path.name for path in (ROOT / "tests/stored").iterdir())
since_0_2 = pytest.mark.parametrize("stored", RELEASES[1:], indirect=True)


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests/stored" / request.param, tmp_path / "stored")


def test_a_model_finds_the_same(stored):
    assert_scene(Detector(stored / "spotter.onnx", precision="fp32")(scene()), 320, 240)


def test_a_checkpoint_resumes_with_its_settings(stored, tmp_path):
    state = train(out=stored, data=write_voc(tmp_path / "voc"), resume=True, epochs=2)
    assert ([entry.epoch for entry in state.history], state.recipe.learning_rate) == ([1, 2], 0.01)


@pytest.mark.quick
def test_configs_mean_the_same(stored, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "secret")
    run = RunSettings.combine({}, stored / "rtsp.yaml")
    assert (run.sources[0].zones[0].dwell, run.record_mode, run.rate) == (20, "copy", 5)
    assert TrainSettings.combine({"out": "out"}, stored / "yolov3.yaml").learning_rate == 0.001


def test_a_log_of_events_is_read_and_new_ones_have_all_its_keys(stored, tmp_path):
    earlier = EventLog(stored / "events.jsonl").earlier()
    assert [event["type"] for event in earlier] == ["camera_up", "enter", "leave"]
    video = visits(tmp_path / "gate.mp4", 0.5, 1)
    list(Pipeline(video, model=stored / "spotter.onnx", precision="fp32", events=stored / "events.jsonl"))
    later = EventLog(stored / "events.jsonl").earlier()[3:]
    assert all(old.keys() <= new.keys() for old, new in zip(earlier[1:], later, strict=True))


def test_events_that_waited_are_delivered(stored):
    sent = []
    address = parse_receiver("http://127.0.0.1:40631/hook", "http")  # which the file is named after
    delivery = Delivery(
        stored,
        SimpleNamespace(setting="webhook", address=address, send=sent.append, takes=bool, maintain=list, close=list),
    )
    delivery.finish_by(time.monotonic() + 10)
    delivery.close()
    assert [*map(json.loads, sent)] == EventLog(stored / "events.jsonl").earlier()


@since_0_2
def test_a_history_has_its_events(stored):
    found = lookonce_here("events", stored / "history.sqlite", json=True).stdout.splitlines()
    logged = EventLog(stored / "events.jsonl").earlier()
    assert all(event.items() <= json.loads(line).items() for event, line in zip(logged, found, strict=True))


@since_0_2
@pytest.mark.parametrize("file", ["history.sqlite", "events.jsonl"])
def test_periods_give_the_watched_time(stored, file):
    rows = csv.DictReader(lookonce_here("report", stored / file, every="1h", csv="-").stdout.splitlines())
    (entries,) = (row for row in rows if row["type"] == "enter")
    assert (entries["count"], round(float(entries["watched_seconds"]))) == ("1", 5)


@since_0_2
def test_learning_knows_its_footage_and_outcome(stored):
    folder = LearningFolder(stored / "learned")
    with folder.reserved():
        assert (list(folder.journal.footage), folder.journal.outcome.comparison.after.counts.hits) == (["data"], 8)


@since_0_2
def test_track_ids_go_on_from_the_memory_of_a_scene(stored):
    (file,) = stored.glob("scene-*.json")
    assert SceneMemory.model_validate_json(file.read_bytes()).next_id == 2


@since_0_2
def test_an_engine_file_has_its_description_its_engine_and_its_check(stored):
    """The stand-in for TensorRT built it, so that it holds none of NVIDIA's code. The GPU double's tests run it."""
    model = open_model(stored / "spotter.engine")
    assert (model.info.names, model.info.precision, model.engine_file.capacity) == (("red", "green"), "fp32", 1024)
    _, network = model.engine_file.part("network.plan").split(b"\n", 1)
    engine = OnnxRuntimeEngine(onnx.load_from_string(network[1:]))  # after the stand-in's header and batch size
    assert max(reference_for(model, model.info.size).compare(engine)) < 0.01


@since_0_2
@pytest.mark.parametrize(("root", "role"), [("video", "record"), ("clips", "clips")])
def test_a_recording_is_recognised_and_plays_to_its_end(stored, root, role):
    (path,) = (stored / root).glob("gate/*.mp4")
    video = describe(stored / root, StoredFile(role, "gate", path.name), is_open=False)
    assert (video.source, video.has_boxes) == ("gate", True)
    with av.open(path) as container:
        *_, last = container.decode(video=0)
    assert last.time + 0.1 == pytest.approx(video.end - video.start, abs=0.05)
    events = list(events_beside(path))
    assert [event["type"] for event in events] == ["enter"]
    assert video.position_of(events[0]) == pytest.approx(1.1)


@since_0_2
def test_a_recording_keeps_its_age_after_the_clock_has_jumped_by_a_year(stored):
    (path,) = stored.glob("video/gate/*.mp4")
    clocks = Clocks()
    ages = FolderAges(path.parent, clocks, longest_pause=3600)
    finished = ages.finish_times({path.name: time.time() - 366 * DAY})
    assert clocks.steady() - finished[path.name] == pytest.approx(DAY, rel=0.05)


@since_0_2
def test_a_correction_is_found_by_its_event_and_disputes_its_object(stored):
    (event_file,) = stored.glob("corrections/gate/*.json")
    picture = read_picture(Corrections(stored / "corrections").path_of(json.loads(event_file.read_text())))
    (disputed,) = disputed_objects(event_file, picture.size, ("green", "red"))
    assert disputed.class_index == 1
    assert disputed.xyxy == pytest.approx((32 / 128, 64 / 128, 40 / 128, 72 / 128), abs=0.001)


@since_0_2
def test_a_visit_that_a_kill_left_open_gets_its_leave(stored):
    (path,) = stored.glob("visits-*.jsonl")
    entry = json.loads(path.read_text())
    os.utime(path, (entry["at"], entry["at"]))  # Git keeps no times
    journal = VisitJournal(path, OpenVisits())
    (leave,) = journal.maintain()
    journal.close()
    assert (leave["type"], leave["reason"]) == ("leave", "the run was interrupted")
    assert all(leave[key] == entry[key] for key in ("source", "zone", "track", "label", "box"))
