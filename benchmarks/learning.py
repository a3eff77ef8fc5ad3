"""What `lookonce learn` gains on the first half of a scene, and what it forgets. Settings are the defaults.

python benchmarks/learning.py [pets] [shop] [campus] [road] [highway] [messages] [--keep FOLDER] [--minutes N]

Without a word it runs all of them. The scores are against the published truth, which `learn` never sees. With --keep,
a later run reuses the teacher's labels, and the model too unless the code of the engines or the settings have changed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lookonce import Detector, Pipeline
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.evaluation.speed import engine_speeds
from lookonce_engines.models.model import open_model

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.command import command_line, lookonce
from support.scoring import CAMPUS, DATA, PETS, SHOP, people_f1

HIGHWAY = DATA / "videos/highway-540p.mp4"
ROAD = DATA / "scenes/road.mp4"
VEHICLES = ("car", "truck", "bus")
_NIGHT = "format=gray,lutyuv=y=val*0.3,noise=c0s=4:c0f=t"  # as a camera without a lamp sees it


def converted(video, path, *options):
    """Write a video through FFmpeg with these options, unless that has been done, and return its path."""
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", "-i", video, "-an", *map(str, options), path], check=True)
    return path


def children_cpu_seconds():
    """Return the CPU time of the processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Taught:
    """Is a model that has learned from the first frames of a video."""

    def __init__(self, name, video, frames, arguments):
        self.folder = arguments.keep
        footage = converted(video, self.folder / f"{name}{video.suffix}", "-frames:v", frames, "-c", "copy")
        self.out = self.folder / name
        self.model = self.out / "best.onnx"
        reused = ", with the labels of an earlier run" if (self.out / "data").exists() else ""
        limit = {"minutes": arguments.minutes} if arguments.minutes else {}
        began = time.monotonic()
        cpu_before = children_cpu_seconds()
        outcome = json.loads(subprocess.check_output(command_line("learn", footage, out=self.out, json=True, **limit)))
        chosen = outcome["comparison"]["after" if outcome["is_learned"] else "before"]
        self.size = "x".join(map(str, chosen["size"]))
        self.resize = open_model(self.model).info.resize
        print(
            f"Taught on {frames} frames of {name}: {self.size} at {chosen['conf']}"
            f"{'' if outcome['is_learned'] else ', the starting model'}; {(time.monotonic() - began) / 60:.1f} min, "
            f"and {(children_cpu_seconds() - cpu_before) / 60:.1f} of CPU{reused}"
        )

    def print_gain(self, scene, first_frame, wanted):
        """Score the rest of the scene, and time whole runs and the networks alone."""
        (before, slow), (after, fast) = (f1_and_fps(scene, first_frame, model=each) for each in ("builtin", self.model))
        example = read_picture(next(self.out.glob("data/images/val/*.jpg")))
        with Detector("builtin") as start, Detector(self.model) as learned:
            slow_network, fast_network = engine_speeds([start._detector, learned._detector], example)
        print(f"  F1 on the rest: builtin {before:.1f}, learned {after:.1f} (wanted {wanted})")
        print(
            f"  speed: {slow:.0f} and {fast:.0f} FPS, {fast / slow:.2f} times (wanted 1.5); "
            f"the network alone {fast_network / slow_network:.2f} times"
        )

    def print_people_elsewhere(self, name, scene):
        """Score another scene's people, beside the built-in model at the same input size."""
        before, _ = f1_and_fps(scene, model="builtin", size=self.size, resize=self.resize)
        after, _ = f1_and_fps(scene, model=self.model)
        print(f"  F1 on {name}: builtin at this size {before:.1f}, learned {after:.1f} (wanted at most 5 less)")

    def print_what_it_never_saw(self):
        """Score people at night, and the classes of the COCO pictures, beside the built-in model at the same size."""
        night = converted(CAMPUS.video, self.folder / "night.mp4", "-vf", _NIGHT, "-pix_fmt", "yuv420p")
        self.print_people_elsewhere("campus made dark", CAMPUS._replace(video=night))
        same_input = {"size": self.size, "resize": "letterbox" if self.resize == "fit" else self.resize}
        flags = {"model": self.model, "against": "builtin", "json": True, **same_input}
        report = json.loads(lookonce("eval", data=DATA / "coco-val/instances.json", **flags).stdout)
        before, after = (100 * each["at_conf"]["f1"] for each in (report["against"], report))
        print(
            f"  on COCO's pictures: F1 {before:.1f} and {after:.1f}; "
            f"mean AP50 of {len(report['classes'])} classes {100 * report['against']['ap50']:.1f} and "
            f"{100 * report['ap50']:.1f}"
        )


