import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

import lookonce
from lookonce import Detector, InputError, LookonceError, Pipeline
from lookonce_engines.backends.backend import Backend
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.portable import portable_onnx
from lookonce_engines.models.model import open_model
from support.videos import assert_scene, scene, write_video


@pytest.mark.parametrize("resize", ["stretch", "letterbox", "fit"])
@pytest.mark.parametrize("size", [None, 256, "384x256", (256, 384)])
def test_boxes_are_in_the_pictures_pixels(spotter, resize, size):
    assert_scene(Detector(**spotter, resize=resize, size=size)(scene(400, 200)), 400, 200, tolerance=0.04)


def test_fit_gives_photos_of_many_shapes_few_engines(spotter):
    detector = Detector(**spotter, resize="fit", size=256)
    for height in (*range(136, 256, 16), 136):
        assert_scene(detector(scene(256, height)), 256, height, tolerance=0.04)
    assert sorted(detector._detector.engines._loaded) == [(256, 144), (256, 192), (256, 256)]


def test_fit_serves_more_shapes_of_video_than_stay_loaded(spotter, tmp_path):
    heights = (*range(136, 256, 16), 136)
    videos = [write_video(tmp_path / f"{number}.mp4", [scene(256, height)]) for number, height in enumerate(heights)]
    results = list(Pipeline(videos, **spotter, resize="fit", size=256))
    assert sorted(result.height for result in results) == sorted(heights)
    for result in results:
        assert_scene(result.detections, 256, result.height, tolerance=0.04)


def test_a_size_that_the_network_cannot_take_names_the_nearest(spotter):
    with pytest.raises(InputError, match=r"multiples of 8\. Try 296x96"):
        Detector(**spotter, size="298x99")
    with pytest.raises(InputError, match="from 1 to 4096"):
        Detector(**spotter, size=100_000)


@pytest.fixture
def onnx_with_threshold(spotter, tmp_path):
    def write(conf):
        model = open_model(spotter["model"])
        path = tmp_path / "own.onnx"
        path.write_bytes(portable_onnx(onnx_path(model), replace(model.info, conf=conf), None))
        return path

    return write


def test_a_models_own_threshold_holds_unless_the_user_names_one(onnx_with_threshold):
    path = onnx_with_threshold(1)
    assert len(Detector(path, precision="fp32")(scene())) == 0
    assert len(Detector(path, precision="fp32", conf=0.25)(scene())) > 0


def test_a_stored_threshold_that_is_no_score_is_refused(onnx_with_threshold):
    with pytest.raises(InputError, match="damaged"):
        Detector(onnx_with_threshold(90))


def test_a_crowd_loses_no_box(spotter):
    found = Detector(**spotter, size=512)(np.full((512, 512, 3), (0, 0, 255), np.uint8))
    assert len(np.unique(found.boxes, axis=0)) == 64 * 64


def test_a_crowd_past_the_largest_engine_is_reported(spotter, monkeypatch, caplog):
    monkeypatch.setattr(Backend, "capacities", (256, 2048))
    assert len(Detector(**spotter, size=512)(np.full((512, 512, 3), (0, 0, 255), np.uint8))) == 2048
    assert "over 2048 candidates" in caplog.text


@pytest.mark.parametrize("classes", ["GREEN", ["green"], [1], "1", " green ,"])
def test_classes_by_name_or_number(spotter, classes):
    assert set(Detector(**spotter, classes=classes)(scene()).labels) == {"green"}


def test_a_mistyped_class_gets_a_suggestion(spotter):
    with pytest.raises(InputError, match=r"no class 'gren'\. Did you mean 'green'"):
        Detector(**spotter, classes="gren")


def test_detections_index_all_columns_at_once(spotter):
    found = Detector(**spotter)(scene())
    green = found[found.classes == 1]
    assert (green.labels, green.boxes.shape, green.scores.shape) == (["green"] * 8, (8, 4), (8,))
    assert [one.labels[0] for one in found] == found.labels


def test_arrays_as_opencv_gives_them(spotter):
    detector = Detector(**spotter)
    assert_scene(detector(cv2.cvtColor(scene(), cv2.COLOR_BGR2BGRA)), 320, 240)
    assert_scene(detector(scene()[..., ::-1].copy()[..., ::-1]), 320, 240)
    assert detector(np.zeros((1, 1), np.uint8)).boxes.shape == (0, 4)


@pytest.mark.parametrize("image", [None, scene() / 255, np.zeros((0, 9, 3), np.uint8), scene().transpose(2, 0, 1)])
def test_other_arrays_are_refused(spotter, image):
    with pytest.raises(InputError, match="A picture must be"):
        Detector(**spotter)(image)


def test_made_in_one_thread_used_in_two_and_closed_in_a_fourth(spotter):
    def in_new_thread(function):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()

    detector = in_new_thread(lambda: Detector(**spotter))
    pictures = [scene(), np.zeros((240, 320, 3), np.uint8)] * 100
    with ThreadPoolExecutor(2) as pool:
        assert list(map(len, pool.map(detector, pictures))) == [24, 0] * 100
    in_new_thread(detector.close)
    with pytest.raises(LookonceError, match="closed"):
        detector(scene())


def test_no_run_imports_torch_or_openvinos_reporter(spotter, clip, empty_cache):
    script = (
        "import sys, lookonce\n"
        f"print(len(list(lookonce.Pipeline({str(clip)!r}, model={str(spotter['model'])!r}))))\n"
        "print([name for name in sys.modules if name.startswith(('torch', 'openvino_telemetry'))])"
    )
    for _ in ("cold", "warm"):
        assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "20\n[]\n"


@pytest.mark.quick
def test_every_public_name_loads_and_no_other():
    assert [getattr(lookonce, name).__name__ for name in lookonce.__all__] == lookonce.__all__
    assert not hasattr(lookonce, "Detecter")
    script = "import sys, lookonce; print(dir(lookonce), 'numpy' in sys.modules)"
    listed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert listed == f"{lookonce.__all__} False\n"
