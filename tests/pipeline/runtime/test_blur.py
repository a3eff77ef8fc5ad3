"""With `blur`, no picture that leaves a run shows the class, and nothing that is reported changes."""

import io
import itertools
import json
from urllib.parse import urlencode

import av
import cv2
import numpy as np
import pytest

from lookonce import InputError, Pipeline, RunError
from lookonce.cluster.archive import Archive
from lookonce.runtime.blur import gate
from lookonce.runtime.stages.detect import DetectionStages
from lookonce.settings.schema import RunSettings
from lookonce_engines.backends.engine import Candidates
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from support.blurring import patterned_scene, shows_ground, shows_red, walk
from support.command import lookonce_here
from support.quiet import write_camera_video
from support.rig import Watch, camera_clip, wait_until
from support.videos import decoded
from support.web import Served

# Boxes and labels on the red patch would hide it as well as a blur does.
ONLY_GREEN = {"classes": "green"}
EVERYWHERE = [[0, 0], [1, 0], [1, 1], [0, 1]]


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    """A second and a half, in which the red patch comes at the fifth frame."""
    return camera_clip(tmp_path_factory.mktemp("walker") / "walker.mp4", walk(30, start=4))


def pictures_in(video):
    return [frame.to_ndarray(format="bgr24") for frame in decoded(video)]


def assert_blurred(pictures):
    """Check that none shows the red patch, and that this is not because all of them are blurred whole."""
    assert not any(map(shows_red, pictures))
    assert any(map(shows_ground, pictures))


def change_answers(monkeypatch, change):
    """Pass each answer of the engine through `change`, with its number."""
    real = OpenVinoEngine.run
    numbers = itertools.count()
    monkeypatch.setattr(OpenVinoEngine, "run", lambda *given: [change(next(numbers), each) for each in real(*given)])


def test_without_blur_the_patch_shows(spotter, walker, tmp_path):
    list(Pipeline(walker, **spotter, **ONLY_GREEN, record=tmp_path / "out.mp4"))
    assert list(map(shows_red, pictures_in(tmp_path / "out.mp4"))) == [False] * 4 + [True] * 26


@pytest.mark.parametrize(
    "settings",
    [
        ONLY_GREEN,
        {"conf": 1},
        {"masks": [{"points": EVERYWHERE}]},
        {"masks": [{"points": EVERYWHERE}], "adaptive": True},
        {**ONLY_GREEN, "adaptive": True},
    ],
    ids=["classes", "conf", "mask", "motion under a mask", "adaptive"],
)
def test_what_is_not_reported_is_blurred_all_the_same(spotter, walker, tmp_path, settings):
    results = list(Pipeline(walker, **spotter, **settings, blur="red", record=tmp_path / "out.mp4"))
    recorded = pictures_in(tmp_path / "out.mp4")
    assert [result.frame for result in results] == list(range(30)) and len(recorded) == 30
    assert not any("red" in result.detections.labels for result in results)
    assert_blurred(recorded)
    assert_blurred([picture for result in results for picture in (result.image, result.annotated())])


@pytest.mark.parametrize("track", [False, True])
@pytest.mark.parametrize("is_own", [False, True], ids=["file", "own frames"])
def test_a_step_sees_sharp_pixels_and_cannot_uncover_anything(spotter, walker, tmp_path, is_own, track):
    seen_by_step = []

    def step(result):
        seen_by_step.append(shows_red(result.image))
        result.image[:20, :20] = 255
        return result.detections[:0]

    frames = walk(8)
    source = {"sources": frames, "fps": 20} if is_own else {"sources": walker, "frames": 8}
    results = list(Pipeline(**source, **spotter, blur="red", step=step, track=track, record=tmp_path / "out.mp4"))
    recorded = pictures_in(tmp_path / "out.mp4")
    assert all(seen_by_step[4:]) and all(picture[:16, :16].min() > 200 for picture in recorded)
    assert_blurred(recorded + [result.image for result in results])
    assert all(map(shows_red, frames)), "the program's arrays are left alone"


def test_detections_tracks_and_events_stay_the_same(spotter, walker):
    def outcome(**blur):
        results = list(Pipeline(walker, **spotter, track=True, start_time="2027-01-01T00:00", **blur))
        events = [{**event, "id": None} for result in results for event in result.events]
        return [result.to_dict() for result in results], events

    lines, events = outcome()
    assert events and outcome(blur="red") == (lines, events)


def test_weak_and_missed_detections_are_blurred(spotter, walker, monkeypatch, tmp_path):
    real = DetectionStages._infer

    def infer_weakly(stages, frames):
        real(stages, frames)
        for frame in frames:  # by the frame's number, since engines work on several frames side by side
            frame.candidates[:, 4] *= 0.1 if frame.index % 4 == 3 else 0

    monkeypatch.setattr(DetectionStages, "_infer", infer_weakly)
    results = list(Pipeline(walker, **spotter, blur="red", record=tmp_path / "out.mp4", frames=28))
    assert not any(len(result.detections) for result in results)
    assert_blurred(pictures_in(tmp_path / "out.mp4"))


