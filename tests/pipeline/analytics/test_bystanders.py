"""A green visitor who is left out of a run stands in front of a red thing, which the network finds only afterwards."""

import numpy as np
import pytest

from lookonce import Pipeline
from support.scripted_objects import PERSON, Prop, ScriptedCamera, texture

RED = (0, 0, 255)
GREEN = (0, 255, 0)
PLACE = np.s_[64:72, 32:40]


def frames_of_a_visit(leaves_something):
    """Yield two frames a second. The thing's place is too dull for the network at first, or else empty."""
    before = texture(0, 128, 128, tint=(0.3, 0.3, 0.3))
    after = before.copy()
    after[PLACE] = RED
    if not leaves_something:
        before[PLACE] = (76, 76, 76)  # as bright as red
    during = before.copy()
    during[56:80, 24:48] = GREEN
    for image, seconds in ((before, 12), (during, 14), (after, 3)):
        yield from [image] * (2 * seconds)


def only_red(result):
    return result.detections[np.array(result.detections.labels) == "red"]


@pytest.mark.parametrize("leaves_something", [False, True])
@pytest.mark.parametrize(
    "leaving_out",
    [
        {"classes": "red"},
        {"step": only_red},
        {"masks": [{"points": [[0, 0], [1, 0], [1, 1], [0, 1]], "classes": "green"}]},
    ],
    ids=["classes", "step", "mask"],
)
def test_only_what_the_visitor_has_brought_enters(spotter, leaving_out, leaves_something):
    results = list(Pipeline(frames_of_a_visit(leaves_something), fps=2, track=True, **spotter, **leaving_out))
    assert results[-1].detections.tracks.tolist() == [1]
    entered = [event["label"] for result in results for event in result.events if event["type"] == "enter"]
    assert entered == (["red"] if leaves_something else [])


def test_a_thing_that_is_detected_while_still_partly_hidden_does_not_enter():
    def visitor(x):
        return Prop(x, 190, PERSON, size=(60, 120), look=2)

    camera = ScriptedCamera(masks=[{"points": [[0, 0], [1, 0], [1, 1], [0, 1]], "classes": "person"}])
    camera.show(12, [Prop(200, score=0)])
    camera.show(14, [visitor(200)])
    camera.show(1, [Prop(200), visitor(235)])
    assert (camera.story, camera.inside) == ([], 1)
