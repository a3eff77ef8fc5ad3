"""Joins any stretch of a camera's videos into one MP4, with the time written on each frame."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from lookonce.history.footage.boxes import HELD_SECONDS, ResultLine, as_detections, results_from
from lookonce.history.videos.description import Video
from lookonce.history.videos.listing import SEAM_SECONDS
from lookonce.history.videos.store import VideoStore
from lookonce.media.audio import AudioTrack, first_sound_stream
from lookonce.media.encoder import VideoEncoder
from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import NO_FILE, TIME_ROUNDING, Frame, Origin, Overlay, Stroke
from lookonce.media.source import Source
from lookonce.sources.files.clock import USUAL_GAP
from lookonce_engines.core.geometry import Size

# The file is sent while it is made, so its header cannot be written last.
_STREAMED = {"movflags": "frag_keyframe+delay_moov+default_base_moof", "max_interleave_delta": "250000"}
_STAMP_COLOUR = (0, 0, 0)


def export_video(
    store: VideoStore, videos: Sequence[Video], since: float, until: float, with_boxes: bool
) -> Generator[bytes]:
    """Yield the bytes of an MP4 of what these videos show between two Unix times. Gaps between them are left out.

    It yields after every frame, often no bytes, so that the caller can give up at any moment.
    """
    output = _Output(videos[0].source)
    try:
        shown_until = since
        for video in videos:
            begin = shown_until if shown_until - video.start > SEAM_SECONDS else since
            # A video that has been deleted meanwhile, or whose end is damaged, is only one more gap.
            with contextlib.suppress(OSError, av.FFmpegError), contextlib.ExitStack() as stack:
                container = stack.enter_context(av.open(stack.enter_context(store.open(video.file)), "r", "mp4"))
                position = max(0, begin - video.start)
                boxes = _Boxes(iter(()))
                if with_boxes and not video.has_boxes:
                    with contextlib.suppress(OSError):
                        boxes = _Boxes(results_from(stack.enter_context(store.open(video.file.log)), position))
                yield from output.append(container, video.start, position, until - video.start, boxes)
            shown_until = max(shown_until, video.end)
    finally:
        output.close()
    yield output.take_bytes()


class _Boxes:
    """Gives the result that holds at each position in a video, for positions that only go forward."""

    def __init__(self, results: Iterator[ResultLine]) -> None:
        self._results = results
        self._next = next(results, None)
        self._current: ResultLine | None = None

    def at(self, position: float) -> ResultLine | None:
        while self._next and self._next["position"] <= position + TIME_ROUNDING:
            self._current = self._next
            self._next = next(self._results, None)
        return self._current if self._current and position - self._current["position"] < HELD_SECONDS else None


class _Output:
    """Encodes the frames of several videos as one. It is also the muxer's file, and holds what that has written."""

    def __init__(self, source: str) -> None:
        self._source = Source(source)
        self._origin = Origin(source, NO_FILE, Path(), is_video=True)
        self._written: list[bytes] = []
        self._container = av.open(self, "w", "mp4", container_options=_STREAMED)
        self._encoder: VideoEncoder | None = None
        self._sound: AudioTrack | None = None
        self._seconds = 0.0  # the length of the output so far

    def write(self, content: bytes) -> None:
        self._written.append(bytes(content))

    def take_bytes(self) -> bytes:
        content = b"".join(self._written)
        self._written.clear()
        return content

    def append(self, video: InputContainer, start: float, first: float, last: float, boxes: _Boxes) -> Iterator[bytes]:
        """Add a video's frames and sound from position `first` to `last`. `start` is the Unix time of position 0."""
        stream = video.streams.video[0]
        sound = first_sound_stream(video)
        if sound and self._encoder is None:
            self._sound = AudioTrack(sound)
        has_sound = sound and self._sound and AudioTrack(sound).format == self._sound.format
        reader = FrameReader(float(stream.sample_aspect_ratio or 1))
        usual_gap = float(1 / stream.average_rate) if stream.average_rate else USUAL_GAP
        offset = None  # turns a position in this video into one in the output
        video.seek(round(first * av.time_base))
        for packet in video.demux([stream, sound] if sound and has_sound else [stream]):
            if packet.stream is sound:
                self._add_sound(packet, offset, first, last)
                continue
            for decoded in _frames_in(packet):
                position = decoded.time
                if position >= last:
                    return
                if position >= first - TIME_ROUNDING:
                    offset = self._seconds - position if offset is None else offset
                    frame = Frame(self._source, self._origin, 0, reader.picture(decoded), position + offset, usual_gap)
                    self._add_frame(frame, _overlay(frame, start + position, boxes.at(position)))
            yield self.take_bytes()

    def close(self) -> None:
        (self._encoder or self._container).close()

    def _add_frame(self, frame: Frame, overlay: Overlay) -> None:
        if self._encoder is None:
            frame.audio_track = self._sound
            self._encoder = VideoEncoder(self._container, frame, may_use_gpu=False)
        self._encoder.write(frame, overlay)
        self._seconds = frame.time + frame.duration

    def _add_sound(self, packet: Any, offset: float | None, first: float, last: float) -> None:
        if self._encoder and self._sound and offset is not None and packet.pts is not None:
            position = packet.pts * packet.time_base
            if first <= position < last and position + offset >= 0:
                self._encoder.write_audio(self._sound.convert(packet, offset))


def _frames_in(packet: Any) -> list[av.VideoFrame]:
    with contextlib.suppress(av.FFmpegError):  # a copy keeps the packets that the network has damaged
        return list(packet.decode())
    return []


def _overlay(frame: Frame, at: float, result: ResultLine | None) -> Overlay:
    """Return a frame's boxes, and the source's name and the local time for its top left corner."""
    stamp = f"{frame.origin.name}  {datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M:%S %z}"
    size = Size(result["width"], result["height"]) if result else frame.picture.size
    return Overlay(
        size, as_detections(result["detections"] if result else []), [Stroke([(0, 0)], _STAMP_COLOUR, stamp)]
    )