def f1_and_fps(scene, first_frame=0, **settings):
    """Run a model over a whole scene, and return its F1 for people from that frame on, and the run's speed."""
    *lines, stats = map(json.loads, lookonce("run", scene.video, jsonl="-", stats="-", **settings).stdout.splitlines())
    return 100 * people_f1(lines[first_frame:], scene)["f1"], stats["fps"]


def vehicles_crossing(video, y, model, after_seconds=0):
    """Count the vehicles that cross a level line."""
    with Pipeline(video, model=model, lines=[{"name": "line", "points": [[0, y], [1, y]]}]) as results:
        crossings = [event for result in results for event in result.events if event["type"] == "cross"]
    return sum(event["label"] in VEHICLES and event["time"] > after_seconds for event in crossings)


def pets(arguments):
    """Teach on small people, seen from above."""
    taught = Taught("pets", PETS.video, 397, arguments)
    taught.print_gain(PETS, 397, wanted=91)
    taught.print_what_it_never_saw()


def shop(arguments):
    """Teach on people who hide each other, and no vehicle."""
    taught = Taught("shop", SHOP.video, 262, arguments)
    taught.print_gain(SHOP, 262, wanted=86)
    print(f"  vehicles on the road: {vehicles_crossing(ROAD, 0.625, taught.model)} (truth 27)")
    taught.print_what_it_never_saw()


def campus(arguments):
    """Teach on a second and a half of people seen from the side. The teacher boxes more than the truth does."""
    Taught("campus", CAMPUS.video, 36, arguments).print_gain(CAMPUS, 36, wanted="no loss")


def road(arguments):
    """Teach on vehicles, and no person."""
    taught = Taught("road", ROAD, 850, arguments)
    for name, scene in (("PETS", PETS), ("shop", SHOP), ("campus", CAMPUS)):
        taught.print_people_elsewhere(name, scene)
    taught.print_what_it_never_saw()


def highway(arguments):
    """Teach on five seconds of small, fast cars."""
    taught = Taught("highway", HIGHWAY, 150, arguments)
    before, after = (vehicles_crossing(HIGHWAY, 0.5, model, after_seconds=5) for model in ("builtin", taught.model))
    print(f"  cars after 5 s: builtin {before}, learned {after} (truth 6)")


def messages(arguments):
    """Print what a user is told when there is nothing to learn from."""
    folder = arguments.keep
    lawn = converted(PETS.video, folder / "lawn.mp4", "-frames:v", 100, "-vf", "crop=160:96:0:480")
    moment = converted(PETS.video, folder / "moment.mp4", "-frames:v", 8)
    cases = {"Nothing in it": [lawn], "Too little": [moment], "No teacher": [moment, "--teacher", "lost.onnx"]}
    for name, words in cases.items():
        print(f"{name}: {lookonce('learn', *words, out=folder / 'refused', status=2).stderr.splitlines()[-1]}")


SCENARIOS = {scenario.__name__: scenario for scenario in (pets, shop, campus, road, highway, messages)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the labels and the models here.")
    parser.add_argument("--minutes", help="A longer limit, for a machine that is busy with other work.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in SCENARIOS]:
        parser.error(f"there is no scenario '{unknown[0]}'")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        arguments.keep = arguments.keep or Path(scratch)
        arguments.keep.mkdir(parents=True, exist_ok=True)
        for name in arguments.scenarios or SCENARIOS:
            SCENARIOS[name](arguments)
