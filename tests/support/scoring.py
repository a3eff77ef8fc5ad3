"""Scores detections, tracks and crossings against published ground truth. The benchmarks use it too."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import pairwise_iou

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
V3 = DATA / "models/yolov3-tiny.weights"
V4 = DATA / "models/yolov4-tiny.weights"

_MATCH_IOU = 0.5
_MOT16_PEDESTRIAN = 1
_MOT16_NOT_MISTAKES = (1, 2, 7, 8, 12)  # also people on vehicles, still people, distractors and reflections
_MOT16_LEAST_VISIBILITY = 0.25


class Scene(NamedTuple):
    """Describes a video whose people have been labelled, in the format of MOTChallenge."""

    video: Path
    truth: Path
    size: tuple[int, int]
    frame_rate: float
    has_classes: bool = False  # its eighth and ninth columns are MOT16's class and visibility


PETS = Scene(DATA / "videos/vtest.avi", DATA / "videos/vtest.mot.txt", (768, 576), 10)
SHOP = Scene(DATA / "scenes/shop.mp4", DATA / "scenes/shop.mot.txt", (1920, 1080), 30, has_classes=True)
CAMPUS = Scene(DATA / "scenes/campus.mp4", DATA / "scenes/campus.mot.txt", (640, 480), 25)

LINES = {f"x={x}": [[x, 0], [x, 1]] for x in (0.3, 0.5, 0.7)} | {"slanted": [[0.2, 0.9], [0.9, 0.3]]}


class People(NamedTuple):
    """Holds the labels of one frame."""

    ids: np.ndarray
    boxes: np.ndarray  # clipped to the frame
    counts: np.ndarray  # the others need not be found, and finding one is no mistake


def true_people(scene):
    """Return the `People` of each frame."""
    table = np.loadtxt(scene.truth, delimiter=",")
    counts = np.ones(len(table), bool)
    if scene.has_classes:
        table = table[np.isin(table[:, 7], _MOT16_NOT_MISTAKES)]
        counts = (table[:, 7] == _MOT16_PEDESTRIAN) & (table[:, 8] >= _MOT16_LEAST_VISIBILITY)
    boxes = np.hstack((table[:, 2:4], table[:, 2:4] + table[:, 4:6])).clip(0, scene.size * 2)
    frames = (table[:, 0] == number for number in range(1, int(table[:, 0].max()) + 1))
    return [People(table[rows, 1].astype(int), boxes[rows], counts[rows]) for rows in frames]


def as_detections(line, label=None):
    """Return a line of `--jsonl` as `Detections`, perhaps only those with one label."""
    entries = [entry for entry in line["detections"] if label in (None, entry["label"])]
    boxes = np.float32([entry["box"] for entry in entries]).reshape(-1, 4)
    scores = np.float32([entry["score"] for entry in entries])
    return Detections(boxes, scores, np.int32([entry["class"] for entry in entries]), ())


def people_f1(lines, scene):
    """Score the people in lines of `--jsonl`. Each box, surest first, takes the free person it overlaps most."""
    truth = true_people(scene)
    hits = found = wanted = 0
    for line in lines:
        people = truth[line["frame"]]
        overlaps = pairwise_iou(as_detections(line, "person").boxes, people.boxes)
        overlaps = overlaps[is_scored(overlaps.T, people)][:, people.counts]
        hits += greedy_matches(overlaps)
        found += len(overlaps)
        wanted += people.counts.sum()
    return {"f1": 2 * hits / (found + wanted), "precision": hits / max(found, 1), "recall": hits / wanted}


def is_scored(overlaps, people):
    """Say for each column of a (people, boxes) IoU table whether that box is scored, by MOT16's rule.

    A box that is matched to someone who does not count is left out.
    """
    overlaps = np.where(overlaps < _MATCH_IOU, 0, overlaps)
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    scored = np.ones(overlaps.shape[1], bool)
    scored[columns[(overlaps[rows, columns] > 0) & ~people.counts[rows]]] = False
    return scored


def greedy_matches(overlaps):
    """Count the rows of an IoU table that find a column, when each in turn takes its best free one."""
    overlaps = overlaps.copy()
    hits = 0
    for row in overlaps:
        if row.max(initial=0) >= _MATCH_IOU:
            hits += 1
            overlaps[:, row.argmax()] = 0
    return hits


def tracked_people(lines):
    """Yield the frame number, the ids and the boxes of the people who have an id, from lines of `--jsonl`."""
    for line in lines:
        people = [entry for entry in line["detections"] if entry["label"] == "person" and entry["track"]]
        boxes = np.float32([entry["box"] for entry in people]).reshape(-1, 4)
        yield line["frame"], np.array([entry["track"] for entry in people], int), boxes


def mot_scores(scene, frames):
    """Return MOTA and IDF1 by py-motmetrics, for frames in the form of `tracked_people`."""
    import motmetrics

    truth = true_people(scene)
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for number, ids, boxes in frames:
        people = truth[number]
        overlaps = pairwise_iou(people.boxes, boxes)
        overlaps[overlaps < _MATCH_IOU] = 0
        scored = is_scored(overlaps, people)
        overlaps = overlaps[people.counts][:, scored]
        tally.update(people.ids[people.counts], ids[scored], np.where(overlaps > 0, 1 - overlaps, np.nan))
    scores = motmetrics.metrics.create().compute(tally, metrics=["mota", "idf1"]).values[0]
    return [round(100 * float(score), 1) for score in scores]


def true_crossings(points, scene=PETS):
    """Count the crossings of people's feet to the right and to the left, over a line that no one walks around."""
    start, end = np.multiply(points, scene.size)
    along_x, along_y = end - start
    sides = {}
    for people in true_people(scene):
        for person, (left, _, right, bottom) in zip(people.ids, people.boxes, strict=True):
            x, y = ((left + right) / 2, bottom) - start
            sides.setdefault(person, []).append(y * along_x > x * along_y)
    changes = np.concatenate([np.diff(np.int8(path)) for path in sides.values()])
    return {"in": int((changes > 0).sum()), "out": int((changes < 0).sum())}


def people_missed(lines, scene=PETS):
    """Count the people in the ground truth who never get a box."""
    everyone = set()
    found = set()
    for line, people in zip(lines, true_people(scene), strict=True):
        overlaps = pairwise_iou(people.boxes, as_detections(line, "person").boxes)
        everyone.update(people.ids)
        found.update(people.ids[overlaps.max(axis=1, initial=0) >= _MATCH_IOU])
    return len(everyone - found)
