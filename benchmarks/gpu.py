"""Runs every GPU check and benchmark. It needs only the checkout: the model is built in, and it makes its own clips.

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
from lookonce_engines.backends.tensorrt import requirements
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
    """Write a clip of each size, with the demo's person, cat and motorbike encoded once and then repeated."""
    demo = [item.picture.bgr() for item in itertools.islice(Demo(paced=False).read(print), min(frames, CLIP_FRAMES))]
    for name, size in SIZES.items():
        options = {"preset": "veryfast", "bf": "0"}
        once = write_video(folder / "once.mp4", [cv2.resize(p, size) for p in demo], rate=30, codec_options=options)
        with av.open(once) as source, av.open(folder / f"{name}.mp4", "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            packets = [packet for packet in source.demux() if packet.size]
            for number, packet in zip(range(frames), itertools.cycle(packets)):
                packet.pts = round(number / 30 / packet.time_base)
                packet.dts = packet.pts
                packet.stream = stream
                target.mux(packet)


def lookonce(*words):
    """Run the command, and return what it prints."""
    command = [sys.executable, ROOT / "run.py", *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare_with_cpu(clip, precision, /, **settings):
    """Check that each sure box of the CPU's is found in the same frame, so that a mix-up within a batch shows too."""
    expected = Pipeline(clip, **INPUT, device="cpu", precision="fp32", conf=0.5, frames=CLIP_FRAMES)
    found = Pipeline(clip, **INPUT, **settings, precision=precision, frames=CLIP_FRAMES)
    overlaps = []
    for cpu_result, gpu_result in zip(expected, list(found), strict=True):
        on_cpu = cpu_result.detections
        on_gpu = gpu_result.detections
        is_same_class = on_cpu.classes[:, None] == on_gpu.classes
        overlaps += pairwise_iou(on_cpu.boxes, on_gpu.boxes).max(axis=1, initial=0, where=is_same_class).tolist()
    print(f"{len(overlaps)} boxes, IoU with the CPU's: mean {np.mean(overlaps):.4f}, least {min(overlaps):.4f}")
    assert np.mean(overlaps) >= LEAST_IOU[precision]


def parity(folder, device, backend, precision):
    """Check one back end's boxes at one precision."""
    compare_with_cpu(folder / "small.mp4", precision, backend=backend, device=device)


def speed(folder, device, backend):
    """Time the pipeline beside a loop that handles one frame at a time on the same engine."""
    settings = {**INPUT, "backend": backend, "device": device, "precision": "fp16"}
    detector = Detector(**settings)
    for name in SIZES:
        clip = folder / f"{name}.mp4"
        loop_fps = run_plain_loop(clip, detector)
        stats = run_pipeline(clip, **settings)
        ratio = f"{stats['fps'] / loop_fps:.2f}x the loop's {loop_fps:.0f}"
        print(f"{name}: {stats['fps']:.0f} FPS, {ratio}; the bottleneck is {stats['bottleneck']}")


def run_plain_loop(clip, detector):
    """Read and detect one frame after another, and return the frames a second."""
    capture = cv2.VideoCapture(str(clip))
    start = time.perf_counter()
    count = 0
    while True:
        has_picture, picture = capture.read()
        if not has_picture:
            return count / (time.perf_counter() - start)
        detector(picture)
        count += 1


def run_pipeline(clip, **settings):
    """Run a pipeline to its end, and return its statistics."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # as the command line does
    pipeline = Pipeline(clip, **settings)
    for _ in pipeline:
        pass
    cv2.setNumThreads(threads)
    return pipeline.stats


def engine_file(folder, device):
    """Build a .engine file, and check its boxes."""
    path = folder / "builtin.engine"
    lookonce("build", "--out", path, "--device", device, "--precision", "fp16", "--size", INPUT["size"])
    compare_with_cpu(folder / "small.mp4", "fp16", model=path, device=device)


def video_hardware(folder, device):
    """Check NVDEC and NVENC, and time each beside the CPU."""
    clip = folder / "1080p.mp4"
    settings = {**INPUT, "device": device}
    if working_decoders(("cuda",)):
        compare_with_cpu(clip, "fp16", device=device, decoder="cuda")
        for decoder in ("cpu", "cuda"):
            stats = run_pipeline(clip, **settings, decoder=decoder)
            print("--decoder {}: {fps} FPS, {cpu_ms_per_frame} ms of CPU".format(decoder, **stats))
    else:
        print("There is no NVDEC.")
    if not nvenc_takes(SIZES["1080p"]):
        print("There is no NVENC.")
        return
    for encoder in ("cpu", "auto"):
        stats = run_pipeline(clip, **settings, encoder=encoder, record=folder / f"{encoder}.mp4")
        print("--encoder {}: {fps} FPS, {cpu_ms_per_frame} ms of CPU".format(encoder, **stats))
        assert sum(1 for _ in av.open(folder / f"{encoder}.mp4").decode(video=0)) == stats["frames"]


def doctor(_, device):
    """Print the report of `lookonce doctor`, which fails if a back end does."""
    print(lookonce("doctor", "--device", device, "--size", INPUT["size"]))


def training(folder, device):
    """Check that the built-in model learns a small data set on the GPU."""
    data = write_voc(folder / "voc")
    out = folder / "run"
    lookonce(
        "train", "--model", "builtin", "--data", data, "--out", out, "--size", 128, "--epochs", 60, "--device", device
    )
    score = json.loads(lookonce("eval", "--model", out / "best.weights", "--data", data, "--device", "cpu", "--json"))
    print(f"AP50 {100 * score['ap50']:.0f} on the coloured patches that it was trained on")
    assert score["ap50"] > 0.6


CHECKS = {check.__name__: check for check in (parity, speed, engine_file, video_hardware, doctor, training)}


def checks_to_run():
    """Yield the name and the arguments of each check that can run here, the most important first."""
    from lookonce_engines.nn.devices import devices

    usable = {"tensorrt": requirements.is_usable_on_any_gpu(), "torch": "cuda:0" in devices()}
    backends = [backend for backend in usable if usable[backend]]
    print(f"{', '.join(gpu.name for gpu in driver().gpus)}. Back ends on the GPU: {usable}")
    for backend in backends:
        yield ["parity", backend, "fp16"]
        yield ["speed", backend]
    for backend in backends:
        yield ["parity", backend, "fp32"]
    if usable["tensorrt"]:
        yield ["parity", "tensorrt", "int8"]
        yield ["engine_file"]
    yield ["video_hardware"]
    yield ["doctor"]
    if usable["torch"]:
        yield ["training"]


def run_in_own_process(check, folder, device, seconds):
    """Run one check for at most this long, print its outcome, and say whether it passed."""
    print(f"\n== {' '.join(check)}", flush=True)
    command = [sys.executable, __file__, "--device", device, "--one", folder, *check]
    start = time.monotonic()
    try:
        outcome = "FAILED" if subprocess.run(command, timeout=seconds).returncode else "passed"
    except subprocess.TimeoutExpired:
        outcome = "OUT OF TIME. Engines are cached, so another run gets further; stopped"
    print(f"{outcome} after {time.monotonic() - start:.0f} s", flush=True)
    return outcome == "passed"


def main(given):
    """Run the checks until the time is up, and exit with 0 only if all ran and passed."""
    if not driver().gpus:
        sys.exit(f"There is no GPU: {driver().problem}.")
    deadline = time.monotonic() + 60 * given.minutes
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        make_clips(Path(folder), given.frames)
        for check in checks_to_run():
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                sys.exit(f"Out of time before {' '.join(check)}.")
            passed.append(run_in_own_process(check, folder, given.device, seconds_left))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--frames", type=int, default=1500, help="of each clip")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--one", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        folder, name, *arguments = given.one
        CHECKS[name](Path(folder), given.device, *arguments)
    else:
        main(given)
