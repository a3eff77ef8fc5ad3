"""Measures the memory that cameras take when each has a model of its own.

python benchmarks/camera_models.py [--cameras 16] [--precision auto]

The models are the built-in one at 384x224, each with one weight changed, so that no two share a file or an engine.
The first run builds an engine for each, which takes some minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import numpy_helper

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import open_named

ROOT = Path(__file__).resolve().parent.parent
VIDEO = ROOT.parent / "shared/data/videos/one-by-one-person-detection.mp4"
SECONDS = 12
RATE = 2


def write_models(folder, count):
    """Write so many models that differ in their weights, and return their paths."""
    model = open_named("builtin", download=False)
    first = folder / "builtin.onnx"
    write_onnx(model.with_input(Size(384, 224), "fit"), first, Preferences())
    network = onnx.load(first)
    largest = max(network.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    paths = [folder / f"{number}.onnx" for number in range(count)]
    for path in paths:
        weights = numpy_helper.to_array(largest).copy()
        weights.flat[0] += 0.01
        largest.raw_data = weights.tobytes()
        onnx.save(network, path)
    return paths


def watch(models, folder, precision):
    """Run a camera with each of these models in a process of its own, and return the run's statistics."""
    cameras = [{"name": str(n), "url": f"replay:{VIDEO}", "model": str(path)} for n, path in enumerate(models)]
    config = folder / "cameras.yaml"
    config.write_text(json.dumps({"sources": cameras, "rate": RATE, "duration": SECONDS, "precision": precision}))
    command = [sys.executable, ROOT / "run.py", "bench", "--config", config, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    """Compare cameras that share one model with as many that each have their own."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = write_models(Path(scratch), arguments.cameras)
        shared = watch(models[:1] * len(models), Path(scratch), arguments.precision)
        own = watch(models, Path(scratch), arguments.precision)
    for title, stats in (("One model", shared), ("A model each", own)):
        results = [camera["inferred"] for camera in stats["cameras"].values()]
        print(
            f"{title} ({stats['precision']}): {stats['memory_mb']} MB, {stats['cpu_ms_per_frame']} ms of CPU a frame, "
            f"{min(results)} to {max(results)} results a camera"
        )
    print(f"Each further model takes {(own['memory_mb'] - shared['memory_mb']) / (len(models) - 1):.1f} MB")


if __name__ == "__main__":
    main()
