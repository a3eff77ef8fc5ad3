"""`--line` and `--zone`, and the same short forms in Python and in a config."""

import json
import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError, Pipeline
from lookonce.settings.areas import Areas
from lookonce.settings.schema import RunSettings
from support.command import lookonce_here
from support.scripted_objects import followed, thing
from support.videos import scene, walking_patch, write_video


def test_flags_count_without_a_config(spotter, tmp_path):
    walk = write_video(tmp_path / "walk.mp4", walking_patch())
    areas = ["--line", "0.5,0,0.5,1", "--line", "door=0, 0.9, 1, 0.9", "--zone", "0.5,0,1,0,1,1,0.5,1"]
    said = lookonce_here("run", walk, *areas, **spotter).stderr.splitlines()
    assert said[:2] == ["line1: in = to the left, out = to the right", "door: in = downwards, out = upwards"]
    assert said[-6:-1] == [
        "Crossed line1, in (to the left): 0",
        "Crossed line1, out (to the right): 1 red",
        "Crossed door, in (downwards): 0",
        "Crossed door, out (upwards): 0",
        "Entered zone1: 1 red",
    ]


def test_the_summary_has_the_areas_that_cameras_really_have(spotter, footage, clip, tmp_path):
    """The camera also has a sub-stream, and the summary leaves out streams that are up."""
    own = {"lines": ["own=0,0.1,1,0.1"], "zones": ["sky=0,0,1,0,1,0.01"], "blur": "green"}
    camera = {"name": "gate", "url": f"replay:{footage}", "detect_url": f"replay:{clip}", **own}
    (tmp_path / "config").write_text(json.dumps({"sources": [camera]}))
    said = lookonce_here("run", config=tmp_path / "config", **spotter, line="0,0,1,1", blur="red", frames=2).stderr
    assert "--line does not reach the cameras that have their own `lines`: gate." in said
    assert "--blur does not reach" in said and "--zone does not" not in said
    assert "line1" not in said and "Entered sky: 0" in said
    assert "None" not in said


def test_areas_that_cannot_count_as_meant_get_a_warning(spotter, clip, tmp_path, caplog):
    notched = "notched=0,0,0.3,0.3,0.6,0,1,0,1,1,0.7,0.7,0.3,0.7,0.3,0.7,0,1"
    Pipeline(clip, **spotter, zones=[notched, "by rows=0,0,1,0,0,1,1,1"]).close()
    cv2.imwrite(tmp_path / "scene.png", scene())
    Pipeline(tmp_path / "scene.png", **spotter, zones=[notched]).close()
    twisted, untracked = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "'by rows' cross each other" in twisted and "pictures are not tracked" in untracked


@pytest.mark.quick
@pytest.mark.parametrize("line", ["0,.5,1,.5", (0, 0.5, 1, 0.5), [[0, 0.5], [1, 0.5]], np.array([[0, 1], [2, 1]]) / 2])
def test_a_line_may_be_only_its_points(line):
    expected = Areas(lines=[{"name": "line1", "points": [[0, 0.5], [1, 0.5]]}])
    assert Areas(lines=[line]) == Areas(lines=line) == expected


@pytest.mark.quick
@pytest.mark.parametrize(
    ("areas", "message"),
    [
        ({"lines": ["0,240,640,240"]}, "line 1 should lie between 0 and 1: divide pixels"),
        ({"lines": ["0,0,1,1", "0,0,1"]}, "Line 2 should be four numbers"),
        ({"lines": ["a,b,c,d"]}, "Line 1 should be four numbers"),
        ({"lines": ["0,nan,1,1"]}, "between 0 and 1"),
        ({"lines": ["0,0,1,1,0,1"]}, "two ends"),
        ({"lines": ["a=0,0,1,1", "a=1,0,0,1"]}, "--line has two that are named 'a'"),
        ({"zones": ["0,0,1,1"]}, "3 to 200 corners"),
        ({"zones": [""]}, "3 to 200 corners"),
    ],
    ids=range(8),
)
def test_mistakes_are_explained(areas, message):
    with pytest.raises(InputError, match=message):
        RunSettings.combine(areas, flags=True)


@pytest.mark.quick
@given(st.integers(0, 359))
def test_the_words_and_the_arrow_go_the_way_of_what_is_counted_as_in(degrees):
    step = np.array((math.cos(math.radians(degrees)), math.sin(math.radians(degrees))))
    along = 0.3 * np.array((step[1], -step[0]))
    lines = [(0.5 - along, 0.5 + along)]
    frames, events = followed([[thing(*(500 + 20 * n * step))] for n in range(-3, 4)], lines=lines)
    assert [event["direction"] for event in events] == ["in"]
    steps = {"to the right": (1, 0), "to the left": (-1, 0), "downwards": (0, 1), "upwards": (0, -1)}
    said = np.sum([steps[way] for way in Areas(lines=lines).lines[0].ways["in"].split(" and ")], axis=0)
    assert said @ step > 0.85 * np.linalg.norm(said)
    foot, tip, *_ = frames[0].strokes[1].points
    np.testing.assert_allclose((tip - foot) / np.linalg.norm(tip - foot), step, atol=1e-4)
