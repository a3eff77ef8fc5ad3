"""What a quiet 1080p camera costs under --adaptive, and what resting its decoder misses.

python benchmarks/quiet.py FOLDER file|visitors|gil|cameras|sub-streams [CAMERAS...]

The clips are made in FOLDER, once. Each is an empty room with sensor noise, at 25 FPS with a keyframe every 2 s.
`cameras` and `sub-streams` try the given numbers of cameras, or else search as `bench --cameras` does.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np

from lookonce import Pipeline
from lookonce.analytics.quiet_spells import QuietSpells
from lookonce.cli.capacity.footage import footage_of
from lookonce.cli.capacity.search import find_capacity, playing
from lookonce.cli.capacity.trial import run_trial
from lookonce.runtime.base.machine import tame_opencv
from lookonce.settings.schema import RunSettings

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import DATA

ROOM = DATA / "videos/one-by-one-person-detection.mp4"
_NOISE = "noise=alls=4:allf=t"
_ENCODING = "-c:v libx264 -preset veryfast -g 50 -sc_threshold 0 -bf 0 -pix_fmt yuv420p"
_ONE_VISIT = "tpad=start_duration=59:start_mode=clone:stop_duration=45:stop_mode=clone"
_SAMPLING_STARTS = 12  # seconds; by then the cameras have learnt that their scenes are quiet
_SAMPLED_SECONDS = 7
_SAMPLES_A_SECOND = 211  # no multiple of the frame rate
# The height in pixels, the place and the first and last second of a figure that walks through the room.
VISITORS = [(40, 500, 300, 14.3, 17.3), (40, 500, 800, 30.5, 31.5), (400, 500, 500, 44.5, 45.5)]


def ffmpeg(path, inputs, filters, options):
    """Encode a clip unless it exists, and return its path."""
    if not path.exists():
        command = ["ffmpeg", "-v", "error", *inputs, "-an", "-filter_complex", filters]
        subprocess.run([*command, *f"{_ENCODING} {options}".split(), path], check=True)
    return path


def quiet_clip(folder, width=1920, is_constant=False, seconds=120):
    """Return a clip in which one person comes at 61 s and has gone at 75 s."""
    height = width * 9 // 16
    kbit = width * height // 500
    variable = f"-crf 23 -maxrate {kbit}k -bufsize {2 * kbit}k"
    constant = f"-b:v {kbit}k -minrate {kbit}k -maxrate {kbit}k -bufsize {kbit}k"
    return ffmpeg(
        folder / f"quiet-{width}-{'cbr' if is_constant else 'vbr'}.mp4",
        ["-ss", "4", "-t", "17", "-i", ROOM],
        f"{_ONE_VISIT},scale={width}:{height},fps=25,{_NOISE}",
        f"-t {seconds} {constant if is_constant else variable}",
    )


def visitors_clip(folder):
    """Return a clip through which the `VISITORS` glide. A rigid figure adds fewer bytes than a real walker does."""
    with av.open(ROOM) as container:
        room, visited = (each.to_ndarray(format="bgr24") for each in container.decode() if each.time in (4, 10))
    is_person = cv2.absdiff(room, visited).max(axis=2) > 40
    alpha = cv2.morphologyEx(255 * is_person.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9)))
    cv2.imwrite(str(folder / "room.png"), room)
    cv2.imwrite(str(folder / "person.png"), np.dstack([visited, alpha])[12:395, 380:515])
    filters = "[0]scale=1920:1080,format=yuv420p,loop=-1:1,setpts=N/25/TB"
    for height, x, y, start, end in VISITORS:
        filters += f"[room];[1]scale=-1:{height}[figure];[room][figure]"
        filters += f"overlay=x='{x}+{height * 0.625}*(t-{start})':y={y}:enable='between(t,{start},{end})'"
    inputs = ["-i", folder / "room.png", "-i", folder / "person.png"]
    return ffmpeg(folder / "visitors.mp4", inputs, f"{filters},{_NOISE}", "-r 25 -t 48 -crf 23")


def file(folder, _):
    """Print the CPU time of the quiet clip with events, over that of a loop which only decodes it."""
    clip = quiet_clip(folder)
    ratios = []
    for _ in range(3):
        start = time.process_time()
        with av.open(clip) as container:
            frames = sum(1 for _ in container.decode(video=0))
        decoding = time.process_time() - start
        with tempfile.TemporaryDirectory() as scratch, Pipeline(clip, adaptive=True, events=f"{scratch}/log") as run:
            start = time.process_time()
            events = [f"{event['type']} {event['time']}" for result in run for event in result.events]
            spent = time.process_time() - start
        ratios.append(spent / decoding)
        print(f"{1000 * spent / frames:.2f} ms a frame, and {1000 * decoding / frames:.2f} to decode; {events}")
    print(f"{statistics.median(ratios):.2f}x the decoding")


def visitors(folder, _):
    """Print when each visitor's `enter` comes, from a file and from a camera, with and without resting."""
    clip = visitors_clip(folder)
    print("Visitors at", [start for *_, start, _ in VISITORS])

    def entries(source, **settings):
        results = Pipeline(source, classes="person", track=True, duration=48, **settings)
        return [round(result.time, 2) for result in results for event in result.events if event["type"] == "enter"]

    print("file, every frame:", entries(clip))
    for name, source in (("file", clip), ("camera", f"replay:{clip}")):
        print(f"{name}, --adaptive:", entries(source, adaptive=True))
        with mock.patch.object(QuietSpells, "has_settled", lambda *_: False):
            print(f"{name}, --adaptive without resting:", entries(source, adaptive=True))


