"""`bench --cameras`: the search for the most cameras, and the trials that it is made of."""

import numpy as np
import pytest

from lookonce.cli.capacity import rtsp_server, search, trial
from lookonce.settings.schema import RunSettings
from support.quiet import write_camera_video
from support.rig import Reader
from support.videos import decoded, scene


@pytest.fixture
def find(spotter, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_WARM_UP_SECONDS", 0.3)
    settings = RunSettings.combine({"sources": footage, **spotter, "rate": 2, "duration": 1, "record": tmp_path / "r"})
    return lambda: search.find_capacity(settings, lambda count: None)


@pytest.mark.parametrize(("room", "tried"), [(0, [1]), (2, [1, 2, 3, 4]), (5, [1, 2, 4, 5, 6, 8])])
def test_the_search_doubles_and_then_narrows_down(find, monkeypatch, room, tried):
    def scripted_trial(settings, footage, count, folder, address_of):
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
    assert 25 <= found.trials[1].dropped <= 45  # of the 40 frames, --rate wants four
    assert list(tmp_path.iterdir()) == []


def test_a_network_that_is_too_slow_for_one_camera_does_not_keep_up(find, slow_network):
    slow_network(1.1)
    found = find()
    assert [(each.cameras, each.keeps_up) for each in found.trials] == [(1, False)]
    assert found.cameras == 0


@pytest.mark.parametrize("structure", ["h264", "h265"])
def test_the_simulated_cameras_play_their_video_over_rtsp_in_a_loop(tmp_path, structure):
    video = write_camera_video(tmp_path / "v.mp4", [np.roll(scene(), 8 * n, axis=1) for n in range(13)], structure)
    expected = [frame.to_ndarray()[:240] for frame in decoded(video)]
    with rtsp_server.serving([video]) as address_of:
        address = address_of(video, 1.1, 0.05)
        root, secret, *path = address.rsplit("/", 4)
        with Reader(address) as camera, Reader("/".join([root, secret[::-1], *path])) as stranger:
            camera.wait_for_frames(7)
            stranger.wait_until_down()
    assert not stranger.frames
    for frame, index in zip(camera.frames, (10, 11, 12, 0, 1, 2), strict=False):
        assert np.array_equal(frame.picture.planes[0], expected[index])
    assert np.diff([frame.time for frame in camera.frames[1:6]]) == pytest.approx(0.1, abs=1e-3)
