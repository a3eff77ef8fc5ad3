"""Times each job through the command line, Python and the web view, beside a peer or a floor.

python benchmarks/breadth.py [JOB...] [--rounds 1]

It prints rows of a Markdown table. Less is better in every cell, and the gap is lookonce's worst over the peer's.
"""

import argparse
import contextlib
import json
import operator
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import cv2
import numpy as np

import inputs
from compare import DATA, ROOT
from lookonce import Detector
from lookonce_engines.core.settings.setting_types import flag_for

sys.path.append(str(ROOT / "tests"))
from support import rig

FASTEST, TINY = (DATA / f"models/{name}.weights" for name in ("yolo-fastest-1.1", "yolov3-tiny"))
PHOTO = DATA / "images/horses.jpg"
LOOKONCE, PEER = [sys.executable, ROOT / "run.py"], [sys.executable, ROOT / "benchmarks/peer_jobs.py"]
PIPELINE = """import json, sys, lookonce
for result in (pipeline := lookonce.Pipeline(**json.loads(sys.argv[1]))): pass
print(json.dumps(pipeline.stats))"""
DETECTOR = "import sys, lookonce; lookonce.Detector(sys.argv[1])(sys.argv[2])"
CAMERA_SECONDS = 10


def seconds(*command, **environment):
    start = time.perf_counter()
    subprocess.run([*map(str, command)], capture_output=True, check=True, env=os.environ | environment)
    return time.perf_counter() - start


def report(*command):
    return json.loads(subprocess.run([*map(str, command)], capture_output=True, check=True).stdout.splitlines()[-1])


def flags(sources, **settings):
    return [*sources, *(w for key, value in settings.items() for w in [flag_for(key), value][: 2 - (value is True)])]


def by_command(**settings):
    return report(*LOOKONCE, "run", *flags(**settings), "--stats", "-")


def by_python(**settings):
    return report(sys.executable, "-c", PIPELINE, json.dumps(settings, default=str))


