"""Python programs with their own loop: lookonce beside supervision, and own frames beside the same file.

python benchmarks/own_loop.py [tracking] [frames] [rounding] [batches] [--model NAME]
"""

import argparse
import itertools
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import lookonce

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import DATA, PETS
from support.scripted_objects import texture

ROUNDS = 3
FPS = 25
WIDTH, HEIGHT = 1920, 1080
NAMES = ("person", "car")
ZONE = np.array([[0.3, 0.2], [0.7, 0.2], [0.8, 0.9], [0.2, 0.9]])
LINE = np.array([[0.5, 0], [0.5, 1]])
VIDEOS = (PETS.video, DATA / "videos/highway-540p.mp4")


def crowd(objects, frames):
    """Return the boxes, scores and classes in each frame, of objects that drift to the right. A few are missed."""
    random = np.random.default_rng(0)
    rows = round((objects * HEIGHT / WIDTH) ** 0.5)
    columns = -(-objects // rows)
    cell = np.array((0.8 * WIDTH / columns, HEIGHT / rows))
    places = (np.mgrid[:columns, :rows].reshape(2, -1).T[:objects] + 0.5) * cell
    halves = np.minimum(cell * (0.25, 0.35), (40, 90))
    velocities = np.array((2, 0)) + random.normal(0, 0.05, places.shape)
    classes = random.integers(0, len(NAMES), objects)
    scenes = []
    for index in range(frames):
        centres = places + index * velocities
        boxes = np.hstack((centres - halves, centres + halves)) + random.normal(0, 0.7, (objects, 4))
        is_seen = random.random(objects) > 0.03
        scores = random.uniform(0.7, 0.95, objects)
        scenes.append((boxes[is_seen].astype(np.float32), scores[is_seen].astype(np.float32), classes[is_seen]))
    return scenes


def with_lookonce(draws_everything):
    """Return a function that does one frame's work, and one that gives the crossings and the count in the zone."""
    tracker = lookonce.Tracker(zones=[ZONE], lines=[LINE], fps=FPS)

    def work(image, boxes, scores, classes):
        found = tracker.update(lookonce.Detections(boxes, scores, classes, NAMES), image)
        if draws_everything:
            tracker.annotate(image)
        else:
            lookonce.annotate(image, found)

    return work, lambda: (sum(tracker.line_counts["line1"].values()), tracker.zone_counts["zone1"])


def with_supervision(draws_everything):
    """Do the same with supervision's defaults. Its ByteTrack has moved to the package `trackers`."""
    import supervision as sv
    import trackers

    tracker = trackers.ByteTrackTracker(frame_rate=FPS)
    zone = sv.PolygonZone((ZONE * (WIDTH, HEIGHT)).astype(int))
    line = sv.LineZone(*(sv.Point(*end) for end in LINE * (WIDTH, HEIGHT)), [sv.Position.BOTTOM_CENTER])
    boxes_on, labels_on, trails_on = sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator(trace_length=2 * FPS)
    zone_on, line_on = sv.PolygonZoneAnnotator(zone), sv.LineZoneAnnotator()

    def work(image, boxes, scores, classes):
        found = tracker.update(sv.Detections(boxes, confidence=scores, class_id=classes))
        found = found[found.tracker_id >= 0]
        zone.trigger(found)
        line.trigger(found)
        if draws_everything:
            line_on.annotate(zone_on.annotate(trails_on.annotate(image, found)), line)
        pairs = zip(found.class_id.tolist(), found.tracker_id.tolist(), strict=True)
        labels_on.annotate(boxes_on.annotate(image, found), found, [f"{NAMES[n]} #{track}" for n, track in pairs])

    return work, lambda: (line.in_count + line.out_count, zone.current_count)


def milliseconds_a_frame(work, scenes, ground_moves):
    """Time the work on each scene, over a ground that moves with the objects or else never changes."""
    ground = texture(0, WIDTH + 2 * len(scenes), HEIGHT)
    image = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    seconds = 0.0
    for index, scene in enumerate(scenes):
        left = 2 * (len(scenes) - index) if ground_moves else 0
        image[:] = ground[:, left : left + WIDTH]
        start = time.perf_counter()
        work(image, *scene)
        seconds += time.perf_counter() - start
    return 1000 * seconds / len(scenes)


def tracking(_model):
    """Time tracking, a zone, a line and drawing on 1080p frames."""
    cases = ((10, 150, True), (10, 300, False), (500, 75, True))
    for (objects, frames, ground_moves), draws_everything in itertools.product(cases, (False, True)):
        scenes = crowd(objects, frames)
        times = {with_lookonce: [], with_supervision: []}
        counts = {}
        for _, library in itertools.product(range(ROUNDS), times):
            work, count = library(draws_everything)
            times[library].append(milliseconds_a_frame(work, scenes, ground_moves))
            counts[library] = count()
        ours, theirs = map(statistics.median, times.values())
        print(
            f"{objects} objects{'' if ground_moves else ' over one picture'}, "
            f"drawing {'trails and areas too' if draws_everything else 'boxes and labels'}: "
            f"{ours:.2f} ms a frame, and supervision {theirs:.2f}: {theirs / ours:.1f}x. "
            "Crossings and objects in the zone: {} and {}".format(*counts.values())
        )


def read_with_opencv(video, limit):
    """Yield a video's first frames with their times, in one buffer that is used again and again."""
    capture = cv2.VideoCapture(video)
    image = None
    for index in range(limit):
        is_read, image = capture.read(image)
        if not is_read:
            break
        yield image, index / capture.get(cv2.CAP_PROP_FPS)


def counting(source, model, limit):
    """Return a pipeline that counts with two lines and a zone in a source's first frames."""
    return lookonce.Pipeline(source, model=model, lines=[LINE, LINE[:, ::-1]], zones=[ZONE], frames=limit)


def outcome_of(pipeline):
    """Run a pipeline, and return its numbers of ids and of events as text."""
    results = [(result.detections.tracks.tolist(), result.events) for result in pipeline]
    kinds = Counter(event["type"] for _, events in results for event in events)
    ids = max(max(tracks, default=0) for tracks, _ in results)
    return f"{ids} ids, {dict(sorted(kinds.items()))}"


def frames(model, limit=200):
    """Compare the speed and the events of a file with those of its frames, from a list and from OpenCV's reader."""
    for video in VIDEOS:
        listed = [(image.copy(), seconds) for image, seconds in read_with_opencv(video, limit)]
        sources = {
            "the file": lambda video=video: video,
            "a list": lambda listed=listed: listed,
            "a generator": lambda video=video: read_with_opencv(video, limit),
        }
        rates = {name: [] for name in sources}
        outcomes = {}
        for _, name in itertools.product(range(ROUNDS), sources):
            pipeline = counting(sources[name](), model, limit)
            outcomes[name] = outcome_of(pipeline)
            rates[name].append(pipeline.stats["fps"])
        for name, outcome in outcomes.items():
            rate = statistics.median(rates[name])
            print(f"{video.name}, {name}: {rate:.0f} FPS, {rate / statistics.median(rates['the file']):.0%}; {outcome}")


def rounding(model, limit=200):
    """Count in a file run's own images, as they are and with a tenth of their pixels one level brighter."""
    random = np.random.default_rng(0)
    for video in VIDEOS:
        own = [(result.image, result.time) for result in counting(video, model, limit)]
        noisy = [(image + ((random.random((*image.shape[:2], 1)) < 0.1) & (image < 255)), at) for image, at in own]
        for name, source in (("its own images", own), ("the same with noise", noisy)):
            print(f"{video.name}, {name}: {outcome_of(counting(source, model, limit))}")


def batches(model):
    """Time 64 crops in one call, and one by one."""
    image = cv2.imread(DATA / "images/dog.jpg")
    crops = [image[4 * n : 4 * n + 240, 6 * n : 6 * n + 320] for n in range(64)]
    for network in (lookonce.Detector(model), lookonce.Classifier("resnet18")):
        calls = (lambda network=network: network(crops), lambda network=network: [network(crop) for crop in crops])
        times = [[], []]
        for _, index in itertools.product(range(ROUNDS + 1), range(2)):
            start = time.perf_counter()
            calls[index]()
            times[index].append(time.perf_counter() - start)
        together, singly = (len(crops) / statistics.median(each[1:]) for each in times)  # the first loads an engine
        name = type(network).__name__
        print(f"{name}: {together:.0f} crops a second, and {singly:.0f} singly: {together / singly:.2f}x")


TRIALS = {"tracking": tracking, "frames": frames, "rounding": rounding, "batches": batches}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", choices=[[], *TRIALS])
    parser.add_argument("--model", default="builtin", metavar="NAME")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for trial in arguments.trials or TRIALS:
        TRIALS[trial](arguments.model)
