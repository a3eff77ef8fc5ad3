"""Writes annotated H.264 that plays in a browser, and still plays if the process is killed."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from lookonce.media.canvas import Canvas
from lookonce.media.drawing import draw
from lookonce.media.frames import Frame, Overlay
from lookonce.media.hardware import NVENC, NVENC_OPTIONS, nvenc_takes
from lookonce.media.yuv import YuvPicture
from lookonce.runtime.base.machine import CORES
from lookonce_engines.core.geometry import Placement, Size, place

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mp4", ".mkv": "matroska"}  # FFmpeg's format for each suffix
TIME_BASE = Fraction(1, 90000)  # seconds in one tick of a timestamp, as in RTP and MPEG-TS
# A fixed quantiser needs no analysis of each frame, which is a fifth of the cost at this preset.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "qp": "24"}
_MAX_THREADS = 4
_SECONDS_BETWEEN_KEYFRAMES = 4
_USUAL_RATE = Fraction(30)  # frames a second, where the source's own figure is not believable


def open_output(target: Any, kind: str, fragment_seconds: float) -> OutputContainer:
    """Open a container of FFmpeg's format `kind` on a URL or a file object.

    Fragments reach the target as they are made. A clean close turns them into an ordinary MP4.
    """
    options = {
        "movflags": "hybrid_fragmented+frag_keyframe+delay_moov+default_base_moof",
        "frag_duration": str(round(fragment_seconds * 1e6)),
        "cluster_time_limit": str(round(fragment_seconds * 1e3)),
        "flush_packets": "1",
        "max_interleave_delta": "250000",  # microseconds for which video waits for sound that may never come
    }
    return av.open(target, "w", kind, container_options=options)


def open_output_file(path: Path, fragment_seconds: float = 0.5) -> OutputContainer:
    """Open a video file for writing, in the format that its suffix names."""
    return open_output(f"file:{path}", CONTAINERS[path.suffix.lower()], fragment_seconds)


class VideoEncoder:
    """Draws on frames and encodes them into one container.

    The first frame sets the size of the video. Frames of another size are fitted into it.
    """

    def __init__(self, container: OutputContainer, first: Frame, may_use_gpu: bool, start: float = 0) -> None:
        """Add the streams to the container. Its time begins at `start` on the frames' clock."""
        self._container = container
        self._start = start
        self._latest_pts = -1
        picture = cast(YuvPicture, first.picture)
        self._first_size = picture.size
        width, height = (side + side % 2 for side in picture.size)  # H.264 in 4:2:0 has no odd sizes
        self._buffer = np.zeros((height * 3 // 2, width), np.uint8)  # Y, and then U and V
        u_plane, v_plane = self._buffer[height:].reshape(2, -1, width // 2)
        self._canvas = Canvas((self._buffer[:height], u_plane, v_plane), picture.sharpest().colours)
        self._video = self._add_video_stream(picture.sharpest(), _frame_rate(first), may_use_gpu)
        track = first.audio_track
        self._audio = container.add_stream_from_template(track.description, opaque=True) if track else None

    def write(self, frame: Frame, overlay: Overlay | None) -> None:
        """Encode the frame, with the overlay drawn on it, and write the sound that came with it."""
        placement = self._paint(cast(YuvPicture, frame.picture))
        if overlay:
            draw(self._canvas, overlay, placement)
        self._latest_pts = max(round((frame.time - self._start) / TIME_BASE), self._latest_pts + 1)
        painted = av.VideoFrame.from_numpy_buffer(self._buffer, "yuv420p")  # the encoder copies it before returning
        painted.pts = self._latest_pts
        painted.time_base = TIME_BASE
        for packet in self._video.encode(painted):
            packet.duration = max(1, round(frame.duration / TIME_BASE))
            self._container.mux_one(packet)
        self.write_audio(frame.audio)

    def write_audio(self, packets: Sequence[Any]) -> None:
        """Write packets that come from the first frame's `AudioTrack`."""
        for packet in packets:
            packet.stream = self._audio
            self._container.mux_one(packet)

    def close(self) -> None:
        """Write what the encoder still holds, and close the container."""
        try:
            self._container.mux(self._video.encode(None))
        finally:
            self._container.close()

    def _add_video_stream(self, picture: YuvPicture, rate: Fraction, may_use_gpu: bool) -> av.VideoStream:
        size = self._canvas.size
        on_gpu = may_use_gpu and nvenc_takes(size)
        name = NVENC if on_gpu else "libx264"
        options = NVENC_OPTIONS if on_gpu else _X264_OPTIONS
        added = self._container.add_stream(name, rate, options, width=size.width, height=size.height, pix_fmt="yuv420p")
        stream = cast(av.VideoStream, added)
        codec = stream.codec_context
        codec.time_base = TIME_BASE
        stream.time_base = TIME_BASE
        codec.thread_count = max(1, min(CORES // 2, _MAX_THREADS))
        codec.gop_size = round(rate * _SECONDS_BETWEEN_KEYFRAMES)
        codec.sample_aspect_ratio = Fraction(picture.pixel_aspect).limit_denominator(1000)
        codec.colorspace = picture.colours.matrix
        codec.color_primaries = picture.colours.primaries
        codec.color_trc = picture.colours.transfer
        codec.color_range = ColorRange.JPEG if picture.colours.full_range else ColorRange.MPEG
        return stream

    def _paint(self, picture: YuvPicture) -> Placement:
        """Copy the picture onto the canvas, and return where it lies there."""
        canvas = self._canvas
        if picture.size == self._first_size:
            placement = Placement(picture.size, picture.size, canvas.size)
        else:
            placement = place(picture.size, canvas.size, "letterbox")
        if placement.inner != canvas.size:
            canvas.fill((0, 0, 0))
        sharpest = picture.sharpest()
        for index, plane in enumerate(canvas.planes):
            divisor = 1 if index == 0 else 2  # U and V have half the width and height
            inner = Size(*(math.ceil(side / divisor) for side in placement.inner))
            top = placement.top // divisor
            left = placement.left // divisor
            plane[top : top + inner.height, left : left + inner.width] = sharpest.resized_plane(index, inner)
        return placement


def _frame_rate(first: Frame) -> Fraction:
    """Return the rate that the file is to state. Each frame has its own time in any case."""
    if 1 / 240 <= first.duration <= 1:
        return Fraction(1 / first.duration).limit_denominator(1001)  # as in 30000/1001
    return _USUAL_RATE
