"""Ids and labels."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from lookonce.analytics.analyzer import with_weak_detections
from lookonce.analytics.appearance import colour_histograms
from lookonce.analytics.nearness import near_pairs
from lookonce.analytics.pairing import cheapest_pairs
from lookonce.analytics.tracker import MultiTracker
from lookonce.media.arrays import ArrayPicture
from lookonce.media.yuv import BT709, ColourSpace, Orientation, YuvPicture
from lookonce_engines.core.geometry import Size
from lookonce_engines.inference.nms import Selection
from support.scripted_objects import CAR, NAMES, PERSON, TRUCK, Prop, ScriptedCamera, detections_of, texture, thing

RED = (0.2, 0.2, 1)
BLUE = (1, 0.2, 0.2)


def tracked(scenes, times=None):
    """Return each frame's detections from a tracker that gets no pictures."""
    tracker = MultiTracker(conf=0.25)
    times = times or [index / 10 for index in range(len(scenes))]
    return [tracker.update(detections_of(things), time) for things, time in zip(scenes, times, strict=True)]


def ids(found):
    return found.tracks.tolist()


@settings(max_examples=25)
@given(st.lists(st.integers(1, 12), min_size=12, max_size=12))
def test_two_who_pass_each_other_keep_their_ids_whichever_frames_are_dropped(gaps):
    times = (np.cumsum([0, 1, 1, 1, *gaps]) / 20).tolist()
    results = tracked([[thing(100 + 100 * t), thing(600 - 70 * t, 520)] for t in times], times)
    assert {tuple(found.tracks) for found in results[1:]} == {(1, 2)}


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 999))
def test_pairing_agrees_with_a_table_of_all_against_all(count, others, seed):
    random = np.random.default_rng(seed)
    points = random.random((count, 2))
    reaches = random.random(count) / 4
    found = random.random((others, 2))
    distances = np.abs(points[:, None] - found).max(axis=2)
    rows, columns = near_pairs(points, reaches, found)
    assert sorted(zip(rows, columns, strict=True)) == [*map(tuple, np.argwhere(distances <= reaches[:, None]))]
    savings = np.where(distances <= reaches[:, None], 0.3 - distances, 0)
    chosen = cheapest_pairs(rows, columns, distances[rows, columns] - 1, unpaired=0.3 - 1)  # costs may be negative
    assert savings[chosen].sum() == pytest.approx(savings[linear_sum_assignment(-savings)].sum())


@pytest.mark.quick
@pytest.mark.parametrize("speed", [0, 4, 10])
def test_an_id_outlasts_five_seconds_out_of_sight_but_not_ten(speed):
    is_seen = [True] * 20 + [False] * 50 + [True] * 10 + [False] * 100 + [True] * 2
    results = tracked([[thing(100 + speed * n)] if seen else [] for n, seen in enumerate(is_seen)])
    assert [ids(results[n]) for n in (0, 19, 70, -1)] == [[-1], [1], [1], [2]]


@pytest.mark.quick
def test_someone_who_stops_while_hidden_keeps_their_id():
    results = tracked([[thing(100 + 10 * n)] for n in range(20)] + [[]] * 50 + [[thing(295)]])
    assert ids(results[-1]) == [1]


@pytest.mark.quick
def test_a_faint_person_gets_an_id_only_by_travelling_and_a_faint_car_by_persisting():
    scenes = [[thing(50, score=0.4), thing(200 + 10 * n, score=0.4), thing(800, 300, CAR, 0.3)] for n in range(40)]
    results = tracked(scenes)
    assert ids(results[19]) == [-1, 1, -1]
    assert ids(results[-1]) == [-1, 1, 2]


@pytest.mark.quick
def test_a_fair_box_that_stays_gets_an_id():
    assert ids(tracked([[thing(50, score=0.65), thing(500, score=0.5)]] * 3)[-1]) == [1, -1]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("offset", "second", "count"), [(1, TRUCK, 1), (14, TRUCK, 1), (1, PERSON, 1), (14, PERSON, 2)]
)
def test_an_object_boxed_as_two_classes_is_one_track(offset, second, count):
    results = tracked(
        [[thing(10 * n, label=CAR), thing(10 * n + offset, label=second, score=0.8)] for n in range(5, 25)]
    )
    assert ids(results[-1]) == list(range(1, count + 1))


@pytest.mark.quick
def test_the_label_is_a_vote_over_the_track_s_life():
    labels = [(TRUCK, 0.75)] * 2 + [(CAR, 0.9)] * 10 + [(PERSON, 0.95)] * 5
    results = tracked([[thing(100 + 10 * n, label=label, score=score)] for n, (label, score) in enumerate(labels)])
    assert {found.tracks[0] for found in results[1:]} == {1}
    assert {found.labels[0] for found in results[3:]} == {"car"}


@pytest.mark.quick
def test_a_weak_detection_appears_only_while_it_bridges_a_track():
    scores = [0.9] * 5 + [0.2] * 2 + [0.9] + [0.2] * 10
    results = tracked([[thing(100 + 10 * n, score=score), thing(700, score=0.2)] for n, score in enumerate(scores)])
    assert [ids(results[n]) for n in (0, 5, 6, 7, -1)] == [[-1], [1], [1], [1], []]


