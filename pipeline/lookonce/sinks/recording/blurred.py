"""Puts `--blur` in front of a camera's recorder, which gets its frames straight from the camera."""

from collections.abc import Callable

from typing_extensions import override

from lookonce.media.copier import CopiedPacket
from lookonce.media.frames import LiveFrame
from lookonce.sinks.base import Sink
from lookonce.sinks.recording.camera import CameraRecorder, Recordable


class BlurredRecorder(Sink[Recordable]):
    """Gives a recorder only the blurred copy of each frame. It shares that recorder's health."""

    def __init__(self, recorder: CameraRecorder, blur: Callable[[LiveFrame], LiveFrame]) -> None:
        self.health = recorder.health
        self._recorder = recorder
        self._blur = blur

    @override
    def write(self, item: Recordable) -> None:
        if isinstance(item, CopiedPacket):
            raise TypeError("copied video cannot be blurred")
        self._recorder.write(self._blur(item) if isinstance(item, LiveFrame) else item)

    @override
    def count_lost(self, item: Recordable) -> None:
        self._recorder.count_lost(item)

    @override
    def maintain(self) -> None:
        self._recorder.maintain()

    @override
    def close(self) -> None:
        self._recorder.close()
