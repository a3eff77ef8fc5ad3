"""Defines `Feed`, the base class of the protocols, and `PacketStream`, the open connection that a feed gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from lookonce.media.frames import NO_FILE
from lookonce.media.hardware import hardware_decoder
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.interrupts import PYAV_TIMEOUT
from lookonce.sources.cameras.connection.watchdog import Watchdog

# These formats carry no times, so FFmpeg numbers their frames at 25 a second.
_INVENTS_TIMESTAMPS = ("mpjpeg", "mjpeg", "jpeg_pipe", "png_pipe", "h264", "hevc")


class PacketStream(NamedTuple):
    """Holds an open connection. The container describes the streams that the packets belong to."""

    container: InputContainer
    packets: Iterator[Any]
    can_pause: bool = False  # packets that are not read at once wait, and none is lost


def has_timestamps(container: InputContainer) -> bool:
    """Say whether the times of the packets come from the camera."""
    return container.format.name not in _INVENTS_TIMESTAMPS


class Feed(ABC):
    """Connects to one camera, as often as it is asked to. Each protocol derives from this."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.target = settings.address.target  # it may hold a password
        self.path = NO_FILE  # the file that it reads, if there is one
        self._hardware = hardware_decoder(settings.decoder)

    @property
    def checks_certificate(self) -> bool:
        """Say whether a connection fails if the camera's certificate is not trusted."""
        return self.settings.verify and self.target.startswith(("rtsps:", "https:", "rtmps:"))

    @abstractmethod
    def connect(self, watchdog: Watchdog, audio: bool) -> AbstractContextManager[PacketStream]:
        """Open a connection. No wait outlasts the watchdog. Without `audio`, the sound need not be fetched."""

    def check_as_only_source(self) -> None:  # most protocols have nothing to check
        """Raise `InputError` if a run with no other source should end at once, and not wait for this camera."""

    def _open(self, source: Any, format_name: str | None, options: dict[str, str]) -> InputContainer:
        """Open an address or a file object with FFmpeg, so that a watchdog can interrupt it."""
        container: InputContainer = av.open(
            source,
            "r",
            format=format_name,
            container_options=options,
            timeout=PYAV_TIMEOUT,
            metadata_errors="ignore",
            hwaccel=self._hardware,
        )
        return container
