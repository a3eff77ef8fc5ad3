"""Cameras that are slow, frozen, undecodable or flapping. The waits are shortened, or the clock is a stand-in."""

import contextlib
import itertools
import json
import socket
import threading
import time

import av
import pytest

from lookonce import Pipeline
from lookonce.media.frame_reader import FrameReader
from lookonce.sources.cameras import stream as stream_module
from lookonce.sources.cameras.connection import announcer
from lookonce.sources.cameras.connection.interrupts import PYAV_TIMEOUT, interrupted_when
from support.rig import FREEZE, JPEG, MULTIPART, Reader, Watch, camera_clip, part, tcp_server, wait_until
from support.videos import scene


@contextlib.contextmanager
def silent_server():
    """Yield its port and an event that is set once it has a request."""
    asked = threading.Event()

    def serve(client, request, closing):
        asked.set()
        closing.wait()

    with tcp_server(serve) as port:
        yield port, asked


def test_pyav_still_asks_our_clock_whether_to_give_up():
    """If this fails after an upgrade of PyAV, `interrupts.py` needs another way in."""
    with silent_server() as (port, asked), interrupted_when(asked.is_set), pytest.raises(av.error.ExitError):
        av.open(f"http://127.0.0.1:{port}/", timeout=PYAV_TIMEOUT, options={"rw_timeout": "5000000"})


def test_the_timeouts_of_other_users_of_pyav_still_work():
    with silent_server() as (port, _), pytest.raises(av.error.ExitError):
        av.open(f"http://127.0.0.1:{port}/", timeout=0.1, options={"rw_timeout": "5000000"})


def assert_stops_at_once(reader):
    reader.camera.stopping.set()
    reader.thread.join(1)
    assert not reader.thread.is_alive()


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https", "rtmp", "rtmps"])
def test_a_slow_open_ends_when_the_camera_is_stopped(scheme):
    with silent_server() as (port, asked), Reader(f"{scheme}://127.0.0.1:{port}/live/cam") as reader:
        assert asked.wait(10)
        assert_stops_at_once(reader)
    assert reader.changes == []


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_frozen_read_ends_when_the_camera_is_stopped(new_server, footage, transport):
    server = new_server()
    with Reader(server.publish(footage), transport=transport) as reader:
        reader.wait_for_frames(3)
        server.freeze()
        time.sleep(0.2)
        assert_stops_at_once(reader)


@pytest.mark.parametrize("slow_step", [b"OPTIONS", b"DESCRIBE", b"SETUP", b"PLAY"])
def test_a_camera_that_is_slow_at_any_step_is_not_taken_for_dead(new_server, footage, short_waits, slow_step):
    server = new_server()
    with Reader(server.publish(footage)) as direct:
        direct.wait_for_frames(1)

    def pass_back(upstream, client):
        with contextlib.suppress(OSError):
            while answer := upstream.recv(65536):
                client.sendall(answer)

    def proxy(client, request, closing):
        with socket.create_connection(("127.0.0.1", server.port)) as upstream:
            threading.Thread(target=pass_back, args=(upstream, client)).start()
            while request:
                if request.startswith(slow_step):
                    closing.wait(2 * FREEZE)
                upstream.sendall(request)
                request = client.recv(65536)

    with tcp_server(proxy) as port, Reader(f"rtsp://127.0.0.1:{port}/cam") as reader:
        reader.wait_for_frames(1)
    assert reader.changes == [None]


def test_a_late_first_picture_is_waited_for_and_a_freeze_is_not(short_waits, caplog):
    def serve(client, request, closing):
        client.sendall(MULTIPART)
        closing.wait(3 * FREEZE)
        client.sendall(part() * 10)
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        wait_until(lambda: len(reader.changes) == 2)
    assert reader.changes == [None, "it has stopped sending"]
    assert "cam is connecting: it is slow to give a picture" in caplog.text


def test_a_camera_that_needs_longer_than_the_first_wait_gets_a_longer_one(short_waits, monkeypatch):
    monkeypatch.setattr(stream_module, "_PATIENCE", (0.1, 20))

    def serve(client, request, closing):
        closing.wait(1)
        client.sendall(MULTIPART + part() * 3)
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        wait_until(lambda: len(reader.changes) == 2)
    assert reader.changes == ["it does not answer", None]


