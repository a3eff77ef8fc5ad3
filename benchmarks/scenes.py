"""Events and tracks on real scenes, with and without --adaptive, beside the trackers of the `trackers` package.

python benchmarks/scenes.py [car-park] [camera] [highway] [road] [room] [people] [speed] [--model NAME]

If no trial is named, it runs all of them. The model is yolov4-tiny unless another is named, such as `builtin`.

The other trackers (the peers) run with their defaults. They get the timestamps and the very detections that lookonce's
tracker got, once with the weak ones below the threshold and once without.
They have no zones, so a new id stands for an `enter`, and supervision counts their crossings.
"""

import argparse
import contextlib
import functools
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import supervision
import trackers

from lookonce import Pipeline
from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.analytics.tracker import MultiTracker
from lookonce.media.frames import Frame
from lookonce.settings.areas import Areas
from lookonce_engines.core.pictures import StillPicture

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support import scripted_objects
from support.rig import Server, Watch, wait_until
from support.scoring import CAMPUS, DATA, LINES, PETS, SHOP, V4, mot_scores, tracked_people, true_crossings, true_people

CAR_PARK = DATA / "scenes/car-park.mp4"
HIGHWAY = DATA / "videos/highway-540p.mp4"
ROAD = DATA / "scenes/road.mp4"
ROOM = DATA / "videos/one-by-one-person-detection.mp4"
HIGHWAY_TIMES = (1.7, 1.7, 3.0, 4.1, 4.2, 7.7, 7.9, 8.2, 9.1, 9.9, 10.2)  # of its cars at y = 0.5, from a slit scan
VEHICLES = ("car", "truck", "bus")
ZONE = {"name": "crossing", "points": [[0.35, 0.3], [0.7, 0.3], [0.7, 0.6], [0.35, 0.6]], "dwell": 5}
MODES = {"default": False, "--adaptive": True}
_PEERS_SHOWN = 3
PEERS = {
    "SORT": trackers.SORTTracker,
    "ByteTrack": trackers.ByteTrackTracker,
    "OC-SORT": trackers.OCSORTTracker,
    "BoT-SORT": lambda frame_rate: trackers.BoTSORTTracker(frame_rate=frame_rate, enable_cmc=False),  # a fixed camera
    "C-BIoU": trackers.CBIoUTracker,
}


class Outcome(NamedTuple):
    """Holds what one run on a video gave."""

    lines: list  # as --jsonl has them
    events: list
    alerts: list
    stats: dict
    inputs: list  # the time and the detections of each frame that the tracker got
    conf: float  # the threshold, at and below which a detection is weak

    def of_type(self, kind):
        """Return the events of one type."""
        return [event for event in self.events if event["type"] == kind]

    @property
    def examined(self):
        """Return the share of the frames that the network saw, as text."""
        return f"{self.stats['inferred'] / self.stats['frames']:.0%} examined"


def run(video, model, adaptive, **settings):
    """Track a video with default settings, and record what the tracker is given."""
    inputs = []
    thresholds = set()
    update = MultiTracker.update

    def listening(tracker, found, seconds, picture):
        inputs.append((seconds, found))
        thresholds.add(tracker.conf)
        return update(tracker, found, seconds, picture)

    lines = []
    events = []
    alerts = []
    pipeline = Pipeline(video, model=model, track=True, adaptive=adaptive, **settings)
    with mock.patch.object(MultiTracker, "update", listening):
        for result in pipeline:
            lines.append(result.to_dict())
            events += result.events
            alerts += result.alerts
    return Outcome(lines, events, alerts, pipeline.stats, inputs, *thresholds)


def peer_tracks(outcome, labels=None):
    """Yield each peer's name, and for each frame the time and the detections to which that peer gave an id."""
    frame_rate = 1 / (outcome.inputs[1][0] - outcome.inputs[0][0])
    for (name, make), has_weak in itertools.product(PEERS.items(), (False, True)):
        tracker = make(frame_rate=frame_rate)
        frames = []
        for seconds, found in outcome.inputs:
            if not has_weak:
                found = found[found.scores > outcome.conf]
            if labels:
                found = found[np.isin(list(found.labels), labels)]
            given = supervision.Detections(found.boxes, confidence=found.scores, class_id=found.classes)
            tracked = tracker.update(given, timestamp=seconds)
            frames.append((seconds, tracked[tracked.tracker_id >= 0]))
        yield f"{name} with weak boxes" if has_weak else name, frames


def first_sightings(frames):
    """Return the time at which each of a peer's ids first appears."""
    times = {}
    for seconds, found in frames:
        for track in found.tracker_id.tolist():
            times.setdefault(track, seconds)
    return list(times.values())


