"""The command line on the GPU double. Nothing here shows what a real GPU computes, or how fast."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lookonce import Detector, Pipeline
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import open_model
from support.command import ROOT, command_line, lookonce
from support.gpu_double import INSTALLED, link, write_machine
from support.needs import need
from support.videos import scene, write_video

FRAMES = 150
STORED_ENGINES = sorted(ROOT.glob("tests/stored/*/spotter.engine"))


@pytest.fixture(scope="module")
def machine(program, tmp_path_factory):
    program("gcc")
    program("nm")
    need((INSTALLED / "stamp").exists(), "pycuda, which `make test` builds on x86-64 Linux")
    return write_machine(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="module")
def environment(machine):
    def of(tensorrt="tensorrt", **more):
        path = os.pathsep.join(map(str, (machine / tensorrt, INSTALLED / "pycuda")))
        return {**os.environ, "LD_PRELOAD": str(machine / "libcuda.so.1"), "PYTHONPATH": path, **more}

    return of


@pytest.fixture(scope="module")
def model(spotter, tmp_path_factory):
    """The spotter as ONNX, so that no process waits for PyTorch, with the CPU's part of the work in the cache."""
    path = tmp_path_factory.mktemp("onnx") / "spotter.onnx"
    write_onnx(open_model(spotter["model"]), path, Preferences())
    Detector(path, precision="fp32").close()
    for side in (128, 160):
        reference_for(open_model(path), Size(side, side))
    return path


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    """No two neighbouring frames have the same boxes, so an answer in the wrong place shows."""
    pictures = [np.roll(scene(), 20 * step, axis=1) for step in range(FRAMES)]
    return write_video(tmp_path_factory.mktemp("moving") / "moving.mp4", pictures)


