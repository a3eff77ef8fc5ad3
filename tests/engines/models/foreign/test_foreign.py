"""ONNX files from other tools: recognising their layouts, refusing what is unclear, and a real YOLOX."""

import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lookonce import Detector, InputError
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.backends.tensorrt.conversion import typed_onnx
from lookonce_engines.backends.tensorrt.portable import write_engine
from lookonce_engines.core.geometry import iou
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.models import onnx_file
from lookonce_engines.models.foreign import opening
from lookonce_engines.models.foreign.layouts import recognise
from lookonce_engines.models.foreign.network import read_network
from lookonce_engines.models.model import open_model
from support.command import lookonce, lookonce_here
from support.foreign_networks import write_foreign
from support.needs import need
from support.onnx_runtime import OnnxRuntimeEngine

LAYOUTS = ["yolox", "yolov5", "yolov8", "end-to-end"]


def assert_finds_the_red_cell(detector, at_top_left):
    """The picture fills two of the input's three columns of cells, so it is either moved by half a cell or not."""
    picture = np.full((128, 128, 3), 30, np.uint8)
    left = 64 if at_top_left else 32
    picture[64:, left : left + 64] = (0, 0, 255)
    found = detector(picture)
    np.testing.assert_allclose(found.boxes, [[left, 64, left + 64, 128]], atol=0.5)
    assert found.classes.tolist() == [len(detector.names) - 1] and found.scores[0] > 0.7
    return found


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_recognised_and_gets_its_colours_scaling_and_padding(tmp_path, layout, batch):
    path = write_foreign(tmp_path / "m.onnx", layout, batch)
    assert (open_model(path).layout, open_model(path).info.fixed_batch) == (layout, False)
    assert assert_finds_the_red_cell(Detector(path, precision="fp32"), layout == "yolox").labels == ["2"]


def test_names_come_from_a_file_or_else_the_metadata_or_else_coco(tmp_path, caplog):
    caplog.set_level("INFO")
    named = write_foreign(tmp_path / "a.onnx", "yolov8", names={0: "a", 1: "b", 2: "ü"})
    assert Detector(named, precision="fp32").names[2] == "ü"
    (tmp_path / "a.names").write_text("x\ny\nz\n")
    assert open_model(tmp_path / "a.onnx").info.names == ("x", "y", "z") and "COCO" not in caplog.text
    assert open_model(write_foreign(tmp_path / "b.onnx", "end-to-end", classes=80)).info.names[3] == "motorcycle"
    assert "they get COCO's names" in caplog.text


@pytest.mark.parametrize(
    ("layout", "changes", "message"),
    [
        ("yolox-decoded", {}, "is ambiguous.*--layout yolox-decoded"),
        ("yolov8", {"task": "segment"}, "segmentation model.*--layout yolov8"),
        ("yolov8", {"task": "obb"}, "oriented-box task.*--layout"),
        ("yolov8", {"tail": "output = Concat <axis = 1> (out, places)"}, "pose model.*--layout"),
        (
            "yolov8",
            {"tail": "output = Relu (out)  masks = Relu (c8)", "outputs": "float output, float masks"},
            "2 outputs.*--layout",
        ),
        ("yolov8", {"tail": "output = Flatten (s32)"}, "--layout.*a classifier's"),
        ("yolov8", {"tail": "output = Relu (c8)"}, "--layout.*a raw head"),
        ("yolov8", {"tail": "output = Relu (r8)"}, "no layout that lookonce knows.*--layout"),
        ("yolov8", {"names": ["a", "b"]}, "with its 2 class names.*--layout"),
        ("yolov8", {"tail": "output = NonMaxSuppression (out, out)"}, "has NMS built in"),
        ("yolov8", {"tail": "output = MatMul (out, out)"}, "cannot be run|is damaged"),
    ],
    ids=range(11),
)
def test_nothing_is_guessed(tmp_path, layout, changes, message):
    with pytest.raises(InputError, match=message):
        open_model(write_foreign(tmp_path / "m.onnx", layout, **changes))


