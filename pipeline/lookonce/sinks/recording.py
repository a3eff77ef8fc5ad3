"""Annotated videos for videos, and annotated pictures for pictures."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import cv2

from lookonce.video.drawing import annotated
from lookonce.video.encoder import VideoEncoder, open_output_file
from lookonce.video.frames import Frame, Item, LiveFrame, Origin
from lookonce_engines.files import write_atomically

WRITABLE_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


class Recording:
    name = "record"

    def __init__(self, targets: Mapping[Origin, Path], may_use_gpu: bool) -> None:
        self._targets, self._may_use_gpu = targets, may_use_gpu
        self._encoders: dict[object, VideoEncoder] = {}

    def write(self, item: Item) -> None:
        if isinstance(item, LiveFrame):  # a camera has a recorder of its own
            return
        if not isinstance(item, Frame):
            if encoder := self._encoders.get(item.source):
                encoder.write_audio(item.audio)
                self._encoders.pop(item.source).close()
        elif item.origin.is_video:
            if item.source not in self._encoders:
                container = open_output_file(self._prepared_target(item))
                self._encoders[item.source] = VideoEncoder(container, item, self._may_use_gpu)
            self._encoders[item.source].write(item, item.overlay)
        else:
            target = self._prepared_target(item)
            write_atomically(target, cv2.imencode(target.suffix, annotated(item.picture, item.overlay))[1].tobytes())

    def close(self) -> None:
        with ExitStack() as stack:  # one failure must not leave the other files unfinished
            while self._encoders:
                stack.callback(self._encoders.popitem()[1].close)

    def _prepared_target(self, frame: Frame) -> Path:
        target = self._targets[frame.origin]
        target.parent.mkdir(parents=True, exist_ok=True)
        return target
