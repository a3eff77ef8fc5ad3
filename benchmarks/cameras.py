"""Cameras under stress, with yolov3-tiny, mediamtx and ffmpeg on loopback.

python benchmarks/cameras.py age|freeze|kill|share|soak [--minutes 20]
"""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from lookonce import Detector, Pipeline

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from support.rig import Server, wait_until  # noqa: E402
from support.videos import write_video  # noqa: E402

SHARED = ROOT.parent / "shared"
MODEL = SHARED / "data/models/yolov3-tiny.weights"
FPS, KEYFRAME_SECONDS, SIZE, BITS = 25, 2, (640, 360), 12


def footage(path, seconds, number_of, size=SIZE):
    """People in a street, under a row of black and white squares that spell a number."""
    with av.open(SHARED / "data/videos/vtest.avi") as source:
        frames = zip(range(seconds * FPS), source.decode(video=0), strict=False)
        pictures = [frame.reformat(*size, "bgr24").to_ndarray().copy() for _, frame in frames]
    for index, picture in enumerate(pictures):
        bits = 255 * (number_of(index) >> np.arange(BITS) & 1).astype(np.uint8)
        picture[:16] = cv2.resize(bits[None], (size[0], 16), interpolation=cv2.INTER_NEAREST)[..., None]
    options = {"g": str(FPS * KEYFRAME_SECONDS), "bf": "0", "preset": "veryfast", "sc_threshold": "0"}
    return write_video(path, pictures, rate=FPS, codec_options=options)


def number_in(picture):
    centres = ((np.arange(BITS) + 0.5) * picture.shape[1] / BITS).astype(int)
    return int((picture[8, centres, 0] > 128) @ (1 << np.arange(BITS)))


@contextlib.contextmanager
def servers(folder, count=1):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Server(folder, SHARED / "mediamtx.yml"))) for _ in range(count)]


@contextlib.contextmanager
def timed_publisher(clip, url):
    """Loops the clip. Yields when each of its frames was last sent."""
    sent, done = {}, threading.Event()

    def publish():
        with av.open(clip) as source, av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            packets, start, count = [packet for packet in source.demux() if packet.size], time.time(), 0
            while not done.wait(start + count / FPS - time.time()):
                packet = packets[count % len(packets)]
                packet.stream, packet.pts, packet.dts = stream, *[round(count / FPS / packet.time_base)] * 2
                sent[count % len(packets)] = time.time()
                target.mux(packet)
                count += 1

    (thread := threading.Thread(target=publish)).start()
    try:
        wait_until(lambda: len(sent) > 5)
        yield sent
    finally:
        done.set()
        thread.join()


def age(folder, _, seconds=25):
    """From sending a frame to having its boxes, with an input so large that detection is five times too slow."""
    clip, model = footage(folder / "count.mp4", 30, lambda index: index), {"model": MODEL, "size": 1440}
    detector = Detector(**model)
    detector(np.zeros((*SIZE[::-1], 3), np.uint8))
    with servers(folder) as (server,), timed_publisher(clip, server.url()) as sent:
        pipeline = Pipeline(server.url(), **model, duration=seconds)
        ages = {"lookonce": [time.time() - sent[number_in(result.image)] for result in pipeline]}
        capture, end, ages["OpenCV loop"] = cv2.VideoCapture(server.url()), time.time() + seconds, []
        while time.time() < end:
            picture = capture.read()[1]
            detector(picture)
            ages["OpenCV loop"].append(time.time() - sent[number_in(picture)])
        capture.release()
    inference = pipeline.stats["stages"]["infer"]["ms_per_frame"]
    print(f"{pipeline.stats['fps']} detections a second of {FPS} frames; one inference takes {inference:.0f} ms")
    for name, values in ages.items():
        thirds = ", ".join(f"{1000 * np.percentile(part, 95):.0f}" for part in np.array_split(values, 3))
        print(f"{name}: p95 age {1000 * np.percentile(values, 95):.0f} ms; by thirds of the run {thirds}")


@contextlib.contextmanager
def python(*arguments, **more):
    with subprocess.Popen([sys.executable, *map(str, arguments)], **more) as process:
        try:
            yield process
        finally:
            process.kill()


def running(*arguments, **more):
    return python(ROOT / "run.py", "run", "--model", MODEL, *arguments, **more)


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def seconds_until(condition):
    start = time.monotonic()
    wait_until(condition, seconds=60)
    return time.monotonic() - start


