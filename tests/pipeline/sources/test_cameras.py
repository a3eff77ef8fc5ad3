"""Live sources, and what can befall them."""

import itertools
import json
import logging
import signal
import socket
import ssl
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError, Pipeline, RunError
from lookonce.media.frame_reader import FrameReader
from lookonce.sinks.jsonl import JsonLines
from lookonce.sources.cameras import camera as camera_module
from lookonce.sources.cameras.connection import timing, watchdog
from lookonce.sources.cameras.connection.timing import Backlog, LiveClock
from lookonce.sources.cameras.protocols import webcam as webcam_module
from support.command import command_line, lookonce
from support.rig import RATE, Watch, camera_clip, free_port, mjpeg_camera, wait_until
from support.videos import assert_scene, decoded, scene


@pytest.fixture(autouse=True)
def messages(caplog):
    caplog.set_level(logging.INFO, "lookonce.runtime.health")


def changes(caplog, name):
    """The states that were logged. A new reason for the same state is logged too, and is left out here."""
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


def test_a_file_behind_a_url_is_not_taken_for_a_camera(spotter, caplog):
    with mjpeg_camera() as (port, _), pytest.raises(RunError, match="No camera gave a picture"):
        list(Pipeline(f"http://127.0.0.1:{port}/still.jpg", **spotter, duration=0.7))
    assert "not a live stream" in caplog.text


def test_a_certificate_is_checked_unless_that_is_turned_off(spotter, certificate, monkeypatch, caplog):
    key, certificate = certificate
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with mjpeg_camera(tls=tls) as (port, _):
        url = f"https://127.0.0.1:{port}/video"
        with pytest.raises(RunError):
            list(Pipeline(url, **spotter, duration=1))
        assert "verify: false" in caplog.text
        assert len(list(Pipeline(url, **spotter, verify=False, frames=1, duration=20))) == 1
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(list(Pipeline(url, **spotter, frames=1, duration=20))) == 1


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
    results = list(Pipeline([*cameras, clip], **spotter, rate=8, duration=2.5))
    counts = Counter(result.source for result in results)
    for name, rate in (("slow", 2), ("usual", 8)):
        times = [result.time for result in results if result.source == name][1:]  # the first waits for the engine
        assert (len(times) - 1) / (times[-1] - times[0]) == pytest.approx(rate, rel=0.1)
    assert [result.frame for result in results if result.source == str(clip)] == list(range(20))
    labels = {name: {label for r in results if r.source == name for label in r.detections.labels} for name in counts}
    assert (labels["slow"], labels["deaf"], labels["usual"]) == ({"red"}, set(), {"red", "green"})


def test_a_camera_that_comes_and_goes_affects_no_other(spotter, new_server, footage, tmp_path, caplog):
    steady, shaky = new_server(), new_server()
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


def test_a_frozen_server_is_noticed_and_its_return_too(spotter, new_server, footage, monkeypatch):
    monkeypatch.setattr(watchdog, "FREEZE_SECONDS", 1.5)
    server = new_server()
    with Watch(Pipeline({"url": server.publish(footage), "name": "gate"}, **spotter)) as watch:
        watch.wait_for("gate", 3)
        server.freeze()
        frozen_at = time.time()
        wait_until(lambda: watch.camera("gate")["state"] == "down", seconds=4)
        assert not watch.of("gate", since=frozen_at + 1)  # such as the stale frame that a timeout shakes loose
        server.thaw()
        wait_until(lambda: watch.of("gate", since=frozen_at + 1), seconds=0.5 + 2)


def test_sigterm_ends_a_run_whose_servers_are_silent(spotter, new_server, footage, tmp_path):
    server, log = new_server(), tmp_path / "log.jsonl"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = (server.publish(footage), f"rtsp://127.0.0.1:{silent.getsockname()[1]}/cam")
        with subprocess.Popen(command_line("run", *urls, **spotter, record=tmp_path / "out", jsonl=log)) as run:
            try:
                wait_until(lambda: log.exists() and log.read_text().count("\n") > RATE, seconds=60)
                server.freeze()
                time.sleep(0.3)
                run.send_signal(signal.SIGTERM)
                assert run.wait(3) == 0
            finally:
                run.kill()
    (segment,) = tmp_path.glob("out/*/*.mp4")
    with av.open(segment) as recording:
        assert recording.streams.video[0].frames == len(decoded(segment)) > RATE


