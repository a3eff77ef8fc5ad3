"""--adaptive and the web view, each beside its peer or its baseline. scenes.py has the tracks and the events.

python benchmarks/surveillance.py adaptive|cameras|viewers
"""

import argparse
import contextlib
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from lookonce_engines.core.geometry import pairwise_iou

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support import scoring
from support.scoring import DATA, ROOT, V3, as_detections, greedy_matches, people_f1, people_missed

PETS = scoring.PETS.video
ROOM = DATA / "videos/one-by-one-person-detection.mp4"


def lookonce(*words):
    """Run the command, and return the lines of JSON that it prints."""
    command = [sys.executable, ROOT / "run.py", *map(str, words)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def agreement(lines, reference):
    """Return the F1 of one run's boxes against another's, at IoU 0.5."""
    hits = 0
    boxes = 0
    for first, second in zip(map(as_detections, lines), map(as_detections, reference), strict=True):
        is_same_class = first.classes[:, None] == second.classes
        hits += greedy_matches(np.where(is_same_class, pairwise_iou(first.boxes, second.boxes), 0))
        boxes += len(first) + len(second)
    return 200 * hits / boxes


def adaptive(folder):
    """Print the speed that --adaptive gains on each video, and how far its boxes are from those of every frame."""
    altered = {
        "lights": (ROOM, "eq=eval=frame:brightness='-0.25*between(t,8,14)-0.015*max(0,t-16)',noise=alls=10:allf=t"),
        "panning": (PETS, "crop=560:420:'104+100*sin(t/2)':'78+70*cos(t/3)'"),
    }
    for name, (video, filters) in altered.items():
        command = ["ffmpeg", "-v", "error", "-i", video, "-t", "30", "-vf", filters, "-preset", "veryfast"]
        subprocess.run([*command, folder / f"{name}.mp4"], check=True)
    others = [DATA / "videos/dashcam-720p-h265.mp4", DATA / "videos/highway-540p.mp4"]
    for video in (ROOM, PETS, *(folder / f"{name}.mp4" for name in altered), *others):
        words = ("run", video, "--model", V3, "--jsonl", "-", "--stats", "-")
        *every, slow = lookonce(*words, "--track")
        *some, fast = lookonce(*words, "--adaptive")
        print(
            f"{video.name}: {fast['fps']:.0f} FPS, {fast['fps'] / slow['fps']:.2f}x; examined "
            f"{fast['inferred'] / fast['frames']:.0%}; F1 {agreement(some, every):.1f} against every frame, "
            f"whose neighbouring frames give {agreement(every[1:], every[:-1]):.1f}",
            flush=True,
        )
        if video == PETS:
            scores = [f"{100 * people_f1(lines, scoring.PETS)['f1']:.1f}" for lines in (some, every)]
            print(f"  F1 against the truth {' and '.join(scores)}; people missed: {people_missed(some)}")


def cameras(folder):
    """Print how many cameras this machine can watch with --adaptive, and with a plain OpenVINO loop."""
    from compare import export_raw_heads
    from lookonce_engines.models.model import open_model

    raw = export_raw_heads(open_model(V3), folder / "raw.onnx")
    rates = []
    for video in (ROOM, PETS):
        command = [
            sys.executable,
            ROOT / "benchmarks/peers.py",
            "openvino",
            video,
            "--model",
            raw,
            "--size",
            "416",
            "416",
        ]
        rates.append(json.loads(subprocess.check_output(command))["fps"])
    theirs = statistics.harmonic_mean(rates) / 10  # both clips have 10 frames a second
    (found,) = lookonce("bench", ROOM, PETS, "--model", V3, "--adaptive", "--cameras", "--json")
    print(*found["trials"], sep="\n")
    print(f"{found['cameras']} cameras, {found['cameras'] / theirs:.2f}x the {theirs:.1f} of the OpenVINO loop")


def viewer(port, paths, is_stalled, stop):
    """Read one stream of previews, and ask for the status once a second, as the page does."""
    with socket.create_connection(("127.0.0.1", port)) as stream, socket.create_connection(("127.0.0.1", port)) as poll:
        request = "GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        due = 0
        stream.sendall(request.format(paths).encode())
        while not stop.wait(1 if is_stalled else 0) and (is_stalled or stream.recv(1 << 20)):
            if not is_stalled and time.monotonic() > due:
                due = time.monotonic() + 1
                poll.sendall(request.format("/status").encode())
                poll.recv(1 << 20)


def viewers(folder):
    """Print what 20 viewers cost, while eight cameras keep the network busy on the same cores."""
    sources = [{"url": f"replay:{(PETS, ROOM)[n % 2]}", "name": str(n), "start": 9 * n} for n in range(8)]
    config = folder / "run.yaml"
    config.write_text(json.dumps({"sources": sources}))
    command = [sys.executable, ROOT / "run.py", "run", "--config", config, "--model", V3, "--web", "0", "--jsonl", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        port = next(int(line.rpartition(":")[2].strip("/\n")) for line in run.stderr if "web view" in line)

        def rate(count, seconds):
            stop = threading.Event()
            paths = "/previews?" + "&".join(f"source={n}" for n in range(8))
            threads = [threading.Thread(target=viewer, args=(port, paths, n == 0, stop)) for n in range(count)]
            for thread in threads:
                thread.start()
            end = time.monotonic() + seconds
            results = 0
            while run.stdout.readline() and time.monotonic() < end:
                results += 1
            stop.set()
            return results / seconds

        with contextlib.ExitStack() as stack:
            stack.callback(run.kill)
            rate(0, 3)
            for alone, watched in ((rate(0, 8), rate(20, 8)) for _ in range(3)):
                print(f"{alone:.1f} detections a second, and {watched:.1f} with 20 viewers: {watched / alone - 1:+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    trials = {"adaptive": adaptive, "cameras": cameras, "viewers": viewers}
    parser.add_argument("trial", choices=trials)
    with tempfile.TemporaryDirectory() as scratch:
        trials[parser.parse_args().trial](Path(scratch))