def test_a_named_layout_is_used_but_must_fit(tmp_path, spotter):
    decoded = write_foreign(tmp_path / "a.onnx", "yolox-decoded")
    assert_finds_the_red_cell(Detector(decoded, layout="YOLOX-decoded", precision="fp32"), True)
    pose = {"tail": "output = Concat <axis = 1> (out, places)", "task": "pose", "names": ["a", "b", "c"]}
    posed = write_foreign(tmp_path / "b.onnx", "yolov8", **pose)
    assert_finds_the_red_cell(Detector(posed, layout="yolo11", precision="fp32"), False)
    with pytest.raises(InputError, match="is not that of end-to-end"):
        Detector(decoded, layout="yolo26")
    with pytest.raises(InputError, match="describes itself"):
        Detector(**spotter, layout="yolox")


def test_weights_beside_the_file_are_read_and_no_others(tmp_path):
    model = onnx.load(write_foreign(tmp_path / "m.onnx", "yolov8"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    assert_finds_the_red_cell(Detector(tmp_path / "m.onnx", precision="fp32"), False)
    with pytest.raises(InputError, match=r"other than n\.onnx\.data"):
        open_model((tmp_path / "m.onnx").rename(tmp_path / "n.onnx"))


def test_a_network_that_cannot_take_batches_still_runs_on_the_cpu(tmp_path):
    tail = "axis = Constant <value = int64[1] {0}> ()  one = Squeeze (out, axis)  output = Unsqueeze (one, axis)"
    path = write_foreign(tmp_path / "m.onnx", "yolov8", tail=tail)
    assert open_model(path).info.fixed_batch
    assert_finds_the_red_cell(Detector(path, precision="fp32"), False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_build_keeps_the_padding_and_the_licence_and_tensorrt_takes_it(tmp_path, layout):
    model = open_model(write_foreign(tmp_path / "m.onnx", layout, license="Theirs"))
    built = tmp_path / "built.onnx"
    write_onnx(model, built, Preferences())
    assert_finds_the_red_cell(Detector(built, precision="fp32"), layout == "yolox")
    assert "Theirs" in [entry.value for entry in onnx.load(built).metadata_props]
    need(library.is_rtx(), "TensorRT-RTX")
    write_engine(model, tmp_path / "m.engine", Preferences())


@pytest.fixture
def yolox(data):
    return data / "models/yolox_nano.onnx"


def test_yolox_finds_the_published_boxes_with_no_flags_and_no_torch(data, yolox, tmp_path, empty_cache, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    expected = np.float32([[52, 137, 572, 424], [466, 78, 692, 171], [133, 207, 326, 543]])
    # Some CPUs take bf16, in which another of the bicycle's candidates wins: their scores are 0.003 apart.
    for flags, least_iou in (({}, 0.94), ({"precision": "fp32"}, 0.98)):
        output = lookonce("run", data / "images/dog.jpg", model=yolox, jsonl="-", **flags).stdout
        found = sorted(json.loads(output)["detections"][:3], key=lambda each: each["label"])
        assert [each["label"] for each in found] == ["bicycle", "car", "dog"]
        assert iou(np.float32([each["box"] for each in found]), expected).min() > least_iou
        np.testing.assert_allclose([each["score"] for each in found], [0.8, 0.8, 0.86], atol=0.03)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_yolox_is_right_in_batches_in_the_forms_that_tensorrt_gets(yolox, precision):
    model = open_model(yolox)
    typed = onnx_file.specialised(
        typed_onnx(onnx_path(model), model.info, precision), model.info.size, 256, any_batch=True
    )
    assert reference_for(model, model.info.size).compare(OnnxRuntimeEngine(typed)).suits(precision)


YOLOX_GRID = np.array([(x, y, s) for s in (8, 16, 32) for y in range(416 // s) for x in range(416 // s)])


def plain_yolox_detections(session, picture):
    """Yield each box, score and class, with preprocessing and decoding that share no code with lookonce's."""
    height, width = picture.shape[:2]
    scale = 416 / max(width, height)
    small = cv2.resize(picture, (int(width * scale), int(height * scale)))
    padded = cv2.copyMakeBorder(small, 0, 416 - len(small), 0, 416 - small.shape[1], 0, value=(114,) * 3)
    rows = session.run(None, {"images": padded.transpose(2, 0, 1)[None].astype(np.float32)})[0][0]
    centres = (rows[:, :2] + YOLOX_GRID[:, :2]) * YOLOX_GRID[:, 2:]
    sides = np.exp(rows[:, 2:4]) * YOLOX_GRID[:, 2:]
    boxes = np.hstack((centres - sides / 2, sides)) / scale
    scores = rows[:, 4] * rows[:, 5:].max(axis=1)
    classes = rows[:, 5:].argmax(axis=1)
    for row in cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0.005, 0.45):
        yield boxes[row].tolist(), scores[row], classes[row]


def test_yolox_scores_as_it_does_in_plain_onnx_runtime(data, yolox):
    labels = data / "coco-val/instances.json"
    truth = COCO(labels)
    categories = sorted(truth.cats)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # further threads spin while they wait, which takes cores from other tests
    session = onnxruntime.InferenceSession(yolox, options)
    results = []
    for image in truth.imgs.values():
        picture = cv2.imread(data / "coco-val/images" / image["file_name"])
        for box, score, number in plain_yolox_detections(session, picture):
            results.append({"image_id": image["id"], "category_id": categories[number], "bbox": box, "score": score})
    scoring = COCOeval(truth, truth.loadRes(results), "bbox")
    scoring.params.areaRng = scoring.params.areaRng[:1]  # all sizes together, and not each on its own as well
    scoring.params.areaRngLbl = scoring.params.areaRngLbl[:1]
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    ours = json.loads(lookonce_here("eval", model=yolox, data=labels, precision="fp32", json=True).stdout)
    assert [ours["ap"], ours["ap50"]] == pytest.approx(scoring.stats[:2], abs=0.005)


@pytest.mark.parametrize("written", [*LAYOUTS, "yolox-decoded"])
@pytest.mark.parametrize("classes", [1, 3])
def test_a_named_layout_that_contradicts_the_file_is_refused(tmp_path, written, classes):
    path = write_foreign(tmp_path / "m.onnx", written, classes=classes)
    network = read_network(path, onnx_file.load(path))
    for named in (*LAYOUTS, "yolox-decoded"):
        if named == written or (written, named) == ("yolox-decoded", "yolov5"):  # those two differ only in their input
            assert recognise(network, named).layout == named
        else:
            with pytest.raises(InputError, match=f"is not that of {named}"):
                recognise(network, named)


@pytest.mark.parametrize(
    ("layout", "scale"),
    [
        ("end-to-end", "float[6] {0.01, 0.01, 0.01, 0.01, 1, 1}"),
        ("yolov5", "float[8] {0.01, 0.01, 0.01, 0.01, 1, 1, 1, 1}"),
        ("yolox-decoded", "float[8] {0.01, 0.01, 0.01, 0.01, 1, 1, 1, 1}"),
        ("yolov8", "float[7, 1] {0.01, 0.01, 0.01, 0.01, 1, 1, 1}"),
    ],
)
def test_boxes_that_are_fractions_are_refused(tmp_path, layout, scale):
    tail = f"scale = Constant <value = {scale}> ()  output = Mul (out, scale)"
    path = write_foreign(tmp_path / "m.onnx", layout, tail=tail)
    with pytest.raises(InputError, match="fractions"):
        recognise(read_network(path, onnx_file.load(path)), layout)


def test_a_first_run_wraps_the_file_once_and_a_pruned_entry_is_made_again(tmp_path, empty_cache, monkeypatch):
    wrappings = []
    real = opening._wrapped
    monkeypatch.setattr(opening, "_wrapped", lambda *arguments: wrappings.append(1) or real(*arguments))
    model = open_model(write_foreign(tmp_path / "m.onnx", "yolov5"))
    wrapped = onnx_path(model).read_bytes()
    assert len(wrappings) == 1
    onnx_path(model).unlink()
    assert onnx_path(model).read_bytes() == wrapped
