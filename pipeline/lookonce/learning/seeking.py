"""Reads frames from all over a long video, without decoding what lies between them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress

import av
from av.container import InputContainer

from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import Origin
from lookonce.sources.files.video import MAX_PIXELS, VideoFile, open_video
from lookonce_engines.core.pictures import Picture

_USUAL_RATE = 25  # frames a second, for a bare stream that has no times

TimedPicture = tuple[float, Picture]  # seconds into the video, and the frame there


class SeekableVideo(VideoFile):
    """Is a video file whose length is known before it is read, and that can be read in excerpts if `can_seek`."""

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        with open_video(origin) as container:
            stream = self._video_stream(container)
            self.can_seek = bool(container.duration)
            self.seconds = (
                container.duration / av.time_base if container.duration else _count_seconds(container, stream)
            )

    def excerpts(self, times: Sequence[float]) -> Generator[Iterator[TimedPicture]]:
        """Yield, for each of the times, the frames from the keyframe next to it on. Only those that are taken cost."""
        with open_video(self.origins[0]) as container:
            stream = self._video_stream(container)
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            reader = FrameReader(float(stream.sample_aspect_ratio or 1))
            for seconds in times:
                with closing(_frames_from(container, stream, seconds, reader)) as frames:
                    yield frames


def _count_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the length of a stream that states none, by counting its packets."""
    packets = 0
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            packets += bool(packet.size)
    return packets / float(stream.guessed_rate or _USUAL_RATE)


def _frames_from(
    container: InputContainer, stream: av.VideoStream, seconds: float, reader: FrameReader
) -> Generator[TimedPicture]:
    start = container.start_time or 0
    with suppress(av.FFmpegError):  # damage ends only this excerpt
        container.seek(start + round(seconds * av.time_base))
        has_keyframe = False  # MPEG-TS has no index, so a seek may land between two
        for frame in container.decode(stream):
            has_keyframe = has_keyframe or bool(frame.key_frame)
            if has_keyframe and not frame.is_corrupt and frame.time is not None:
                yield frame.time - start / av.time_base, reader.picture(frame)
