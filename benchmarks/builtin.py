"""The built-in model beside yolov4-tiny on real scenes, with default settings.

python benchmarks/builtin.py [people] [night] [car-park] [speed] [--model MODEL]

Without a word it runs all of them. benchmarks/scenes.py counts the crossings of vehicles.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

import av
import cv2
import numpy as np

from lookonce import Detector, Pipeline

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import CAMPUS, DATA, PETS, ROOT, SHOP, V4, people_f1

SCENES = {"PETS": PETS, "shop": SHOP, "campus": CAMPUS}
CAR_PARK = DATA / "scenes/car-park.mp4"
_NIGHT_STEP = 4  # only every fourth frame is made grey or dark, and scored
_ROUNDS = 3


def print_scores(title, scores):
    """Print each scene's F1, with its precision and recall, and the mean F1."""
    parts = [
        f"{scene} {100 * each['f1']:.1f} ({100 * each['precision']:.0f}, {100 * each['recall']:.0f})"
        for scene, each in scores.items()
    ]
    print(f"  {title}: {', '.join(parts)}; mean {100 * statistics.fmean(each['f1'] for each in scores.values()):.1f}")


def people(models):
    """Score the people in every frame of each scene."""
    print("F1 for people (precision, recall)")
    for name, model in models.items():
        lines = {
            title: [each.to_dict() for each in Pipeline(scene.video, model=model)] for title, scene in SCENES.items()
        }
        print_scores(name, {title: people_f1(lines[title], scene) for title, scene in SCENES.items()})


def grey(bgr, rng):
    """Return the picture without colour."""
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def dark(bgr, rng):
    """Return the picture at a quarter of its brightness, with a sensor's noise."""
    return (bgr * np.float32(0.25) + 3 * rng.standard_normal(bgr.shape, np.float32)).clip(0, 255).astype(np.uint8)


def line_for(number, found):
    """Return a frame's detections as a line of `--jsonl` has them."""
    rows = zip(found.labels, found.classes, found.scores, found.boxes, strict=True)
    return {
        "frame": number,
        "detections": [dict(zip(("label", "class", "score", "box"), row, strict=True)) for row in rows],
    }


def night(models):
    """Score the people in the scenes made grey, and made dark."""
    detectors = {name: Detector(model) for name, model in models.items()}
    for change in (grey, dark):
        print(f"F1 for people, {change.__name__}")
        rng = np.random.default_rng(0)
        lines = {name: {title: [] for title in SCENES} for name in models}
        for title, scene in SCENES.items():
            for number, frame in enumerate(av.open(scene.video).decode(video=0)):
                if number % _NIGHT_STEP == 0:
                    picture = change(frame.to_ndarray(format="bgr24"), rng)
                    for name, detector in detectors.items():
                        lines[name][title].append(line_for(number, detector(picture)))
        for name in models:
            print_scores(name, {title: people_f1(lines[name][title], scene) for title, scene in SCENES.items()})


def car_park(models):
    """Count what enters the car park after its first 5 s. Only people really come, and some have bicycles."""
    print("car-park: what enters after 5 s")
    for name, model in models.items():
        results = list(Pipeline(CAR_PARK, model=model, track=True))
        events = [event for result in results for event in result.events]
        labels = Counter(event["label"] for event in events if event["type"] == "enter" and event["time"] > 5)
        false = sum(count for label, count in labels.items() if label not in ("person", "bicycle"))
        print(f"  {name}: {dict(labels)}; {false * 3600 / results[-1].time:.0f} an hour that cannot be true")


def stats_of(model):
    """Run the command line on the shop, and return its statistics."""
    command = [sys.executable, ROOT / "run.py", "run", SHOP.video, "--model", model, "--stats", "-"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def speed(models):
    """Run the models in turn on the shop for some rounds, and print the first one's FPS over the second's."""
    print("FPS on shop")
    rounds = [[stats_of(model) for model in models.values()] for _ in range(_ROUNDS)]
    for name, runs in zip(models, zip(*rounds, strict=True), strict=True):
        rates = ", ".join(f"{stats['fps']:.0f}" for stats in runs)
        print(f"  {name} ({runs[0]['precision']}, {runs[0]['method']}, {runs[0]['input']}): {rates}")
    ratios = [first["fps"] / second["fps"] for first, second in rounds]
    print(f"  ratio: {min(ratios):.2f} to {max(ratios):.2f}")


PARTS = {"people": people, "night": night, "car-park": car_park, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--model", default="builtin")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part]({arguments.model: arguments.model, "yolov4-tiny": V4})
