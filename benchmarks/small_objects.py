"""Measures what the closer look and tiles find of small people, and what the closer look costs where there are none.

python benchmarks/small_objects.py [file] [camera] [tiles] [nothing] [car-park] [--model NAME] [--resize MODE]

Without a word it runs all of them. The scene is PETS at half size in a corner of a still 1080p picture, where people
are about 40 pixels tall. It needs ffmpeg, and `camera` takes 80 s of real time for each of its two runs.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from lookonce import Pipeline
from lookonce.analytics.closer_look import budget

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import DATA, PETS, people_f1

ROOM = DATA / "videos/one-by-one-person-detection.mp4"  # its first frame is empty
PETS_FRAMES = 795
TILED_FRAMES = 60
CORNER = (1920 - 384, 1080 - 288)
STILL = "[0]trim=end_frame=1,scale=1920:1080,loop=-1:1,settb=1/10,setpts=N,fps=10"
# Each is a second input and the filters that make 15 s of video in which something moves and nobody comes.
NUISANCES = {
    "noise": (ROOM, f"{STILL},noise=alls=30:allf=t"),
    "rain": (
        ROOM,
        f"{STILL}[still];color=black:240x36:10,noise=c0s=100:c0f=t,lutyuv=y='if(gt(val,100),255,0)',"
        "scale=1920:1080:flags=bicubic[rain];[still][rain]blend=c0_mode=screen:c0_opacity=0.5",
    ),
    "leaves": (
        DATA / "scenes/road.mp4",
        f"{STILL}[still];[1]crop=110:70:0:0,scale=440:280,fps=10[tree];[still][tree]overlay",
    ),
    "a camera that turns": (ROOM, f"{STILL},crop=1600:900:n*2:90+3*sin(n)"),
}


class Trials:
    """Makes the videos in a folder, and runs each trial with the same model."""

    def __init__(self, folder, **settings):
        self._folder = folder
        self._settings = settings

    def file(self):
        """Score the scene as a video file, beside PETS itself."""
        self._score("PETS itself", PETS.video, is_in_corner=False)
        self._score("In the corner, --no-look-closer", self._corner, look_closer=False)
        self._score("In the corner", self._corner)
        self._score("In the corner, --adaptive", self._corner, adaptive=True)

    def camera(self):
        """Score the scene as a camera, on the frames that get a result."""
        seconds = PETS_FRAMES / PETS.frame_rate
        self._score("As a camera", f"replay:{self._corner}", duration=seconds)
        self._score("As a camera, --adaptive", f"replay:{self._corner}", duration=seconds, adaptive=True)

    def tiles(self):
        """Score the scene's first frames with tiles, whose seams go through it."""
        self._score(f"PETS itself, {TILED_FRAMES} frames", PETS.video, is_in_corner=False, frames=TILED_FRAMES)
        self._score(f"In the corner, {TILED_FRAMES} frames, --tiles", self._corner, frames=TILED_FRAMES, tiles=True)

    def nothing(self):
        """Count the crops and the added boxes where nobody comes, with a camera's larger budget for tries."""
        for name, (second, filters) in NUISANCES.items():
            video = self._video(name, second, filters, frames=150)
            with mock.patch.object(budget, "_SHARE_OF_A_FILE", budget._SHARE_OF_A_CAMERA):
                _, stats = self._run(video)
            _, plain = self._run(video, look_closer=False)
            added = sum(stats["found"].values()) - sum(plain["found"].values())
            print(f"{name}: {stats['crops'] / stats['frames']:.2f} crops a frame, {added} boxes added")

    def car_park(self):
        """Count what enters when the car park, where only people move, lies in a corner of the still picture."""
        video = self._video("car-park", DATA / "scenes/car-park.mp4", f"{STILL}[still];[still][1]overlay=shortest=1")
        results, stats = self._run(video, track=True)
        events = [event for _, events in results for event in events]
        entered = Counter(event["label"] for event in events if event["type"] == "enter" and event["time"] > 5)
        print(f"The car park: {stats['crops'] / stats['frames']:.2f} crops a frame; after 5 s, {dict(entered)} enter")

    @functools.cached_property
    def _corner(self):
        left, top = CORNER
        filters = f"{STILL}[still];[1]scale=384:288:flags=area[pets];[still][pets]overlay={left}:{top}:shortest=1"
        return self._video("corner", PETS.video, filters)

    def _video(self, name, second, filters, frames=10_000):
        path = self._folder / f"{name}.mp4"
        if not path.exists():
            encoding = f"-an -frames:v {frames} -c:v libx264 -preset ultrafast -crf 23 -g 20 -pix_fmt yuv420p".split()
            inputs = ["-i", ROOM, "-i", second, "-filter_complex", filters]
            subprocess.run(["ffmpeg", "-v", "error", *inputs, *encoding, path], check=True)
        return path

    def _run(self, source, **settings):
        pipeline = Pipeline(source, **self._settings, **settings)
        return [(result.to_dict(), result.events) for result in pipeline], pipeline.stats

    def _score(self, title, source, is_in_corner=True, **settings):
        results, stats = self._run(source, **settings)
        lines = [line for line, _ in results if line["frame"] < PETS_FRAMES]
        for line in lines if is_in_corner else ():
            for entry in line["detections"]:
                entry["box"] = [2 * (side - start) for side, start in zip(entry["box"], CORNER * 2, strict=True)]
        f1 = 100 * people_f1(lines, PETS)["f1"]
        runs = (stats["inferred"] + stats["crops"]) / stats["frames"]
        print(f"{title}: F1 {f1:.1f} on {len(lines)} frames, {runs:.2f} runs of the network a frame")


def main():
    """Run the chosen trials."""
    names = ["file", "camera", "tiles", "nothing", "car-park"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--model")
    parser.add_argument("--resize")
    parser.add_argument("--videos", type=Path, help="a folder that keeps the videos for the next time")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(names):
        parser.error(f"there is no trial '{min(unknown)}'")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(arguments.videos or Path(scratch), model=arguments.model, resize=arguments.resize)
        for name in arguments.trials or names:
            getattr(trials, name.replace("-", "_"))()


if __name__ == "__main__":
    main()
