"""One connection to each kind of camera, as a stream of packets."""

import contextlib
import ssl
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.device import enumerate_input_devices

from lookonce.camera_settings import CameraSettings
from lookonce.video.copier import duplicate
from lookonce.video.frames import Origin
from lookonce.video.hardware import hardware_decoder
from lookonce.video.video_file import open_video
from lookonce_engines.geometry import Size

TIMEOUT = 5  # seconds, to connect and for each packet
_NETWORK_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp",  # a playlist must not name a local file
    "buffer_size": "4000000",  # a keyframe over UDP overflows the usual buffer
}
# The stream's description says enough, and every second of probing would be a second of delay.
_RTSP_OPTIONS = {"probesize": "32", "analyzeduration": "0", "fpsprobesize": "0"}
_HTTP_OPTIONS = {"analyzeduration": "200000", "fpsprobesize": "0"}
_WEBCAM_SIZE = Size(1280, 720)


class CameraDown(Exception):
    """Its text follows the camera's name in the log."""


class Feed:
    def __init__(self, settings: CameraSettings) -> None:
        self.settings, self.target = settings, settings.address.target
        self._hardware = hardware_decoder(settings.decoder)

    def open(self, audio: bool) -> InputContainer:
        raise NotImplementedError

    def packets(self, container: InputContainer) -> Generator[Any]:
        yield from container.demux()

    def _open(self, target: str, kind: str | None, options: dict[str, str]) -> InputContainer:
        return av.open(
            target,
            format=kind,
            container_options=options,
            timeout=TIMEOUT,
            metadata_errors="ignore",
            hwaccel=self._hardware,
        )


class NetworkFeed(Feed):
    def open(self, audio: bool) -> InputContainer:
        options = {**_NETWORK_OPTIONS, "tls_verify": str(int(self.settings.verify))}
        if authorities := ssl.get_default_verify_paths().cafile:  # the FFmpeg in PyAV's wheel knows another system's
            options["ca_file"] = authorities
        if self.settings.address.kind == "rtsp":
            media = "video+audio" if audio else "video"
            options |= {**_RTSP_OPTIONS, "rtsp_transport": self.settings.transport, "allowed_media_types": media}
            return self._open(self.target, "rtsp", options)
        container = self._open(self.target, None, options | _HTTP_OPTIONS)
        if container.duration or (container.size or 0) > 0:
            container.close()
            raise CameraDown("the address is a file, not a live stream. Download it, or give the stream's address")
        return container


class LavfiFeed(Feed):
    def open(self, audio: bool) -> InputContainer:
        return self._open(self.target, "lavfi", {})


class _Driver(NamedTuple):
    format: str
    mjpg: dict[str, str]  # how to ask for it


_DRIVERS = {"darwin": _Driver("avfoundation", {}), "win32": _Driver("dshow", {"vcodec": "mjpeg"})}
_V4L2 = _Driver("v4l2", {"input_format": "mjpeg"})


class WebcamFeed(Feed):
    @property
    def _driver(self) -> _Driver:
        return _DRIVERS.get(sys.platform, _V4L2)

    def open(self, audio: bool) -> InputContainer:
        """Uncompressed video is too much for USB 2 at a useful size, so MJPG comes first."""
        asked, device = self.settings.capture_size, self.device()
        rate = {"framerate": f"{self.settings.capture_rate:g}"}
        wishes = [{**self._driver.mjpg, **rate, "video_size": str(asked or _WEBCAM_SIZE)}]
        wishes += [{**rate, "video_size": str(asked)}] if asked else []
        for options in (*wishes, rate):
            with contextlib.suppress(av.FFmpegError):
                return self._open(device, self._driver.format, options)
        return self._open(device, self._driver.format, {})

    def packets(self, container: InputContainer) -> Generator[Any]:
        # V4L2 lends its own memory and takes it back on closing, while a frame may still be in use.
        for lent in container.demux():
            if "v4l2" not in container.format.name:
                yield lent
            elif lent.size:
                packet = duplicate(lent)
                packet.stream, packet.time_base = lent.stream, lent.time_base
                yield packet

    def device(self) -> str:
        """Looked up at each connection: a webcam that is plugged in again may have another number."""
        wanted, kind = self.target, self._driver.format
        if kind == "v4l2":
            path = Path(f"/dev/video{int(wanted)}" if wanted.isdecimal() else wanted)
            if path.exists():
                return str(path.resolve())
        else:
            for number, device in enumerate(_video_devices(kind)):
                if wanted in (str(number), f"video={device.description}"):
                    return f"video={device.name}" if kind == "dshow" else f"{number}:none"
        raise CameraDown(f"there is no such webcam. This machine has {', '.join(webcams()) or 'none'}")


def webcams() -> list[str]:
    if sys.platform not in _DRIVERS:
        return sorted(map(str, (*Path("/dev").glob("video*"), *Path("/dev/v4l/by-id").glob("*"))))
    devices = _video_devices(_DRIVERS[sys.platform].format)
    return [f"{number} (video={device.description})" for number, device in enumerate(devices)]


def _video_devices(kind: str) -> list[Any]:
    return [device for device in enumerate_input_devices(kind) if "video" in device.media_types]


class ReplayFeed(Feed):
    """A file that plays at its own speed for ever, as a camera would send it."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self.path = Path(self.target).expanduser()
        self.open(audio=False).close()

    def open(self, audio: bool) -> InputContainer:
        return open_video(Origin(str(self.path), self.path, self.path, is_video=True), self._hardware)

    def packets(self, container: InputContainer) -> Generator[Any]:
        started, played = time.monotonic(), 0.0
        if self.settings.start:
            container.seek(round(self.settings.start * av.time_base) % max(1, container.duration or 0))
        while True:
            first, end = None, 0.0
            for packet in container.demux():
                if packet.size and packet.stream.type == "video":
                    stamp = float((packet.pts if packet.dts is None else packet.dts) or 0) * packet.time_base
                    first = stamp if first is None else first
                    end = stamp - first + float((packet.duration or 1) * packet.time_base)
                    time.sleep(max(0, started + played + stamp - first - time.monotonic()))
                if packet.size and first is not None:
                    shift = round((played - first) / packet.time_base)
                    packet.pts, packet.dts = (None if t is None else t + shift for t in (packet.pts, packet.dts))
                    yield packet
            if not end:
                return
            played += end
            container.seek(0)


FEEDS = {"rtsp": NetworkFeed, "http": NetworkFeed, "webcam": WebcamFeed, "lavfi": LavfiFeed, "replay": ReplayFeed}
