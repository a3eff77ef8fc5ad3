"""Weights and names files, sound and unsound."""

import numpy as np
import pytest

from lookonce import Detector, InputError
from lookonce_engines.models.model import open_model
from support.networks import SPOTTER_CFG, write_spotter
from support.videos import assert_scene, scene


@pytest.mark.parametrize("version", [(0, 1, 0), (0, 2, 0)], ids=["16 bytes", "20 bytes"])
def test_the_header_decides_its_own_length(tmp_path, version):
    assert_scene(Detector(write_spotter(tmp_path, version), precision="fp32")(scene()), 320, 240)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: good[:-40], "ends inside layer 2: the download was cut short"),
        (lambda good: good[:-3], "ends inside layer 2"),
        (lambda good: good[: -4 * 21], "ends after layer 1: it is a backbone"),
        (lambda good: good + bytes(8), "for another cfg"),
        (lambda good: b"", "only 0 bytes"),
        (lambda good: b"\n<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (lambda good: b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        (lambda good: b"Access denied, please try again later", "version number"),
        (lambda good: good[:-4] + np.float32("nan").tobytes(), "NaN .* layer 2"),
    ],
)
def test_unsound_weights_are_refused_with_the_cause(tmp_path, damage, message):
    weights = write_spotter(tmp_path)
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(InputError, match=message):
        Detector(weights)


def test_80_class_weights_with_a_3_class_cfg_name_the_count_that_fits(data, tmp_path):
    cfg = (data / "models/yolov4-tiny.cfg").read_text()
    (tmp_path / "three.cfg").write_text(cfg.replace("classes=80", "classes=3").replace("filters=255", "filters=24"))
    with pytest.raises(InputError, match=r"fits 80 classes, not 3.*filters=255"):
        Detector(data / "models/yolov4-tiny.weights", cfg=tmp_path / "three.cfg")


def test_the_official_tiny_weights_get_the_mask_they_were_trained_with(data, caplog):
    weights = data / "models/yolov3-tiny.weights"
    upstream = data / "darknet/yolov3-tiny.cfg"
    assert open_model(weights, upstream).digest == open_model(weights).digest
    assert caplog.text.count("mask=1,2,3") == 1
    assert open_model(upstream).graph.layers[-1].mask == (0, 1, 2)


def test_weights_without_a_cfg_say_what_to_do(tmp_path):
    weights = write_spotter(tmp_path)
    weights.with_suffix(".cfg").unlink()
    with pytest.raises(InputError, match=r"put spotter\.cfg beside it, or give --cfg"):
        open_model(weights)


def test_names_are_optional(tmp_path):
    weights = write_spotter(tmp_path)
    weights.with_suffix(".names").unlink()
    assert set(Detector(weights, precision="fp32")(scene()).labels) == {"0", "1"}


def test_names_as_people_save_them(tmp_path):
    weights = write_spotter(tmp_path)
    weights.with_suffix(".names").write_bytes("\ufeff红色 \r\n\r\ngrün patch\r\n\r\n".encode())
    assert open_model(weights).info.names == ("红色", "grün patch")


@pytest.mark.parametrize("written", ["other.names", "data/other.names", r"C:\darknet\data\other.names"])
def test_a_data_file_serves_for_names(tmp_path, written):
    (tmp_path / "other.names").write_text("a\nb\n")
    (tmp_path / "obj.data").write_text(f"classes = 2\n#names = old.names\nnames = {written}\n")
    assert open_model(write_spotter(tmp_path), names=tmp_path / "obj.data").info.names == ("a", "b")


def test_names_of_another_model_are_refused(tmp_path):
    weights = write_spotter(tmp_path)
    weights.with_suffix(".names").write_text("a\nb\nc\n")
    with pytest.raises(InputError, match="lists 3 names, but the network has 2"):
        open_model(weights)


def test_letter_box_in_the_cfg_sets_the_default_resize(tmp_path):
    (tmp_path / "boxed.cfg").write_text(SPOTTER_CFG.replace("[net]", "[net]\nletter_box=1"))
    assert open_model(tmp_path / "boxed.cfg").info.resize == "letterbox"


def test_a_cfg_alone_runs_untrained(tmp_path, caplog):
    (tmp_path / "new.cfg").write_text(SPOTTER_CFG)
    assert len(Detector(tmp_path / "new.cfg", precision="fp32")(scene())) == 0
    assert "untrained" in caplog.text
