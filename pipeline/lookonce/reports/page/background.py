"""Finds a picture of the scene to paint a heat map on. Runs store none for this, so it is taken from a video."""

import contextlib
from pathlib import Path
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
from av.container import InputContainer

from lookonce.events.periods import WatchedPeriod
from lookonce.history.reader import HistoryReader
from lookonce.history.searching import is_history
from lookonce.history.videos.description import ON_A_NODE, Role
from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import Origin
from lookonce.reports.page.heat import SceneHeat
from lookonce.sinks.recording.naming import clean_frame_of, snapshot_of
from lookonce.sources.files.video import MAX_PIXELS, open_video
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import PICTURE_SUFFIXES, read_picture

NO_PICTURE = "No picture of the scene was at hand."
_BLURRED = "The whole picture is blurred, for privacy."
_RECORDED = "Any boxes and counts in the picture are those of one moment."

_LONGEST_SIDE = 1280
_FRAMES = 7  # of a video, whose median shows the scene without what passes through it
_MOST_PIXELS_DECODED = 40_000_000  # at most, to reach each of those frames
_UNRECOGNISABLE_SIDE = 20  # pixels of the whole picture, so that even a face close to the camera has only a few
_PLAIN_GREY = 215
_FILES_TRIED = 3


class ScenePicture(NamedTuple):
    """Holds the picture under a heat map, and what a reader should know about it."""

    bgr: Pixels
    note: str = ""


def scene_picture(heat: SceneHeat, events_file: Path, given: Path | None) -> ScenePicture:
    """Return the scene of the `given` picture or video, or else of the source video, or of a camera's recordings.

    If the run had `--blur` and the picture is not from its blurred output, all of the picture is blurred. Only a
    detector could tell which parts need it.
    """
    period = heat.latest
    size = _fitted(Size(*period.size))

    def from_file(file: Path, needs_blur: bool, note: str = "") -> ScenePicture:
        bgr = _scene_in(file, size)
        return ScenePicture(_unrecognisable(bgr), _BLURRED) if needs_blur else ScenePicture(bgr, note)

    def from_source(file: Path) -> ScenePicture:
        return from_file(file, needs_blur=any(_is_same_file(file, video) for video in heat.blurred_videos))

    if given:
        return from_source(given)
    if period.kind != "camera" and period.video:
        with contextlib.suppress(InputError):
            return from_source(Path(period.video))
    if period.kind == "camera" and is_history(events_file):
        for file in _recorded_files(events_file, period):
            with contextlib.suppress(InputError):
                return from_file(file, needs_blur=heat.is_blurred and not period.is_blurred, note=_RECORDED)
    return ScenePicture(np.full((size.height, size.width, 3), _PLAIN_GREY, np.uint8), NO_PICTURE)


def _is_same_file(path: Path, other: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return path.samefile(other)
    return False


def _recorded_files(history: Path, period: WatchedPeriod) -> list[Path]:
    """Return a few of the segments and snapshots on this machine that a camera's own run wrote, the best first.

    Another run's may lack the blur, or show another view.
    """
    with HistoryReader(history) as reader:
        start = reader.start_of_run(period.source, period.run)

        def videos(role: Role) -> list[Path]:
            found = reader.videos.between(period.source, role, start, period.end)
            own = (video for video in found if video.start >= start - 1 and not video.root.startswith(ON_A_NODE))
            return [Path(video.root, str(video.file)) for video in own][: -_FILES_TRIED - 1 : -1]

        snapshots = [snapshot_of(clip, 1) for clip in videos("clips")]
        return [*videos("record"), *map(clean_frame_of, snapshots), *snapshots]


def _scene_in(path: Path, size: Size) -> Pixels:
    """Return a picture, or the median of a few frames of a video, at this size. Raise `InputError` if unreadable."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return _resized(read_picture(path).bgr(), size)
    frames = []
    with open_video(Origin(str(path), path, path, is_video=True)) as container:
        reader = FrameReader(pixel_aspect=1)
        for stream in container.streams.video[:1]:
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        for number in range(_FRAMES):
            offset = (container.duration or 0) * number // _FRAMES
            with contextlib.suppress(av.FFmpegError, IndexError):
                if frame := _frame_near(container, offset):
                    frames.append(_resized(reader.picture(frame).bgr(), size))
    if not frames:
        raise InputError(f"{path} has no frame that can be decoded.")
    return cast(Pixels, np.sort(frames, axis=0)[len(frames) // 2])


def _frame_near(container: InputContainer, offset: int) -> av.VideoFrame | None:
    """Return the frame so many microseconds into a video, or an earlier one if that is long after its keyframe."""
    moment = (container.start_time or 0) + offset
    if offset:
        container.seek(moment)
    frame = None
    for count, frame in enumerate(container.decode(video=0)):
        if (frame.time or 0) >= moment / av.time_base or count * frame.width * frame.height > _MOST_PIXELS_DECODED:
            break
    return frame


def _fitted(size: Size, longest_side: int = _LONGEST_SIDE) -> Size:
    scale = min(1, longest_side / max(size))
    return Size(max(1, round(scale * size.width)), max(1, round(scale * size.height)))


def _resized(bgr: Pixels, size: Size) -> Pixels:
    return cast(Pixels, cv2.resize(bgr, size, interpolation=cv2.INTER_AREA))


def _unrecognisable(bgr: Pixels) -> Pixels:
    size = Size(*bgr.shape[1::-1])
    small = _resized(bgr, _fitted(size, _UNRECOGNISABLE_SIDE))
    return cast(Pixels, cv2.resize(cv2.GaussianBlur(small, (0, 0), 0.7), size, interpolation=cv2.INTER_CUBIC))