def test_a_frame_with_more_candidates_than_the_engine_returns_is_blurred_whole(spotter, walker, monkeypatch):
    change_answers(monkeypatch, lambda number, answer: Candidates(answer.rows[:0], 0.9))
    monkeypatch.setattr("lookonce_engines.inference.pool.EnginePool._grow_past", lambda *_: False)
    (result,) = Pipeline(walker, **spotter, blur="red", frames=1)
    assert not shows_ground(result.image)


@pytest.fixture
def tiled(spotter, walker):
    """Settings with tiles. Their engines are built, so that a run uses them for nothing but its frames."""
    settings = {**spotter, "tiles": True, "frames": 1}
    list(Pipeline(walker, **settings))
    return settings


def test_a_frame_with_one_tile_that_has_too_many_candidates_is_blurred_whole(tiled, walker, monkeypatch):
    change_answers(monkeypatch, lambda number, answer: Candidates(answer.rows[:0], 0.9) if number == 1 else answer)
    monkeypatch.setattr("lookonce_engines.inference.pool.EnginePool._grow_past", lambda *_: False)
    (result,) = Pipeline(walker, **tiled, blur="red")
    assert not shows_ground(result.image)


def test_blurring_runs_no_tiles_of_its_own(tiled, walker, monkeypatch):
    runs = []
    change_answers(monkeypatch, lambda number, answer: runs.append(number) or answer)
    list(Pipeline(walker, **tiled))
    without_blur = len(runs)
    list(Pipeline(walker, **tiled, blur="red"))
    assert without_blur > 1 and len(runs) == 2 * without_blur


def test_a_video_s_waiting_frames_are_bounded(spotter, walker, monkeypatch):
    monkeypatch.setattr(gate, "_MOST_WAITING_PIXELS", 3 * 320 * 240)
    real = gate.BlurGate.pass_on
    waiting = []

    def counting(self, items):
        ready = real(self, items)
        waiting.append(len(items) - len(ready))
        return ready

    monkeypatch.setattr(gate.BlurGate, "pass_on", counting)
    list(Pipeline(walker, **spotter, blur="red"))
    assert max(np.cumsum(waiting)) == 3 and sum(waiting) == 0


def test_nothing_is_kept_of_a_video_that_has_ended(spotter, walker):
    pipeline = Pipeline(walker, **spotter, blur="red", frames=2)
    assert len(list(pipeline)) == 2
    assert not pipeline._run._parts.blur._timelines


@pytest.mark.parametrize("tiles", [False, True])
def test_pictures_are_blurred(spotter, tmp_path, tiles):
    cv2.imwrite(tmp_path / "in.png", patterned_scene((100, 60)))
    list(Pipeline(tmp_path / "in.png", **spotter, **ONLY_GREEN, blur="red", tiles=tiles, record=tmp_path / "out.png"))
    assert_blurred([cv2.imread(tmp_path / "out.png")])


def test_held_frames_stay_held_and_are_blurred_when_they_are_read(spotter, tmp_path):
    video = write_camera_video(tmp_path / "quiet.mp4", [patterned_scene((100, 60))] * 150)
    results = list(Pipeline(video, **spotter, **ONLY_GREEN, blur="red", adaptive=True))
    held = [result for result in results if result._picture.is_held]
    assert len(held) > 10
    assert_blurred([result.image for result in held[::5]])


def test_a_camera_s_recording_is_blurred_while_the_engine_fails(spotter, walker, monkeypatch, tmp_path):
    def fail_after_the_first(number, answer):
        if number:
            raise OSError("planted")
        return answer

    pipeline = Pipeline(f"replay:{walker}", **spotter, **ONLY_GREEN, blur="red", record=tmp_path / "out.mp4")
    change_answers(monkeypatch, fail_after_the_first)

    def recorded_frames():
        counts = watch.camera(f"replay:{walker}")
        return counts["captured"] - counts["unrecorded"]

    with pytest.raises(RunError, match="planted"), Watch(pipeline) as watch:
        wait_until(lambda: watch.results)
        enough = recorded_frames() + 20
        wait_until(lambda: recorded_frames() >= enough)
    recorded = pictures_in(tmp_path / "out.mp4")
    assert len(recorded) >= 20
    assert_blurred(recorded)


