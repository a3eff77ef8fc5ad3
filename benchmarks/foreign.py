"""lookonce beside Ultralytics on one yolo11n, in each of Ultralytics's CPU formats. It is never a dependency of ours.

python benchmarks/foreign.py yolo11n.pt --ultralytics-python ELSEWHERE/bin/python --data data.yaml

That environment needs ultralytics, onnx, onnxslim, onnxruntime, openvino and nncf. `--data` calibrates its int8.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FORMATS = {"ONNX": "m.onnx", "OpenVINO": "m_openvino_model", "OpenVINO int8": "m_int8_openvino_model"}
# By default lookonce also runs the network on crops where something small moves, which Ultralytics does not.
OUR_FLAGS = {"lookonce": (), "lookonce, whole frames only": ("--no-look-closer",)}


def export(data):
    """Have Ultralytics export m.pt in each of its CPU formats."""
    from ultralytics import YOLO

    for settings in ({"format": "openvino"}, {"format": "openvino", "int8": True, "data": data}, {"format": "onnx"}):
        YOLO("m.pt").export(**settings)


def predict(model, video, job):
    """Time Ultralytics on a video, and print one line of JSON."""
    from ultralytics import YOLO

    detector = YOLO(model, task="detect")
    results = detector(video, stream=True, verbose=False, iou=0.45, save=job == "record", project=Path.cwd())
    next(results)  # loading is not timed
    start = time.perf_counter()
    boxes = [len(result) for result in results]
    print(json.dumps({"fps": len(boxes) / (time.perf_counter() - start), "found": {"all": sum(boxes)}}))


def print_job(job, runs):
    """Print each program's speeds at one job, and lookonce's over the fastest of Ultralytics's formats."""
    for name, first in runs[0].items():
        rates = ", ".join(f"{run[name]['fps']:.1f}" for run in runs)
        print(f"{job}, {name} {first.get('precision', '')}: {rates} FPS, {sum(first['found'].values())} boxes")
    for ours in OUR_FLAGS:
        ratios = [run[ours]["fps"] / max(run[name]["fps"] for name in FORMATS) for run in runs]
        print(f"{job}, {ours}: {statistics.median(ratios):.2f} times the fastest", flush=True)


def main(weights, ultralytics_python, data, rounds):
    """Export the model, and run both programs in turn on the same video, with and without recording."""
    from matplotlib import font_manager

    from compare import make_1080p_clip

    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(weights, Path(folder, "m.pt"))
        settings = Path(folder, "Ultralytics")
        settings.mkdir()
        shutil.copy(font_manager.findfont("DejaVu Sans"), settings / "Arial.ttf")  # or it would download one
        offline = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}

        def output(*command):
            done = subprocess.run(command, cwd=folder, env=offline, stdout=subprocess.PIPE, check=True)
            return done.stdout.splitlines()

        peer = (ultralytics_python, Path(__file__).resolve(), "--peer")
        video = make_1080p_clip(Path(folder, "v.mp4"))
        output(*peer, "export", data.resolve())
        ours = (sys.executable, ROOT / "run.py", "bench", video, "--model", "m.onnx", "--json", "--overwrite")
        for job, more in (("detect", ()), ("record", ("--record", "out.mp4"))):
            commands = {name: (*peer, "predict", model, video, job) for name, model in FORMATS.items()}
            commands |= {name: (*ours, *more, *flags) for name, flags in OUR_FLAGS.items()}
            runs = [{name: json.loads(output(*each)[-1]) for name, each in commands.items()} for _ in range(rounds)]
            print_job(job, runs)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        # This file runs in Ultralytics's environment too, where lookonce cannot be imported.
        sys.modules["openvino_telemetry"] = None  # or importing OpenVINO would send a usage report
        peer_job = {"export": export, "predict": predict}[sys.argv[2]]
        sys.exit(peer_job(*sys.argv[3:]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--ultralytics-python", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=2)
    main(**vars(parser.parse_args()))
