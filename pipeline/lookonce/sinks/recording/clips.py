"""Writes a snapshot of each event, and a clip from before it until after it. Events that overlap share a clip."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from lookonce.events.event import Event, alerts_among, is_internal, public_events
from lookonce.media.drawing import annotated, as_jpeg
from lookonce.media.encoder import VideoEncoder
from lookonce.media.frames import TIME_ROUNDING, Frame, LiveFrame, Overlay
from lookonce.media.yuv import Orientation, YuvPicture
from lookonce.runtime.base.health import Component, reason_for
from lookonce.sinks.recording.ledger import VideoObserver
from lookonce.sinks.recording.naming import clean_frame_of, snapshot_of
from lookonce.sinks.recording.segment import Segment
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Size

# Every camera holds its last seconds in memory, so they are small.
_LONGEST_SIDE = 800
_RATE = 10
_MAX_SECONDS = 120
_FRAGMENT_SECONDS = 1e-6  # each frame is a fragment, so that a clip can be played before its event is sent
# At these events the object is in the frame, which it may not be at a `leave`.
_EVENTS_IN_VIEW = ("enter", "dwell", "cross", "alert")


@dataclass(frozen=True)
class ClipSettings:
    """Says where clips go, and how many seconds they show before and after their events."""

    folder: Path
    pre_roll: float
    post_roll: float
    observer: VideoObserver | None
    keeps_clean_frames: bool = False  # beside the snapshots, for the page's corrections


class _SmallFrame(NamedTuple):
    frame: Frame
    overlay: Overlay
    is_shrunk: bool = False  # a held frame is neither decoded nor shrunk until a clip needs it

    def shrunk(self) -> "_SmallFrame":
        if not self.is_shrunk:
            self.frame.picture = _shrink(cast(YuvPicture, self.frame.picture))
        return self._replace(is_shrunk=True)


@dataclass
class _Clip:
    video: Segment
    until: float  # on the source's clock
    snapshots: int = 0


class ClipRecorder:
    """Writes the clips and snapshots of one source's events. Its failures go to `health`, and never cost an event."""

    def __init__(self, folder_name: str, settings: ClipSettings, health: Component) -> None:
        self._folder = settings.folder / folder_name
        self._settings = settings
        self._health = health
        self._pre_roll: deque[_SmallFrame] = deque()
        self._clips: list[_Clip] = []  # the last takes new events, while earlier ones finish their post-roll
        self._last_frame: Frame | None = None

    def add(self, frame: Frame) -> Sequence[Event]:
        """Add a frame to the open clips, and return its events with the paths of their snapshot and clip added.

        The paths are left out unless both files are on disk. `next_frame_due` says which frames a clip needs.
        """
        has_events = not all(map(is_internal, frame.events))
        self._last_frame = frame
        small = self._remember(frame)
        for clip in list(self._clips):
            with self._closing_on_error(clip):
                self._extend(clip, small, has_events)
        return self._with_files(frame, frame.events) if has_events else frame.events

    def add_outage(self, events: Sequence[Event]) -> Sequence[Event]:
        """Return the events of a camera's outage with its last frame as snapshot, and its last seconds as clip."""
        return self._with_files(self._last_frame, events) if self._last_frame else events

    def close(self) -> None:
        """Finish the clips that are open."""
        for clip in list(self._clips):
            self._finish(clip)

    def _with_files(self, frame: Frame, events: Sequence[Event]) -> Sequence[Event]:
        try:
            clip = self._clip_with_room_for(frame) or self._start_clip(frame)
            with self._closing_on_error(clip):
                return self._attach_files(clip, frame, events)
        except Exception as error:
            self._health.fail(reason_for(error))
        self._health.lose("snapshots")
        return events

    def _remember(self, frame: Frame) -> _SmallFrame:
        duration = max(frame.duration, 1 / _RATE)
        bare = Frame(frame.source, frame.origin, frame.index, frame.picture, frame.time, duration)
        small = _SmallFrame(bare, frame.overlay)
        self._pre_roll.append(small.shrunk() if self._clips else small)
        while self._pre_roll[0].frame.time < frame.time - self._settings.pre_roll - TIME_ROUNDING:
            self._pre_roll.popleft()
        # Decoding the pre-roll while an object is being confirmed takes that time off its alert.
        self._shrink_pre_roll(also_held=_shows_something_new(frame))
        return self._pre_roll[-1]

    def _shrink_pre_roll(self, also_held: bool) -> None:
        """Shrink the pre-roll's decoded frames to the clip's size. With `also_held`, decode and shrink the rest too."""
        for index, small in enumerate(list(self._pre_roll)):
            if not small.is_shrunk and (also_held or not small.frame.is_held):
                self._pre_roll[index] = small.shrunk()

    def _extend(self, clip: _Clip, small: _SmallFrame, has_events: bool) -> None:
        now = small.frame.time
        has_moved = clip.video.has_moved() or (has_events and not clip.video.path.exists())
        if has_moved or now - clip.video.start > _MAX_SECONDS + self._settings.post_roll:
            self._finish(clip)
            return
        clip.video.write_frame(small.frame, small.overlay)
        goes_on = has_events and clip is self._clip_with_room_for(small.frame)
        if now >= clip.until - TIME_ROUNDING and not goes_on:
            self._finish(clip)

    def _clip_with_room_for(self, frame: Frame) -> _Clip | None:
        """Return the open clip that can show an event of this frame with its whole post-roll."""
        if self._clips and frame.time + self._settings.post_roll - self._clips[-1].video.start <= _MAX_SECONDS:
            return self._clips[-1]
        return None

    def _start_clip(self, frame: Frame) -> _Clip:
        self._shrink_pre_roll(also_held=True)
        first = self._pre_roll[0].frame
        video = Segment(
            self._folder,
            frame.captured_at if isinstance(frame, LiveFrame) else frame.events[-1]["at"],
            first.time,
            lambda container: VideoEncoder(container, first, may_use_gpu=False, start=first.time),
            self._health,
            self._settings.observer,
            _FRAGMENT_SECONDS,
        )
        clip = _Clip(video, until=frame.time)
        self._clips.append(clip)
        try:
            for small in self._pre_roll:
                video.write_frame(small.frame, small.overlay)
            if not video.is_on_disk:  # the muxer writes a frame only when it gets the next
                video.write_frame(small.frame, small.overlay)
        except Exception:
            self._finish(clip)
            raise
        return clip

    def _attach_files(self, clip: _Clip, frame: Frame, events: Sequence[Event]) -> list[Event]:
        clip.until = frame.time + self._settings.post_roll
        snapshot = snapshot_of(clip.video.path, clip.snapshots + 1)
        _write_or_remove(snapshot, as_jpeg(annotated(frame.picture, frame.overlay)))
        clip.snapshots += 1
        if self._settings.keeps_clean_frames and any(event["type"] in _EVENTS_IN_VIEW for event in events):
            _write_or_remove(clean_frame_of(snapshot), as_jpeg(frame.picture.bgr()))
        events = [event.copy() for event in events]
        for event in itertools.filterfalse(is_internal, events):
            event["snapshot"] = f"{self._folder.name}/{snapshot.name}"
            event["clip"] = f"{self._folder.name}/{clip.video.path.name}"
            event["position"] = round(frame.time - clip.video.start, 3)
        for line in _log_lines(frame, events):
            clip.video.log(line)
        return events

    @contextlib.contextmanager
    def _closing_on_error(self, clip: _Clip) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._health.fail(reason_for(error))
            self._health.lose("frames")
            self._finish(clip)

    def _finish(self, clip: _Clip) -> None:
        if clip in self._clips:
            self._clips.remove(clip)
        try:
            clip.video.close()
        except Exception as error:
            self._health.fail(reason_for(error))


