"""Times each job through the command line, Python and the web view, beside a peer or a floor.

python benchmarks/breadth.py [JOB...] [--rounds 1]

It prints rows of a Markdown table. Less is better in every cell, and the gap is lookonce's worst over the peer's.
"""

import argparse
import json
import operator
import os
import shutil
import statistics
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import counting_jobs
import inputs
import python_jobs
import scene_jobs
from compare import DATA, ROOT
from interfaces import (
    DETECTOR,
    FASTEST,
    LOOKONCE,
    PEER,
    PHOTO,
    PIPELINE,
    TINY,
    by_command,
    each_interface,
    flags,
    ms_a_frame,
    report,
    seconds,
)
from lookonce import Detector


def video(scratch, clip, model=FASTEST, record=False):
    """Measure the milliseconds for each frame of a video."""
    raw, size = inputs.raw_heads(model)
    outputs = {"record": scratch / "out.mp4"} if record else {}
    peer = [sys.executable, ROOT / "benchmarks/peers.py", "openvino", clip(), "--model", raw, "--size", *size]
    ours = each_interface(ms_a_frame, sources=[clip()], model=model, overwrite=True, **outputs)
    return ms_a_frame(report(*peer, *flags([], **outputs))), *ours


def crowd(scratch, record=False):
    """Measure the milliseconds for each frame in which 500 objects are tracked and logged."""
    model = inputs.crowd() / "spotter.weights"
    clip = inputs.crowd() / "crowd.mp4"
    outputs = {"jsonl": scratch / "out.jsonl"}
    if record:
        outputs["record"] = scratch / "out.mp4"
    ours = each_interface(ms_a_frame, sources=[clip], model=model, track=True, overwrite=True, **outputs)
    return ms_a_frame(report(*PEER, "tracking", *inputs.raw_heads(model), clip, *outputs.values())), *ours


def one_picture(_):
    """Time a whole process that detects in one picture, with a warm cache."""
    commands = [
        [*PEER, "pictures", *inputs.raw_heads(TINY), PHOTO],
        [*LOOKONCE, "run", PHOTO, "--model", TINY],
        [sys.executable, "-c", DETECTOR, TINY, PHOTO],
    ]
    return [min(seconds(*command) for _ in range(4)) for command in commands]


def many_pictures(_):
    """Time a whole process that detects in a folder of pictures."""
    settings = {"sources": [inputs.pictures()], "model": FASTEST}
    by_command(**settings, frames=1)
    return [
        seconds(*PEER, "pictures", *inputs.raw_heads(FASTEST), inputs.pictures()),
        seconds(*LOOKONCE, "run", *flags(**settings)),
        seconds(sys.executable, "-c", PIPELINE, json.dumps(settings, default=str)),
    ]


def scoring(_):
    """Time the scoring of a model on a COCO set."""
    instances = inputs.coco() / "instances.json"
    by_command(sources=[PHOTO], model=FASTEST, conf=0.005)
    ours = seconds(*LOOKONCE, "eval", "--model", FASTEST, "--data", instances)
    return seconds(*PEER, "scoring", *inputs.raw_heads(FASTEST), instances), ours


def labels(_, peer, command):
    """Time a command that reads a large data set."""
    folder = inputs.labels()
    return seconds(*PEER, peer, folder), seconds(*LOOKONCE, command, "--data", folder / "data.yaml")


def cold_build(scratch, model):
    """Time a whole process that detects in one picture, with an empty cache."""
    cache = {"LOOKONCE_CACHE": str(scratch / "cache")}
    peer = seconds(*PEER, "building", model, scratch / "raw.onnx", inputs.raw_heads(model)[1], PHOTO)
    by_run = seconds(*LOOKONCE, "run", PHOTO, "--model", model, **cache)
    shutil.rmtree(scratch / "cache")
    return peer, by_run, seconds(sys.executable, "-c", DETECTOR, model, PHOTO, **cache)


