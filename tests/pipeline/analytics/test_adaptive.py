"""The motion gate, and the results that --adaptive gives between the network's looks."""

import gc

import cv2
import numpy as np
import pytest

from lookonce import Pipeline
from lookonce.analytics.optical_flow import move_with_flow
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Size
from support import scoring
from support.rig import camera_clip
from support.videos import assert_scene, scene, write_video


def noisy(picture, seed):
    return (picture + np.random.default_rng(seed).normal(0, 6, picture.shape)).clip(0, 255).astype(np.uint8)


def measured(results):
    return [result.frame for result in results if result.measured]


def test_a_still_scene_is_examined_once_a_second_and_something_new_at_once(spotter, tmp_path):
    pictures = [np.full_like(scene(), 110)] * 14 + [scene()] * 26
    video = write_video(tmp_path / "v.mp4", [noisy(picture, seed) for seed, picture in enumerate(pictures)])
    pipeline = Pipeline(video, **spotter, adaptive=True)
    results = list(pipeline)
    assert [result.frame for result in results] == list(range(40))
    assert measured(results) == [0, 10, 14, 24, 34]
    for result in results[14:]:
        assert_scene(result.detections, 320, 240)
    assert (pipeline.stats["frames"], pipeline.stats["inferred"]) == (40, 5)
    lines = [result.to_dict() for result in results[23:26]]
    assert [line["measured"] for line in lines] == [False, True, False]
    assert [line["detections"][0]["track"] is None for line in lines] == [True, False, False]


def test_motion_under_a_mask_is_ignored(spotter, tmp_path):
    pictures = [scene() for _ in range(20)]
    for picture in pictures[1::2]:
        picture[:30, :100] = 255
    video = write_video(tmp_path / "v.mp4", pictures)
    corner = {"points": [[0, 0], [0.4, 0], [0.4, 0.2], [0, 0.2]]}
    assert measured(Pipeline(video, **spotter, adaptive=True, masks=[corner])) == [0, 10]
    assert measured(Pipeline(video, **spotter, adaptive=True))[:3] == [0, 1, 4]


@pytest.mark.parametrize(("step", "least", "most"), [(1, 3, 10), (8, 25, 40)])
def test_the_faster_something_moves_for_its_size_the_more_often_it_is_examined(spotter, tmp_path, step, least, most):
    pictures = [np.full_like(scene(), 110) for _ in range(41)]
    for index, picture in enumerate(pictures[5:]):
        picture[100:124, step * index : step * index + 24] = 250
    video = write_video(tmp_path / "v.mp4", pictures, rate=25)
    assert least <= len(measured(Pipeline(video, **spotter, adaptive=True))) <= most


def test_boxes_move_with_the_pixels():
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (120, 160), np.uint8), (0, 0), 2)
    texture = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX)
    found = Detections(np.float32([[100, 80, 200, 180]]), np.float32([0.9]), np.int32([0]), ("a",))
    moved = move_with_flow(found, texture, np.roll(texture, (-2, 4), (0, 1)), Size(320, 240))
    np.testing.assert_allclose(moved.boxes, [[108, 76, 208, 176]], atol=0.5)


@pytest.mark.alone
def test_under_overload_every_frame_has_a_result_in_order_and_activity_comes_first(
    spotter, footage, slow_network, tmp_path
):
    moving = camera_clip(tmp_path / "moving.mp4", [np.roll(scene(), 40 * step, axis=1) for step in range(40)])
    cameras = [{"url": f"replay:{moving if n < 4 else footage}", "name": str(n)} for n in range(6)]
    pipeline = Pipeline(cameras, **spotter, adaptive=True, frames=100)
    slow_network(pipeline._run.plan.detector.engines.load((128, 128)).concurrency / 10)
    gc.collect()  # one in the run, of all that earlier tests loaded, would stop every camera for a while
    results = [result for result in pipeline if not result.is_repeat]
    for name in "012345":
        own = [result for result in results if result.source == name]
        assert [result.frame - own[0].frame for result in own] == list(range(100))
        assert max(np.diff(measured(own))) <= 30
    counts = pipeline.stats["cameras"]
    assert min(counts[name]["inferred"] for name in "0123") > max(counts[name]["inferred"] for name in "45")
    assert counts["0"]["postponed"] > 0


def test_a_lane_with_more_weight_gets_more_turns():
    turns = []
    scheduler = FrameScheduler(batches=1, batch_size=1, clock=lambda: len(turns) / 128)
    scheduler.add("busy", None)
    scheduler.add("quiet", None)
    for _ in range(40):
        scheduler.replace("busy", "busy", weight=4)
        scheduler.replace("quiet", "quiet")
        turns.append(scheduler.take(0))
        scheduler.release(turns[-1])
    assert turns.count("quiet") == 8


@pytest.mark.parametrize("adaptive", [False, True])
def test_people_in_a_real_video_are_followed_and_counted(data, adaptive):
    lines = [{"name": name, "points": points, "classes": "person"} for name, points in scoring.LINES.items()]
    log = []
    counted = 0
    for result in Pipeline(scoring.PETS.video, model=scoring.V4, precision="int8", lines=lines, adaptive=adaptive):
        log.append(result.to_dict())
        counted += sum(event["type"] == "cross" for event in result.events)
    truth = sum(sum(scoring.true_crossings(points).values()) for points in scoring.LINES.values())
    assert counted == pytest.approx(truth, rel=0.1)
    assert scoring.people_missed(log) == 0
    # ByteTrack has 81 and 75. One chance meeting moves IDF1 by several points, and CPUs round differently.
    mota, idf1 = scoring.mot_scores(scoring.PETS, scoring.tracked_people(log))
    assert mota >= (79 if adaptive else 81)
    assert idf1 >= 76


def test_cars_on_a_motorway_are_all_counted_in_time(data):
    line = {"name": "gantry", "points": [[0, 0.5], [1, 0.5]]}
    video = data / "videos/highway-540p.mp4"
    results = Pipeline(video, model=scoring.V4, precision="int8", lines=[line], adaptive=True, duration=5)
    crossings = [event for result in results for event in result.events]
    assert sorted(event["time"] for event in crossings) == pytest.approx([1.7, 1.7, 3.0, 4.1, 4.2], abs=0.3)
    assert {event["label"] for event in crossings} == {"car"}