def next_frame_due(last_due: float, time: float) -> float:
    """Return the time from which a clip needs another frame, once it has the one at `time`."""
    return max(last_due, time - 0.5 / _RATE) + 1 / _RATE - TIME_ROUNDING


def _shows_something_new(frame: Frame) -> bool:
    """Say whether the network has found, in a picture that has changed, an object that has no id yet."""
    tracks = frame.detections.tracks
    return frame.measured and frame.has_changed and tracks is not None and NO_TRACK in tracks


def _log_lines(frame: Frame, events: Sequence[Event]) -> list[dict[str, Any]]:
    """Return a log line for each public event. The last also has the frame's alerts, so a history can be rebuilt."""
    lines: list[dict[str, Any]] = [dict(event) for event in public_events(events)]
    for line in lines:
        line.setdefault("time", round(frame.time, 6))  # an outage has none of its own
    if lines and (alerts := alerts_among(events)):
        lines[-1]["alerts"] = alerts
    return lines


def _write_or_remove(path: Path, content: bytes) -> None:
    """Write a file, and remove it if the write fails.

    It needs no temporary file, which a kill could leave behind, because nobody is told of it until it is whole.
    """
    try:
        path.write_bytes(content)
    except OSError:
        with contextlib.suppress(OSError):
            path.unlink()
        raise


def _shrink(picture: YuvPicture) -> YuvPicture:
    scale = min(1, _LONGEST_SIDE / max(picture.size))
    half = Size(*(max(1, round(side * scale / 2)) for side in picture.size))
    sizes = (Size(2 * half.width, 2 * half.height), half, half)
    planes = tuple(picture.resized_plane(index, size) for index, size in enumerate(sizes))
    return YuvPicture(planes, picture.colours, Orientation(), picture.pixel_aspect)
