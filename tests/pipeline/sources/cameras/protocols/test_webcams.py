"""Webcams on each system, through stand-ins that behave as FFmpeg's sources for their drivers say."""

import errno
import itertools
import logging
import sys
import types
from pathlib import Path

import av
import pytest
from av.device import DeviceInfo

from lookonce import InputError, Pipeline
from lookonce.settings.camera import CameraSettings
from lookonce.settings.names import for_a_file
from lookonce.sources.cameras.naming import camera_names
from lookonce.sources.cameras.protocols import webcam as webcam_module
from support.rig import Reader, Watch, wait_until

FACETIME = DeviceInfo("0", "FaceTime HD Camera", False, ["video"])
MICROPHONE = DeviceInfo("0", "Microphone", False, ["audio"])


def screen(number):
    return DeviceInfo(str(number), "Capture screen 0", False, ["video"])


class Device:
    """Answers EAGAIN twice before each frame, which ends PyAV's iterator. After `frames`, it has only EAGAIN."""

    def __init__(self, container, frames):
        self._container = container
        self._packets = itertools.islice(container.demux(), frames)
        self._calls = itertools.count()
        self.streams = container.streams
        self.format = container.format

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
    real = av.open
    opened = []

    def set_up(platform, devices, modes=(("1280x720", "30"),), frames=10**6):
        def driver(device, mode, format, container_options, **_):
            assert container_options.keys() <= {"video_size", "framerate", "fflags"}  # any other would be ignored
            for size, rate in modes:
                asked = (container_options.get("video_size", size), container_options.get("framerate", rate))
                if asked == (size, rate):
                    opened.append((format, device))
                    graph = f"color=size={size}:rate={rate}"
                    container = real(graph, format="lavfi", container_options={"fflags": container_options["fflags"]})
                    assert container.flags & av.container.Flags.non_block.value
                    return Device(container, frames)
            raise av.error.OSError(errno.EIO, "Input/output error")

        monkeypatch.setattr(webcam_module, "sys", types.SimpleNamespace(platform=platform))
        monkeypatch.setattr(webcam_module, "enumerate_input_devices", lambda kind: devices)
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


@pytest.mark.quick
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


@pytest.fixture
def webcam(monkeypatch, tmp_path):
    """Stand in for a driver with MJPG at 30 FPS and YUYV at 10, behind a by-id link. lavfi makes its pictures."""
    real = av.open
    opened = []
    rates = {"mjpeg": 30, None: 10}

    def driver(device, mode=None, format=None, container_options=None, **more):
        if format != "v4l2":
            return real(device, mode, format=format, container_options=container_options, **more)
        if (kind := container_options.get("input_format")) not in rates:
            raise av.error.ArgumentError(22, "Invalid argument")
        opened.append(device)
        size = container_options.get("video_size", "640x480").replace("1280x720", "1024x576")  # the nearest it has
        return real(f"testsrc2=size={size}:rate={rates[kind]}:duration=0.5,format=yuyv422,realtime", format="lavfi")

    monkeypatch.setattr(av, "open", driver)
    (tmp_path / "video0").touch()
    (tmp_path / "by-id").symlink_to(tmp_path / "video0")
    monkeypatch.setattr(webcam_module, "Path", lambda path: Path(path.replace("/dev/v4l", str(tmp_path))))
    return "/dev/v4l/by-id", rates, opened


@pytest.mark.parametrize(("has_mjpg", "granted"), [(True, "1024x576 at 30 FPS"), (False, "640x480 at 10 FPS")])
def test_a_webcam_is_asked_for_mjpg_and_what_it_grants_is_reported(spotter, webcam, caplog, has_mjpg, granted):
    caplog.set_level(logging.INFO, "lookonce.runtime.base.health")
    path, rates, _ = webcam
    if not has_mjpg:
        del rates["mjpeg"]
    assert len(list(Pipeline(path, **spotter, frames=3, duration=20))) == 3
    assert granted in caplog.text


def test_a_replugged_webcam_is_found_under_its_new_number(spotter, webcam, tmp_path, caplog):
    path, _, opened = webcam
    with Watch(Pipeline({"url": path, "name": "desk"}, **spotter)) as watch:
        watch.wait_for("desk")
        (tmp_path / "by-id").unlink()
        wait_until(lambda: watch.camera("desk")["state"] == "down")
        (tmp_path / "video2").touch()
        (tmp_path / "by-id").symlink_to(tmp_path / "video2")
        watch.wait_for("desk", 3)
    assert (opened[0], opened[-1]) == (str(tmp_path / "video0"), str(tmp_path / "video2"))


def test_a_webcam_that_does_not_exist_gets_the_list_of_those_that_do(spotter):
    with pytest.raises(InputError, match=r"Cannot open 9876: there is no such webcam\. This machine has "):
        Pipeline(9876, **spotter)


def test_a_decoder_that_is_not_there_is_refused_and_auto_takes_the_cpu(spotter):
    source = "lavfi:testsrc2=size=320x240:rate=25,realtime"
    with pytest.raises(InputError, match="no d3d11va decoder"):
        Pipeline(source, **spotter, decoder="d3d11va")
    assert len(list(Pipeline(source, **spotter, decoder="auto", frames=2))) == 2
