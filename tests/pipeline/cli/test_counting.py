"""`--line` and `--zone`, and the same short forms in Python and in a config."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce.settings.areas import Areas
from lookonce.settings.schema import RunSettings
from support.command import lookonce_here
from support.scripted_objects import followed, thing
from support.videos import walking_patch, write_video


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
