"""Runs a job through each of lookonce's interfaces, in a process of its own, for `breadth.py`."""

import contextlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import urlopen

from compare import DATA, ROOT
from lookonce_engines.core.settings.setting_types import flag_for

FASTEST = DATA / "models/yolo-fastest-1.1.weights"
TINY = DATA / "models/yolov3-tiny.weights"
PHOTO = DATA / "images/horses.jpg"
LOOKONCE = [sys.executable, ROOT / "run.py"]
PEER = [sys.executable, ROOT / "benchmarks/peer_jobs.py"]
PIPELINE = """import json, sys, lookonce
pipeline = lookonce.Pipeline(**json.loads(sys.argv[1]))
for result in pipeline: pass
print(json.dumps(pipeline.stats))"""
DETECTOR = "import sys, lookonce; lookonce.Detector(sys.argv[1])(sys.argv[2])"


def seconds(*command, **environment):
    """Return how long a command takes."""
    start = time.perf_counter()
    subprocess.run([*map(str, command)], capture_output=True, check=True, env=os.environ | environment)
    return time.perf_counter() - start


def report(*command):
    """Run a command, and return the JSON in its last line."""
    return json.loads(subprocess.run([*map(str, command)], capture_output=True, check=True).stdout.splitlines()[-1])


def flags(sources, **settings):
    """Return the words of a command line for these keywords of `Pipeline`."""
    words = list(sources)
    for key, value in settings.items():
        if key in ("lines", "zones"):  # a flag for each
            words += [f"--{key.removesuffix('s')}={area}" for area in value]
            continue
        words.append(flag_for(key))
        if value is not True:
            words.append(value)
    return words


def by_command(**settings):
    """Return the statistics of a run from the command line."""
    return report(*LOOKONCE, "run", *flags(**settings), "--stats", "-")


def by_python(**settings):
    """Return the statistics of a run from a Python program."""
    return report(sys.executable, "-c", PIPELINE, json.dumps(settings, default=str))


def by_web(**settings):
    """Return the statistics of a run with one viewer of every source. The web view also tracks, and makes events."""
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
    """Return the `cost` in the statistics of a run from the command line, from Python and with the web view."""
    by_command(**{**settings, "frames": 1})  # builds the engine
    return [cost(way(**settings)) for way in (by_command, by_python, by_web)]


def ms_a_frame(stats):
    """Return the milliseconds of wall time for each frame."""
    return 1000 / stats["fps"]
