"""The `leave` events that a killed run owes."""

import pytest

from lookonce.analytics.memory_store import MemoryStore
from lookonce.events.visits import JOURNALLED_TYPES, OpenVisits, VisitJournal
from support.scripted_objects import PERSON, Prop, ScriptedCamera


def owed_after_a_kill(path, events, is_rewritten):
    """Journal the events as a run does, end without their leaves, and return what the next run sends."""
    visits = OpenVisits()
    killed = VisitJournal(path, visits)
    killed.maintain()
    visits.add(events)
    killed.write([event for event in events if event["type"] in JOURNALLED_TYPES])
    if is_rewritten:
        path.unlink()
        killed.maintain()
    killed.close()
    restarted = VisitJournal(path, OpenVisits())
    owed = restarted.maintain()
    restarted.close()
    return owed


@pytest.mark.parametrize("is_rewritten", [False, True])
@pytest.mark.parametrize("is_parked_first", [False, True])
def test_they_still_count_a_parked_car(tmp_path, is_parked_first, is_rewritten):
    def scene(seconds):
        walkers = [Prop(20 + 10 * seconds, y, PERSON, look=look) for look, y in ((2, 80), (3, 220))]
        return [*walkers, Prop(200)] if is_parked_first or seconds > 1 else walkers

    camera = ScriptedCamera(MemoryStore(tmp_path / "state", "log"))
    camera.show(8, scene)
    assert camera.inside == 3
    owed = owed_after_a_kill(tmp_path / "visits.jsonl", camera.events, is_rewritten)
    assert [(event["label"], event["inside"]) for event in owed] == [("person", 2), ("person", 1)]


def test_the_first_frame_of_a_run_corrects_the_count_of_an_empty_zone(tmp_path):
    camera = ScriptedCamera(MemoryStore(tmp_path / "state", "log"))
    camera.show(1)
    assert [(event["type"], event["inside"]) for event in camera.events] == [("count", 0)]
