"""Live sources, and what can befall them."""

import itertools
import json
import logging
import signal
import socket
import ssl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from lookonce import Pipeline, RunError
from lookonce.media.frame_reader import FrameReader
from lookonce.sinks.jsonl import JsonLines
from lookonce.sources.cameras.connection import timing, watchdog
from lookonce.sources.cameras.stream import CameraStream
from support.command import command_line, lookonce_here
from support.processes import running
from support.rig import RATE, Reader, Watch, camera_clip, free_port, mjpeg_camera, tcp_server, wait_until
from support.videos import assert_scene, decoded, scene


@pytest.fixture(autouse=True)
def messages(caplog):
    caplog.set_level(logging.INFO, "lookonce.runtime.base.health")


def changes(caplog, name):
    """Return the states that were logged. A new reason for the same state is logged too, and is left out here."""
    states = [message.split()[2].rstrip(":") for message in caplog.messages if message.startswith(f"{name} is ")]
    return [state for state, _ in itertools.groupby(states)]


@pytest.mark.parametrize(
    ("codec", "transport", "b_frames"), [("libx264", "tcp", 0), ("libx264", "udp", 2), ("libx265", "tcp", 0)]
)
def test_rtsp(spotter, new_server, tmp_path, codec, transport, b_frames):
    url = new_server().publish(camera_clip(tmp_path / "in.mp4", codec=codec, b_frames=b_frames))
    results = list(Pipeline(url, **spotter, transport=transport, frames=20, duration=20))
    assert len(results) == 20 and results[0].source == url
    for result in results:
        assert_scene(result.detections, 320, 240)
    assert results[-1].time - results[8].time == pytest.approx((results[-1].frame - results[8].frame) / RATE, abs=0.02)
    assert 0 <= time.time() - results[-1].to_dict()["captured_at"] < 3


def test_http_mjpeg_has_its_true_times(spotter):
    with mjpeg_camera(rate=10) as (port, _):
        results = list(Pipeline(f"http://127.0.0.1:{port}/video", **spotter, frames=12, duration=20))
    assert_scene(results[-1].detections, 320, 240)
    assert np.median(np.diff([result.time for result in results])) == pytest.approx(0.1, abs=0.02)


def test_a_file_behind_a_url_is_not_taken_for_a_camera():
    with mjpeg_camera() as (port, _), Reader(f"http://127.0.0.1:{port}/still.jpg") as reader:
        assert "not a live stream" in reader.wait_until_down()
    assert reader.frames == []


def test_a_timed_run_in_which_no_camera_gave_a_picture_fails(spotter):
    with mjpeg_camera() as (port, _), pytest.raises(RunError, match="No camera gave a picture"):
        list(Pipeline(f"http://127.0.0.1:{port}/still.jpg", **spotter, duration=0.2))


def test_a_certificate_is_checked_unless_that_is_turned_off(certificate, monkeypatch):
    key, signed = certificate
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(signed, key)
    with mjpeg_camera(tls=tls) as (port, _):
        url = f"https://127.0.0.1:{port}/video"
        with Reader(url) as checking:
            assert "verify: false" in checking.wait_until_down()
        assert checking.frames == []
        with Reader(url, verify=False) as careless:
            careless.wait_for_frames(1)
        monkeypatch.setenv("SSL_CERT_FILE", str(signed))
        with Reader(url) as trusting:
            trusting.wait_for_frames(1)


def test_a_slow_model_gets_fresh_frames_and_cameras_take_turns(spotter, footage, slow_network):
    slow_network(0.25)
    pipeline = Pipeline([{"url": f"replay:{footage}", "name": name} for name in "abc"], **spotter, duration=4)
    seen = [(result.source, time.time() - result.captured_at) for result in pipeline]
    shares = Counter(name for name, _ in seen).values()
    assert len(shares) == 3 and max(shares) - min(shares) <= 2
    assert np.median([age for _, age in seen[-6:]]) < 2 * 0.25 + 0.1  # a queue would be seconds long by now
    captured = sum(camera["captured"] for camera in pipeline.stats["cameras"].values())
    assert pipeline.stats["dropped"] == captured - len(seen) > 0


def test_a_slow_loop_gets_fresh_frames_too(spotter, footage):
    ages = []
    for result in Pipeline(f"replay:{footage}", **spotter, frames=10):
        ages.append(time.time() - result.captured_at)
        time.sleep(0.2)
    assert ages[-1] < 0.2 * 4


def test_a_decoder_that_cannot_keep_up_skips_ahead(spotter, new_server, footage, monkeypatch):
    monkeypatch.setattr(timing, "_MAX_BACKLOG", 0.5)
    monkeypatch.setattr(timing, "_MAX_BACKLOG_WHILE_GAINING", 0.5)
    real = FrameReader.picture
    monkeypatch.setattr(FrameReader, "picture", lambda *arguments: time.sleep(4 / RATE) or real(*arguments))
    pipeline = Pipeline(new_server().publish(footage), **spotter, duration=3.5)
    behind = [time.time() - result.time for result in pipeline]
    assert max(behind) - behind[0] < 1.1  # it would reach 2
    assert next(iter(pipeline.stats["cameras"].values()))["undecoded"] > RATE


