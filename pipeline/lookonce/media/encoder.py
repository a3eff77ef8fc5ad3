"""Writes annotated H.264 that plays in a browser, and still plays if the process is killed."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from lookonce.media.drawing import Canvas, draw
from lookonce.media.frames import Frame, Overlay
from lookonce.media.hardware import NVENC, NVENC_OPTIONS, nvenc_takes
from lookonce.media.yuv import YuvPicture
from lookonce.runtime.machine import CORES
from lookonce_engines.core.geometry import Placement, Size, place

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mp4", ".mkv": "matroska"}
TIME_BASE = Fraction(1, 90000)
# A fixed quantiser needs no analysis of each frame, which is a fifth of the cost at this preset.
_X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "qp": "24"}
_MAX_THREADS = 4
_SECONDS_BETWEEN_KEYFRAMES = 4


def open_output(target: Any, kind: str, fragment_seconds: float) -> OutputContainer:
    """Fragments reach the target as they are made. A clean close turns them into an ordinary MP4."""
    options = {
        "movflags": "hybrid_fragmented+frag_keyframe+delay_moov+default_base_moof",
        "frag_duration": str(round(fragment_seconds * 1e6)),
        "cluster_time_limit": str(round(fragment_seconds * 1e3)),
        "flush_packets": "1",
        "max_interleave_delta": "250000",
    }
    return av.open(target, "w", kind, container_options=options)


def open_output_file(path: Path, fragment_seconds: float = 0.5) -> OutputContainer:
    return open_output(f"file:{path}", CONTAINERS[path.suffix.lower()], fragment_seconds)


class VideoEncoder:
    """The first frame sets the size. Frames of another size are fitted into it."""

    def __init__(self, container: OutputContainer, first: Frame, may_use_gpu: bool, start: float = 0) -> None:
        """The file's time begins at `start` on the frames' clock."""
        self._container, self._start = container, start
        picture = cast(YuvPicture, first.picture)
        self._first_size = picture.size
        width, height = (side + side % 2 for side in picture.size)  # H.264 in 4:2:0 has no odd sizes
        self._buffer = np.zeros((height * 3 // 2, width), np.uint8)
        self._canvas = Canvas(
            (self._buffer[:height], *self._buffer[height:].reshape(2, -1, width // 2)), picture.colours
        )
        self._latest_pts = -1

        rate = Fraction(1 / first.duration).limit_denominator(1001) if 1 / 240 <= first.duration <= 1 else Fraction(30)
        on_gpu = may_use_gpu and nvenc_takes(Size(width, height))
        name, options = (NVENC, NVENC_OPTIONS) if on_gpu else ("libx264", _X264_OPTIONS)
        stream = self._container.add_stream(name, rate, options, width=width, height=height, pix_fmt="yuv420p")
        self._video = cast(av.VideoStream, stream)
        codec, colours = self._video.codec_context, picture.colours
        codec.time_base = self._video.time_base = TIME_BASE
        codec.thread_count = max(1, min(CORES // 2, _MAX_THREADS))
        codec.gop_size = round(rate * _SECONDS_BETWEEN_KEYFRAMES)
        codec.sample_aspect_ratio = Fraction(picture.pixel_aspect).limit_denominator(1000)
        codec.colorspace, codec.color_primaries, codec.color_trc = colours.matrix, colours.primaries, colours.transfer
        codec.color_range = ColorRange.JPEG if colours.full_range else ColorRange.MPEG
        track = first.audio_track
        self._audio = track and self._container.add_stream_from_template(track.description, opaque=True)

    def write(self, frame: Frame, overlay: Overlay | None) -> None:
        placement = self._paint(cast(YuvPicture, frame.picture))
        if overlay:
            draw(self._canvas, overlay, placement)
        painted = av.VideoFrame.from_numpy_buffer(self._buffer, "yuv420p")  # the encoder copies it before returning
        painted.pts = self._latest_pts = max(round((frame.time - self._start) / TIME_BASE), self._latest_pts + 1)
        painted.time_base = TIME_BASE
        for packet in self._video.encode(painted):
            packet.duration = max(1, round(frame.duration / TIME_BASE))
            self._container.mux_one(packet)
        self.write_audio(frame.audio)

    def write_audio(self, packets: Sequence[Any]) -> None:
        for packet in packets:
            packet.stream = self._audio
            self._container.mux_one(packet)

    def close(self) -> None:
        try:
            self._container.mux(self._video.encode(None))
        finally:
            self._container.close()

    def _paint(self, picture: YuvPicture) -> Placement:
        canvas = self._canvas
        if picture.size == self._first_size:
            placement = Placement(picture.size, picture.size, canvas.size)
        else:
            placement = place(picture.size, canvas.size, "letterbox")
        if placement.inner != canvas.size:
            canvas.fill((0, 0, 0))
        for index, plane in enumerate(canvas.planes):
            step = 2 if index else 1
            inner = Size(*(-(-side // step) for side in placement.inner))
            top, left = placement.top // step, placement.left // step
            plane[top : top + inner.height, left : left + inner.width] = picture.resized_plane(index, inner)
        return placement
