"""Zones, lines and masks, on boxes that are placed by hand."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookonce.settings.areas import Areas
from support.scripted_objects import CAR, DOWNWARDS, RIGHT_HALF, Prop, ScriptedCamera, followed, thing

LEFT_HALF = {"name": "street", "points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}


def walk(*stops, y=500):
    """Return the frames of someone who goes from stop to stop at 100 pixels a second."""
    xs = [x for start, end in pairwise(stops) for x in range(start, end, 10 * np.sign(end - start))]
    return [[thing(x, y)] for x in xs]


def kinds(events):
    return [event["type"] for event in events]


@pytest.mark.quick
def test_a_visit_is_one_enter_one_dwell_and_one_leave():
    _, events = followed(walk(405, 705, 205), zones=[{**RIGHT_HALF, "dwell": 2}])
    assert [(e["type"], e["time"], e["inside"], e.get("seconds")) for e in events] == [
        ("enter", 1.0, 1, None),
        ("dwell", 3.0, 1, 2.0),
        ("leave", 6.1, 0, 4.1),
    ]
    assert {(e["zone"], e["track"], e["label"], e["source"]) for e in events} == {("yard", 1, "person", "cam")}
    assert {(e["moved"], e["size"], e.get("reason")) for e in events} == {(True, 0.005, None)}


@settings(max_examples=10)
@given(st.lists(st.none() | st.integers(-9, 9), min_size=20, max_size=60), st.sampled_from([300, 700]))
def test_a_box_that_flickers_on_a_border_gives_one_event(jitter, then):
    jitter = [(offset or 0) if n % 5 == 0 else offset for n, offset in enumerate(jitter)]
    lingering = [[] if offset is None else [thing(500 + offset)] for offset in jitter]
    _, events = followed(walk(400, 540, 500) + lingering + walk(500, then), zones=[RIGHT_HALF])
    assert kinds(events) == ["enter", "leave"]
    _, events = followed(walk(400, 500) + lingering + walk(500, then), lines=[DOWNWARDS])
    assert kinds(events) == (["cross"] if then == 700 else [])


@pytest.mark.quick
def test_a_box_that_jumps_into_a_zone_for_a_moment_does_not_enter_it():
    scenes = [[thing(515 if n % 10 == 9 else 485)] for n in range(60)]
    assert followed(scenes, zones=[RIGHT_HALF])[1] == []


@pytest.mark.quick
def test_a_zone_narrower_than_the_margin_is_entered_too():
    strip = {"name": "step", "points": [[0.5, 0], [0.515, 0], [0.515, 1], [0.5, 1]]}
    _, events = followed([[thing(450 + 3 * n)] for n in range(50)], zones=[strip])
    assert kinds(events) == ["enter", "leave"]


@pytest.mark.quick
def test_crossings_are_counted_by_direction_and_only_between_the_ends():
    scenes = [a + b for a, b in zip(walk(400, 600, 400, 600), walk(400, 600, 400, 600, y=950), strict=True)]
    _, events = followed(scenes, lines=[DOWNWARDS])
    assert [event["direction"] for event in events] == ["east", "west", "east"]
    assert events[-1]["counts"] == {"west": 1, "east": 2}


@pytest.mark.quick
def test_a_crossing_just_before_the_track_ends_counts():
    assert kinds(followed(walk(400, 530), lines=[DOWNWARDS])[1]) == ["cross"]


@pytest.mark.quick
@pytest.mark.parametrize("first_x", [350, 480])  # the second is across before it has an id
def test_a_crossing_has_its_own_time_and_does_not_wait_for_the_track_to_end(first_x):
    scenes = [[thing(first_x + 40 * n)] for n in range(6)] + [[]] * 30
    frames, (event,) = followed(scenes, lines=[DOWNWARDS])
    assert event["time"] == pytest.approx((500 - first_x) / 400, abs=0.02)
    assert next(frame.time for frame in frames if frame.events) < event["time"] + 0.6


@pytest.mark.quick
def test_a_parked_car_whose_box_jumps_over_a_line_crosses_nothing():
    scenes = [[thing(486 if n % 20 < 10 else 514, label=CAR)] for n in range(80)]
    assert followed(scenes, lines=[DOWNWARDS])[1] == []


@pytest.mark.quick
def test_classes_and_masks_choose_what_counts():
    scene = [thing(900, 1000), thing(700, label=CAR), thing(100), thing(200, label=CAR)]
    mask = {"points": [[0, 0], [0.4, 0], [0.4, 1], [0, 1]], "classes": "person"}
    frames, events = followed([scene] * 3, zones=[{**RIGHT_HALF, "classes": "Person"}], masks=[mask])
    assert frames[-1].detections.labels == ["person", "car", "car"]
    assert [(event["type"], event["box"][3]) for event in events] == [("enter", 1000), ("leave", 1000)]
    assert events[-1]["reason"] == "the source has ended"


@pytest.mark.quick
def test_a_change_of_areas_keeps_the_tracks_and_whatever_has_not_changed():
    camera = ScriptedCamera(zones=[LEFT_HALF, RIGHT_HALF], lines=[DOWNWARDS])
    camera.show(3, lambda t: [Prop(60), Prop(120 + 30 * t, 100, look=2)])
    camera.events.clear()
    wider = {**RIGHT_HALF, "points": [[0.4, 0], [1, 0], [1, 1], [0.4, 1]]}
    second_line = {**DOWNWARDS, "name": "new"}
    camera.events += camera.analyzer.change_areas(Areas(zones=[LEFT_HALF, wider], lines=[DOWNWARDS, second_line]))
    camera.show(1, [Prop(60), Prop(208, 100, look=2)])
    in_the_yard = [(e["type"], e["track"], e.get("reason")) for e in camera.events if e.get("zone") == "yard"]
    assert in_the_yard == [("leave", 2, "the zone was changed"), ("enter", 2, None)]
    assert not [event for event in camera.events if event.get("track") == 1 or event["type"] == "cross"]
    camera.show(3, lambda t: [Prop(60), Prop(208 - 30 * t, 100, look=2)])
    counts = {event["line"]: event["counts"] for event in camera.events if event["type"] == "cross"}
    assert counts == {"door": {"west": 1, "east": 1}, "new": {"west": 1, "east": 0}}


@pytest.mark.quick
def test_a_new_mask_ends_the_visit_of_a_parked_car():
    camera = ScriptedCamera()
    camera.show(5, [Prop(60)])
    camera.events += camera.analyzer.change_areas(Areas(masks=[{"points": LEFT_HALF["points"]}]))
    assert camera.story == [("enter", 1), ("leave", 1)]


@pytest.mark.quick
def test_move_is_raised_when_an_object_sets_off_and_when_it_has_doubled():
    camera = ScriptedCamera()
    camera.show(1, [Prop(60)])
    camera.show(6, lambda t: [Prop(60 + 25 * t, size=(round(40 + 5 * t), round(30 + 4 * t)))])
    _, *events = camera.events  # the first is the empty zone's count
    assert [(event["type"], event["moved"]) for event in events] == [("enter", False), ("move", True), ("move", True)]
    assert events[2]["size"] == pytest.approx(2 * events[1]["size"], rel=0.1)
