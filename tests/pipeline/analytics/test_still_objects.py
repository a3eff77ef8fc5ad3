"""A parked car, through flicker, occlusion, changes of light, outages and restarts."""

import json
import logging
from dataclasses import replace

import pytest

from lookonce import Pipeline
from lookonce.analytics.memory_store import MemoryStore
from lookonce.events.visits import OpenVisits
from support.receivers import visits
from support.scripted_objects import CAR, GROUND, PERSON, RIGHT_HALF, SELECTION, TRUCK, Prop, ScriptedCamera

PARKED = [Prop(200)]
MISSED = [Prop(200, score=0)]


def driving_off(seconds):
    return [Prop(200 - 40 * seconds)]


@pytest.fixture
def new_run(tmp_path):
    """Makes cameras that share a state folder, as one run after another does."""
    return lambda audience="log", **keywords: ScriptedCamera(MemoryStore(tmp_path / "state", audience), **keywords)


def test_it_stays_while_the_network_misses_it_and_the_light_changes_and_then_leaves_once():
    camera = ScriptedCamera()
    camera.show(3, PARKED)
    camera.show(8, MISSED)
    camera.show(8, MISSED, light=0.4)
    camera.show(8, MISSED, light=0)
    camera.show(1, PARKED)
    assert camera.story == [("enter", 1)]
    assert camera.detections.tracks.tolist() == [1]
    camera.show(4, driving_off)
    camera.show(7)
    assert camera.story == [("enter", 1), ("leave", 1)]
    assert camera.events[-1]["moved"]


@pytest.mark.parametrize("score", [0, 0.9])
def test_it_stays_behind_a_lorry_whether_or_not_that_is_detected(score):
    camera = ScriptedCamera(zones=[{**RIGHT_HALF, "classes": "car"}])
    camera.show(5, PARKED)
    camera.show(15, [Prop(200, 170, TRUCK, score, size=(110, 70), look=2)])
    camera.show(1, PARKED)
    assert camera.story == [("enter", 1)]


def test_it_leaves_when_its_place_is_empty_although_it_was_not_seen_to_go():
    camera = ScriptedCamera()
    camera.show(5, PARKED)
    camera.show(7)
    assert camera.story == [("enter", 1), ("leave", 1)]


def test_it_keeps_its_id_when_it_is_detected_only_after_it_has_set_off():
    camera = ScriptedCamera()
    camera.show(5, PARKED)
    camera.show(2, MISSED)
    camera.show(3, lambda t: [Prop(200 - 50 * t, score=0.9 if t > 0.7 else 0)])
    camera.show(7)
    assert camera.story == [("enter", 1), ("leave", 1)]


def test_a_car_that_passes_in_front_does_not_take_its_id():
    camera = ScriptedCamera()
    camera.show(5, PARKED)
    camera.show(6, lambda t: [*MISSED, Prop(60 + 40 * t, 162, look=2)])
    camera.show(1, PARKED)
    assert camera.detections.tracks.tolist() == [1]
    assert [kind for kind, track in camera.story if track == 1] == ["enter"]


def test_someone_who_shuffles_about_and_then_goes_leaves_nothing_behind():
    camera = ScriptedCamera()
    camera.show(5, [Prop(200, label=PERSON, size=(20, 60))])
    camera.show(15, [Prop(214, label=PERSON, size=(20, 60))])
    camera.show(2, lambda t: [Prop(214 + 40 * t, label=PERSON, size=(20, 60))])
    camera.show(7)
    assert camera.story == [("enter", 1), ("leave", 1)]


def test_a_car_that_is_noticed_late_is_counted_without_entering_and_leaves_when_it_drives_off():
    camera = ScriptedCamera(zones=[{**RIGHT_HALF, "dwell": 3}])
    camera.show(8, MISSED)
    camera.show(8, [Prop(200, score=0.3)])
    assert (camera.story, camera.inside) == ([], 1)
    camera.show(4, driving_off)
    assert (camera.story, camera.inside) == ([("leave", 1)], 0)


def test_a_box_that_hops_along_a_row_of_like_cars_is_no_moving_car():
    def row(detected):
        return [Prop(30 + 25 * place, size=(24, 20), score=0.5 if place == detected else 0) for place in range(10)]

    camera = ScriptedCamera()
    camera.show(8, row(None))
    camera.show(2, lambda t: row(round(5 * t)))
    camera.show(7, row(None))
    assert camera.story == []


def test_a_car_that_was_not_there_before_enters_although_it_was_not_seen_to_move():
    camera = ScriptedCamera()
    camera.show(8)
    camera.show(1, PARKED)
    assert camera.story == [("enter", 1)]