@pytest.mark.parametrize("good_pictures", [0, 5])
def test_a_camera_whose_packets_cannot_be_decoded_is_down(short_waits, good_pictures):
    broken = JPEG[: JPEG.index(b"\xff\xc0")] + b"\xff\xfe\x10\x02" + bytes(4096) + b"\xff\xd9"  # headers and a comment

    def serve(client, request, closing):
        client.sendall(MULTIPART + part() * good_pictures)
        while not closing.wait(0.02):
            client.sendall(part(broken))

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        assert reader.wait_until_down() == "its mjpeg video cannot be decoded"
    assert reader.camera.health.lost["undecoded frames"] > 1


def test_a_jpeg_that_was_cut_short_is_not_trusted():
    def serve(client, request, closing):
        client.sendall(MULTIPART + part() + part(JPEG[: len(JPEG) * 2 // 3]) + part())
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        wait_until(lambda: len(reader.frames) == 3)
    assert [frame.trusted for frame in reader.frames] == [True, False, True]


def test_the_h265_frames_after_a_lost_one_are_counted_as_damaged(tmp_path):
    clip = camera_clip(tmp_path / "in.hevc", [scene()] * 20, "libx265")
    with av.open(clip) as container:
        packets = [bytes(packet) for packet in container.demux() if packet.size]
    del packets[4]
    answer = b"HTTP/1.0 200 OK\r\n\r\n" + b"".join(packets)
    with tcp_server(lambda client, *_: client.sendall(answer)) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        reader.wait_until_down()
    assert [frame.trusted for frame in reader.frames[:15]] == [True] * 4 + [False] * 5 + [True] * 6


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ZeroDivisionError("division by zero"), "reading it raised ZeroDivisionError: division by zero"),
        (MemoryError(), "reading it raised MemoryError"),
        (ValueError("rtsp://admin:hunter2@gate/1"), "reading it raised ValueError"),
    ],
)
def test_an_unexpected_exception_restarts_that_camera(footage, short_waits, monkeypatch, error, reason):
    real = FrameReader.picture
    calls = itertools.count()

    def picture(*arguments):
        if next(calls) == 2:
            raise error
        return real(*arguments)

    monkeypatch.setattr(FrameReader, "picture", picture)
    with Reader(f"replay:{footage}") as reader:
        reader.wait_for_frames(5)
    assert reader.changes == [None, reason, None]


def test_a_digest_login_with_sha_256_is_named_as_a_cause():
    def serve(client, request, closing):
        while request:
            sequence = request.partition(b"CSeq:")[2].split()[0]
            challenge = b'WWW-Authenticate: Digest realm="cam", nonce="1", algorithm="SHA-256"'
            client.sendall(b"RTSP/1.0 401 Unauthorized\r\nCSeq: %s\r\n%s\r\n\r\n" % (sequence, challenge))
            request = client.recv(65536)

    with tcp_server(serve) as port, Reader(f"rtsp://admin:right@127.0.0.1:{port}/") as reader:
        assert "SHA-256" in reader.wait_until_down()
    assert reader.camera.state == "refused"


def test_a_flapping_camera_gives_zone_events_but_few_changes(spotter, short_waits, monkeypatch, tmp_path):
    monkeypatch.setattr(announcer, "_HOLD_SECONDS", 1.5)
    is_dead = threading.Event()
    log = tmp_path / "events.jsonl"

    def serve(client, request, closing):
        client.sendall(MULTIPART)
        for _ in range(0 if is_dead.is_set() else 4):
            client.sendall(part())
            closing.wait(0.04)

    def events():
        return [json.loads(line)["type"] for line in log.read_text().splitlines()]

    with tcp_server(serve) as port:
        pipeline = Pipeline({"url": f"http://127.0.0.1:{port}/", "name": "cam"}, **spotter, events=log)
        with Watch(pipeline) as watch:
            wait_until(lambda: watch.camera("cam")["outages"] >= 12 and events()[-1] == "enter")
            is_dead.set()
            wait_until(lambda: events()[-1] == "camera_down")
    assert [kind for kind in events() if kind.startswith("camera")] == ["camera_up", "camera_down"] * 3
