"""Every GPU check and benchmark. It needs no file from outside the checkout: the model is built in, the clips are made.

python benchmarks/gpu.py [--minutes 9.5] [--frames 1500] [--device cuda:1]

Each check is a process of its own, so a crash costs one line. They run in order of importance until the time is up.
The exit status is 0 only if all ran and none failed. A speed is reported, and never fails.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from lookonce import Detector, Pipeline
from lookonce.media.hardware import nvenc_takes, working_decoders
from lookonce.sources.files.demo import Demo
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.core.geometry import Size, pairwise_iou

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from support.labelled import write_voc  # noqa: E402
from support.videos import write_video  # noqa: E402

INPUT = {"size": "512x288", "resize": "letterbox"}  # one engine then serves both clips
SIZES = {"small": Size(640, 360), "1080p": Size(1920, 1080)}
LEAST_IOU = {"fp32": 0.995, "fp16": 0.98, "int8": 0.8}
CLIP_FRAMES = 60


def make_clips(folder, frames):
    """The demo's person, cat and motorbike, encoded once and then repeated."""
    demo = [item.picture.bgr() for item in itertools.islice(Demo(paced=False).read(print), min(frames, CLIP_FRAMES))]
    for name, size in SIZES.items():
        options = {"preset": "veryfast", "bf": "0"}
        once = write_video(folder / "once.mp4", [cv2.resize(p, size) for p in demo], rate=30, codec_options=options)
        with av.open(once) as source, av.open(folder / f"{name}.mp4", "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            packets = [packet for packet in source.demux() if packet.size]
            for number, packet in zip(range(frames), itertools.cycle(packets)):
                packet.stream, packet.pts, packet.dts = stream, *[round(number / 30 / packet.time_base)] * 2
                target.mux(packet)


def lookonce(*words):
    command = [sys.executable, ROOT / "run.py", *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare_with_cpu(clip, precision, /, **settings):
    """Each sure box of the CPU's has its like, frame by frame, so a mix-up within a batch shows too."""
    expected = Pipeline(clip, **INPUT, device="cpu", precision="fp32", conf=0.5, frames=CLIP_FRAMES)
    found = Pipeline(clip, **INPUT, **settings, precision=precision, frames=CLIP_FRAMES)
    overlaps = []
    for theirs, ours in zip(expected, list(found), strict=True):
        a, b = theirs.detections, ours.detections
        overlaps += (pairwise_iou(a.boxes, b.boxes) * (a.classes[:, None] == b.classes)).max(1, initial=0).tolist()
    print(f"{len(overlaps)} boxes, IoU with the CPU's: mean {np.mean(overlaps):.4f}, least {min(overlaps):.4f}")
    assert np.mean(overlaps) >= LEAST_IOU[precision]


def parity(folder, device, backend, precision):
    compare_with_cpu(folder / "small.mp4", precision, backend=backend, device=device)


def speed(folder, device, backend):
    """Beside a loop that reads, uploads, executes, downloads and suppresses one frame at a time, on the same engine."""
    settings = {**INPUT, "backend": backend, "device": device, "precision": "fp16"}
    detector = Detector(**settings)
    for name in SIZES:
        capture, count, start = cv2.VideoCapture(str(folder / f"{name}.mp4")), 0, time.perf_counter()
        while (picture := capture.read()[1]) is not None:
            detector(picture)
            count += 1
        loop, stats = count / (time.perf_counter() - start), piped(folder / f"{name}.mp4", **settings)
        ratio = f"{stats['fps'] / loop:.2f}x the loop's {loop:.0f}"
        print(f"{name}: {stats['fps']:.0f} FPS, {ratio}; the bottleneck is {stats['bottleneck']}")


def piped(clip, **settings):
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # as the command line does
    for _ in (pipeline := Pipeline(clip, **settings)):
        pass
    cv2.setNumThreads(threads)
    return pipeline.stats


def engine_file(folder, device):
    path = folder / "builtin.engine"
    lookonce("build", "--out", path, "--device", device, "--precision", "fp16", "--size", INPUT["size"])
    compare_with_cpu(folder / "small.mp4", "fp16", model=path, device=device)


def video_hardware(folder, device):
    clip, settings = folder / "1080p.mp4", {**INPUT, "device": device}
    if working_decoders(("cuda",)):
        compare_with_cpu(clip, "fp16", device=device, decoder="cuda")
        for decoder in ("cpu", "cuda"):
            stats = piped(clip, **settings, decoder=decoder)
            print("--decoder {}: {fps} FPS, {cpu_ms_per_frame} ms of CPU".format(decoder, **stats))
    else:
        print("There is no NVDEC.")
    if not nvenc_takes(SIZES["1080p"]):
        print("There is no NVENC.")
        return
    for encoder in ("cpu", "auto"):
        stats = piped(clip, **settings, encoder=encoder, record=folder / f"{encoder}.mp4")
        print("--encoder {}: {fps} FPS, {cpu_ms_per_frame} ms of CPU".format(encoder, **stats))
        assert sum(1 for _ in av.open(folder / f"{encoder}.mp4").decode(video=0)) == stats["frames"]


def doctor(_, device):
    print(lookonce("doctor", "--device", device, "--size", INPUT["size"]))


def training(folder, device):
    data, out = write_voc(folder / "voc"), folder / "run"
    lookonce(
        "train", "--model", "builtin", "--data", data, "--out", out, "--size", 128, "--epochs", 60, "--device", device
    )
    score = json.loads(lookonce("eval", "--model", out / "best.weights", "--data", data, "--device", "cpu", "--json"))
    print(f"AP50 {100 * score['ap50']:.0f} on the coloured patches that it was trained on")
    assert score["ap50"] > 0.6


def checks():
    """What cannot run here is named, and left out."""
    from lookonce_engines.nn.devices import devices

    usable = {"tensorrt": not all(map(library.obstacle, driver().gpus)), "torch": "cuda:0" in devices()}
    backends = [backend for backend in usable if usable[backend]]
    print(f"{', '.join(gpu.name for gpu in driver().gpus)}. Back ends on the GPU: {usable}")
    for backend in backends:
        yield from (("parity", backend, "fp16"), ("speed", backend))
    yield from (("parity", backend, "fp32") for backend in backends)
    yield from [("parity", "tensorrt", "int8"), ("engine_file",)] * usable["tensorrt"]
    yield from [("video_hardware",), ("doctor",)] + [("training",)] * usable["torch"]


def main(given):
    if not driver().gpus:
        sys.exit(f"There is no GPU: {driver().problem}.")
    deadline, passed = time.monotonic() + 60 * given.minutes, []
    with tempfile.TemporaryDirectory() as folder:
        make_clips(Path(folder), given.frames)
        for check in checks():
            if time.monotonic() > deadline:
                sys.exit(f"Out of time before {' '.join(check)}.")
            print(f"\n== {' '.join(check)}", flush=True)
            command, start = (
                [sys.executable, __file__, "--device", given.device, "--one", folder, *check],
                time.monotonic(),
            )
            try:
                outcome = "FAILED" if subprocess.run(command, timeout=deadline - start).returncode else "passed"
            except subprocess.TimeoutExpired:
                outcome = "OUT OF TIME. Engines are cached, so another run gets further; stopped"
            print(f"{outcome} after {time.monotonic() - start:.0f} s", flush=True)
            passed.append(outcome == "passed")
    sys.exit(not all(passed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--frames", type=int, default=1500, help="of each clip")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--one", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        globals()[given.one[1]](Path(given.one[0]), given.device, *given.one[2:])
    else:
        main(given)