def test_each_camera_has_its_own_rate_classes_and_thresholds(spotter, footage, clip):
    url = f"replay:{footage}"
    cameras = [
        {"url": url, "name": "slow", "rate": 2, "classes": "red"},
        {"url": url, "name": "deaf", "conf": 1},
        {"url": url, "name": "usual"},
    ]
    rates = {"slow": 2, "usual": 8}

    def rate_of(results):
        return (len(results) - 1) / (results[-1].time - results[0].time)

    def has_reached_its_rate(name):
        """Look at the last second and a half, since a busy machine may hold a camera back for a while."""
        count = round(1.5 * rates[name]) + 1
        latest = watch.of(name)[1:][-count:]  # the first waits for the engine
        return len(latest) == count and rate_of(latest) == pytest.approx(rates[name], rel=0.1)

    with Watch(Pipeline([*cameras, clip], **spotter, rate=8)) as watch:
        wait_until(lambda: all(map(has_reached_its_rate, rates)) and len(watch.of(str(clip))) == 20)
    for name, rate in rates.items():
        assert rate_of(watch.of(name)[1:]) <= 1.1 * rate
    assert [result.frame for result in watch.of(str(clip))] == list(range(20))
    for name, labels in {"slow": {"red"}, "deaf": set(), "usual": {"red", "green"}}.items():
        assert watch.of(name)
        assert {label for result in watch.of(name) for label in result.detections.labels} == labels


def test_a_camera_that_comes_and_goes_affects_no_other(spotter, new_server, footage, tmp_path, caplog):
    steady = new_server()
    shaky = new_server()
    shaky.close()
    cameras = [{"url": steady.publish(footage), "name": "steady"}, {"url": shaky.url(), "name": "shaky"}]
    with Watch(Pipeline(cameras, **spotter)) as watch:
        watch.wait_for("steady", RATE)
        assert not watch.of("shaky")
        shaky.start()
        shaky.publish(footage)
        watch.wait_for("shaky", 5)
        shaky.unpublish()
        wait_until(lambda: watch.camera("shaky")["state"] == "down")
        watch.wait_for("steady", RATE)
        shaky.publish(camera_clip(tmp_path / "larger.mp4", [scene(640, 480)] * RATE))
        assert_scene(watch.wait_for("shaky", 3)[-1].detections, 640, 480)
    assert changes(caplog, "shaky") == ["down", "up", "down", "up"]
    assert np.diff([result.arrived for result in watch.of("steady")]).max() < 0.7
    assert all(len(result.detections) for result in watch.results)  # no stand-in frames
    assert np.diff([result.time for result in watch.of("shaky")]).min() > 0


def test_a_frozen_server_is_noticed_and_its_return_too(new_server, footage, short_waits, monkeypatch):
    monkeypatch.setattr(watchdog, "FREEZE_SECONDS", 1.5)
    server = new_server()
    with Reader(server.publish(footage)) as reader:
        reader.wait_for_frames(5)
        server.freeze()
        frozen_at = time.time()
        wait_until(lambda: reader.camera.state == "down", seconds=4)
        # There is no stale frame, such as a timeout shakes loose from FFmpeg's parser.
        assert reader.frames[-1].captured_at < frozen_at + 1
        server.thaw()
        wait_until(lambda: reader.frames[-1].captured_at > frozen_at + 1, seconds=0.5 + 2)


def test_sigterm_ends_a_run_whose_servers_are_silent(spotter, new_server, footage, tmp_path):
    Pipeline("lavfi:testsrc2", **spotter).close()  # the command then finds the engine in the cache
    server = new_server()
    log = tmp_path / "log.jsonl"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = (server.publish(footage), f"rtsp://127.0.0.1:{silent.getsockname()[1]}/cam")
        with running(command_line("run", *urls, **spotter, record=tmp_path / "out", jsonl=log)) as run:
            wait_until(lambda: log.exists() and log.read_text().count("\n") > RATE, seconds=60)
            server.freeze()
            time.sleep(0.3)
            run.send_signal(signal.SIGTERM)
            assert run.wait(3) == 0
    (segment,) = tmp_path.glob("out/*/*.mp4")
    with av.open(segment) as recording:
        assert recording.streams.video[0].frames == len(decoded(segment)) > RATE


def test_retries_go_on_at_a_capped_pace_but_slowly_after_a_401(monkeypatch, caplog):
    pauses = {"closed": [], "locked": []}
    real_wait = CameraStream._wait_for_the_next_try

    def note_the_pause(stream, while_waiting):
        """Skip the first seven pauses, and sit the next one out."""
        pauses[stream.health.name].append(stream._pause)
        while len(pauses[stream.health.name]) > 7 and not stream._stopping.is_set():
            real_wait(stream, while_waiting)

    monkeypatch.setattr(CameraStream, "_wait_for_the_next_try", note_the_pause)
    with (
        mjpeg_camera(login="admin:right") as (port, refusals),
        Reader(f"rtsp://127.0.0.1:{free_port()}/cam", name="closed"),
        Reader(f"http://admin:wrong@127.0.0.1:{port}/", name="locked"),
    ):
        wait_until(lambda: all(len(own) == 8 for own in pauses.values()))
    assert pauses["closed"] == [0.25, 0.5, 1, 1, 1, 1, 1, 1]
    assert pauses["locked"] == [30, 60, 120, 240, 480, 600, 600, 600]
    assert len(refusals) == 2 * 8  # FFmpeg asks once without the password, and once with it
    assert changes(caplog, "closed") == ["down"]
    assert changes(caplog, "locked") == ["refused"]


