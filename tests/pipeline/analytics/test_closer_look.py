"""A red speck is a fraction of one of the spotter's cells in the whole picture, and fills several in a crop."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import Pipeline
from lookonce.analytics.closer_look.crops import CropPlanner
from lookonce.analytics.closer_look.follower import MOST_CROPS
from lookonce.media.frames import LiveFrame, Origin
from lookonce.runtime.models import make_detector
from lookonce.runtime.stages.small_objects import SmallObjectFinder
from lookonce.settings.camera import CameraOptions
from lookonce.settings.schema import DetectorSettings
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference.tiles import share_inside
from support.videos import write_video

pytestmark = pytest.mark.quick

RED = (0, 0, 255)
WHITE = (255, 255, 255)
GROUND = np.full((544, 960, 3), 110, np.uint8)
RATE = 10


def picture_with(*specks, colour=RED):
    picture = GROUND.copy()
    for left, top in specks:
        picture[top : top + 12, left : left + 12] = colour
    return picture


def walker_at(index):
    return 400 + 2 * index, 300


@pytest.fixture(scope="module")
def watch(spotter):
    """Gives pictures to the closer look as a camera's frames, and returns each one's crops and boxes."""
    detector = make_detector(DetectorSettings.combine(spotter), low_latency=False)

    def run(pictures, **options):
        finder = SmallObjectFinder()
        settings = CameraOptions(**options)
        crops = []
        boxes = []
        for index, pixels in enumerate(pictures):
            frame = LiveFrame(None, Origin("camera", Path(), Path(), True), index, StillPicture(pixels), index / RATE)
            frame.placement = detector.place(frame.picture)
            frame.detections = detector.detect(frame.picture)
            finder.add_to(frame, detector, settings, detector.selection.conf)
            crops.append(frame.crops)
            boxes.append(frame.detections.boxes)
        return crops, boxes

    yield run
    detector.engines.close()


def assert_on_speck(boxes, speck):
    assert len(boxes)
    np.testing.assert_allclose([*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0) - 12], speck * 2, atol=5)


def test_something_small_is_found_once_it_moves_and_then_in_every_frame(watch):
    crops, boxes = watch(picture_with(walker_at(index), (440, 290)) for index in range(12))
    assert crops == [0] * 5 + [1] * 7
    for index in range(5, 12):
        assert_on_speck(boxes[index], walker_at(index))  # and its neighbour, which never moves, is left out


def test_an_object_that_stops_keeps_its_box_at_almost_no_cost_until_it_has_gone(watch):
    stop = walker_at(10)
    pictures = [picture_with(walker_at(index)) for index in range(10)] + [picture_with(stop)] * 90 + [GROUND] * 40
    crops, boxes = watch(pictures)
    assert sum(crops[60:100]) == 0
    assert_on_speck(boxes[99], stop)
    assert not any(map(len, boxes[100:]))
    assert sum(crops[-10:]) == 0


@pytest.mark.parametrize(
    "options", [{"look_closer": False}, {"masks": [{"points": [[0.3, 0.3], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]]}]}]
)
def test_there_is_no_look_when_it_is_turned_off_or_under_a_mask(watch, options):
    crops, _ = watch((picture_with(walker_at(index)) for index in range(12)), **options)
    assert sum(crops) == 0


def test_snow_gets_few_looks_and_no_box(watch):
    random = np.random.default_rng(0)
    crops, boxes = watch(picture_with(*random.integers(0, 530, (40, 2)), colour=WHITE) for _ in range(60))
    assert 2 <= sum(crops) <= 2 + 0.1 * len(crops)
    assert not any(map(len, boxes))


def test_a_visitor_is_found_beside_something_that_always_moves(watch):
    def flag_and_visitor(index):
        picture = picture_with(walker_at(index - 30)) if index >= 30 else GROUND.copy()
        left = 100 + 3 * (index % 13)
        picture[100:130, left : left + 16] = WHITE
        return picture

    _, boxes = watch(map(flag_and_visitor, range(50)))
    assert_on_speck(boxes[49], walker_at(19))


def test_many_small_objects_cost_a_bounded_number_of_crops(watch):
    crops, _ = watch(picture_with(*((100 * n + 2 * index, 50 * n) for n in range(1, 9))) for index in range(25))
    assert max(crops) == MOST_CROPS


@given(st.lists(st.tuples(st.integers(0, 1850), st.integers(0, 1010), st.integers(8, 70)), min_size=1, max_size=8))
def test_crops_lie_in_the_picture_and_hold_their_boxes(objects):
    boxes = np.float32([(left, top, left + side / 2, top + side) for left, top, side in objects])
    crops = np.float32(CropPlanner(Size(1920, 1080), Size(512, 288), 1).crops_for(boxes, boxes[:0], len(boxes)))
    assert ((crops >= 0) & (crops <= (1920, 1080) * 2)).all()
    assert (share_inside(boxes[:, None], crops).max(axis=1) > 0.99).all()


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    pictures = [picture_with(walker_at(index)) for index in range(25)]
    return write_video(tmp_path_factory.mktemp("walk") / "walk.mp4", pictures, codec_options={"preset": "ultrafast"})


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_video_gets_the_closer_look_by_default(spotter, walk, adaptive):
    results = list(Pipeline(walk, **spotter, adaptive=adaptive))
    for result in results[12:]:
        assert result.measured
        assert_on_speck(result.detections.boxes, walker_at(result.frame))


def test_a_camera_under_adaptive_keeps_looking_at_what_its_gate_cannot_see(spotter, walk):
    results = list(Pipeline(f"replay:{walk}", **spotter, adaptive=True, frames=24))
    assert sum(result.measured and len(result.detections) > 0 for result in results) >= 6
