"""Measures the error of speeds in km/h through the whole pipeline, on a generated road whose geometry is known.

    python benchmarks/ground_speed.py FOLDER [SETTING=VALUE]...

A photo of a car drives past a camera on a pole, at several speeds and in several directions, and the default model
finds it. The video is kept in FOLDER.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from lookonce import Pipeline
from support.scoring import DATA
from support.traffic import RoadCamera, Trip, road_frames, trip_at
from support.videos import write_video

CAMERA = RoadCamera(size=(768, 432), height=7, tilt=16, turn=4, focal=1.0)
RATE = 25
CAR_METRES = 4
TRIPS = (
    Trip((2, 50), (2, 11), 130),
    Trip((-1, 11), (-1, 50), 100),
    Trip((3, 50), (3, 11), 70),
    Trip((0, 12), (0, 40), 45),
    Trip((-11, 18), (15, 33), 50),
    Trip((11, 29), (-7, 20), 25),
    Trip((0, 21), (3, 28), 9),
)


def main(folder, *settings):
    video = Path(folder, "road.mp4")
    if not video.exists():
        car = cv2.imread(str(DATA / "images/dog.jpg"))[75:172, 465:695]
        video.parent.mkdir(parents=True, exist_ok=True)
        write_video(video, list(road_frames(CAMERA, TRIPS, car, RATE, CAR_METRES)), rate=RATE)
    line = CAMERA.fractions((-9, 25), (12, 25))
    errors = []
    boxes = 0
    for result in Pipeline(video, ground=CAMERA.ground, lines=[line], **dict(one.split("=") for one in settings)):
        speeds = result.detections.speeds
        boxes += len(speeds)
        errors += [abs(speed / trip_at(TRIPS, result.time).kmh - 1) for speed in speeds[~np.isnan(speeds)]]
        for event in result.events:
            true = trip_at(TRIPS, event["time"]).kmh
            measured = f"{event['speed']} km/h, {event['speed'] / true - 1:+.1%}" if event["speed"] else "unknown"
            print(f"Crossing at {true} km/h, {event['direction']}: {measured}")
    median, most, worst = np.percentile(errors, (50, 95, 100))
    print(
        f"{len(errors)} of {boxes} boxes have a speed. Error: median {median:.1%}, 95 % {most:.1%}, worst {worst:.1%}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