@pytest.mark.parametrize(("empty_seconds", "moved"), [(8, True), (0, False)])
def test_someone_who_is_first_detected_standing_has_moved_unless_they_were_there_from_the_start(empty_seconds, moved):
    camera = ScriptedCamera()
    camera.show(empty_seconds)
    camera.show(1, [Prop(200, label=PERSON, size=(40, 100))])
    assert [event["moved"] for event in camera.events if event["type"] == "enter"] == [moved]


def after_a_long_visit(before, after):
    """Return a camera on which someone has stood in front of one place for longer than the snapshots reach back."""

    def visitor(x):
        return Prop(x, 190, PERSON, size=(60, 120), look=2)

    def swaying(seconds):
        return [visitor(200 + 12 * (round(5 * seconds) % 2))]

    camera = ScriptedCamera()
    camera.show(12, before)
    camera.show(2, lambda t: [*before, visitor(60 + 70 * t)])
    camera.show(14, swaying)
    camera.show(0.8, lambda t: [*before, visitor(200 - 70 * t)])
    camera.show(1.4, lambda t: [*after, visitor(144 - 70 * t)])
    camera.show(8, after)
    return camera


@pytest.mark.parametrize("label", [PERSON, CAR])
def test_what_a_visitor_has_covered_does_not_enter_when_it_is_detected_afterwards(label):
    camera = after_a_long_visit(MISSED, [Prop(200, label=label)])
    assert camera.story == [("enter", 1), ("leave", 1)]


def test_someone_who_came_behind_a_visitor_enters():
    camera = after_a_long_visit([], [Prop(200, label=PERSON)])
    assert [track for kind, track in camera.story if kind == "enter"] == [1, 2]


def test_a_car_that_another_uncovers_does_not_enter():
    def van(x):
        return Prop(x, 160, TRUCK, size=(60, 50), look=2)

    camera = ScriptedCamera()
    camera.show(8, [van(200)])
    camera.show(3, lambda t: [Prop(200, score=0.9 if t > 1.2 else 0), van(200 - 45 * t)])
    assert (camera.story, camera.inside) == ([("enter", 1)], 2)


def test_an_outage_ends_the_visits_of_all_but_still_objects():
    camera = ScriptedCamera()
    camera.show(5, lambda t: [*PARKED, Prop(30 + 20 * t, 80, PERSON, look=2)])
    camera.go_down(60)
    camera.show(8, [*MISSED, Prop(126, 80, PERSON, look=2)], light=0.6)
    assert camera.story == [("enter", 1), ("enter", 2), ("leave", 2), ("enter", 3)]
    assert [event["reason"] for event in camera.events if event["type"] == "leave"] == ["the camera is down"]


def test_a_car_that_has_gone_during_an_outage_leaves_afterwards():
    camera = ScriptedCamera()
    camera.show(5, PARKED)
    camera.go_down(60)
    camera.show(7, light=0.5)
    assert camera.story == [("enter", 1), ("leave", 1)]


@pytest.mark.parametrize("is_killed", [False, True])
def test_it_keeps_its_visit_and_its_id_through_a_restart(new_run, is_killed):
    first = new_run()
    first.show(6, lambda t: [*PARKED, Prop(30 + 20 * t, 80, PERSON, look=2)])
    if not is_killed:
        first.stop()
    journal = OpenVisits()
    journal.add(first.events)
    assert [event["track"] for event in journal.entries] == ([2] if is_killed else [])
    assert ("leave", 1) not in first.story

    second = new_run()
    second.time = 100
    second.show(8, MISSED, light=0.6)
    assert (second.story, second.inside) == ([], 1)
    second.show(1, [*PARKED, Prop(60, 220, look=3)])
    kept, newcomer = second.detections.tracks.tolist()
    assert kept == 1
    assert newcomer > 2
    second.show(4, lambda t: [*driving_off(t), Prop(60, 220, look=3)])
    second.show(7, [Prop(60, 220, look=3)])
    assert second.story == [("enter", newcomer), ("leave", 1)]
    assert next(event for event in second.events if event["type"] == "leave")["seconds"] > 100


def test_after_a_restart_what_has_gone_leaves_what_has_come_enters_and_what_was_missed_is_only_counted(new_run):
    first = new_run()
    first.show(6, [*PARKED, Prop(60, 220, score=0, look=3)])
    first.stop()
    second = new_run()
    second.show(7, [Prop(100, 80, look=2), Prop(60, 220, look=3)])
    assert (second.story, second.inside) == ([("enter", 2), ("leave", 1)], 2)


