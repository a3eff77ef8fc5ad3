"""Finds the picture of an event, and crops it to the event's object."""

import contextlib
from pathlib import Path
from typing import NamedTuple, cast

import av
import cv2
import numpy as np

from lookonce.history.reader import HistoryReader, Hit
from lookonce.history.videos.description import StoredFile
from lookonce.history.videos.store import VideoStore
from lookonce.media.drawing import as_jpeg
from lookonce.media.frame_reader import FrameReader
from lookonce.sinks.recording.naming import clean_frame_of
from lookonce_engines.core.geometry import Pixels, Size

_THUMBNAIL = Size(480, 300)
_CONTEXT = 1.5  # a thumbnail shows at least so many times the object's width and height,
_LEAST_SHARE = 0.4  # and this share of the picture's width
_MARK_COLOUR = (77, 216, 255)  # BGR


class EventPicture(NamedTuple):
    """Holds the frame of an event at its full size."""

    jpeg: bytes
    is_clean: bool  # nothing is drawn on it


def picture_of(hit: Hit, reader: HistoryReader, store: VideoStore, needs_clean: bool = False) -> EventPicture | None:
    """Return an event's clean frame, or else its snapshot, or else the frame that the recording has at its time."""
    if "snapshot" in hit:
        snapshot = StoredFile.parse("clips", hit["snapshot"])
        clean = snapshot._replace(name=clean_frame_of(Path(snapshot.name)).name)
        for file in [clean] if needs_clean else [clean, snapshot]:
            with contextlib.suppress(OSError), store.open(file) as content:
                return EventPicture(content.read(), is_clean=file == clean)
    segment = reader.videos.segment_of(hit)
    if segment and not (needs_clean and segment.has_boxes):
        with contextlib.suppress(OSError, av.FFmpegError, LookupError):
            frame = _frame_at(store, segment.file, segment.position_of(hit))
            return EventPicture(as_jpeg(frame), is_clean=not segment.has_boxes)
    return None


def thumbnail(picture: EventPicture, box: list[float] | None) -> bytes | None:
    """Return a small JPEG of the object in the box with its surroundings, or without a box, of the whole picture."""
    bgr = cv2.imdecode(np.frombuffer(picture.jpeg, np.uint8), cv2.IMREAD_COLOR) if picture.jpeg else None
    if bgr is None:  # a power cut has left the file empty
        return None
    height, width = bgr.shape[:2]
    x1, y1, x2, y2 = box or (0, 0, width, height)
    aspect = _THUMBNAIL.width / _THUMBNAIL.height
    wanted_width = max(_CONTEXT * (x2 - x1), _CONTEXT * (y2 - y1) * aspect, _LEAST_SHARE * width)
    left, right = _centred(x1, x2, wanted_width, width)
    top, bottom = _centred(y1, y2, wanted_width / aspect, height)
    scale = min(_THUMBNAIL.width / (right - left), _THUMBNAIL.height / (bottom - top))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    small = cv2.resize(bgr[top:bottom, left:right], None, fx=scale, fy=scale, interpolation=method)
    if box and picture.is_clean:
        corners = [(round((x - left) * scale), round((y - top) * scale)) for x, y in ((x1, y1), (x2, y2))]
        cv2.rectangle(small, corners[0], corners[1], _MARK_COLOUR, 2)
    return as_jpeg(cast(Pixels, small))


def _centred(low: float, high: float, length: float, limit: int) -> tuple[int, int]:
    """Return the ends of a stretch of this length that lies around `low` and `high`, and within 0 and `limit`."""
    length = max(1, min(round(length), limit))
    start = min(max(0, round((low + high - length) / 2)), limit - length)
    return start, start + length


def _frame_at(store: VideoStore, file: StoredFile, position: float) -> Pixels:
    """Return the last frame that begins by this position in a video, as BGR."""
    with store.open(file) as content, av.open(content, "r", "mp4") as container:
        container.seek(round(position * av.time_base))
        found = None
        for frame in container.decode(video=0):
            if found is not None and frame.time > position + 0.001:
                break
            found = frame
        if found is None:
            raise LookupError(position)
        return FrameReader(pixel_aspect=1).picture(found).bgr()
