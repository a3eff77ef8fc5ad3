from pathlib import Path

import pytest

from lookonce import Detector, InputError, Pipeline
from lookonce.runtime.cameras.registry import camera_specs
from lookonce.settings.schema import RunSettings, TrainSettings
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.zoo.class_names import VOC
from support.command import ROOT
from support.videos import scene

CLEAN = "sources: [a.mp4]\nmodel: m.weights\nconf: 0.5\nsize: 416x256\nclasses: [person, 'no']\nshow: true\n"


def load(tmp_path, content, **given):
    (tmp_path / "run.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return RunSettings.combine(given, tmp_path / "run.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("0.5", '"0.5"').replace("true", "Yes"),
        CLEAN.replace("[person, 'no']", "person, no").replace("[a.mp4]", "a.mp4"),
        CLEAN.replace("'no'", "no").replace("416x256", "[416, 256]"),
        CLEAN.replace(" ", "\u00a0"),
        f"# note\n---\n\n{CLEAN}record:\nresize: ~\n",
    ],
)
def test_a_config_as_people_type_it_is_the_clean_one(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, CLEAN)


def test_flags_override_the_file_and_its_paths_start_beside_it(tmp_path):
    settings = load(tmp_path, CLEAN, conf="0.7", show=False, record="out.mp4")
    assert (settings.conf, settings.show, settings.record) == (0.7, False, Path("out.mp4"))
    assert (settings.sources, settings.model) == ((str(tmp_path / "a.mp4"),), tmp_path / "m.weights")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("model", "modle"), "line 2: `modle` is not a setting. Did you mean 'model'"),
        (CLEAN.replace("0.5", "50"), "line 3: `conf` should be less than or equal to 1"),
        (CLEAN.replace("0.5", "0,5"), "line 3: `conf` should be a valid number; it is '0,5'"),
        (CLEAN.replace("416x256", "big"), "line 4: `size` should be one side"),
        (CLEAN + "conf: 0.6\n", "line 7: `conf` is given twice"),
        (CLEAN + "\tiou: 0.6\n", "line 7: this is not valid YAML"),
        ("- a\n- b\n", "must hold `key: value`"),
        ("a: " + "[" * 5000 + "]" * 5000, "past the limit"),
        ("a: &a [*a]", "past the limit"),
        (
            "k0: &k0 [x, x]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12)),
            "past the limit",
        ),
        ("#" * 2_000_000, "larger than 1 MB"),
    ],
    ids=range(11),
)
def test_mistakes_name_their_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_one_file_serves_the_pipeline_and_the_detector(spotter, clip, tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text(f"sources: [{clip}]\nmodel: {spotter['model']}\nprecision: fp32\nclasses: red\nframes: 3\n")
    assert [len(result.detections) for result in Pipeline(config=config)] == [16] * 3
    assert len(Detector(config=config)(scene())) == 16


def test_a_keyword_that_does_not_apply_is_refused(spotter):
    with pytest.raises(InputError, match="`record` is not a setting"):
        Detector(**spotter, record="out.mp4")


@pytest.mark.parametrize("name", ["record", "benchmark", "webcam", "rtsp"])
def test_the_shipped_configs_are_valid(name, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "p@ss")
    settings = RunSettings.combine({}, ROOT / "configs" / f"{name}.yaml")
    assert settings.sources and class_numbers(settings.classes or ["person"], (*VOC, "truck"))


def test_cameras_take_the_top_levels_settings_unless_they_have_their_own(tmp_path, footage):
    (tmp_path / "here.mp4").symlink_to(footage)
    content = "rate: 5\nsources:\n- replay:here.mp4\n- {url: 'replay:here.mp4', rate: 2, conf: }\n- demo\n"
    settings = load(tmp_path, content)
    assert [camera.settings.rate for camera in camera_specs(settings.sources[:2], settings).values()] == [5, 2]
    assert settings.sources[2] == "demo"


def test_a_number_is_a_folder_if_one_of_that_name_lies_beside_the_config(tmp_path):
    (tmp_path / "2024").mkdir()
    folder, webcam = load(tmp_path, "model: m.weights\nsources: [2024, 0]\n").sources
    assert (folder, webcam.address.kind) == (str(tmp_path / "2024"), "webcam")


def test_keys_may_be_written_as_flags_are_and_in_any_case(tmp_path):
    settings = load(tmp_path, "Record-Mode: Copy\nSOURCES:\n- {URL: 'rtsp://gate/Live', Name: Gate}\n")
    assert (settings.record_mode, settings.sources[0].name) == ("copy", "Gate")


OPTIONAL = ["record", "clips", "events", "jsonl", "stats", "web", "mqtt", "webhook", "keep_days", "rate", "frames"]


@pytest.mark.parametrize("key", OPTIONAL)
def test_an_optional_setting_can_be_switched_off_but_not_just_on(tmp_path, key):
    for word in ("false", "no", "Off", "None"):
        assert getattr(load(tmp_path, f"{key}: {word}"), key) is None
    assert getattr(RunSettings.combine({key: False}), key) is None
    with pytest.raises(InputError, match=f"line 1: `{key}` is not a switch, and needs a value"):
        load(tmp_path, f"{key}: yes")
    with pytest.raises(InputError, match="is not a switch"):
        RunSettings.combine({key: True})


def test_off_overrides_a_wider_setting_and_stays_a_name_where_it_can_be_one(tmp_path):
    content = "record: out\nclips: ./off\nzones: off\nclasses: no\nrate: 5\nsources: [{url: 0, name: off, rate: off}]"
    settings = load(tmp_path, content, record="off")
    assert (settings.record, settings.clips, settings.zones, settings.classes) == (None, tmp_path / "off", (), ("no",))
    camera = settings.sources[0].with_defaults(settings)
    assert (camera.name, camera.rate) == ("off", None)
    (replay,) = load(tmp_path, "rate: 5\nsources: [{url: 'replay:a.mp4', rate: off}]").sources
    assert replay.with_defaults(settings).rate is None
    assert TrainSettings.combine({"out": "run", "init": False}).init == Path("none")
    with pytest.raises(InputError, match="`model` cannot be switched off"):
        load(tmp_path, "model: false")


def test_variables_are_filled_in_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("DISK", "/mnt/my disk")
    sources = "sources: ['${DISK}/a.mp4', '${DISK}', 'replay:${DISK}/b.mp4']"
    settings = load(tmp_path, f"record: ${{DISK}}/rec\nclips: $${{DISK}}\n{sources}")
    assert (settings.record, settings.clips) == (Path("/mnt/my disk/rec"), tmp_path / "${DISK}")
    assert settings.sources[:2] == ("/mnt/my disk/a.mp4", "/mnt/my disk")
    assert settings.sources[2].address.target == "/mnt/my disk/b.mp4"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("record: ${NOT_SET}/rec", "`record` needs the environment variable NOT_SET"),
        ("record: $PATH/rec", "needs braces"),
        ("record: ''", "is empty"),
        ("record: ~nobody-at-all/rec", "the name of no user"),
        ("clases: &wanted [person]", "Did you mean 'classes'"),
        ("defaults: {rate: 5}", "`defaults` is not a setting"),
        ("sources:\n- <<: text", "line 2: `<<` needs keys"),
        ("base: &base\n  rate: 0\nsources:\n- {<<: *base, url: 0}", "line 2: `rate` of source 1"),
        ("a: &a {<<: *a}", "past the limit"),
        (
            "k0: &k0 {}\n" + "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(40)),
            "past the limit",
        ),
    ],
    ids=range(10),
)
def test_mistakes_in_paths_and_merges_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


def test_merged_keys_yield_to_a_sources_own_and_to_earlier_merges(tmp_path):
    content = """
defaults: &defaults {rate: 5, transport: udp, conf: 0.3}
x-slow: &slow {<<: *defaults, rate: 1}
sources:
  - {<<: *defaults, url: 'rtsp://a/1'}
  - {conf: 0.6, <<: [*slow, *defaults], url: 'rtsp://a/2'}
"""
    cameras = load(tmp_path, content).sources
    assert [(camera.rate, camera.transport, camera.conf) for camera in cameras] == [(5, "udp", 0.3), (1, "udp", 0.6)]
