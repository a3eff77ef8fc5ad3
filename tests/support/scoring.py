"""Scores detections, tracks and crossings against published ground truth. The benchmarks use it too."""

from pathlib import Path

import numpy as np

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import pairwise_iou


def people_f1(lines, ground_truth):
    """Each box, surest first, takes the free person that it overlaps most, at an IoU of 0.5 or more."""
    table = np.loadtxt(ground_truth, delimiter=",", usecols=range(6), dtype=np.float32)
    hits = found = people = 0
    for line in lines:
        xywh = table[table[:, 0] == line["frame"] + 1, 2:]
        boxes = np.array([d["box"] for d in line["detections"] if d["label"] == "person"], np.float32).reshape(-1, 4)
        overlaps = pairwise_iou(boxes, np.hstack((xywh[:, :2], xywh[:, :2] + xywh[:, 2:])))
        for row in overlaps:
            if row.max(initial=0) >= 0.5:
                hits += 1
                overlaps[:, row.argmax()] = 0
        found, people = found + len(boxes), people + len(xywh)
    return {"f1": 2 * hits / (found + people), "precision": hits / max(found, 1), "recall": hits / people}


ROOT = Path(__file__).resolve().parents[2]


DATA = ROOT.parent / "shared" / "data"


PETS, TRUTH = DATA / "videos/vtest.avi", DATA / "videos/vtest.mot.txt"


V3, V4 = (DATA / f"models/yolov{number}-tiny.weights" for number in (3, 4))


LINES = {f"x={x}": [[x, 0], [x, 1]] for x in (0.3, 0.5, 0.7)} | {"slanted": [[0.2, 0.9], [0.9, 0.3]]}


def as_detections(line, label=None):
    entries = [entry for entry in line["detections"] if label in (None, entry["label"])]
    boxes, scores, classes = ([entry[key] for entry in entries] for key in ("box", "score", "class"))
    return Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores), np.int32(classes), ())


def true_people():
    """Each frame's ids and boxes."""
    table = np.loadtxt(TRUTH, delimiter=",", usecols=range(6))
    frames = (table[table[:, 0] == number] for number in range(1, int(table[:, 0].max()) + 1))
    return [(rows[:, 1].astype(int), np.hstack((rows[:, 2:4], rows[:, 2:4] + rows[:, 4:]))) for rows in frames]


def mot_scores(frames):
    """MOTA and IDF1 by py-motmetrics, of (frame number, ids, boxes). Negative ids are left out."""
    import motmetrics

    tally, truth = motmetrics.MOTAccumulator(auto_id=True), true_people()
    for number, ids, boxes in frames:
        distances = 1 - pairwise_iou(truth[number][1], boxes[ids >= 0])
        tally.update(truth[number][0], ids[ids >= 0], np.where(distances > 0.5, np.nan, distances))
    return [
        round(100 * float(x), 1) for x in motmetrics.metrics.create().compute(tally, metrics=["mota", "idf1"]).values[0]
    ]


def our_tracks(lines):
    from lookonce.analytics.tracker import Tracker

    tracker = Tracker()
    for line in lines:
        found = tracker.update(as_detections(line), line["time"])
        people = found[np.array([entry["label"] == "person" for entry in line["detections"]], bool)]
        yield line["frame"], people.tracks, people.boxes


def bytetrack_tracks(lines):
    """From the trackers package, with its defaults, the video's frame rate and the timestamps."""
    import supervision
    import trackers

    tracker = trackers.ByteTrackTracker(frame_rate=10)
    for line in lines:
        found = as_detections(line, "person")
        found = tracker.update(supervision.Detections(found.boxes, confidence=found.scores), timestamp=line["time"])
        yield line["frame"], found.tracker_id, found.xyxy


def true_crossings(points, size=(768, 576)):
    """Of the people's feet, to the right and to the left, over a line that no one walks around."""
    (start, end), paths = np.multiply(points, size), {}
    for ids, boxes in true_people():
        for person, (left, _, right, bottom) in zip(ids, boxes, strict=True):
            x, y = ((left + right) / 2, bottom) - start
            paths.setdefault(person, []).append(y * (end - start)[0] > x * (end - start)[1])
    changes = np.concatenate([np.diff(np.int8(sides)) for sides in paths.values()])
    return {"in": int((changes > 0).sum()), "out": int((changes < 0).sum())}


def people_missed(lines):
    """Of those in the ground truth, the ones who never get a box."""
    everyone, found = set(), set()
    for line, (ids, boxes) in zip(lines, true_people(), strict=True):
        everyone.update(ids)
        found.update(ids[pairwise_iou(boxes, as_detections(line, "person").boxes).max(axis=1, initial=0) >= 0.5])
    return len(everyone - found)
