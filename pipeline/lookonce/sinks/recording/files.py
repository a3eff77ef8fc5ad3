"""Writes an annotated video for each video file, and an annotated picture for each picture."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

import av
import cv2
from typing_extensions import override

from lookonce.media.drawing import annotated
from lookonce.media.encoder import VideoEncoder, open_output_file
from lookonce.media.frames import Frame, LiveFrame, Notice, Origin, OutputItem, SourceEnd
from lookonce.media.source import Source
from lookonce.sinks.base import Sink
from lookonce_engines.core.files import write_atomically

WRITABLE_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


class FileRecorder(Sink[OutputItem]):
    """Writes `--record` for sources that are files. If writing fails, that output is kept and the next is tried."""

    def __init__(self, targets: Mapping[Origin, Path], may_use_gpu: bool) -> None:
        super().__init__("--record")
        self._targets = targets
        self._may_use_gpu = may_use_gpu
        self._encoders: dict[Source, VideoEncoder] = {}
        self._failed: set[Source] = set()

    @override
    def wants(self, item: OutputItem) -> bool:
        return not isinstance(item, LiveFrame | Notice)  # a camera has a recorder of its own

    @override
    def write(self, item: OutputItem) -> None:
        if isinstance(item, SourceEnd):
            self._finish_video(item)
        elif isinstance(item, Frame) and item.source in self._failed:
            self.count_lost(item)
        elif isinstance(item, Frame):
            (self._write_frame if item.origin.is_video else self._write_picture)(item)
            self.health.recover()

    @override
    def count_lost(self, item: OutputItem) -> None:
        self.health.lose("frames")

    @override
    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # one failure must not leave the other files unfinished
            while self._encoders:
                stack.callback(self._encoders.popitem()[1].close)

    def _write_picture(self, frame: Frame) -> None:
        target = self._prepared_target(frame)
        _, encoded = cv2.imencode(target.suffix, annotated(frame.picture, frame.overlay))
        write_atomically(target, encoded.tobytes())

    def _write_frame(self, frame: Frame) -> None:
        try:
            if frame.source not in self._encoders:
                container = open_output_file(self._prepared_target(frame))
                self._encoders[frame.source] = VideoEncoder(
                    container, frame, self._may_use_gpu, frame.source.first_time
                )
            self._encoders[frame.source].write(frame, frame.overlay)
        except (OSError, av.FFmpegError):
            self._failed.add(frame.source)
            if encoder := self._encoders.pop(frame.source, None):
                with contextlib.suppress(OSError, av.FFmpegError):
                    encoder.close()
            raise

    def _finish_video(self, end: SourceEnd) -> None:
        self._failed.discard(end.source)
        if encoder := self._encoders.pop(end.source, None):
            with contextlib.closing(encoder):
                encoder.write_audio(end.audio)

    def _prepared_target(self, frame: Frame) -> Path:
        target = self._targets[frame.origin]
        target.parent.mkdir(parents=True, exist_ok=True)
        return target