@pytest.mark.parametrize(
    ("change", "story"),
    [
        ({"zones": [RIGHT_HALF]}, [("leave", 1), ("enter", 1)]),
        ({"masks": [{"points": RIGHT_HALF["points"]}]}, [("leave", 1)]),
        ({"selection": replace(SELECTION, names=("person", "auto", "truck"))}, [("leave", 1)]),
        ({"selection": replace(SELECTION, classes=(PERSON,))}, [("leave", 1)]),
        ({"selection": replace(SELECTION, classes=(CAR,))}, []),
    ],
)
def test_a_remembered_visit_that_new_settings_rule_out_gets_its_leave(new_run, change, story):
    first = new_run()
    first.show(5, PARKED)
    first.stop()
    second = new_run(**change)
    second.show(1, MISSED)
    assert second.story == story


def test_other_outputs_do_not_share_the_memory_and_a_run_without_frames_leaves_it_alone(new_run):
    first = new_run()
    first.show(5, PARKED)
    first.stop()
    new_run().stop()
    for audience, story in (("another log", [("enter", 1)]), ("log", [])):
        later = new_run(audience)
        later.show(1, PARKED)
        assert later.story == story


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: json.dumps({**json.loads(text), "format": 2}),
        lambda text: json.dumps({**json.loads(text), "saved_at": 1e9}),
        lambda text: json.dumps({**json.loads(text), "background": "AAAA"}),
        lambda text: text.replace('"patch":"', '"patch":"AAAA'),
    ],
    ids=["cut", "empty", "newer", "stale", "no picture", "long patch"],
)
def test_a_damaged_or_stale_memory_is_ignored(new_run, tmp_path, spoil):
    first = new_run()
    first.show(5, PARKED)
    first.stop()
    (path,) = (tmp_path / "state").iterdir()
    path.write_text(spoil(path.read_text()))
    second = new_run()
    second.show(1, PARKED)
    assert second.story == [("enter", 1)]


def test_a_visit_that_cannot_be_written_stays_with_the_journal_and_leaves_at_the_end(new_run, tmp_path, caplog):
    (tmp_path / "state").write_text("a file where the folder should be")
    camera = new_run()
    with caplog.at_level(logging.ERROR):
        camera.show(6, PARKED)
    camera.stop()
    assert [event["type"] for event in camera.events] == ["count", "enter", "leave"]
    assert camera.events[-1]["reason"] == "the run has ended"
    assert not camera.store.health.is_working


def test_two_runs_of_a_camera_log_one_enter_and_no_leave(spotter, tmp_path):
    camera = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": "gate"}
    for seconds in (4.5, 1):
        pipeline = Pipeline(camera, **spotter, events=tmp_path / "log", queue=tmp_path / "state", duration=30)
        id_since = None
        for result in pipeline:
            if id_since is None and result.detections.tracks.tolist() == [1]:
                id_since = result.time
            if id_since is not None and result.time > id_since + seconds:
                pipeline.stop()
        assert "The memory of still objects" in [part["name"] for part in pipeline.stats["health"]]
    events = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [event["type"] for event in events if "track" in event] == ["enter"]


def test_someone_whose_first_boxes_held_mostly_background_still_enters():
    unseen = Prop(100, label=PERSON, size=(60, 90))
    left, top, right, bottom = unseen.box
    unseen.pixels = GROUND[top:bottom, left:right]
    camera = ScriptedCamera()
    camera.show(8)
    camera.show(0.6, [unseen])
    assert camera.story == []
    camera.show(2, [Prop(120, label=PERSON, size=(60, 90))])
    assert camera.story == [("enter", 1)]


def test_a_car_gets_its_id_at_once_although_the_track_of_an_unsettled_one_hops_to_it():
    def pair(first, second):
        return [Prop(60, size=(24, 20), score=first), Prop(135, size=(24, 20), score=second)]

    camera = ScriptedCamera()
    camera.show(8, pair(0, 0))
    camera.show(0.6, pair(0.9, 0))
    camera.show(1.4, pair(0, 0))
    camera.show(0.6, pair(0, 0.9))
    assert camera.detections.tracks.tolist() == [2]


def test_a_car_that_passes_a_like_one_that_has_just_parked_gets_its_own_id():
    camera = ScriptedCamera()
    camera.show(8)
    camera.show(2, PARKED)
    camera.show(1.2, lambda t: [*MISSED, Prop(200 - 40 * t, 175)])
    assert camera.detections.tracks.tolist() == [2]
    assert camera.story == [("enter", 1), ("enter", 2)]


def test_a_post_that_looks_like_a_person_does_not_enter_when_something_passes_it():
    post = Prop(200, label=PERSON, score=0.5, size=(20, 60))
    camera = ScriptedCamera()
    camera.show(12, [Prop(200, score=0, size=(20, 60))])
    camera.show(2, [post])
    camera.show(1.6, lambda t: [post, Prop(130 + 100 * t, score=0, size=(40, 50), look=2)])
    assert camera.story == []