def print_peers(figures, truth):
    """Print the figures of the peers that come nearest to the truth."""
    ranked = sorted(figures, key=lambda name: abs(figures[name] - truth))[:_PEERS_SHOWN]
    print("  the best peers:", ", ".join(f"{name} {figures[name]}" for name in ranked))


def car_park(model):
    """Count the parked vehicles that seem to come."""
    print("car-park: vehicles that enter after 5 s (truth 0)")
    outcomes = {mode: run(CAR_PARK, model, adaptive) for mode, adaptive in MODES.items()}
    for mode, outcome in outcomes.items():
        late = Counter(event["label"] for event in outcome.of_type("enter") if event["time"] > 5)
        people = late.pop("person", 0)
        alerts = dict(Counter(alert["label"] for alert in outcome.alerts))
        print(f"  {mode}: {late.total()}, and {people} people; alerts {alerts}; {outcome.examined}")
    peers = peer_tracks(outcomes["default"], VEHICLES)
    print_peers({name: sum(seconds > 5 for seconds in first_sightings(frames)) for name, frames in peers}, 0)


def camera(model):
    """Serve the car park over RTSP, cut it three times, and start lookonce a second time. It needs mediamtx."""
    print("car-park as a camera, cut three times and restarted once: vehicles that enter again (truth 0)")
    for mode, adaptive in MODES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            with contextlib.closing(Server(folder, DATA.parent / "mediamtx.yml")) as server:
                for connections in (4, 1):
                    outputs = {"events": folder / "events", "queue": folder}
                    pipeline = Pipeline(server.url(), model=model, adaptive=adaptive, **outputs)
                    watch_through_cuts(pipeline, server, folder, connections)
            events = [json.loads(line) for line in (folder / "events").read_text().splitlines()]
        kinds = [event["type"] for event in events]
        first_cut = kinds.index("camera_down", kinds.index("camera_up"))
        before, after = (
            Counter(event["type"] for event in part if event.get("label") in VEHICLES)
            for part in (events[:first_cut], events[first_cut:])
        )
        print(f"  {mode}: {after['enter']}, and {after['leave']} leave; {before['enter']} entered at first")


def part_of_car_park(folder, start):
    """Cut out half a minute, with a keyframe each second as a camera sends them."""
    path = folder / f"{start}.mp4"
    if not path.exists():
        command = ["ffmpeg", "-v", "error", "-ss", str(start), "-t", "30", "-i", CAR_PARK, "-g", "10", "-bf", "0"]
        subprocess.run([*command, "-crf", "18", "-preset", "veryfast", path], check=True)
    return path


def watch_through_cuts(pipeline, server, folder, connections):
    """Run the pipeline while the camera comes and goes. Each connection shows a later part, in other light."""
    with Watch(pipeline) as watch:
        for number in range(connections):
            if number:
                server.unpublish()
                wait_until(lambda: all(each["state"] == "down" for each in pipeline.stats["cameras"].values()))
            seen = len(watch.results)
            server.publish(part_of_car_park(folder, 40 * number))
            wait_until(lambda seen=seen: len(watch.results) > seen + 10, 120)
            time.sleep(10)


def crossings(model, video, y, truth, true_times=None):
    """Count the vehicles that cross a level line."""
    print(f"{video.stem}: crossings of y = {y} (truth {truth})")
    line = {"name": "line", "points": [[0, y], [1, y]]}
    outcomes = {mode: run(video, model, adaptive, lines=[line]) for mode, adaptive in MODES.items()}
    for mode, outcome in outcomes.items():
        times = sorted(event["time"] for event in outcome.of_type("cross"))
        labels = dict(Counter(event["label"] for event in outcome.of_type("cross")))
        timing = ""
        if true_times and len(times) == len(true_times):
            timing = f", each within {np.abs(np.subtract(times, true_times)).max():.2f} s"
        print(f"  {mode}: {len(times)}{timing}; {labels}; {outcome.examined}")
    first = outcomes["default"].lines[0]
    ends = supervision.Point(0, y * first["height"]), supervision.Point(first["width"], y * first["height"])
    counts = {}
    for name, frames in peer_tracks(outcomes["default"]):
        counter = supervision.LineZone(*ends, triggering_anchors=[supervision.Position.BOTTOM_CENTER])
        for _, found in frames:
            counter.trigger(found)
        counts[name] = counter.in_count + counter.out_count
    print_peers(counts, truth)