def freeze(folder, _):
    log, messages = folder / "log.jsonl", folder / "messages.txt"
    with servers(folder) as (server,), messages.open("w") as stderr:
        url = server.publish(footage(folder / "clip.mp4", 4, lambda index: 0))
        with running(url, "--jsonl", log, "--record", folder / "out", stderr=stderr) as run:
            seconds_until(lambda: size_of(log))
            for pause in (0.5, 3, 6):
                time.sleep(1)
                server.freeze()
                count = messages.read_text().count("is down")
                noticed = seconds_until(lambda count=count: messages.read_text().count("is down") > count)
                time.sleep(pause)
                server.thaw()
                before = size_of(log)
                print(f"Noticed in {noticed:.1f} s; back in {seconds_until(lambda n=before: size_of(log) > n):.1f} s")
            time.sleep(1)
            server.freeze()
            time.sleep(0.2)
            run.terminate()
            print(f"SIGTERM while frozen: {seconds_until(lambda: run.poll() is not None):.1f} s, status {run.poll()}")


def numbers_in(video):
    with av.open(video) as container:
        return [number_in(frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def kill(folder, _):
    """The loss runs from when the last playable frame was sent to the kill."""
    chance, losses = random.Random(0), {"annotated": [], "copy": []}
    clip = footage(folder / "count.mp4", 30, lambda index: index)
    with servers(folder) as (server,), timed_publisher(clip, server.url()) as sent:
        for number in range(20):
            mode, out = list(losses)[number % 2], folder / str(number)
            with running(
                server.url(), "--record", out, "--record-mode", mode, "--segment", 2, stderr=subprocess.DEVNULL
            ):
                seconds_until(lambda out=out: list(out.glob("*/*.mp4")))
                time.sleep(chance.uniform(0, 2.5))
                killed_at = time.time()
            played = [numbers_in(path) for path in sorted(out.glob("*/*.mp4"))]
            assert all(played), f"a segment of kill {number} has no frames"
            losses[mode].append(killed_at - sent[played[-1][-1]])
    for mode, values in losses.items():
        print(f"{mode}: {len(values)} kills, every segment plays, {min(values):.2f} to {max(values):.2f} s lost")


def share(folder, _, cameras=8, seconds=20):
    """Beside the most that the cores left by decoding could detect, at a video file's cost for each frame."""
    clip = footage(folder / "clip.mp4", 16, lambda index: 0)
    with servers(folder) as (server,):
        file_run = Pipeline(clip, model=MODEL)
        list(file_run)
        cores = len(psutil.Process().cpu_affinity())
        start = time.thread_time()
        with av.open(clip) as container:
            container.streams.video[0].thread_count = 1
            decode = (sum(1 for _ in container.decode(video=0)) / (time.thread_time() - start)) ** -1
        detect = cores / file_run.stats["fps"] - decode
        urls = [server.publish(clip, f"cam{number}") for number in range(cameras)]
        rig = [psutil.Process(process.pid) for process in (server.process, *server.publishers.values())]
        counts, start, rig_start = Counter(), None, 0
        for result in Pipeline(urls, model=MODEL, duration=seconds + 5):
            start = start or time.monotonic() + 4
            if time.monotonic() > start:
                rig_start = rig_start or sum(sum(process.cpu_times()[:2]) for process in rig)
                counts[result.source] += 1
        span = time.monotonic() - start
        rig_cores = (sum(sum(process.cpu_times()[:2]) for process in rig) - rig_start) / span
    possible, rate = (cores - rig_cores - cameras * FPS * decode) / detect, counts.total() / span
    print(f"Decoding takes {cameras * FPS * decode:.2f} cores and the servers {rig_cores:.2f}, of {cores}")
    print(f"{rate:.1f} detections a second of {possible:.1f} possible: {rate / possible:.0%}")
    print(
        f"The poorest camera gets {min(counts[url] for url in urls) * cameras / counts.total():.0%} of an equal share"
    )


def soak(folder, minutes):
    """See soak.py."""
    from soak import run_soak

    run_soak(folder, minutes)


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (age, freeze, kill, share, soak)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=list(trials))
    parser.add_argument("--minutes", type=float, default=20, help="of the soak, which goes on until 200 faults too")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        trials[given.trial](Path(scratch), given.minutes)