def test_retries_go_on_at_a_capped_pace_but_slowly_after_a_401(spotter, monkeypatch, caplog):
    real, tries = av.open, []
    monkeypatch.setattr(
        av, "open", lambda url, *rest, **more: tries.append((url, time.monotonic())) or real(url, *rest, **more)
    )
    monkeypatch.setitem(camera_module._PAUSES, "down", (0.02, 0.1))
    with mjpeg_camera(login="admin:right") as (port, refusals), pytest.raises(RunError):
        closed = f"rtsp://127.0.0.1:{free_port()}/cam"
        cameras = [
            {"url": closed, "name": "closed"},
            {"url": f"http://admin:wrong@127.0.0.1:{port}/", "name": "locked"},
        ]
        list(Pipeline(cameras, **spotter, duration=1.5))
    pauses = np.diff([when for url, when in tries if url == closed])
    assert len(pauses) > 8 and pauses[0] < pauses[-1] < 0.3
    assert len(refusals) == 2  # FFmpeg asks once without the password, and once with it
    assert (changes(caplog, "closed"), changes(caplog, "locked")) == (["down"], ["refused"])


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


@pytest.fixture
def webcam(monkeypatch, tmp_path):
    """A driver with MJPG at 30 FPS and YUYV at 10, behind a by-id link. lavfi makes its pictures."""
    real, opened = av.open, []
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


def test_bench_counts_cameras(spotter, footage, slow_network, tmp_path, monkeypatch):
    from lookonce.cli import capacity
    from lookonce.settings.schema import RunSettings

    monkeypatch.setattr(capacity, "_WARM_UP", 0.3)
    streams = Pipeline(footage, **spotter)._detector.engines.load((128, 128)).concurrency
    slow_network(streams / 24)  # room for two cameras at 10 a second, and not for three
    settings = RunSettings.combine({"sources": footage, **spotter, "rate": 10, "duration": 2, "record": tmp_path / "r"})
    found = capacity.find_capacity(settings, lambda count: None)
    assert [(trial.cameras, trial.keeps_up) for trial in found.trials] == [(1, True), (2, True), (3, False), (4, False)]
    assert found.cameras == 2 and found.trials[1].record_cores > 0
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_reports_each_camera(spotter, footage):
    stats = json.loads(lookonce("bench", f"replay:{footage}", **spotter, frames=5, json=True).stdout)
    assert stats["cameras"][f"replay:{footage}"]["inferred"] == stats["frames"] == 5


@given(st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.floats(0, 10)), min_size=2, max_size=30))
def test_a_cameras_time_only_goes_forward_and_never_leaps(packets):
    clock, arrivals = LiveClock(), itertools.accumulate(pause for _, pause in packets)
    times = [clock.time_of(stamp, arrival) for (stamp, _), arrival in zip(packets, arrivals, strict=True)]
    for step, (_, pause) in zip(np.diff(times), packets[1:], strict=True):
        assert 0 <= step <= pause + 1.002


def test_a_cameras_time_follows_its_timestamps_through_bursts_and_jumps():
    clock = LiveClock()
    stamps, arrivals = [None, 7, 7.1, 7.2, 9000, 9000.1, 3, 3.1], [0, 0.1, 0.1, 0.1, 0.2, 0.45, 0.55, 0.56]
    assert list(map(clock.time_of, stamps, arrivals)) == pytest.approx([n / 10 for n in range(8)])


def test_a_camera_that_overstates_its_rate_is_not_taken_to_be_behind():
    backlog = Backlog()
    for _ in range(1000):
        backlog.update(worked=0.01, waited=0.09, lasted=0.04)
    assert backlog.seconds == 0


def test_a_stream_that_describes_itself_only_in_its_packets(spotter, new_server, tmp_path):
    """Many cameras leave the H.264 parameters out of their RTSP description."""
    clip = camera_clip(tmp_path / "in.h264")
    server, done = new_server(), threading.Event()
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
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), is_keyframe
                packet.pts = packet.dts = number
                target.mux(packet)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(publish)
        try:
            settings = {"record": tmp_path / "out", "record_mode": "copy", "frames": 15, "duration": 10}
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
    assert len(list(Pipeline(url, **spotter, verify=False, frames=1, duration=10))) == 1
    with pytest.raises(RunError, match="No camera"):
        list(Pipeline(url, **spotter, duration=1.5))


def test_a_stalled_output_does_not_hold_the_cameras_up(spotter, footage, tmp_path, monkeypatch, caplog):
    flowing = threading.Event()
    monkeypatch.setattr(JsonLines, "write", lambda *_: flowing.wait(20))
    pipeline = Pipeline([f"replay:{footage}"] * 3, **spotter, jsonl=tmp_path / "log")
    with pytest.raises(RunError, match=r"--jsonl lost \d+ results"), Watch(pipeline) as watch:
        wait_until(lambda: len(watch.results) > 60, seconds=10)
        flowing.set()
    assert caplog.text.count("--jsonl is behind") == 1
