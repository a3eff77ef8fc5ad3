"""Defines what travels down a pipeline: frames, the ends of sources, and events that come without a frame."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from lookonce.events.event import Event
from lookonce.media.audio import AudioTrack
from lookonce.media.source import Source
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, Pixels, Placement, Size
from lookonce_engines.core.pictures import Picture

if TYPE_CHECKING:
    from lookonce_engines.inference.detector import PartCandidates

NO_FILE = Path(os.devnull)
TIME_ROUNDING = 0.001  # seconds by which a timestamp may have been rounded

Rgb = tuple[int, int, int]


class Stroke(NamedTuple):
    """Describes a line through some points, as it is drawn for a trail, a zone or a counting line."""

    points: Any  # (n, 2)
    colour: Rgb
    label: str = ""
    is_closed: bool = False


class Overlay(NamedTuple):
    """Holds everything that is drawn on a picture, in the pixels of a picture of this `size`."""

    size: Size
    detections: Detections
    strokes: Sequence[Stroke]


class BlurTargets(NamedTuple):
    """Holds what `--blur` has found in one examined frame."""

    boxes: Floats  # (n, 4), in the picture's pixels
    sureness: Floats  # (n,): each score divided by the model's threshold
    thumbnail: Pixels | None  # to compare with frames that the network does not see, if there can be any
    is_of_sub_stream: bool = False  # so the main stream's picture of this frame has not been examined


@dataclass(frozen=True, slots=True)
class Origin:
    """Names the file or the camera that a frame comes from. A folder of pictures is one source with many origins."""

    name: str  # as the user wrote it
    path: Path  # NO_FILE for the demo and for cameras
    short_path: Path  # where its annotated copy goes inside a --record folder
    is_video: bool


@dataclass(eq=False, slots=True)
class Frame:
    """Carries one picture through the stages, each of which fills in its own fields."""

    source: Source
    origin: Origin
    index: int
    picture: Picture  # under --blur, the blurred one from the dispatcher on
    time: float = 0.0  # seconds on the source's clock
    duration: float = 0.0
    audio_track: AudioTrack | None = None
    audio: Sequence[Any] = ()  # the packets since the frame before
    read_at: float = field(default_factory=perf_counter)
    # From preprocessing, inference and NMS:
    pixels: Pixels = field(init=False)
    placement: Placement = field(init=False)
    candidates: Floats = field(init=False)
    cutoff: float = 0.0  # no candidate that the engine left out scores more
    tiles: Sequence["PartCandidates"] = ()  # with --tiles, until NMS has merged them
    detections: Detections = field(init=False)
    blur_targets: BlurTargets | None = None  # with --blur
    crops: int = 0  # how many tiles or closer looks the network saw, besides the whole picture
    has_small_movers: bool = False  # a closer look follows something that moves
    has_failed: bool = False  # a stage failed on it, so it has no result
    # From the motion gate, with --adaptive:
    measured: bool = True  # the network sees it
    thumbnail: Pixels | None = None
    has_changed: bool = True
    follows_quiet: bool = False  # nothing changed for seconds before it, so the network may not have run
    wants_a_search: bool = False  # something has just changed after a calm, so the closer look should search
    followers: Sequence["Frame"] = ()  # a file's next skipped frames, which travel through detection with this one
    analysed: threading.Event | None = None  # to be set after the analysis, if a file's gate waits for that
    # From the analysis, with tracking:
    leaves_tracker_idle: bool = False  # no event can follow unless the picture changes, or a `dwell` runs out
    events: Sequence[Event] = ()
    strokes: Sequence[Stroke] = ()

    @property
    def overlay(self) -> Overlay:
        """Return what is to be drawn on this frame."""
        return Overlay(self.picture.size, self.detections, self.strokes)

    @property
    def is_held(self) -> bool:
        """Say whether the picture has not been decoded, and will be only if someone reads its pixels."""
        return isinstance(self.picture, YuvPicture) and self.picture.is_held

    def __str__(self) -> str:
        return f"{self.origin.name}, frame {self.index}" if self.origin.is_video else self.origin.name


@dataclass(eq=False, slots=True)
class LiveFrame(Frame):
    """Carries a camera's frame. Unlike a file's, it is dropped if a newer one comes before the network is free."""

    captured_at: float = 0.0  # Unix seconds
    trusted: bool = True  # not smeared by lost data
    has_result: bool = False
    is_recorded: bool = True  # False for a sub-stream's frame while the main stream is down
    turn: int | None = None  # with --adaptive: its place among its camera's results
    settled: threading.Event = field(default_factory=threading.Event)  # it has its result, or will never get one


@dataclass(eq=False, slots=True)
class SourceEnd:
    """Follows the last frame of a file, or of one connection to a camera."""

    source: Source
    audio: Sequence[Any] = ()
    events: ClassVar[Sequence[Event]] = ()

    def __str__(self) -> str:
        return f"the end of {self.source}"


class CameraChange(NamedTuple):
    """Tells the analysis that a camera has come up, gone down, or left the run."""

    source: Source
    reason: str | None  # why it is down
    is_removed: bool = False


class Notice(NamedTuple):
    """Carries events that come without a frame."""

    source: Source
    events: Sequence[Event]
    is_a_break: bool = True  # the source's frames end here, at least for a while
    has_lost_its_frame: bool = False  # the events had a frame, but the output's queue had no room for it


Item = Frame | SourceEnd  # what passes through detection
OutputItem = Frame | SourceEnd | Notice  # what the outputs get