def room(model):
    """Count the visits to the room."""
    print("The room: enter and leave (truth 6 and 6, all person)")
    outcomes = {mode: run(ROOM, model, adaptive) for mode, adaptive in MODES.items()}
    for mode, outcome in outcomes.items():
        enters, leaves = (dict(Counter(e["label"] for e in outcome.of_type(kind))) for kind in ("enter", "leave"))
        entered = {event["track"]: event["time"] for event in outcome.of_type("enter")}
        delays = [alert["time"] - entered.get(alert["track"], 0) for alert in outcome.alerts]
        alerts = f"{len(delays)} alerts, at most {max(delays, default=0):.1f} s after the enter"
        print(f"  {mode}: {enters} and {leaves}; {alerts}; {outcome.examined}, {outcome.stats['fps']:.0f} FPS")
    print_peers({name: len(first_sightings(frames)) for name, frames in peer_tracks(outcomes["default"])}, 6)


def people(model):
    """Score the people's tracks against the ground truth, and count those in PETS at four lines."""
    print("IDF1: PETS, shop, campus and their mean")
    lines = [{"name": name, "points": points, "classes": "person"} for name, points in LINES.items()]
    scores = defaultdict(list)
    ids = defaultdict(list)
    remarks = []
    for scene in (PETS, SHOP, CAMPUS):
        outcomes = {mode: run(scene.video, model, each, lines=lines, zones=[ZONE]) for mode, each in MODES.items()}
        for mode, outcome in outcomes.items():
            scores[mode].append(mot_scores(scene, tracked_people(outcome.lines))[1])
            ids[mode].append(len({track for _, tracks, _ in tracked_people(outcome.lines) for track in tracks}))
            if scene == PETS:
                truth = sum(sum(true_crossings(points).values()) for points in LINES.values())
                milliseconds = outcome.stats["stages"]["analyze"]["ms_per_frame"]
                remarks.append(
                    f"PETS, {mode}: {len(outcome.of_type('cross'))} of {truth} crossings; {outcome.examined}; "
                    f"tracking, four lines and a zone take {milliseconds} ms of CPU a frame"
                )
        ids["truth"].append(len({person for each in true_people(scene) for person in each.ids[each.counts]}))
        for name, frames in peer_tracks(outcomes["default"], ["person"]):
            numbered = ((number, found.tracker_id, found.xyxy) for number, (_, found) in enumerate(frames))
            scores[name].append(mot_scores(scene, numbered)[1])
    peers = sorted(scores.keys() - MODES.keys(), key=lambda peer: -statistics.mean(scores[peer]))
    for name in (*MODES, *peers[:_PEERS_SHOWN]):
        print(f"  {name}: {scores[name]}, {statistics.mean(scores[name]):.1f}")
    print("People's ids:", "; ".join(f"{name} {counts}" for name, counts in ids.items()))
    print(*remarks, sep="\n")


def speed(_model):
    """Time the analysis of 500 made-up objects, which drift across a zone's edge and a line in a 1080p picture."""
    random = np.random.default_rng(0)
    places = np.mgrid[60:1700:66, 60:1040:49].reshape(2, -1).T
    ground = scripted_objects.texture(0, 1920, 1080)
    areas = Areas(zones=[scripted_objects.RIGHT_HALF], lines=[scripted_objects.DOWNWARDS])
    for name, step in (("moving", 2), ("still", 0)):
        analyzer = SourceAnalyzer("crowd", areas, scripted_objects.SELECTION)
        seconds = []
        for index in range(100):
            picture = StillPicture(np.roll(ground, step * index, axis=1))
            centres = places + np.array((step * index, 0)) + random.normal(0, 0.5, places.shape)
            rows = [(x - 10, y - 18, x + 10, y + 18, 0.9, scripted_objects.PERSON) for x, y in centres]
            frame = Frame(0, scripted_objects.ORIGIN, index, picture, index / 10)
            frame.detections = scripted_objects.detections_of(rows)
            start = time.thread_time()
            analyzer.follow(frame)
            seconds.append(time.thread_time() - start)
        ids = len(set(frame.detections.tracks.tolist()))
        print(f"{len(places)} {name} objects, with {ids} ids: {1000 * statistics.mean(seconds):.1f} ms of CPU a frame")


TRIALS = {
    "car-park": car_park,
    "camera": camera,
    "highway": functools.partial(crossings, video=HIGHWAY, y=0.5, truth=len(HIGHWAY_TIMES), true_times=HIGHWAY_TIMES),
    "road": functools.partial(crossings, video=ROAD, y=0.625, truth=27),
    "room": room,
    "people": people,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    parser.add_argument("--model", default=V4, metavar="NAME")
    arguments = parser.parse_args()
    chosen = arguments.trials or list(TRIALS)
    if unknown := [name for name in chosen if name not in TRIALS]:
        parser.error(f"there is no trial '{unknown[0]}'")
    sys.stdout.reconfigure(line_buffering=True)
    for trial in chosen:
        TRIALS[trial](arguments.model)