def gil(folder, counts):
    """Print for how long each frame of the quiet cameras holds the GIL, and the ceiling that sets. It needs py-spy."""
    (count,) = counts or [50]
    samples = folder / "gil.txt"
    options = f"--gil --nonblocking --format raw --rate {_SAMPLES_A_SECOND} --duration {_SAMPLED_SECONDS}"
    command = ["py-spy", "record", *options.split(), "--pid", str(os.getpid()), "--output", samples]
    sampler = threading.Timer(_SAMPLING_STARTS, subprocess.run, [command], {"check": True, "capture_output": True})
    sampler.start()
    cameras(folder, [count])
    sampler.join()
    held = sum(int(line.split()[-1]) for line in samples.read_text().splitlines())
    share = held / (_SAMPLES_A_SECOND * _SAMPLED_SECONDS)
    print(f"The GIL is held {share:.0%} of the time, which is {1000 * share / (25 * count):.2f} ms a frame.")
    print(f"It would be held all the time with {count / share:.0f} such cameras.")


def capacity(source, counts):
    """Print trials of so many cameras like this source, or search for the most."""
    settings = RunSettings.combine({"sources": source, "adaptive": True, "track": True})
    if not counts:
        found = find_capacity(settings, lambda count: None)
        print(*found.trials, f"{found.cameras} cameras", sep="\n")
        return
    footage = [footage_of(settings.sources[0], settings, Path())]
    with playing(footage) as address_of:
        for count in counts:
            print(run_trial(settings, footage, count, Path(), address_of))


def cameras(folder, counts):
    """Try cameras that play the quiet clip."""
    capacity(quiet_clip(folder), counts)


def sub_streams(folder, counts):
    """Try cameras with two streams at constant bit rates. The main one is hardly decoded, so a short one will do."""
    main = quiet_clip(folder, is_constant=True, seconds=20)
    sub = quiet_clip(folder, 640, is_constant=True)
    capacity({"url": f"replay:{main}", "detect_url": f"replay:{sub}"}, counts)


if __name__ == "__main__":
    trials = {"file": file, "visitors": visitors, "gil": gil, "cameras": cameras, "sub-streams": sub_streams}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("counts", type=int, nargs="*", metavar="CAMERAS")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    tame_opencv()
    trials[arguments.trial](arguments.folder, arguments.counts)
