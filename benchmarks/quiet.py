"""What a quiet 1080p camera costs under --adaptive, and whether leaving it undecoded misses or delays anything.

python benchmarks/quiet.py FOLDER file|visitors|alerts|gil|cameras|sub-streams [CAMERAS...] [--campus]

The clips are made in FOLDER, once, as quiet_clips.py describes. With --campus, `file`, `cameras` and `gil` use the clip
on which no constant was chosen.
`cameras` and `sub-streams` try the given numbers of cameras, or else search as `bench --cameras` does.
"""

import argparse
import itertools
import math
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

from lookonce import Pipeline
from lookonce.cli.capacity.footage import footage_of
from lookonce.cli.capacity.rtsp_server import serving
from lookonce.cli.capacity.search import find_capacity, playing
from lookonce.cli.capacity.trial import run_trial
from lookonce.runtime.base.machine import tame_opencv
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import Camera
from quiet_clips import ENCODINGS, RATE, VISIT_STARTS, campus_clip, quiet_clip, visitors_clip

MODES = ("track", "adaptive")
_ROUNDS = 7  # of the trial with a file
_LEAD_SECONDS = 10  # for which a camera plays before its visitor comes
_SAMPLING_STARTS = 12  # seconds; by then the cameras have learnt that their scenes are quiet
_SAMPLED_SECONDS = 7
_SAMPLES_A_SECOND = 211  # no multiple of the frame rate


def chosen_clip(arguments):
    """Return the quiet clip that the command line asks for."""
    return (campus_clip if arguments.campus else quiet_clip)(arguments.folder)


def file(arguments):
    """Print the CPU time of the quiet clip with events, over that of a loop which only decodes it."""
    clip = chosen_clip(arguments)
    ratios = []
    for _ in range(_ROUNDS):
        start = time.process_time()
        with av.open(clip) as container:
            frames = sum(1 for _ in container.decode(video=0))
        decoding = time.process_time() - start
        with tempfile.TemporaryDirectory() as scratch, Pipeline(clip, adaptive=True, events=f"{scratch}/log") as run:
            start = time.process_time()
            events = [f"{event['type']} {event['time']}" for result in run for event in result.events]
            spent = time.process_time() - start
        ratios.append(spent / decoding)
        print(f"{1000 * spent / frames:.2f} ms a frame, and {1000 * decoding / frames:.2f} to decode")
    print(f"{statistics.median(ratios):.2f}x the decoding; {events}")


def visitors(arguments):
    """Print which of the small visitors are decoded and get an `enter`, on every frame and with --adaptive."""
    for encoding, mode in itertools.product(ENCODINGS, MODES):
        clip, expected = visitors_clip(arguments.folder, encoding)
        entries = []
        is_held = []
        for result in Pipeline(clip, classes="person", **{mode: True}):
            entries += [event["time"] for event in result.events if event["type"] == "enter"]
            is_held.append(result._picture.is_held)
        decoded = sum(not any(is_held[each.first_frame : each.first_frame + RATE]) for each in expected)
        found = [each.time for each in expected if any(0 <= entry - each.time < 2 for entry in entries)]
        held = f"{statistics.mean(is_held):.0%} of the frames held"
        print(f"{encoding}, --{mode}: {decoded} of {len(expected)} decoded, and those at {found} found; {held}")


def alerts(arguments):
    """Print how long after each visitor the alert comes over RTSP, from a usual camera and one that holds nothing."""
    folder = arguments.folder
    small_clip, small_visitors = visitors_clip(folder, "h264")
    visits = [(quiet_clip(folder), VISIT_STARTS), *((small_clip, each.time) for each in small_visitors)]
    policy_for = Camera._policy_for

    def policy_unless_plain(camera, stream, usual):
        return None if camera.name == "plain" else policy_for(camera, stream, usual)

    with serving([quiet_clip(folder), small_clip]) as address_of:
        for clip, time_in_clip in visits:
            start = (time_in_clip - _LEAD_SECONDS) // 2 * 2  # at a keyframe
            pair = [{"url": address_of(clip, start), "name": name} for name in ("holding", "plain")]
            with mock.patch.object(Camera, "_policy_for", policy_unless_plain):
                delays = alert_delays(pair, time_in_clip - start)
            print(f"{clip.name} at {time_in_clip} s:", delays)


def alert_delays(cameras, visit_time):
    """Return for each camera the seconds from the arrival of the frame at `visit_time` to the first alert, or None."""
    started_at = {}
    delays = dict.fromkeys(camera["name"] for camera in cameras)
    for result in Pipeline(cameras, adaptive=True, classes="person", duration=visit_time + 3):
        name = result.source
        started_at[name] = min(started_at.get(name, math.inf), result.captured_at - result.time)
        if result.alerts and delays[name] is None:
            delays[name] = round(time.time() - started_at[name] - visit_time, 2)
    return delays


def gil(arguments):
    """Print for how long each frame of the quiet cameras holds the GIL, and the ceiling that sets. It needs py-spy."""
    (count,) = arguments.counts or [50]
    samples = arguments.folder / "gil.txt"
    options = f"--gil --nonblocking --format raw --rate {_SAMPLES_A_SECOND} --duration {_SAMPLED_SECONDS}"
    command = ["py-spy", "record", *options.split(), "--pid", str(os.getpid()), "--output", samples]
    sampler = threading.Timer(_SAMPLING_STARTS, subprocess.run, [command], {"check": True, "capture_output": True})
    sampler.start()
    capacity(chosen_clip(arguments), [count])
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


def cameras(arguments):
    """Try cameras that play the quiet clip."""
    capacity(chosen_clip(arguments), arguments.counts)


def sub_streams(arguments):
    """Try cameras with two streams at constant bit rates. The main one is hardly decoded, so a short one will do."""
    main = quiet_clip(arguments.folder, is_constant=True, seconds=20)
    sub = quiet_clip(arguments.folder, 640, is_constant=True)
    capacity({"url": f"replay:{main}", "detect_url": f"replay:{sub}"}, arguments.counts)


if __name__ == "__main__":
    trials = {
        "file": file,
        "visitors": visitors,
        "alerts": alerts,
        "gil": gil,
        "cameras": cameras,
        "sub-streams": sub_streams,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("counts", type=int, nargs="*", metavar="CAMERAS")
    parser.add_argument("--campus", action="store_true")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    tame_opencv()
    trials[arguments.trial](arguments)
