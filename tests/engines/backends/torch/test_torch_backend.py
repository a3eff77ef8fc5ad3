"""--backend torch on the CPU, the choice of a device, and `doctor` on this machine."""

import json

import numpy as np
import pytest

from lookonce import Detector, InputError, Pipeline
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import open_model
from support.command import lookonce_here
from support.networks import EVERY_LAYER, V1_LAYERS, write_random
from support.videos import assert_scene


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_pipeline_runs_on_it(spotter, clip, precision):
    pipeline = Pipeline(clip, model=spotter["model"], backend="Torch", device="CPU", precision=precision)
    assert_scene(list(pipeline)[-1].detections, 320, 240)
    assert [pipeline.stats[key] for key in ("backend", "device", "precision")] == ["torch", "cpu", precision]


def test_it_gives_openvinos_boxes(data):
    ours, theirs = (
        Detector(backend=backend, device="cpu", precision="fp32", size=320)(data / "images/dog.jpg")
        for backend in ("torch", "openvino")
    )
    assert "dog" in ours.labels and ours.labels == theirs.labels
    np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=0.05)


@pytest.mark.parametrize("cfg", [EVERY_LAYER, V1_LAYERS], ids=["v3", "v1"])
@pytest.mark.parametrize("trained", [True, False])
def test_every_layer_passes_the_check_in_real_fp16(cfg, trained, tmp_path):
    weights = write_random(tmp_path, cfg)
    model = open_model(weights if trained else weights.with_suffix(".cfg"))
    engine = open_backend(model, Preferences("torch", "cpu", "fp16")).load_unchecked(model.info.size, 256)
    difference = reference_for(model, model.info.size).compare(engine)
    assert difference.suits("fp16") and (max(difference) > 0 or not trained)


def test_the_check_tells_one_network_from_another(tmp_path):
    def model(seed):
        (tmp_path / str(seed)).mkdir()
        return open_model(write_random(tmp_path / str(seed), EVERY_LAYER, seed))

    engine = open_backend(model(1), Preferences("torch", "cpu")).load(Size(64, 64), 256)
    assert not reference_for(model(2), Size(64, 64)).compare(engine).is_tolerable


def test_what_does_not_go_together_is_refused(spotter, tmp_path):
    write_onnx(open_model(spotter["model"]), tmp_path / "a.onnx", Preferences())
    for settings, message in [
        ({"backend": "torch", "model": tmp_path / "a.onnx"}, "has no Darknet weights"),
        ({"backend": "torch", "precision": "int8"}, "torch cannot compute in int8"),
        ({"backend": "torch", "device": 99}, "no device 'cuda:99'"),
        ({"backend": "openvino", "device": "cuda"}, "runs on the CPU"),
        ({"device": "cuda:99"}, 'device="cuda:99"'),
        ({"device": "gpu"}, "should be auto, cpu, mps, cuda"),
    ]:
        with pytest.raises(InputError, match=message):
            Detector(**spotter | settings)


def test_doctor_compares_the_back_ends_that_there_are(spotter):
    report = json.loads(lookonce_here("doctor", **spotter, device="cpu", json=True).stdout)
    assert [(t["backend"], t["problem"]) for t in report["trials"]] == [("openvino", None), ("torch", None)]
    assert report["machine"]["PyTorch"][0].isdigit() and "x264" in report["machine"]["Encoders"]
    assert driver().gpus or "nvidia-smi" in report["advice"][0]
