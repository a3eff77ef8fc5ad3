"""Runs lookonce and its peers in turn on the same video, and prints medians and ratios as a Markdown table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch

from lookonce_engines.backends.openvino.cpu import cpu_identity
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.network import loaded_network

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"


def make_1080p_clip(path):
    """Enlarge 400 frames of vtest.avi to 1080p, with noise so that they decode as slowly as real footage."""
    filters = "crop=768:432:0:60,scale=1920:1080:flags=lanczos,noise=alls=4:allf=t"
    encoding = f"-frames:v 400 -vf {filters} -c:v libx264 -preset veryfast -b:v 5M -g 60 -pix_fmt yuv420p".split()
    subprocess.run(["ffmpeg", "-v", "error", "-r", "30", "-i", DATA / "videos/vtest.avi", *encoding, path], check=True)
    return path


def export_raw_heads(model, path):
    """Write the plain ONNX export that a user would feed to OpenVINO, and its anchors in a JSON file beside it."""
    graph = model.graph
    network = loaded_network(graph, model.weights)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (torch.zeros(1, *graph.shapes[-1]),), path, dynamo=False)
    heads = [(head.used_anchors, head.scale_xy) for head in graph.heads.values()]
    path.with_suffix(".json").write_text(json.dumps(heads))
    return path


def contenders(arguments, folder):
    """Return the command for each pair of a program and a job."""
    model = open_model(arguments.model)
    video = arguments.video or make_1080p_clip(folder / "1080p.mp4")
    peer = [ROOT / "benchmarks/peers.py", "--size", *map(str, model.info.size)]
    raw = export_raw_heads(model, folder / "raw.onnx")
    detecting = {
        "OpenCV loop": [arguments.opencv4_python, *peer, "opencv", video, "--model", model.path],
        "OpenVINO loop": [sys.executable, *peer, "openvino", video, "--model", raw],
        "lookonce": [sys.executable, ROOT / "run.py", "bench", video, "--model", model.path, "--json", "--overwrite"],
    }
    return {
        **{(name, "detect"): command for name, command in detecting.items()},
        ("lookonce", "detect, --resize fit"): [*detecting["lookonce"], "--resize", "fit"],
        **{(name, "record"): [*command, "--record", folder / "out.mp4"] for name, command in detecting.items()},
    }


def median_ratio(results, peer_results):
    """Return the median ratio of speeds. Each is taken within a round, so that a machine that drifts favours nobody."""
    return statistics.median(own["fps"] / peer["fps"] for own, peer in zip(results, peer_results, strict=True))


def print_table(runs):
    """Print the results of all rounds, which `runs` has for each pair of a program and a job."""
    print(f"{os.cpu_count()} cores, {cpu_identity()}\n")
    print("| Job | Program | FPS (range) | Boxes | x OpenCV loop | x OpenVINO loop |\n|---|---|--:|--:|--:|--:|")
    for (name, job), results in runs.items():
        rates = [result["fps"] for result in results]
        peers_job = job.partition(",")[0]  # the peers have no options
        over_opencv = median_ratio(results, runs["OpenCV loop", peers_job])
        over_openvino = median_ratio(results, runs["OpenVINO loop", peers_job])
        plan = " ({precision}, {method})".format_map(results[0]) if name == "lookonce" else ""
        speed = f"{statistics.median(rates):.1f} ({min(rates):.1f} to {max(rates):.1f})"
        boxes = sum(results[0]["found"].values())
        print(f"| {job} | {name}{plan} | {speed} | {boxes} | {over_opencv:.2f} | {over_openvino:.2f} |")


def main():
    """Run every command in turn for some rounds, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opencv4-python", required=True, help="a Python that has OpenCV 4")
    parser.add_argument("--model", type=Path, default=DATA / "models/yolov3-tiny.weights", help="with [yolo] heads")
    parser.add_argument("--video", type=Path, help="default: a 1080p clip made from vtest.avi")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        commands = contenders(arguments, Path(folder))
        runs = {key: [] for key in commands}
        for number in range(1, arguments.rounds + 1):
            for (name, job), command in commands.items():
                result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
                runs[name, job].append(result)
                print(f"round {number}: {name}, {job}: {result['fps']:.1f} FPS", file=sys.stderr)
    if len({result["frames"] for results in runs.values() for result in results}) > 1:
        sys.exit("The programs saw different numbers of frames, so their speeds cannot be compared.")
    print_table(runs)


if __name__ == "__main__":
    main()