@pytest.mark.quick
@pytest.mark.parametrize(("conf", "lowest"), [(0.25, 0.15), (0.5, 0.3), (0.12, 0.1), (0.02, 0.02)])
def test_weak_detections_reach_a_little_below_the_threshold(conf, lowest):
    assert with_weak_detections(Selection(NAMES, conf, 0.45)).conf == pytest.approx(lowest)


@pytest.mark.quick
def test_two_who_meet_out_of_sight_and_turn_back_are_told_apart_by_their_colours():
    def pair(distance):
        return [
            Prop(160 - distance, label=PERSON, size=(20, 50), tint=RED),
            Prop(160 + distance, label=PERSON, size=(20, 50), tint=BLUE),
        ]

    camera = ScriptedCamera()
    camera.show(3, lambda t: pair(60 - 15 * t))
    camera.show(2)
    camera.show(2, lambda t: pair(15 + 15 * t))
    assert ids(camera.detections) == [1, 2]


@pytest.mark.quick
def test_a_walker_keeps_their_id_when_a_lamp_changes_every_colour():
    camera = ScriptedCamera()
    camera.show(2, lambda t: [Prop(40 + 30 * t, label=PERSON, tint=RED)])
    camera.show(2, lambda t: [Prop(100 + 30 * t, label=PERSON, tint=RED)], light=0.25)
    assert camera.story == [("enter", 1)]


@pytest.mark.quick
def test_someone_who_walks_out_of_the_picture_leaves_sooner_than_someone_hidden():
    camera = ScriptedCamera()
    camera.show(2, lambda t: [Prop(228 + 40 * t), Prop(60 + 40 * t, 80, look=2)])
    camera.show(2)
    assert camera.story == [("enter", 1), ("enter", 2), ("leave", 1)]


@pytest.mark.quick
def test_someone_who_is_boxed_as_something_else_while_half_out_of_the_picture_leaves_as_soon():
    tracker = MultiTracker(conf=0.25)
    tracker.background.size = Size(640, 600)
    walking = [[thing(615 - 4 * steps)] for steps in range(30, -1, -1)]
    half_out = [[(left, 435, 638, 500, 0.3, CAR)] for left in (606, 605)]  # these two boxes seem to move inwards
    for index, things in enumerate([*walking, *half_out, *[[]] * 25]):
        found = tracker.update(detections_of(things), index / 25)
        if index == len(walking) + 1:
            assert ids(found) == [1]
    assert not tracker.alive


@pytest.mark.quick
@pytest.mark.parametrize("steps", [(True, False, False), (False, True, False), (True, False, True), (True, True, True)])
def test_colours_are_read_from_the_right_place_of_a_turned_frame(steps):
    orientation = Orientation(*steps)
    planes = tuple(texture(seed, 160, 120)[..., 0].copy() for seed in range(3))
    turned = YuvPicture(planes, ColourSpace(), orientation, 1.0)
    upright = YuvPicture(tuple(map(orientation.upright, planes)), ColourSpace(), Orientation(), 1.0)
    boxes = np.float32([[10.3, 20.3, 50.3, 100.3]])
    assert colour_histograms(turned, boxes)[0] @ colour_histograms(upright, boxes)[0] > 0.99


@pytest.mark.quick
@pytest.mark.parametrize("colours", [ColourSpace(), ColourSpace(BT709), ColourSpace(full_range=True)])
def test_a_decoded_frame_has_the_same_colours_as_its_bgr_image(colours):
    luma = cv2.equalizeHist(texture(0, 160, 120)[..., 0])  # partly beyond black and white, as a saturated camera's is
    chroma = (96 + texture(seed, 160, 120)[..., 0] // 4 for seed in (1, 2))
    decoded = YuvPicture((luma, *chroma), colours, Orientation(), 1.0)
    boxes = np.float32([[10, 20, 50, 100], [80, 10, 150, 110]])
    assert (colour_histograms(decoded, boxes) == colour_histograms(ArrayPicture(decoded.bgr()), boxes)).all()


@pytest.mark.quick
def test_someone_whose_colours_are_wrong_as_they_come_from_behind_a_sign_gets_no_second_id():
    def walker(seconds):
        tint = BLUE if 3 <= seconds < 3.3 else RED
        return [] if 2 <= seconds < 3 else [Prop(40 + 30 * seconds, label=PERSON, size=(20, 50), tint=tint)]

    camera = ScriptedCamera()
    camera.show(5, walker)
    assert camera.story == [("enter", 1)]


@pytest.mark.quick
@pytest.mark.parametrize(("frames", "highest_id"), [(3, 1), (5, 2)])
def test_a_second_box_beside_a_walker_gets_an_id_only_if_it_lasts(frames, highest_id):
    scenes = [[thing(100 + 10 * n)] for n in range(30)]
    for n in range(10, 10 + frames):
        scenes[n].append(thing(125 + 10 * n, score=0.8))
    assert max(max(ids(found)) for found in tracked(scenes)) == highest_id