def test_a_camera_that_was_refused_is_left_in_peace_while_another_is_tried_again(short_waits):
    tries = []
    with (
        mjpeg_camera(login="admin:right") as (locked_port, refusals),
        tcp_server(lambda *_: tries.append(None)) as port,
        Reader(f"http://admin:wrong@127.0.0.1:{locked_port}/") as locked,
    ):
        locked.wait_until_down()
        with Reader(f"rtsp://127.0.0.1:{port}/cam"):
            wait_until(lambda: len(tries) > 8)
    assert len(refusals) == 2


def test_nothing_is_detected_in_the_frames_after_a_damaged_keyframe(spotter, new_server, tmp_path):
    noise = np.random.default_rng(0).integers(0, 30, (240, 320, 1), np.uint8)
    clean = camera_clip(tmp_path / "clean.mp4", [np.maximum(scene(), 30) - noise] * 2 * RATE)
    content = bytearray(clean.read_bytes())
    with av.open(clean) as container:
        keyframe = [packet for packet in container.demux() if packet.is_keyframe][2]
    content[keyframe.pos + 200 : keyframe.pos + keyframe.size] = b"\xff" * (keyframe.size - 200)
    (tmp_path / "damaged.mp4").write_bytes(content)
    with Watch(Pipeline({"url": new_server().publish(tmp_path / "damaged.mp4"), "name": "a"}, **spotter)) as watch:
        wait_until(lambda: watch.camera("a")["damaged"] >= 10)
        watch.wait_for("a", 3)
    reference = decoded(clean)[0].to_ndarray(format="bgr24").astype(int)
    assert max(np.abs(result.image - reference).mean() for result in watch.results) < 3


def test_the_command_line_reports_each_camera(spotter, footage):
    stats = json.loads(lookonce_here("bench", f"replay:{footage}", **spotter, frames=5, json=True).stdout)
    assert stats["cameras"][f"replay:{footage}"]["inferred"] == stats["frames"] == 5


def test_a_stream_that_describes_itself_only_in_its_packets(spotter, new_server, tmp_path):
    """Many cameras leave the H.264 parameters out of their RTSP description."""
    clip = camera_clip(tmp_path / "in.h264")
    server = new_server()
    done = threading.Event()
    with av.open(clip) as source:
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]

    def publish():
        with av.open(server.url(), "w", "rtsp", options={"rtsp_transport": "tcp"}) as target:
            stream = target.add_mux_stream("h264", RATE, width=320, height=240)
            target.start_encoding()
            for number, (content, is_keyframe) in enumerate(itertools.cycle(packets)):
                if done.wait(1 / RATE):
                    return
                packet = av.Packet(content)
                packet.stream = stream
                packet.time_base = Fraction(1, RATE)
                packet.is_keyframe = is_keyframe
                packet.pts = number
                packet.dts = number
                target.mux(packet)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(publish)
        try:
            settings = {"record": tmp_path / "out", "record_mode": "copy", "frames": 15, "duration": 20}
            results = list(Pipeline(server.url(), **spotter, **settings))
        finally:
            done.set()
    assert_scene(results[-1].detections, 320, 240)
    assert len(decoded(next(tmp_path.glob("out/*/*.mp4")))) >= 15


def test_an_rtsps_certificate_is_checked_too(spotter, new_server, footage, certificate):
    key, signed = certificate
    port = free_port()
    secure = {"RTSPENCRYPTION": "optional", "RTSPSADDRESS": f"127.0.0.1:{port}", "RTSPTRANSPORTS": "tcp"}
    new_server(settings={**secure, "RTSPSERVERKEY": str(key), "RTSPSERVERCERT": str(signed)}).publish(footage)
    url = f"rtsps://127.0.0.1:{port}/cam"
    assert len(list(Pipeline(url, **spotter, verify=False, frames=1, duration=20))) == 1
    with Reader(url) as checking:
        assert "verify: false" in checking.wait_until_down()
    assert checking.frames == []


def test_a_stalled_output_does_not_hold_the_cameras_up(spotter, footage, tmp_path, monkeypatch, caplog):
    flowing = threading.Event()
    monkeypatch.setattr(JsonLines, "write", lambda *_: flowing.wait(20))
    pipeline = Pipeline([f"replay:{footage}"] * 3, **spotter, jsonl=tmp_path / "log")
    with pytest.raises(RunError, match=r"`jsonl` lost \d+ results"), Watch(pipeline) as watch:
        wait_until(lambda: len(watch.results) > 60)
        flowing.set()
    assert caplog.text.count("`jsonl` is behind") == 1