@pytest.fixture(scope="module")
def engine_file(model, environment, tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "spotter.engine"
    lookonce("build", model=model, out=path, precision="fp32", env=environment())
    return path


def boxes_in(line):
    return sorted([each["class"], *each["box"]] for each in line["detections"])


@functools.cache
def boxes_of_the_cpu(video, model):
    return [boxes_in(result.to_dict()) for result in Pipeline(video, model=model, precision="fp32")]


def assert_boxes_of_the_cpu(output, video, model):
    *lines, _ = map(json.loads, output.splitlines())
    for line, expected in zip(lines, boxes_of_the_cpu(video, model), strict=True):
        assert expected and np.allclose(boxes_in(line), expected, atol=0.1)


def stats_of(done):
    stats = json.loads(done.stdout.splitlines()[-1])
    return stats["backend"], stats["device"], stats["precision"]


@pytest.mark.parametrize("tensorrt", ["tensorrt", "tensorrt_rtx"])
def test_auto_takes_the_gpu_and_gives_every_frame_its_own_boxes(model, moving, environment, tensorrt):
    done = lookonce("run", moving, model=model, device=1, jsonl="-", stats="-", env=environment(tensorrt))
    assert stats_of(done) == ("tensorrt", "cuda:1", "fp16")
    assert_boxes_of_the_cpu(done.stdout, moving, model)
    driver = json.loads(re.search("driver: (.*)", done.stderr)[1])
    assert (driver["gpu"], driver["held"], driver["pinned_uploads"]) == (1, 0, FRAMES)
    assert driver["pinned_blocks"] < FRAMES - 30 and driver["other_uploads"] == 12  # those of the check
    slots = [json.loads(sizes) for sizes in re.findall("batches: (.*)", done.stderr)]
    assert len(slots) == 2 and all(max(sizes) > 1 for sizes in slots)
    assert "PyCUDA" not in done.stderr


@pytest.mark.parametrize(
    ("file", "line", "symptom"),
    [
        ("engine.py", "self._done.synchronize()", "disagrees with the CPU"),
        ("engine.py", "self._done.record(self._stream)", "disagrees with the CPU"),
        ("engine.py", "with self._device.current():", "no context"),
        ("device.py", "self._context.pop()", "context stack was not empty"),
        ("device.py", "self._context.push()", "cannot pop"),
    ],
)
def test_the_double_notices_a_missing_line(engine_file, moving, environment, tmp_path, file, line, symptom):
    for name in ("engines", "pipeline"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.weights"))
    source = tmp_path / "engines/lookonce_engines/backends/tensorrt" / file
    assert source.read_text().count(line) == 1
    source.write_text(source.read_text().replace(line, "if True:" if line.endswith(":") else "pass"))
    command = [
        sys.executable,
        shutil.copy(ROOT / "run.py", tmp_path),
        *command_line("run", moving, model=engine_file)[2:],
    ]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode and symptom in done.stderr


def test_an_engine_file_needs_nothing_else(engine_file, model, moving, environment, tmp_path):
    env = environment(LOOKONCE_CACHE=str(tmp_path / "cache"))
    done = lookonce("run", moving, model=engine_file, jsonl="-", stats="-", env=env)
    assert stats_of(done) == ("tensorrt", "cuda:0", "fp32") and '"label": "green"' in done.stdout
    assert_boxes_of_the_cpu(done.stdout, moving, model)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("stored", STORED_ENGINES, ids=lambda path: path.parent.name)
def test_an_engine_file_of_each_release_runs(stored, model, moving, environment):
    done = lookonce("run", moving, model=stored, jsonl="-", stats="-", env=environment())
    assert_boxes_of_the_cpu(done.stdout, moving, model)


def test_a_wrong_fp16_engine_gives_way_to_fp32(model, moving, environment):
    done = lookonce("run", moving, model=model, jsonl="-", stats="-", env=environment(STAND_IN_FAULT="FLOAT16"))
    assert stats_of(done)[2] == "fp32" and "fp16 engine of tensorrt on cuda:0 disagrees" in done.stderr
    assert_boxes_of_the_cpu(done.stdout, moving, model)


@pytest.mark.parametrize(
    ("variables", "flags", "status", "message"),
    [
        ({"STAND_IN_FAULT": "batches"}, {}, 1, "disagrees with the CPU"),
        ({"STAND_IN_VERSION": "11.4.0"}, {}, 2, "built for TensorRT 10.3.0 on Double 0"),
        ({"STAND_IN_VERSION": "8.6.1"}, {}, 2, "too old"),
        ({"DOUBLE_INIT_STATUS": "803"}, {}, 2, "CUDA error 803"),
        ({"PYTHONPATH": ""}, {}, 2, "pycuda. Run `pip install"),
        ({}, {"device": "cuda:2"}, 2, "cuda:0 (Double 0), cuda:1 (Double 1)"),
    ],
    ids=str,
)
def test_what_cannot_run_is_refused_before_any_box(engine_file, moving, environment, variables, flags, status, message):
    done = lookonce("run", moving, model=engine_file, jsonl="-", **flags, status=status, env=environment(**variables))
    assert message in done.stderr and not done.stdout


def test_a_gpu_without_packages_is_pointed_out_and_device_cpu_leaves_it_alone(model, clip, environment):
    flags = {"model": model, "precision": "fp32", "stats": "-"}
    done = lookonce("run", clip, **flags, env=environment(PYTHONPATH=""))
    assert stats_of(done)[0] == "openvino" and "though there is a GPU (Double 0)" in done.stderr
    assert stats_of(lookonce("run", clip, **flags, device="cpu", env=environment()))[:2] == ("openvino", "cpu")


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"STAND_IN_VERSION": "8.6.1"}, "too old"),
        ({"STAND_IN_FAULT": "parse"}, "cannot read this network"),
        ({"STAND_IN_FAULT": "batches"}, "disagrees with the CPU"),
    ],
    ids=["import", "build", "check"],
)
def test_auto_leaves_a_tensorrt_that_fails_for_the_cpu(model, moving, environment, variables, reason):
    env = environment(**{"STAND_IN_VERSION": f"10.9.{len(reason)}"} | variables)  # so that no engine is cached
    done = lookonce("run", moving, model=model, precision="fp32", jsonl="-", stats="-", env=env)
    assert stats_of(done)[:2] == ("openvino", "cpu") and reason in done.stderr and "PyCUDA" not in done.stderr
    assert done.stderr.count("Running on the CPU") == 1
    assert_boxes_of_the_cpu(done.stdout, moving, model)


