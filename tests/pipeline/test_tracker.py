"""Tracking, zones, lines and drawing on any detections, without a pipeline."""

import numpy as np
import pytest

from lookonce import Detections, Detector, InputError, Pipeline, Tracker, annotate
from lookonce_engines.core.tree import Tree
from support.scripted_objects import texture
from support.videos import walking_patch

AREAS = {"lines": ["door=0.5,0,0.5,1"], "zones": ["yard=0.5,0,1,0,1,1,0.5,1"], "fps": 10}


def box(x, y=500):
    return x - 25, y - 100, x + 25, y


def without_ids(events):
    return [{key: value for key, value in event.items() if key not in ("id", "at")} for event in events]


def test_it_gives_what_a_pipeline_gives(spotter):
    detector = Detector(**spotter)
    tracker = Tracker(**AREAS)
    results = list(Pipeline(walking_patch(), **spotter, **AREAS))
    events = []
    for image, result in zip(walking_patch(), results, strict=True):
        found = tracker.update(detector(image), image)
        events += tracker.events
        np.testing.assert_array_equal(found.boxes, result.detections.boxes)
        np.testing.assert_array_equal(tracker.annotate(image), result.annotated())
    assert (tracker.line_counts, tracker.zone_counts) == ({"door": {"in": 0, "out": 1}}, {"yard": 1})
    assert without_ids(events + tracker.finish()) == without_ids(e for result in results for e in result.events)


@pytest.mark.quick
def test_labels_may_come_in_any_order_and_rows_keep_theirs():
    yard = {"name": "yard", "points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]], "classes": "motorcycle"}
    tracker = Tracker(zones=[yard], size=(1000, 1000))
    tracker.update(Detections([]), time=0)
    rows = [(box(100), 0.8, "person"), (box(700), 0.9, "motorbike"), (box(900), 0.7, "dog")]
    for step in range(1, 7):
        rows.reverse()
        found = tracker.update(Detections(*zip(*rows, strict=True)), time=step / 10)
        assert found.labels == [label for *_, label in rows]
    assert dict(zip(found.labels, found.tracks, strict=True)) == {"person": 1, "motorbike": 2, "dog": 3}
    assert found[tracker.in_zone("yard")].labels == ["motorbike"]


@pytest.mark.quick
def test_class_numbers_are_kept_and_one_object_has_one_box():
    tracker = Tracker()
    for _ in range(3):
        found = tracker.update(Detections([box(5000), box(5001)], [0.6, 0.9], [7, 2], {2: "car", 7: "truck"}))
    assert (found.classes.tolist(), found.labels, found.tracks.tolist()) == ([2], ["car"], [1])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Tracker(**AREAS).update(Detections([])), r"Pass the image, or give size=\(width, height\)"),
        (lambda: Tracker().update([box(0)]), "`Detections` are needed here, and this is list"),
        (lambda: Tracker().update(Detections([100, 100, 20, 40])), "Is it x, y, width and height"),
        (lambda: Tracker().update(Detections([0, 0, np.nan, 1])), "A box must be"),
        (lambda: Tracker().update(Detections(box(0), 90)), "between 0 and 1, and not 90"),
        (lambda: Tracker().update(Detections(box(0), 1, 2, ["a"])), "from 0 to 0"),
        (lambda: Tracker().update(Detections([]), 0.04), "image must be a NumPy array, not float"),
        (lambda: Tracker(**AREAS).in_zone("yrd"), "Did you mean 'yard'"),
        (lambda: Tracker(lines=[(0, 240, 640, 240)]), "divide pixels"),
        (lambda: annotate(np.zeros((9, 9), np.uint8), Detections([])), "writable BGR image"),
    ],
    ids=range(10),
)
@pytest.mark.quick
def test_mistakes_are_explained(use, message):
    with pytest.raises(InputError, match=message):
        use()


@pytest.mark.quick
def test_drawing_works_in_place_on_any_view_and_with_boxes_outside():
    found = Detections([[20, 40, 60, 80], [-50, -50, 500, 500], [300, 300, 400, 400]], classes=["a", "b", "a"])
    plain = np.zeros((100, 100, 3), np.uint8)
    view = np.zeros((100, 100, 3), np.uint8)[..., ::-1]
    assert annotate(plain, found) is plain and annotate(view, found) is view
    assert plain[60, 20].any() and not plain[60, 40].any()
    np.testing.assert_array_equal(view, plain)


@pytest.mark.quick
def test_a_zone_for_a_class_of_a_tree_takes_those_below_it_and_new_labels_stand_alone():
    tree = Tree(("animal", "dog"), (-1, 0))
    found = Detections([box(700), box(900)], classes=["dog", "drone"], names=tree.ids, tree=tree)
    tracker = Tracker(
        zones=[{"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]], "classes": "animal"}], size=1000
    )
    for _ in range(3):
        paths = tracker.update(found).paths
    assert (paths, tracker.in_zone("all").tolist()) == ([("animal", "dog"), ("drone",)], [True, False])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"line": (0.5, 0, 0.5, 1)}, "line1"),
        ({"lines": iter([(0.5, 0, 0.5, 1)])}, "line1"),
        ({"lines": {"door": (0.5, 0, 0.5, 1)}}, "door"),
        ({"lines": {"door": {"points": "0.5,0,0.5,1", "classes": "0"}}}, "door"),
        ({"lines": {"name": "door", "points": np.array([0.5, 0, 0.5, 1])}}, "door"),
        ({"lines": [{"points": [(0.5, 0), (0.5, 1)]}]}, "line1"),
    ],
)
def test_areas_may_be_given_as_people_write_them(keywords, name):
    tracker = Tracker(**keywords, masks=[[(0, 0.6), (1, 0.6), (1, 1), (0, 1)]], size=(1000, 1000), fps=10)
    for x in range(400, 700, 15):
        tracker.update(Detections([box(x), box(x, y=900)]))
    assert tracker.line_counts == {name: {"in": 0, "out": 1}}


@pytest.mark.quick
def test_boxes_in_fractions_get_one_warning(caplog):
    tracker = Tracker(**AREAS, size=(1000, 1000))
    for boxes in ([], [(0.1, 0.2, 0.3, 1)], [(0.1, 0.2, 0.3, 1)]):
        tracker.update(Detections(boxes))
    assert caplog.text.count("Give them in pixels") == 1


@pytest.mark.quick
def test_labels_are_compared_in_either_spelling():
    found = Detections([box(100), box(300), box(500)], classes=["motorbike", "couch", "Motorbike"])
    assert found[found.labels == "motorcycle"].labels == ["motorbike"]
    assert (found.labels != "sofa").tolist() == [True, False, True]
    assert "motorcycle" in found.labels
    assert "car" not in found.labels


@pytest.mark.quick
def test_one_image_for_all_frames_does_not_hold_moving_boxes_back(caplog):
    image = texture(0, 1000, 1000)
    tracker = Tracker(**AREAS)
    for x in range(400, 600, 2):
        found = tracker.update(Detections([box(x)], classes=["car"]), image)
    assert (found.tracks.tolist(), tracker.line_counts["door"]["out"]) == ([1], 1)
    assert caplog.text.count("only its size is used") == 1


@pytest.mark.quick
def test_an_unchanging_image_still_keeps_an_object_that_the_detector_misses():
    image = texture(0, 1000, 1000)
    tracker = Tracker(**AREAS)
    for step in range(150):
        tracker.update(Detections([box(700 + step % 2)] if step < 60 else []), image)
    assert tracker.zone_counts == {"yard": 1}
