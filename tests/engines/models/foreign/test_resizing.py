"""A network that was exported for one input size runs at others, or is left alone."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from lookonce import Detector, InputError, Pipeline
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import open_model
from support.foreign_networks import write_foreign


def edited(path, **constants):
    model = onnx.load(path)
    for constant in model.graph.initializer:
        if change := constants.get(constant.name):
            constant.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(constant)), constant.name))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("layout", ["yolox", "yolov5", "yolov8"])
def test_a_cell_beyond_the_exported_grid_gets_its_box(tmp_path, layout):
    detector = Detector(write_foreign(tmp_path / "m.onnx", layout), size=(160, 96), precision="fp32")
    picture = np.full((96, 160, 3), 30, np.uint8)
    picture[64:, 128:] = (0, 0, 255)
    np.testing.assert_allclose(detector(picture).boxes, [[128, 64, 160, 96]], atol=0.01)


def test_shapes_that_name_the_grid_or_count_its_cells_follow_the_input(tmp_path):
    tail = """
        counted = Constant <value = int64[3] {1, 7, 126}> ()
        grid = Constant <value = int64[4] {1, 4, 2, 3}> ()
        flat_again = Reshape (out, counted)
        as_grid = Reshape (r32, grid)
        nothing = Sub (as_grid, s32)
        offset = ReduceMax <keepdims = 0> (nothing)
        output = Add (flat_again, offset)
    """
    detector = Detector(write_foreign(tmp_path / "m.onnx", "yolov8", tail=tail), size=(64, 128), precision="fp32")
    picture = np.full((128, 64, 3), 30, np.uint8)
    picture[96:, :32] = (0, 0, 255)
    np.testing.assert_allclose(detector(picture).boxes, [[0, 96, 32, 128]], atol=0.01)


def test_a_learned_table_or_a_shape_that_cannot_follow_keeps_the_size_fixed(tmp_path):
    noise = np.random.default_rng(0).uniform(0.9, 1, 126).astype(np.float32)
    learned = edited(write_foreign(tmp_path / "a.onnx", "yolov8"), coarse=lambda table: table * noise)
    tail = """
        folded = Constant <value = int64[4] {1, 7, 9, 14}> ()
        counted = Constant <value = int64[3] {1, 7, -1}> ()
        odd = Reshape (out, folded)
        output = Reshape (odd, counted)
    """
    for path in (learned, write_foreign(tmp_path / "b.onnx", "yolov8", tail=tail)):
        model = open_model(path)
        assert not model.trims_padding
        with pytest.raises(InputError, match="only an input of 96x64"):
            model.with_input(Size(128, 128), None)


@pytest.mark.parametrize(("resize", "canvas"), [(None, [160, 96]), ("letterbox", [160, 160])])
def test_video_skips_the_padding_and_gets_the_same_boxes(tmp_path, resize, canvas):
    frame = np.full((64, 160, 3), 30, np.uint8)
    frame[16:48, 128:] = (0, 0, 255)  # one whole cell, but only if the picture keeps its place in the grid
    video = tmp_path / "wide.avi"
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 64))
    writer.write(frame)
    writer.release()
    model = write_foreign(tmp_path / "m.onnx", "yolov8")
    with Pipeline(video, model=model, size=160, resize=resize, precision="fp32") as pipeline:
        (result,) = pipeline
    np.testing.assert_allclose(result.detections.boxes, [[128, 16, 160, 48]], atol=0.01)
    assert pipeline.stats["input"] == canvas
