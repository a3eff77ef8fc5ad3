"""A connection that has ended frees its decoder at once, without waiting for Python's collector."""

import gc
import threading

import av
import pytest

from lookonce.analytics.motion_gate import MotionGate
from lookonce.media.holding.policy import QuietPolicy
from lookonce.runtime.base.health import Component
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.decoding import ReceivedFrame
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.stream import CONNECTING, CameraStream
from support.rig import MULTIPART, part, tcp_server


def count_streams():
    return sum(type(each) is av.VideoStream for each in gc.get_objects())


@pytest.fixture(autouse=True)
def without_collector():
    gc.disable()
    yield
    gc.enable()


def assert_freed(url, end_connection):
    """Read a few frames, end the connection, and check that its stream, which owns the decoder, has gone."""
    settings = CameraSettings(url=url)
    before = count_streams()
    stream = CameraStream(settings, Component("camera", "gate", CONNECTING), LiveClock(), threading.Event())
    items = stream.read(True, QuietPolicy(MotionGate(settings), 0.2), lambda: None)
    frames = 0
    while frames < 4:
        frames += isinstance(next(items), ReceivedFrame)
    assert count_streams() == before + 1
    end_connection()
    while next(items) is not None:
        pass
    assert count_streams() == before


def test_a_stream_that_ends():
    with tcp_server(lambda client, request, closing: client.sendall(MULTIPART + 6 * part())) as port:
        assert_freed(f"http://127.0.0.1:{port}/live", lambda: None)


def test_a_camera_that_freezes(new_server, footage, short_waits):
    server = new_server()
    assert_freed(server.publish(footage), server.freeze)
