"""Which parts of a frame are blurred, given what the network has found in it and around it."""

import av
import numpy as np
import pytest

from lookonce.analytics.blur.changes import thumbnail_of
from lookonce.analytics.blur.timeline import BlurTimeline
from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import NO_FILE, BlurTargets, Frame, Origin
from lookonce.media.sub_stream import SubStreamPicture
from lookonce_engines.core.pictures import StillPicture
from support.blurring import RED_SIZE, patterned_scene, shows_ground, shows_red

pytestmark = pytest.mark.quick

VIDEO = Origin("gate", NO_FILE, NO_FILE, is_video=True)
HERE = (100, 60)


def frame_at(time, red_at=HERE, origin=VIDEO, **size):
    return Frame(None, origin, 0, StillPicture(patterned_scene(red_at, **size)), time)


def examine(timeline, time, red_at=HERE, sureness=None, **more):
    """Add a frame in which the red patch is found, or without a `sureness`, missed."""
    frame = frame_at(time, red_at, **more)
    boxes = np.float32([[*red_at, *np.add(red_at, RED_SIZE)]] if sureness else []).reshape(-1, 4)
    frame.blur_targets = BlurTargets(boxes, np.full(len(boxes), sureness, np.float32), thumbnail_of(frame.picture))
    timeline.add(frame, frame.blur_targets)
    return frame


def seen(timeline, frame):
    """Say whether the red patch and the ground can be made out."""
    pixels = timeline.picture_of(frame).bgr()
    return shows_red(pixels), shows_ground(pixels)


def test_a_frame_that_no_fresh_result_covers_is_blurred_whole():
    timeline = BlurTimeline()
    assert seen(timeline, frame_at(0)) == (False, False)
    examine(timeline, 1, sureness=2)
    assert seen(timeline, frame_at(2)) == (False, True)
    for uncovered in (frame_at(0.9), frame_at(40), frame_at(2, width=640, height=480)):
        assert seen(timeline, uncovered) == (False, False)


def test_whoever_comes_after_the_last_result_is_blurred_as_a_change():
    timeline = BlurTimeline()
    examine(timeline, 0, red_at=None)
    assert seen(timeline, frame_at(0.04)) == seen(timeline, frame_at(15)) == (False, True)


def test_between_two_close_results_only_changes_near_an_object_are_blurred():
    timeline = BlurTimeline()
    examine(timeline, 0, (0, 20), sureness=2)
    examine(timeline, 0.3, (250, 20), sureness=2)
    assert seen(timeline, frame_at(0.15, (125, 20))) == (False, True)
    other = BlurTimeline()
    for time in (0, 0.3):
        examine(other, time, red_at=None)
    assert seen(other, frame_at(0.15)) == (True, True), "a car stays sharp while people are blurred"


@pytest.mark.parametrize(
    ("sureness", "found_for", "blurred_for"), [(0.5, 0.1, 0.4), (2, 0.1, 1.5), (2, 4.1, 4), (2, 12, 10)]
)
def test_an_object_stays_blurred_through_misses_for_as_long_as_it_has_earned(sureness, found_for, blurred_for):
    timeline = BlurTimeline()
    times = np.arange(0, found_for, 0.25)
    for time in times:
        examine(timeline, time, sureness=sureness)
    for missed_for in np.arange(0.25, blurred_for + 0.6, 0.25):
        frame = examine(timeline, times[-1] + missed_for)
        if blurred_for - 0.3 < missed_for <= blurred_for:
            assert seen(timeline, frame) == (False, True)
    assert seen(timeline, frame) == (True, True)


def test_one_miss_uncovers_nobody_however_seldom_the_network_runs():
    timeline = BlurTimeline()
    examine(timeline, 0, sureness=2)
    assert seen(timeline, examine(timeline, 20)) == (False, True)


def test_a_missed_object_is_followed_at_its_speed():
    timeline = BlurTimeline()
    for index in range(14):
        frame = examine(timeline, index / 10, (15 * index, 60), sureness=2 if index < 10 else None)
    assert seen(timeline, frame) == (False, True)


def test_an_object_is_blurred_for_half_a_second_before_it_is_found():
    timeline = BlurTimeline()
    frames = [examine(timeline, index / 8, sureness=2 if index == 6 else None) for index in range(7)]
    assert [seen(timeline, frame)[0] for frame in frames] == [True] * 2 + [False] * 5


def test_one_picture_of_a_folder_says_nothing_about_the_next():
    timeline = BlurTimeline()
    pictures = Origin("a.jpg", NO_FILE, NO_FILE, is_video=False)
    assert seen(timeline, examine(timeline, 0, sureness=2, origin=pictures)) == (False, True)
    assert seen(timeline, examine(timeline, 0, origin=pictures)) == (True, True)


def test_someone_who_is_only_in_the_main_stream_s_picture_is_blurred():
    small = as_yuv(patterned_scene(None, 160, 120))
    main = as_yuv(patterned_scene(HERE))
    frame = Frame(None, VIDEO, 0, SubStreamPicture(small, main.size, 1))
    frame.picture.pair_with(main)
    frame.blur_targets = BlurTargets(
        np.zeros((0, 4), "f4"), np.zeros(0, "f4"), thumbnail_of(small), is_of_sub_stream=True
    )
    timeline = BlurTimeline()
    timeline.add(frame, frame.blur_targets)
    assert shows_red(frame.picture.bgr())
    assert seen(timeline, frame) == (False, True)


def as_yuv(bgr):
    return FrameReader(pixel_aspect=1).picture(av.VideoFrame.from_ndarray(bgr, "bgr24").reformat(format="yuv420p"))