def detector_call(_):
    """Time one call of `Detector`. The floor is resizing and the engine's own time, taken in turn with the call."""
    detector = Detector(TINY)
    image = cv2.imread(PHOTO)
    size = detector._detector.engines.size
    engine = detector._detector.engines.load(size)
    calls = (lambda: engine.run([cv2.resize(image, size)]), lambda: detector(image))
    floor, whole = np.median([[1000 * timeit.timeit(call, number=1) for call in calls] for _ in range(200)], axis=0)
    return floor, None, whole


def length(_):
    """Measure the memory of a long run. The floor is the same command on a tenth of the video."""
    settings = {"model": FASTEST, "track": True}
    memory = operator.itemgetter("memory_mb")
    ours = each_interface(memory, sources=[inputs.ten_times()], **settings)
    return memory(by_command(sources=[inputs.once()], **settings)), *ours


def asking_for_help(_, *command):
    """Time `--help`. The floor is importing the library that prints it."""
    floor = [sys.executable, "-c", "import typer"]
    return [min(seconds(*each) for _ in range(5)) for each in (floor, [*LOOKONCE, *command, "--help"])]


# Each job takes a scratch folder. It returns the peer's cost, and then lookonce's in the order of the table's columns.
JOBS = {
    "picture": ("One picture, yolov3-tiny, warm; s", one_picture),
    "cold": ("The same with an empty cache; s", partial(cold_build, model=TINY)),
    "cold-own": ("The same for a network that the zoo lacks", partial(cold_build, model=FASTEST)),
    "pictures": ("10,000 pictures; s", many_pictures),
    "240p": ("240p; ms a frame", partial(video, clip=inputs.small)),
    "240p-record": ("240p, recorded", partial(video, clip=inputs.small, record=True)),
    "4k": ("4K", partial(video, clip=inputs.large)),
    "4k-record": ("4K, recorded", partial(video, clip=inputs.large, record=True)),
    "h265": ("720p in H.265", partial(video, clip=inputs.h265)),
    "yolov3": ("540p, full yolov3", partial(video, clip=inputs.short, model=DATA / "darknet/yolov3.cfg")),
    "crowd": ("500 objects, tracked and logged", crowd),
    "crowd-record": ("The same, recorded", partial(crowd, record=True)),
    "eval": ("`eval`, 5000 pictures; s", scoring),
    "check-data": ("`check-data`, 100,000 label files", partial(labels, peer="checking", command="check-data")),
    "anchors": ("`anchors`, the same", partial(labels, peer="anchors", command="anchors")),
    "detector": ("A call of `Detector`, yolov3-tiny; ms", detector_call),
    "length": ("14,000 frames, tracked; MB", length),
    "help": ("`--help`; s", asking_for_help),
    "run-help": ("`run --help`", lambda scratch: asking_for_help(scratch, "run")),
    **python_jobs.JOBS,
    **counting_jobs.JOBS,
    **scene_jobs.JOBS,
}


def measured(job):
    """Run a job in a new scratch folder, and return its costs."""
    with tempfile.TemporaryDirectory() as scratch:
        return job(Path(scratch))


def main():
    """Run the chosen jobs, and print a row for each."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"Default: all of {', '.join(JOBS)}")
    parser.add_argument("--rounds", type=int, default=1, help="Figures are medians, and gaps are taken within a round.")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile its libraries
    print("| Job | Peer or floor | Command | Python | Web | Gap |\n|---|--:|--:|--:|--:|--:|")
    for name in given.jobs or JOBS:
        title, job = JOBS[name]
        rounds = [measured(job) for _ in range(given.rounds)]
        cells = [f"{statistics.median(costs):.3g}" if all(costs) else "" for costs in zip(*rounds, strict=True)]
        gap = statistics.median(max(filter(None, ours)) / peer for peer, *ours in rounds)
        cells += [""] * (4 - len(cells))
        print(f"| {title} | {' | '.join(cells)} | {gap:.2f} |", flush=True)


if __name__ == "__main__":
    main()
