"""What travels down a pipeline."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

from lookonce.video.audio import AudioTrack
from lookonce_engines.detections import Detections
from lookonce_engines.geometry import Floats, Pixels, Placement, Size
from lookonce_engines.pictures import Picture

NO_FILE = Path(os.devnull)

Event = dict[str, Any]  # as it is logged and sent
Rgb = tuple[int, int, int]


class Stroke(NamedTuple):
    """A trail, a zone or a line."""

    points: Any  # (n, 2)
    colour: Rgb
    label: str = ""
    is_closed: bool = False


class Overlay(NamedTuple):
    """What is drawn on a picture, in the pixels of this size."""

    size: Size
    detections: Detections
    strokes: Sequence[Stroke]


@dataclass(frozen=True, slots=True)
class Origin:
    """What a frame comes from."""

    name: str  # as the user wrote it
    path: Path  # NO_FILE for the demo and for cameras
    short_path: Path  # where its annotated copy goes inside a --record folder
    is_video: bool


@dataclass(eq=False, slots=True)
class Frame:
    """Each stage fills in its own field."""

    source: object  # the same for all frames that one thread reads in a row
    origin: Origin
    index: int
    picture: Picture
    time: float = 0.0
    duration: float = 0.0
    audio_track: AudioTrack | None = None
    audio: Sequence[Any] = ()  # the packets since the frame before
    read_at: float = field(default_factory=perf_counter)
    pixels: Pixels = field(init=False)
    placement: Placement = field(init=False)
    candidates: Floats = field(init=False)
    detections: Detections = field(init=False)
    # With --adaptive:
    measured: bool = True  # the network sees it
    thumbnail: Pixels | None = None
    has_changed: bool = True
    # With tracking:
    events: Sequence[Event] = ()
    strokes: Sequence[Stroke] = ()

    @property
    def overlay(self) -> Overlay:
        return Overlay(self.picture.size, self.detections, self.strokes)

    def __str__(self) -> str:
        return f"{self.origin.name}, frame {self.index}" if self.origin.is_video else self.origin.name


@dataclass(eq=False, slots=True)
class LiveFrame(Frame):
    """From a camera. Most of these never reach the network."""

    captured_at: float = 0.0  # Unix seconds
    trusted: bool = True  # not smeared by lost data
    has_result: bool = False
    turn: int | None = None  # with --adaptive: its place among its camera's results
    settled: threading.Event = field(default_factory=threading.Event)  # it has its result, or will never get one


@dataclass(eq=False, slots=True)
class SourceEnd:
    """Follows the last frame of a source, or of one connection to a camera."""

    source: object
    audio: Sequence[Any] = ()
    events: ClassVar[Sequence[Event]] = ()

    def __str__(self) -> str:
        return f"the end of {self.source}"


class CameraChange(NamedTuple):
    source: object
    reason: str | None  # why it is down
    is_removed: bool = False  # from the run


class Notice(NamedTuple):
    """Events that come without a frame."""

    source: object
    events: Sequence[Event]
    is_a_break: bool = True  # in the source's frames


Item = Frame | SourceEnd
