"""Events when results are seconds apart, as with a low --rate or many cameras on a slow model."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scripted_objects import CAR, DOWNWARDS, RIGHT_HALF, followed, thing

pytestmark = pytest.mark.quick

GAPS = [1.5, 2, 5, 10]


def times_of(count, gap):
    return [gap * n for n in range(count)]


def kinds(events):
    return [event["type"] for event in events]


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("score", [0.9, 0.65])
def test_one_who_stands_enters_dwells_and_leaves_once(gap, score):
    scenes = [[thing(700 + 3 * (n % 2), score=score)] for n in range(6)] + [[]] * 5
    frames, _ = followed(scenes, times_of(11, gap), zones=[{**RIGHT_HALF, "dwell": 2 * gap}])
    events = [event for frame in frames for event in frame.events]
    assert kinds(events) == ["enter", "dwell", "leave"] and {event["track"] for event in events} == {1}


@settings(max_examples=30)
@given(st.lists(st.floats(1.5, 10), min_size=2, max_size=6), st.sampled_from([0.9, 0.65, 0.4]))
def test_one_who_walks_keeps_an_id_and_crosses_whatever_the_gaps(gaps, score):
    times = np.cumsum([0, *gaps]).tolist()
    scenes = [[thing(200 + 600 * time / times[-1], score=score)] for time in times]
    _, events = followed(scenes, times, zones=[RIGHT_HALF], lines=[DOWNWARDS])
    assert sorted(kinds(events)) == ["cross", "enter", "leave"] and {event["track"] for event in events} == {1}


@pytest.mark.parametrize("gap", GAPS)
def test_each_crossing_of_one_who_paces_is_counted(gap):
    scenes = [[thing(x)] for x in (440, 560, 440, 560)]
    _, events = followed(scenes, times_of(4, gap), lines=[DOWNWARDS])
    assert [event["direction"] for event in events] == ["east", "west", "east"]


@pytest.mark.parametrize("times", [times_of(5, 1.5), times_of(5, 10), [0, 0.1, 0.2, 6, 6.1]])
@pytest.mark.parametrize("seen_in", [0, 2, 3])
def test_a_sure_object_in_a_single_result_beside_a_long_gap_is_not_lost(times, seen_in):
    scenes = [[thing(700)] if n == seen_in else [] for n in range(5)]
    _, events = followed(scenes, times)
    if times[1] == 0.1 and seen_in == 0:  # the next results showed it to be a flicker
        assert not events
    else:
        assert kinds(events) == ["enter", "leave"] and events[0]["time"] == times[seen_in]


@pytest.mark.parametrize("gap", GAPS)
def test_those_who_stand_keep_their_ids_while_another_walks_by(gap):
    scenes = [[thing(300), thing(420), thing(700), thing(100 + 160 * n, 560)] for n in range(6)]
    frames, _ = followed(scenes, times_of(6, gap))
    assert {tuple(frame.detections.tracks) for frame in frames[1:]} == {(1, 2, 3, 4)}


@pytest.mark.parametrize("gap", GAPS)
def test_a_car_does_not_take_over_from_a_person_and_a_post_raises_nothing(gap):
    post = thing(900, 900, score=0.4)
    scenes = [[thing(400), post]] * 3 + [[thing(600, label=CAR), post]] * 3
    _, events = followed(scenes, times_of(6, gap), zones=[RIGHT_HALF], lines=[DOWNWARDS])
    assert Counter((event["type"], event["label"]) for event in events) == {("enter", "car"): 1, ("leave", "car"): 1}
