"""Events are sorted into visits, and pages of visits miss and repeat none."""

import random

import pytest

from lookonce.events.event import new_event
from lookonce.history.filters import EventFilter
from lookonce.history.reader import HistoryReader
from support.histories import NIGHT, visit, write_history

pytestmark = pytest.mark.quick


def grouped(path, events):
    """Return the indices of each visit's events, oldest visit first."""
    ids = [event["id"] for event in events]
    with HistoryReader(write_history(path, events)) as reader:
        visits = reversed(reader.visits(EventFilter(), 100))
        return [[ids.index(event["id"]) for event in reader.events_of(number)] for number, _ in visits]


def test_an_object_has_one_visit_through_its_zones_and_another_after_a_pause(tmp_path):
    events = visit("a", 1, 0) + visit("a", 1, 5, seconds=900, zone="path") + visit("a", 1, 950) + visit("b", 1, 951)
    events.append({**events[0], "id": "late", "type": "alert", "cause": "enter", "rule": "visit"})
    assert grouped(tmp_path / "h", events) == [[0, 8, 1, 2, 3], [4, 5], [6, 7]]


def test_a_restart_gives_out_the_same_ids_to_other_objects(tmp_path):
    killed = visit("a", 1, 30)[:1]
    stopped = visit("a", 1, 1, began=NIGHT + 40)
    stopped[1]["reason"] = "the run has ended"
    assert grouped(tmp_path / "h", killed + stopped + visit("a", 1, 1, began=NIGHT + 45)) == [[0], [1, 2], [3, 4]]


def test_an_outage_lasts_until_the_camera_is_up(tmp_path):
    kinds = ("camera_up", "camera_down", "camera_down", "camera_up", "camera_up", "camera_down")
    events = [new_event(kind, "a", NIGHT + 10 * number) for number, kind in enumerate(kinds)]
    assert grouped(tmp_path / "h", events) == [[1, 2, 3], [5]]
    with HistoryReader(tmp_path / "h") as reader:
        ended, going_on = reader.outages("a", NIGHT + 15, NIGHT + 99)
    assert ended == (NIGHT + 10, NIGHT + 30) and going_on[1] > NIGHT + 99


def test_pages_have_each_matching_visit_once_and_in_order(tmp_path):
    chance = random.Random(1)
    stays = [
        visit(
            chance.choice("abc"), track, chance.randrange(200), chance.randrange(1, 50), chance.choice(["car", "dog"])
        )
        for track in range(600)  # many share a second
    ]
    history = write_history(tmp_path / "h", [event for stay in stays for event in stay])
    filters = [
        EventFilter(),
        EventFilter(["A", "b"], ["car"], since=NIGHT + 50, until=NIGHT + 150),
        EventFilter(types=["leave"]),
    ]
    with HistoryReader(history) as reader:
        for wanted in filters:
            found = []
            while page := reader.visits(wanted, 70, found[-1][1] if found else None):
                found += page
            expected = [stay[0]["id"] for stay in stays if any(map(wanted.matches, stay))]
            assert sorted(reader.events_of(number)[0]["id"] for number, _ in found) == sorted(expected)
            assert [cursor for _, cursor in found] == sorted((cursor for _, cursor in found), reverse=True)