def test_every_output_of_a_camera_with_a_sub_stream_is_blurred(spotter, tmp_path, monkeypatch):
    """It is examined a few times a second, and would by default be recorded as a copy. The other camera has no blur."""
    main = camera_clip(tmp_path / "main.mp4", walk(30, width=640, height=480))
    small = camera_clip(tmp_path / "small.mp4", walk(30))
    cameras = [
        {"name": "gate", "url": f"replay:{main}", "detect_url": f"replay:{small}", "blur": "red", "rate": 5},
        {"name": "yard", "url": f"replay:{small}", "rate": 2},
    ]
    for_receivers = []
    monkeypatch.setattr("lookonce.sinks.events.as_jpeg", lambda bgr: for_receivers.append(bgr) or b"")
    outputs = {key: tmp_path / key for key in ("record", "clips", "corrections", "queue", "events")}
    alerts = [{"name": "any", "sources": ["gate"], "moving": False}]
    pipeline = Pipeline(cameras, **spotter, **ONLY_GREEN, **outputs, alerts=alerts, web=0, segment=1, post_roll=0)

    def has_a_result_in_a_finished_segment():
        *finished, _ = sorted(tmp_path.glob("record/gate/*.mp4")) or [None]
        logs = (path.with_suffix(".jsonl") for path in finished)
        return any(log.exists() and log.stat().st_size for log in logs)

    with Served(pipeline) as served:
        card = wait_until(lambda: served.api("visits", source="gate", type="enter")["visits"])[0]
        assert served.post("corrections", {"id": card["picture"]})[0] == 200
        stretch = {"source": "gate", "since": card["at"] - 5, "until": card["at"] + 60}
        wait_until(lambda: for_receivers and has_a_result_in_a_finished_segment())
        download = served.get(f"/api/download?{urlencode(stretch)}").read()
        jpegs = [served.get(f"/api/still?source=gate{boxes}").read() for boxes in ("", "&boxes=1")]
        jpegs.append(wait_until(lambda: pipeline._run.outputs.view.previews(["gate"]))["gate"])
    with av.open(io.BytesIO(download)) as container:
        assert_blurred([frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)])
    for role in ("record", "clips"):
        assert_blurred([picture for path in tmp_path.glob(f"{role}/gate/*.mp4") for picture in pictures_in(path)])
    stored = [*tmp_path.glob("clips/gate/*.jpg"), *tmp_path.glob("corrections/gate/*.jpg")]
    assert len(stored) >= 3
    jpegs += [path.read_bytes() for path in stored]
    assert_blurred([cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in jpegs] + for_receivers)
    assert_blurred([result.image for result in served.of("gate")])
    assert all(shows_red(result.image) for result in served.of("yard"))


def test_the_scene_memory_of_a_blurred_camera_has_no_picture(spotter, walker, tmp_path, monkeypatch):
    monkeypatch.setattr("lookonce.analytics.tracker.MultiTracker.is_opening", False)
    cameras = [{"name": "gate", "url": f"replay:{walker}"}, {"name": "yard", "url": f"replay:{walker}", "blur": False}]
    list(Pipeline(cameras, **spotter, blur="red", events=tmp_path / "events", queue=tmp_path / "state", frames=2))
    memories = [json.loads(path.read_text()) for path in tmp_path.glob("state/**/scene*.json")]
    assert sorted(memory["background"] is None for memory in memories) == [False, True]


def test_a_copy_an_unknown_class_and_a_class_s_number_are_refused(spotter, walker, tmp_path):
    blurred_camera = {"url": f"replay:{walker}", "blur": "red"}
    for source, settings in ((f"replay:{walker}", {"blur": "red"}), (blurred_camera, {})):
        with pytest.raises(InputError, match="Leave `record_mode` out"):
            Pipeline(source, **spotter, **settings, record=tmp_path, record_mode="copy")
    for source, settings in ((walker, {"blur": "redd"}), ({**blurred_camera, "blur": "redd"}, {})):
        with pytest.raises(InputError, match="no class 'redd'"):
            Pipeline(source, **spotter, **settings)
    with pytest.raises(InputError, match=r"`blur` takes names.* Here 0 is 'red'"):
        Pipeline(walker, **spotter, blur=0)


def test_a_run_that_only_blurs_does_not_say_that_it_found_nothing(spotter, walker, tmp_path):
    done = lookonce_here("run", walker, **spotter, blur="red", conf=1, record=tmp_path / "plain.mp4")
    assert "Found nothing" not in done.stderr
    assert_blurred(pictures_in(tmp_path / "plain.mp4"))


def test_an_archive_says_that_it_keeps_recordings_which_may_be_sharp(walker, tmp_path, caplog):
    settings = RunSettings.combine({"sources": walker, "record": tmp_path, "blur": "red"})
    Archive(settings)
    assert not caplog.text
    (tmp_path / walker.name).touch()
    Archive(settings)
    assert "blurred or not: 1" in caplog.text
