"""What a quiet 1080p camera costs under --adaptive.

python benchmarks/quiet.py FOLDER file|gil|cameras|sub-streams [CAMERAS...]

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

import av

from lookonce import Pipeline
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
    trials = {"file": file, "gil": gil, "cameras": cameras, "sub-streams": sub_streams}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("counts", type=int, nargs="*", metavar="CAMERAS")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    tame_opencv()
    trials[arguments.trial](arguments.folder, arguments.counts)