def test_builds_share_their_timings_and_outlast_damage_to_them(model, environment, empty_cache, tmp_path):
    def build(precision, status=0, **variables):
        flags = {"model": model, "out": tmp_path / f"{precision}.engine", "size": 64, "precision": precision}
        return lookonce("build", **flags, status=status, env=environment(**variables))

    reference_for(open_model(model), Size(64, 64))  # which is quicker in this process
    assert "cannot read this network: planted" in build("fp16", status=1, STAND_IN_FAULT="parse").stderr
    build("fp16")
    (timings,) = empty_cache.glob("*.timings")
    build("fp32")
    assert timings.read_bytes() == b"xx"
    timings.write_bytes(b"damaged")
    build("int8")
    assert timings.read_bytes() == b"x"


def test_a_crowd_gets_a_larger_engine_and_the_old_one_is_freed(model, environment, tmp_path):
    crowd = write_video(tmp_path / "red.mp4", [np.full((160, 160, 3), (0, 0, 255), np.uint8)] * 30)
    done = lookonce("run", crowd, model=model, size=160, jsonl="-", env=environment())
    assert {len(json.loads(line)["detections"]) for line in done.stdout.splitlines()} == {400}
    assert '"held": 0' in done.stderr and "PyCUDA" not in done.stderr


def test_tensorrt_rtx_is_passed_over_on_a_gpu_that_it_does_not_support(model, moving, environment):
    env = environment("tensorrt_rtx", DOUBLE_IS_HOPPER="1")
    done = lookonce("run", moving, model=model, precision="fp32", frames=1, stats="-", env=env)
    assert stats_of(done)[0] == "openvino" and "needs standard TensorRT" in done.stderr
    refused = lookonce("run", moving, model=model, backend="tensorrt", status=2, env=env)
    assert "TensorRT-RTX does not run on Double" in refused.stderr


def test_doctor_tries_each_back_end(model, environment):
    report = json.loads(lookonce("doctor", model=model, precision="fp32", json=True, env=environment()).stdout)
    assert "Double 1, 8192 MB, compute capability 8.6" in report["machine"]["GPU"]
    assert [(t["backend"], t["boxes"] < 1e-3) for t in report["trials"]] == [("tensorrt", True), ("openvino", True)]
    failed = lookonce("doctor", model=model, precision="fp32", status=1, env=environment(STAND_IN_FAULT="batches"))
    assert re.search("tensorrt +FAILED\nopenvino .* ok", failed.stdout)


LIST_MISSING_NAMES = """
import importlib, sys
stand_in, real = map(importlib.import_module, sys.argv[1:])
count = 0
for name, kind in vars(stand_in).items():
    if isinstance(kind, type):
        theirs = getattr(real, name)
        for member in (member for member in {*vars(kind), *getattr(kind, "__members__", ())} if member[0] != "_"):
            count += 1
            ours, its = getattr(kind, member), getattr(theirs, member, None)
            words = ours.__code__.co_varnames[1 : ours.__code__.co_argcount] if member == "set_timing_cache" else ()
            if its is None or not all(f"{word}:" in its.__doc__ for word in words):
                print(name, member)
print(real.__version__, count)
"""


@pytest.mark.parametrize("version", ["10.3", "11.4", "1.7"])
def test_every_name_that_the_product_uses_is_in_the_real_bindings(environment, tmp_path, version):
    """The product runs on the stand-in, so it uses no names but those that the stand-in has."""
    modules = ("tensorrt_rtx", "tensorrt_rtx_bindings")
    env = environment("tensorrt_rtx", LD_PRELOAD="")
    if version != "1.7":
        bindings = INSTALLED / f"tensorrt-{version}"
        major = version[:2]
        for name in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
            link(
                tmp_path / f"lib{name}.so.{major}", wanted_by=bindings / "tensorrt_bindings/tensorrt.so", prefix="[a-z]"
            )
        modules = ("tensorrt", "tensorrt_bindings")
        env = environment(LD_PRELOAD="", LD_LIBRARY_PATH=str(tmp_path))
        env["PYTHONPATH"] += f"{os.pathsep}{bindings}"
    output = subprocess.check_output([sys.executable, "-c", LIST_MISSING_NAMES, *modules], env=env, text=True)
    assert re.fullmatch(rf"{version}\S* [23]\d\n", output)
