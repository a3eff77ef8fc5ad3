"""`bench --cameras`: the search for the most cameras, and the trials that it is made of."""

import pytest

from lookonce.cli.capacity import search, trial
from lookonce.settings.schema import RunSettings


@pytest.fixture
def find(spotter, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_WARM_UP_SECONDS", 0.3)
    settings = RunSettings.combine({"sources": footage, **spotter, "rate": 2, "duration": 1, "record": tmp_path / "r"})
    return lambda: search.find_capacity(settings, lambda count: None)


@pytest.mark.parametrize(("room", "tried"), [(0, [1]), (2, [1, 2, 3, 4]), (5, [1, 2, 4, 5, 6, 8])])
def test_the_search_doubles_and_then_narrows_down(find, monkeypatch, room, tried):
    def scripted_trial(settings, footage, count, folder):
        return trial.CapacityTrial(count, *[0] * 9, keeps_up=count <= room)

    monkeypatch.setattr(search, "run_trial", scripted_trial)
    found = find()
    assert found.cameras == room
    assert [(each.cameras, each.keeps_up) for each in found.trials] == [(count, count <= room) for count in tried]


def test_a_light_load_keeps_up_and_its_recordings_are_measured_and_removed(find, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "MAX_CAMERAS", 2)
    found = find()
    assert [(each.cameras, each.keeps_up) for each in found.trials] == [(1, True), (2, True)]
    assert found.trials[1].record_cores > 0
    assert list(tmp_path.iterdir()) == []


def test_a_network_that_is_too_slow_for_one_camera_does_not_keep_up(find, slow_network):
    slow_network(1.1)
    found = find()
    assert [(each.cameras, each.keeps_up) for each in found.trials] == [(1, False)]
    assert found.cameras == 0
