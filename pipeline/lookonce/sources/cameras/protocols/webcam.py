"""Reads webcams, through V4L2 on Linux, AVFoundation on macOS and DirectShow on Windows."""

import contextlib
import re
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import av
from av.container import Flags, InputContainer
from av.device import DeviceInfo, enumerate_input_devices
from typing_extensions import override

from lookonce.media.copier import duplicate
from lookonce.sources.cameras.connection.failures import CameraDown
from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import Feed, PacketStream
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size

_USUAL_SIZE = Size(1280, 720)
_V4L2 = "v4l2"
_DRIVERS = {"darwin": "avfoundation", "win32": "dshow"}
_SCREEN = re.compile(r"Capture screen \d+")  # AVFoundation lists each screen after the cameras
# A driver's blocking read ignores every timeout. `fflags` has no name for this flag, but takes its number.
_NEVER_BLOCK = {"fflags": f"+{Flags.non_block.value}"}
_SECONDS_BETWEEN_POLLS = 0.004


class WebcamFeed(Feed):
    """Reads a webcam that is attached to this machine."""

    @override
    @contextlib.contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with self._open_best_mode(watchdog) as container, contextlib.closing(_poll(container, watchdog)) as packets:
            lends_its_memory = _V4L2 in container.format.name
            yield PacketStream(container, map(_in_own_memory, packets) if lends_its_memory else packets)

    @override
    def check_as_only_source(self) -> None:
        """Raise `InputError` if the webcam is missing, unless its path stays the same when it is plugged in again."""
        if self.target.startswith("/dev/v4l/"):
            return
        try:
            self.device()
        except CameraDown as error:
            raise InputError(f"Cannot open {self.target}: {error}.") from None

    def device(self) -> str:
        """Return FFmpeg's name for the webcam. It may have another one each time that it is plugged in."""
        wanted = self.target
        if _driver() == _V4L2:
            path = Path(f"/dev/video{int(wanted)}" if wanted.isdecimal() else wanted)
            if path.exists():
                return str(path.resolve())
        else:
            for number, device in enumerate(_listed_webcams()):
                if wanted in (str(number), f"video={device.description}"):
                    return f"video={device.name}" if _driver() == "dshow" else f"{device.name}:none"
        raise CameraDown(f"there is no such webcam. This machine has {', '.join(webcams()) or 'none'}")

    def _open_best_mode(self, watchdog: Watchdog) -> InputContainer:
        """Open the webcam in the first wanted mode that it grants, or else in the driver's own."""
        device = self.device()
        for mode in self._wanted_modes():
            with contextlib.suppress(av.FFmpegError):
                return self._open(device, _driver(), mode | _NEVER_BLOCK)
            watchdog.check()
        return self._open(device, _driver(), _NEVER_BLOCK)

    def _wanted_modes(self) -> list[dict[str, str]]:
        """Return the driver's options for each mode, best first.

        Uncompressed video is too much for USB 2 at a useful size and rate, so V4L2 is asked for MJPG. DirectShow has
        no option for the codec. It takes any format that offers both the size and the rate, which comes to the same.
        """
        asked_size = self.settings.capture_size
        rate = {"framerate": f"{self.settings.capture_rate:g}"}
        size = {"video_size": str(asked_size or _USUAL_SIZE)}
        if _driver() == _V4L2:  # it grants the nearest size and rate that the format has
            mjpg = {"input_format": "mjpeg"}
            return [mjpg | size | rate, size | rate if asked_size else rate]
        # These drivers grant a mode exactly or not at all.
        return [size | rate, size, rate] if asked_size else [size | rate, rate]


def webcams() -> list[str]:
    """Return the names by which this machine's webcams can be given as sources."""
    if _driver() == _V4L2:
        paths = [*Path("/dev").glob("video*"), *Path("/dev/v4l/by-id").glob("*")]
        return sorted(map(str, paths))
    return [f"{number} (video={device.description})" for number, device in enumerate(_listed_webcams())]


def _driver() -> str:
    return _DRIVERS.get(sys.platform, _V4L2)


def _listed_webcams() -> list[DeviceInfo]:
    """Return the webcams of macOS or Windows, in the order of their numbers."""
    try:
        devices = enumerate_input_devices(_driver())
    except av.FFmpegError:  # DirectShow reports an error where there is no device at all
        return []
    return [device for device in devices if "video" in device.media_types and not _SCREEN.fullmatch(device.description)]


def _poll(container: InputContainer, watchdog: Watchdog) -> Generator[Any]:
    """Yield the packets of a driver that answers EAGAIN between frames, which ends PyAV's iterator each time."""
    while True:
        try:
            yield from (packet for packet in container.demux() if packet.size)
            return
        except BlockingIOError:
            watchdog.check()
            time.sleep(_SECONDS_BETWEEN_POLLS)


def _in_own_memory(lent: Any) -> Any:
    """Copy a packet of V4L2, which takes its memory back on closing, while a frame may still be in use."""
    packet = duplicate(lent)
    packet.stream = lent.stream
    packet.time_base = lent.time_base
    return packet
