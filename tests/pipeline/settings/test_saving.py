"""Saving a camera's areas changes nothing else in the user's config."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookonce import InputError
from lookonce.settings.areas import Areas
from lookonce.settings.saving.areas import area_values, save_areas
from lookonce.settings.saving.offered_config import offered_config
from lookonce.settings.schema import RunSettings

pytestmark = pytest.mark.quick

TRIANGLE = [[0, 0], [1, 0], [0.5, 0.5]]
COMMENTED = """\
# my cameras 入口
sources:
  - name: gate   # the front
    url: 'rtsp://a/b'
    password: 'x # y'
    user: me
    zones: # drawn in May
      # the mat
      - name: door
        points: [[0, 0], [1, 0], [1, 1]] # roughly
        dwell: 20 # seconds
      - points: # one a line
          - [0, 0] # top - left
          - [0, 1]
          - [1, 1]
        name: path
    rate: 3

  # the other one
  - rtsp://c/d # plain
rate: 5 # the end"""
LAYOUTS = {
    "commented": COMMENTED,
    "json": json.dumps({"sources": [{"url": "rtsp://a/b", "zones": [{"name": "door", "points": TRIANGLE}]}]}, indent=1),
    "one address": "sources: rtsp://a/b # only\nrate: 5\n",
    "one mapping": "Sources:\n  url: rtsp://a/b\n  Zones:\n  lines: off # later\n",
    "in brackets": "sources: [rtsp://a/b, # first\n  rtsp://c/d]\n",
    "not indented": f"sources:\n- url: rtsp://a/b\n  zones:\n  - {{name: door, points: {TRIANGLE}}} # flow\n",
    "inherited": f"zones: [{{name: door, points: {TRIANGLE}}}]\nsources:\n  - rtsp://a/b\n  - rtsp://c/d\n",
    "alias": f"x-z: &z [{{name: door, points: {TRIANGLE}}}]\nx-c: &c {{url: 'rtsp://a', zones: *z}}\nsources:\n - *c",
}
NAMES = st.sampled_from(["door", "path", "no", "null", "1", "a: #b", "入口", "'\"\\", "[x]", "${A}", "a\u00a0b", "😀"])
SHAPES = st.sampled_from(
    [TRIANGLE, [[0, 0], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 1]], [[1e-5, 0], [1, 0], [0, 0.125]]]
)
ZONES = st.fixed_dictionaries(
    {"name": NAMES, "points": SHAPES}, optional={"dwell": st.sampled_from([20, 0.5]), "classes": st.just(["car"])}
)
LINES = st.fixed_dictionaries(
    {"name": NAMES, "points": st.just(TRIANGLE[:2])}, optional={"directions": st.just(["y", "n"])}
)
AREAS = st.builds(
    Areas,
    zones=st.lists(ZONES, max_size=4, unique_by=lambda zone: zone["name"]),
    lines=st.lists(LINES, max_size=1),
    masks=st.lists(st.fixed_dictionaries({"points": SHAPES}), max_size=1),
)


def cameras_in(config):
    read = RunSettings.combine({}, config)
    return [camera.with_defaults(read) for camera in read.cameras]


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
@given(st.lists(AREAS, min_size=2, max_size=2))
@settings(max_examples=12)
def test_any_areas_can_be_saved_in_any_layout(tmp_path_factory, text, edits):
    config = tmp_path_factory.getbasetemp() / "layout.yaml"
    config.write_text(text)
    for areas in edits:
        before = cameras_in(config)
        save_areas(config, 0, before[0], areas)
        after = cameras_in(config)
        assert area_values(after[0]) == area_values(areas) and after[1:] == before[1:]
        assert (after[0].address, after[0].rate) == (before[0].address, before[0].rate)
    assert all(comment in config.read_text() for comment in re.findall("#.*", text))


def test_only_the_changed_value_is_touched_and_the_file_keeps_its_form(tmp_path):
    real = tmp_path / "real.yaml"
    real.write_bytes(COMMENTED.replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o640)
    (config := tmp_path / "link.yaml").symlink_to(real)
    original = real.read_bytes()
    old = cameras_in(config)[0]
    values = area_values(old)
    values["zones"][0]["points"] = TRIANGLE
    with real.open("rb") as open_before:
        save_areas(config, 0, old, Areas(**values))
        assert open_before.read() == original, "the file is replaced, and never written into"
    assert real.read_bytes() == original.replace(b"[1, 1]] # roughly", b"[0.5, 0.5]] # roughly")
    assert config.is_symlink() and real.stat().st_mode & 0o777 == 0o640 and len(list(tmp_path.iterdir())) == 2


def test_zones_that_another_camera_shares_are_not_changed(tmp_path):
    text = f"sources:\n- url: rtsp://a/b\n  zones: &z\n  - name: a\n    points: {TRIANGLE}\n"
    text += "- {url: 'rtsp://c/d', zones: *z}\n"
    (config := tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match="through an anchor"):
        save_areas(config, 0, cameras_in(config)[0], Areas(zones=[{"name": "b", "points": TRIANGLE}]))
    assert config.read_text() == text and list(tmp_path.iterdir()) == [config]


def test_the_offered_config_has_the_settings_and_no_secret(tmp_path, monkeypatch):
    secrets = {
        "CAMERA_1_USER": "admin",
        "CAMERA_1_PASSWORD": "hunter2",
        "CAMERA_2_URL": "http://b/video?token=hunter3",
        "LOOKONCE_MQTT": "mqtt://me:hunter4@broker",
        "LOOKONCE_WEB_TOKEN": "hunter5hunter5hunter5",
    }
    first = {"url": "rtsp://admin:hunter2@a/1", "zones": [{"name": "no", "points": TRIANGLE}]}
    given = {"sources": [first, secrets["CAMERA_2_URL"]], "mqtt": secrets["LOOKONCE_MQTT"], "web": "0.0.0.0:80"}
    given |= {"web_token": secrets["LOOKONCE_WEB_TOKEN"], "clips": tmp_path, "size": "320x256", "adaptive": True}
    given |= {"classes": "person,car", "rate": 2.5, "alerts": [{"hours": "22:00-06:30", "zones": "no"}]}
    run = RunSettings.combine(given)
    text = offered_config(run, ["a", "b"])
    assert "hunter" not in text and all(f"#     {name}" in text for name in secrets)
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "offered.yaml").write_text(text)
    again = RunSettings.combine({}, tmp_path / "offered.yaml")
    assert again.model_copy(update={"sources": run.sources}) == run
    assert [(each.address.target, each.zones) for each in again.cameras] == [
        (each.address.target, each.zones) for each in run.cameras
    ]
