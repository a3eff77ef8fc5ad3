"""Made-up objects that move through zones and across lines."""

from pathlib import Path

import numpy as np

from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.media.frames import NO_FILE, Frame, Origin
from lookonce.settings.areas import Areas
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference.nms import Selection

NAMES = ("person", "car", "truck")


PICTURE = StillPicture(np.zeros((1000, 1000, 3), np.uint8))


RIGHT_HALF = {"name": "yard", "points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}


DOWNWARDS = {"name": "door", "points": [[0.5, 0.2], [0.5, 0.8]], "directions": ["west", "east"]}


def thing(x, y=500, label=0, score=0.9):
    """Its feet are at x, y."""
    return x - 25, y - 100, x + 25, y, score, label


def followed(scenes, times=None, **areas):
    """The frames, and the events with those of the end."""
    watch, frames = SourceAnalyzer("cam", Areas(**areas), Selection(NAMES, 0.25, 0.45)), []
    for index, things in enumerate(scenes):
        frame = Frame(0, Origin("cam", NO_FILE, Path(), True), index, PICTURE, times[index] if times else index / 10)
        rows = np.array(things, np.float32).reshape(-1, 6)
        frame.detections = Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32), NAMES)
        watch.follow(frame)
        frames.append(frame)
    return frames, [event for frame in frames for event in frame.events] + watch.end()
