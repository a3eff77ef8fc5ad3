"""macOS and Windows, through stand-ins that behave as FFmpeg's sources for their drivers say."""

import errno
import itertools
import sys
import types

import av
import pytest
from av.device import DeviceInfo

from lookonce import InputError, Pipeline
from lookonce.settings.camera import CameraSettings
from lookonce.settings.names import for_a_file
from lookonce.sources.cameras.naming import camera_names
from lookonce.sources.cameras.protocols import webcam
from support.rig import Reader

FACETIME = DeviceInfo("0", "FaceTime HD Camera", False, ["video"])
MICROPHONE = DeviceInfo("0", "Microphone", False, ["audio"])


def screen(number):
    return DeviceInfo(str(number), "Capture screen 0", False, ["video"])


class Device:
    """Answers EAGAIN twice before each frame, which ends PyAV's iterator. After `frames`, it has only EAGAIN."""

    def __init__(self, container, frames):
        self._container, self._packets = container, itertools.islice(container.demux(), frames)
        self._calls = itertools.count()
        self.streams, self.format = container.streams, container.format

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._container.close()

    def demux(self):
        if next(self._calls) % 2:
            yield from itertools.islice(self._packets, 1)
        raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


@pytest.fixture
def machine(monkeypatch):
    """Call it with a platform, its devices, and the (size, rate) of the webcam's modes. Returns what is opened."""
    real, opened = av.open, []

    def set_up(platform, devices, modes=(("1280x720", "30"),), frames=10**6):
        def driver(device, mode, format, container_options, **_):
            assert container_options.keys() <= {"video_size", "framerate", "fflags"}  # any other would be ignored
            for size, rate in modes:
                if (container_options.get("video_size", size), container_options.get("framerate", rate)) == (
                    size,
                    rate,
                ):
                    opened.append((format, device))
                    graph = f"color=size={size}:rate={rate}"
                    container = real(graph, format="lavfi", container_options={"fflags": container_options["fflags"]})
                    assert container.flags & av.container.Flags.non_block.value
                    return Device(container, frames)
            raise av.error.OSError(errno.EIO, "Input/output error")

        monkeypatch.setattr(webcam, "sys", types.SimpleNamespace(platform=platform))
        monkeypatch.setattr(webcam, "enumerate_input_devices", lambda kind: devices)
        monkeypatch.setattr(av, "open", driver)
        return opened

    return set_up


def test_a_macs_webcam_is_read_through_its_eagain_and_a_freeze_is_noticed(machine, short_waits):
    opened = machine("darwin", [FACETIME, screen(1), MICROPHONE], frames=20)
    with Reader("0") as reader:
        reader.wait_for_frames(21)
    assert reader.changes[:3] == [None, "it has stopped sending", None]
    assert opened[:2] == [("avfoundation", "0:none")] * 2


@pytest.mark.parametrize(("devices", "source"), [([screen(0), MICROPHONE], 0), ([FACETIME, screen(1)], 1)])
def test_a_macs_screen_is_no_camera(spotter, machine, devices, source):
    machine("darwin", devices)
    with pytest.raises(InputError, match="there is no such webcam") as refusal:
        Pipeline(source, **spotter)
    assert "screen" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "size"),
    [({}, (1280, 720)), ({"capture_size": "1920x1080"}, (1920, 1080)), ({"capture_rate": 7}, (640, 480))],
)
def test_directshow_is_asked_for_the_size_and_rate_that_only_mjpg_has(machine, settings, size):
    modes = [("640x480", "30"), ("1280x720", "10"), ("1280x720", "30"), ("1920x1080", "15")]
    opened = machine("win32", [DeviceInfo("@device_pnp_1", "USB Camera", False, ["video"])], modes)
    with Reader("video=USB Camera", **settings) as reader:
        assert reader.wait_for_frames(1)[0].picture.size == size
    assert opened == [("dshow", "video=@device_pnp_1")]


@pytest.mark.parametrize("name", ["aux", "CON", "Nul.front", "com1", "LPT²", "prn .x", "conin$"])
def test_the_names_of_windows_devices_are_escaped_there_and_only_there(monkeypatch, name):
    assert for_a_file(name) == name
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert for_a_file(name) == f"%{ord(name[0]):02X}{name[1:]}"
        assert for_a_file(f"x{name}") == f"x{name}" and for_a_file("console") == "console"
        assert camera_names([CameraSettings(url="rtsp://aux.local/1")])[0][1] == "%61ux.local-1"


@pytest.mark.parametrize("decoder", ["vaapi", "QSV"])
def test_a_decoder_that_cannot_work_is_refused_with_the_reason(spotter, decoder):
    with pytest.raises(InputError, match=rf"cannot be {decoder.lower()}: PyAV.*Use auto"):
        Pipeline("lavfi:testsrc2", **spotter, decoder=decoder)