def by_web(**settings):
    """With one viewer of every source. The web view also tracks, and makes events."""
    command = [*map(str, (*LOOKONCE, "run", *flags(**settings), "--stats", "-", "--web", 0))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        url = next(line.split()[-1] for line in run.stderr if "web view" in line)

        def watch():
            names = [("source", source) for source in settings["sources"]]
            with contextlib.suppress(Exception), urlopen(f"{url}previews?{urlencode(names)}") as stream:
                while stream.read1():
                    if not watched or time.monotonic() > watched[-1] + 1:  # as the page does
                        watched.append(time.monotonic())
                        urlopen(f"{url}status").read()

        with ThreadPoolExecutor(1) as pool:
            watched = []
            pool.submit(watch)
            stats = json.loads(run.communicate()[0])
    assert watched
    return stats


def each_interface(cost, **settings):
    by_command(**{**settings, "frames": 1})  # builds the engine
    return [cost(way(**settings)) for way in (by_command, by_python, by_web)]


def ms_a_frame(stats):
    return 1000 / stats["fps"]


def video(scratch, clip, model=FASTEST, record=False):
    raw, size = inputs.raw_heads(model)
    outputs = {"record": scratch / "out.mp4"} if record else {}
    peer = [sys.executable, ROOT / "benchmarks/peers.py", "openvino", clip(), "--model", raw, "--size", *size]
    ours = each_interface(ms_a_frame, sources=[clip()], model=model, overwrite=True, **outputs)
    return ms_a_frame(report(*peer, *flags([], **outputs))), *ours


def crowd(scratch, record=False):
    model, clip = inputs.crowd() / "spotter.weights", inputs.crowd() / "crowd.mp4"
    outputs = {"jsonl": scratch / "out.jsonl"} | ({"record": scratch / "out.mp4"} if record else {})
    ours = each_interface(ms_a_frame, sources=[clip], model=model, track=True, overwrite=True, **outputs)
    return ms_a_frame(report(*PEER, "tracking", *inputs.raw_heads(model), clip, *outputs.values())), *ours


def cameras(scratch, count):
    with contextlib.closing(rig.Server(scratch, DATA.parent / "mediamtx.yml")) as server:
        urls = [server.publish(inputs.camera(), f"camera{n}") for n in range(count)]
        time.sleep(1 + count / 10)
        ours = each_interface(lambda s: s["cpu_ms_per_frame"], sources=urls, model=FASTEST, duration=CAMERA_SECONDS)
        return report(*PEER, "cameras", *inputs.raw_heads(FASTEST), CAMERA_SECONDS, *urls)["cpu_ms_per_frame"], *ours


def one_picture(_):
    commands = [
        [*PEER, "pictures", *inputs.raw_heads(TINY), PHOTO],
        [*LOOKONCE, "run", PHOTO, "--model", TINY],
        [sys.executable, "-c", DETECTOR, TINY, PHOTO],
    ]
    return [min(seconds(*command) for _ in range(4)) for command in commands]


def many_pictures(_):
    settings = {"sources": [inputs.pictures()], "model": FASTEST}
    by_command(**settings, frames=1)
    return [
        seconds(*PEER, "pictures", *inputs.raw_heads(FASTEST), inputs.pictures()),
        seconds(*LOOKONCE, "run", *flags(**settings)),
        seconds(sys.executable, "-c", PIPELINE, json.dumps(settings, default=str)),
    ]


def scoring(_):
    instances = inputs.coco() / "instances.json"
    by_command(sources=[PHOTO], model=FASTEST, conf=0.005)
    ours = seconds(*LOOKONCE, "eval", "--model", FASTEST, "--data", instances)
    return seconds(*PEER, "scoring", *inputs.raw_heads(FASTEST), instances), ours


def labels(_, peer, command):
    folder = inputs.labels()
    return seconds(*PEER, peer, folder), seconds(*LOOKONCE, command, "--data", folder / "data.yaml")


def cold_build(scratch):
    cache = {"LOOKONCE_CACHE": str(scratch / "cache")}
    peer = seconds(*PEER, "building", TINY, scratch / "raw.onnx", "416x416", PHOTO)
    by_run = seconds(*LOOKONCE, "run", PHOTO, "--model", TINY, **cache)
    shutil.rmtree(scratch / "cache")
    return peer, by_run, seconds(sys.executable, "-c", DETECTOR, TINY, PHOTO, **cache)


def detector_call(_):
    """The floor is resizing and the engine's own time, taken in turn with the whole call."""
    detector, image = Detector(TINY), cv2.imread(PHOTO)
    engine = detector._detector.engines.load(size := detector._detector.engines.size)
    calls = (lambda: engine.run([cv2.resize(image, size)]), lambda: detector(image))
    floor, whole = np.median([[1000 * timeit.timeit(call, number=1) for call in calls] for _ in range(200)], axis=0)
    return floor, None, whole


def length(_):
    """The floor is the same command on a tenth of the video."""
    settings, memory = {"model": FASTEST, "track": True}, operator.itemgetter("memory_mb")
    ours = each_interface(memory, sources=[inputs.ten_times()], **settings)
    return memory(by_command(sources=[inputs.once()], **settings)), *ours


def asking_for_help(_, *command):
    floor = [sys.executable, "-c", "import typer"]
    return [min(seconds(*each) for _ in range(5)) for each in (floor, [*LOOKONCE, *command, "--help"])]


JOBS = {
    "picture": ("One picture, yolov3-tiny, warm; s", one_picture),
    "cold": ("The same with an empty cache; s", cold_build),
    "pictures": ("10,000 pictures; s", many_pictures),
    "240p": ("240p; ms a frame", partial(video, clip=inputs.small)),
    "240p-record": ("240p, recorded", partial(video, clip=inputs.small, record=True)),
    "4k": ("4K", partial(video, clip=inputs.large)),
    "4k-record": ("4K, recorded", partial(video, clip=inputs.large, record=True)),
    "h265": ("720p in H.265", partial(video, clip=inputs.h265)),
    "yolov3": ("540p, full yolov3", partial(video, clip=inputs.short, model=DATA / "darknet/yolov3.cfg")),
    "crowd": ("500 objects, tracked and logged", crowd),
    "crowd-record": ("The same, recorded", partial(crowd, record=True)),
    "camera": ("1 camera; ms of CPU a result", partial(cameras, count=1)),
    "cameras": ("32 cameras", partial(cameras, count=32)),
    "eval": ("`eval`, 5000 pictures; s", scoring),
    "check-data": ("`check-data`, 100,000 label files", partial(labels, peer="checking", command="check-data")),
    "anchors": ("`anchors`, the same", partial(labels, peer="anchors", command="anchors")),
    "detector": ("A call of `Detector`, yolov3-tiny; ms", detector_call),
    "length": ("14,000 frames, tracked; MB", length),
    "help": ("`--help`; s", asking_for_help),
    "run-help": ("`run --help`", lambda scratch: asking_for_help(scratch, "run")),
}


def measured(job):
    with tempfile.TemporaryDirectory() as scratch:
        return job(Path(scratch))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"Default: all of {', '.join(JOBS)}")
    parser.add_argument("--rounds", type=int, default=1, help="Figures are medians, and gaps are taken within a round.")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile its libraries
    print("| Job | Peer or floor | Command | Python | Web | Gap |\n|---|--:|--:|--:|--:|--:|")
    for title, job in map(JOBS.__getitem__, given.jobs or JOBS):
        rounds = [measured(job) for _ in range(given.rounds)]
        cells = [f"{statistics.median(costs):.3g}" if all(costs) else "" for costs in zip(*rounds, strict=True)]
        gap = statistics.median(max(filter(None, ours)) / peer for peer, *ours in rounds)
        print(f"| {title} | {' | '.join([*cells, '', ''][:4])} | {gap:.2f} |", flush=True)


if __name__ == "__main__":
    main()
