"""Made-up objects that move through zones and across lines, as bare boxes or painted on a made-up scene."""

from pathlib import Path

import cv2
import numpy as np

from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.events.event import public_events
from lookonce.media.frames import NO_FILE, Frame, LiveFrame, Origin
from lookonce.settings.areas import Areas
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference.nms import Selection

NAMES = ("person", "car", "truck")
PERSON, CAR, TRUCK = range(3)
SELECTION = Selection(NAMES, 0.25, 0.45)
ORIGIN = Origin("cam", NO_FILE, Path(), True)
PICTURE = StillPicture(np.zeros((1000, 1000, 3), np.uint8))
RIGHT_HALF = {"name": "yard", "points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}
DOWNWARDS = {"name": "door", "points": [[0.5, 0.2], [0.5, 0.8]], "directions": ["west", "east"]}


def thing(x, y=500, label=PERSON, score=0.9):
    """Return a detection of 50 by 100 pixels whose feet are at x, y."""
    return x - 25, y - 100, x + 25, y, score, label


def detections_of(things):
    """Return rows of a box, a score and a class as `Detections`."""
    rows = np.array(things, np.float32).reshape(-1, 6)
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32), NAMES)


def followed(scenes, times=None, **areas):
    """Analyse one list of things a frame on a blank picture. Return the frames, and the public events to the end."""
    analyzer = SourceAnalyzer("cam", Areas(**areas), SELECTION)
    frames = []
    for index, things in enumerate(scenes):
        frame = Frame(0, ORIGIN, index, PICTURE, times[index] if times else index / 10)
        frame.detections = detections_of(things)
        analyzer.follow(frame)
        frames.append(frame)
    events = [event for frame in frames for event in frame.events] + analyzer.end("the source has ended")
    return frames, public_events(events)


def texture(seed, width, height, tint=(1, 1, 1)):
    """Return a blotchy BGR picture that is like no other."""
    blotches = np.random.default_rng(seed).integers(40, 216, (height // 5, width // 5, 1))
    return cv2.resize((blotches * np.array(tint)).astype(np.uint8), (width, height))


GROUND = texture(0, 320, 240)


class Prop:
    """Stands for something that is painted on the ground. With a score of 0, the network misses it."""

    def __init__(self, x, y=150, label=CAR, score=0.9, size=(40, 30), look=1, tint=(1, 1, 1)):
        left = round(x - size[0] / 2)
        self.box = left, y - size[1], left + size[0], y
        self.pixels = texture(look, *size, tint)
        self.row = (*self.box, score, label) if score else None


class ScriptedCamera:
    """Shows props to an analyzer five times a second, and collects all its events."""

    def __init__(self, store=None, selection=SELECTION, **areas):
        self.analyzer = SourceAnalyzer("cam", Areas(**areas), selection)
        self.store = store
        if store:
            self.analyzer.remember_in(store, store.path_for("cam", "rtsp://cam"))
        self.events = []
        self.time = 0.0
        self.detections = None  # of the last frame

    def show(self, seconds, props=(), light=1.0):
        """Play this long. `props` is a list, or a function that makes one from the seconds since this call."""
        for step in range(round(5 * seconds)):
            present = props(step / 5) if callable(props) else props
            picture = GROUND.copy()
            for prop in present:
                left, top, right, bottom = prop.box
                picture[top:bottom, left:right] = prop.pixels
            still = StillPicture(cv2.convertScaleAbs(picture, alpha=light))
            frame = LiveFrame(0, ORIGIN, 0, still, self.time, captured_at=1.8e9 + self.time)
            frame.detections = detections_of([prop.row for prop in present if prop.row])
            self.analyzer.follow(frame)
            self.events += frame.events
            self.detections = frame.detections
            self.time = round(self.time + 0.2, 6)
            if self.store:
                self.store.write_waiting()

    def go_down(self, seconds):
        """Have an outage."""
        self.events += self.analyzer.pause()
        self.time += seconds
        self.events += self.analyzer.resume()

    def stop(self):
        """End the run cleanly."""
        self.events += self.analyzer.suspend()
        if self.store:
            self.store.write_waiting()
        self.events += self.analyzer.close()

    @property
    def story(self):
        """Return the type and the track of each public event."""
        return [(event["type"], event["track"]) for event in public_events(self.events)]

    @property
    def inside(self):
        """Return the last count of a zone that any event gave."""
        return next((event["inside"] for event in reversed(self.events) if "inside" in event), 0)
