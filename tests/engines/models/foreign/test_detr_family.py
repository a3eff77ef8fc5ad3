"""ONNX files of the DETR family, as tiny networks with each exporter's inputs and outputs."""

import numpy as np
import pytest

from lookonce import Detector, InputError
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.backends.tensorrt.portable import write_engine
from lookonce_engines.models.model import open_model
from support.detr_networks import COLOUR, write_detr
from support.foreign_networks import write_foreign
from support.needs import need

LAYOUT_OF_EXPORTER = {
    "detr": "detr",
    "rf-detr": "rf-detr",
    "rt-detr": "rt-detr",
    "ultralytics": "rt-detr",
    "older-ultralytics": "rt-detr",
}


def assert_finds_the_colour(detector):
    """The picture has another shape than the input, so the box is right only if it was stretched."""
    found = detector(np.full((200, 100, 3), COLOUR[::-1], np.uint8))
    np.testing.assert_allclose(found.boxes, [[10, 60, 40, 140]], atol=0.5)
    np.testing.assert_allclose(found.scores, [0.9], atol=0.01)
    assert found.classes.tolist() == [1]
    return found


@pytest.mark.parametrize(("exporter", "layout"), LAYOUT_OF_EXPORTER.items())
def test_each_export_is_recognised_and_gets_its_colours_and_scores(tmp_path, exporter, layout):
    path = write_detr(tmp_path / "m.onnx", exporter)
    model = open_model(path)
    assert model.layout == layout
    assert len(model.info.names) == 3
    assert not model.info.needs_nms
    assert not model.info.fixed_batch
    assert_finds_the_colour(Detector(path, precision="fp32"))


def test_two_classes_scores_are_not_taken_for_a_score_and_a_class(tmp_path):
    assert_finds_the_colour(Detector(write_detr(tmp_path / "m.onnx", "older-ultralytics", classes=2), precision="fp32"))


@pytest.mark.parametrize("exporter", ["detr", "rf-detr"])
def test_91_classes_are_cocos_ids(tmp_path, exporter):
    names = open_model(write_detr(tmp_path / "m.onnx", exporter, classes=91)).info.names
    assert (names[1], names[12], names[13], names[90]) == ("person", "12", "stop sign", "toothbrush")


def test_sigmoid_logits_under_detrs_names_need_a_layout(tmp_path):
    path = write_detr(tmp_path / "m.onnx", "hub-rt-detr")
    with pytest.raises(InputError, match=r"is ambiguous.*--layout rt-detr"):
        open_model(path)
    assert_finds_the_colour(Detector(path, layout="D-FINE", precision="fp32"))


def test_a_layout_of_the_wrong_family_or_member_is_refused(tmp_path):
    path = write_detr(tmp_path / "a.onnx", "rt-detr")
    for layout in ("detr", "rf-detr", "end-to-end"):
        with pytest.raises(InputError, match="Try --layout rt-detr"):
            open_model(path, layout=layout)
    with pytest.raises(InputError, match="not that of a DETR"):
        open_model(write_foreign(tmp_path / "b.onnx", "yolov5"), layout="rt-detr")


def test_tensorrt_takes_the_wrapping(tmp_path):
    need(library.is_rtx(), "TensorRT-RTX")
    for exporter in ("detr", "rf-detr", "rt-detr"):
        engine = tmp_path / f"{exporter}.engine"
        write_engine(open_model(write_detr(tmp_path / f"{exporter}.onnx", exporter)), engine, Preferences())
        assert open_model(engine).info.resize == "stretch"
