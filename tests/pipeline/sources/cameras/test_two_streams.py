"""A camera with a `detect_url`: its sub-stream is examined, and its main stream gives the size and the pictures."""

import json
import math
import time

import cv2
import numpy as np
import pytest

from lookonce import InputError, Pipeline
from lookonce.media.sub_stream import PicturePairing
from lookonce.media.yuv import ColourSpace, Orientation, YuvPicture
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.connection.timing import LiveClock
from support.rig import RATE, Watch, camera_clip, wait_until
from support.videos import assert_scene, decoded, scene


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The two streams, of different shapes. Only the main one has a white square, which moves 8 pixels a frame."""
    folder = tmp_path_factory.mktemp("streams")
    pictures = [scene(640, 360) for _ in range(2 * RATE)]
    for index, picture in enumerate(pictures):
        picture[:16, 8 * index : 8 * index + 8] = 255
    return camera_clip(folder / "main.mp4", pictures), camera_clip(folder / "sub.mp4", [scene(176, 144)] * 2 * RATE)


def main_frame_in(image):
    """Return the number of the main stream's frame that a picture shows, or None if it is the sub-stream's."""
    is_white = image[8, 4::8, 0] > 200
    return int(is_white.argmax()) if is_white.any() else None


def test_boxes_times_pictures_and_the_recording_are_the_main_stream_s(spotter, clips, tmp_path):
    camera = {"url": f"replay:{clips[0]}", "detect_url": f"replay:{clips[1]}", "name": "gate"}
    outputs = {"record": tmp_path / "out", "clips": tmp_path / "clips"}
    pipeline = Pipeline(camera, **spotter, **outputs, frames=30, duration=60)
    results = [result for result in pipeline if not result.is_repeat]
    for result in results:
        assert (result.width, result.height, result.image.shape) == (640, 360, (360, 640, 3))
        assert_scene(result.detections, 640, 360, tolerance=0.03)
    assert sum(result._picture._main.is_held for result in results[:-3]) == 0  # reading `image` has decoded them

    (segment,) = tmp_path.glob("out/gate/*.mp4")
    recorded = decoded(segment)
    assert np.array_equal(recorded[12].to_ndarray(), decoded(clips[0])[12].to_ndarray())
    positions = {line["frame"]: line["position"] for line in map(json.loads, segment.with_suffix(".jsonl").open())}
    for result in results[2:-3]:
        frames_apart = main_frame_in(result.image) - positions[result.frame] * RATE
        assert abs(math.remainder(frames_apart, 2 * RATE)) <= 0.51  # the clip loops
    snapshot = cv2.imread(str(next(tmp_path.glob("clips/gate/*.jpg"))))
    assert snapshot.shape == (360, 640, 3)
    assert main_frame_in(snapshot) is not None


def test_either_stream_may_fail_alone(spotter, clips, new_server, short_waits, tmp_path):
    server = new_server()
    camera = {"url": server.publish(clips[0], "main"), "detect_url": server.publish(clips[1], "sub"), "name": "gate"}
    time.sleep(0.5)
    pipeline = Pipeline(camera, **spotter, record=tmp_path, track=True, rate=5)

    def states():
        return [part["state"] for part in pipeline.stats["health"] if part["kind"] in ("camera", "stream")]

    def newest_when(*wanted):
        wait_until(lambda: states() == list(wanted))
        return watch.wait_for("gate", 4)[-1]

    with Watch(pipeline) as watch:
        assert newest_when("up", "up", "up")._picture.sharpest().pts  # a held picture
        first = len(watch.results)
        server.unpublish("sub")
        assert main_frame_in(newest_when("up", "up", "down").image) is not None
        server.publish(clips[1], "sub")
        newest_when("up", "up", "up")
        assert len(list(tmp_path.glob("gate/*.mp4"))) == 1
        server.unpublish("main")
        assert main_frame_in(newest_when("up", "down", "up").image) is None
        results = watch.results[first:]
        server.unpublish("sub")
        wait_until(lambda: states() == ["down"] * 3)
        wait_until(lambda: any(event["type"] == "camera_down" for event in watch.results[-1].events))
    assert {(result.width, result.height) for result in results} == {(640, 360)}
    assert min(np.diff([result.time for result in results])) > 0
    assert not [event for result in results for event in result.events if event["type"].startswith("camera")]


def picture(size):
    return YuvPicture((np.zeros((size, size), np.uint8),) * 3, ColourSpace(), Orientation(), 1)


@pytest.mark.quick
@pytest.mark.parametrize("main_is_late_by", [-0.2, 0, 0.6])
def test_pictures_are_paired_by_time_whichever_comes_first(main_is_late_by):
    pairing = PicturePairing()
    mains = [picture(8) for _ in range(75)]
    arrivals = [(n / 25 + main_is_late_by, "main", n) for n in range(75)] + [(n / 5, "sub", n) for n in range(4, 12)]
    paired = {}
    for _, stream, number in sorted(arrivals):
        if stream == "main":
            pairing.add_main(mains[number], number / 25)
        else:
            paired[number] = pairing.paired(picture(2), number / 5 + 0.01)
    assert all(each.sharpest() is mains[5 * number] for number, each in paired.items())


@pytest.mark.quick
def test_two_clocks_agree_despite_a_burst_jitter_and_drift():
    chance = np.random.default_rng(0)
    main = LiveClock(zero_at=0)
    sub = LiveClock(zero_at=0)
    for moment in np.arange(0, 600, 0.04):
        # The main stream begins with two seconds from a cache, and its clock runs slow.
        on_main = main.time_of(5000 + 0.999 * moment, max(2, moment) + chance.exponential(0.01))
        on_sub = sub.time_of(70 + moment, moment + chance.exponential(0.01))
        assert moment < 2 or on_sub + sub.lag - main.lag == pytest.approx(on_main, abs=0.02)


@pytest.mark.quick
def test_the_sub_stream_shares_the_login_and_its_mistakes_repeat_no_secret(tmp_path):
    config = tmp_path / "run.yaml"
    camera = {"url": "rtsp://127.0.0.1/main", "detect_url": "rtsp://127.0.0.1/sub", "user": "me", "password": "hunter2"}
    config.write_text(json.dumps({"sources": [camera, {"url": "replay:a.mp4", "detect_url": "replay:b.mp4"}]}))
    network, replay = RunSettings.combine({}, config).cameras
    assert network.sub_stream.address.target == "rtsp://me:hunter2@127.0.0.1/sub"
    assert replay.sub_stream.address.target == str(tmp_path / "b.mp4")
    for wrong in ("rtsp://127.0.0.1/main", "rtps://me:hunter2@127.0.0.1/sub", ""):
        with pytest.raises(InputError, match="has a `detect_url` that") as caught:
            RunSettings.combine({"sources": {**camera, "detect_url": wrong}})
        assert "hunter2" not in str(caught.value)
