"""Segments: what is in them, what they survive, and when they are deleted."""

import json
import re
import resource
import subprocess
import time

import av
import numpy as np
import pytest

from lookonce import InputError, Pipeline, RunError
from lookonce.media.drawing import class_colour
from lookonce.media.frame_reader import FrameReader
from lookonce.sinks.recording import camera as camera_recording
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from support.browser import played
from support.command import command_line
from support.processes import running
from support.rig import RATE, Watch, camera_clip, mjpeg_camera, wait_until
from support.videos import decoded, scene


def lines_of(path):
    return [json.loads(line) for line in path.with_suffix(".jsonl").read_text().splitlines()]


def has_boxes(frame):
    return (np.abs(frame.to_ndarray(format="rgb24").astype(int) - class_colour(1)).sum(axis=2) < 40).sum() > 50


def test_segments_have_every_frame_at_true_speed_however_slow_detection_is(spotter, footage, slow_network, tmp_path):
    slow_network(0.5)
    cameras = [{"url": f"replay:{footage}", "name": "front door"}]
    pipeline = Pipeline(cameras, **spotter, record=tmp_path, segment=1, duration=3.4)
    results = list(pipeline)
    files = sorted((tmp_path / "front door").glob("*.mp4"))
    assert all(re.fullmatch(r"front door_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d[+-]\d{4}(_2)?", f.stem) for f in files)
    videos = [decoded(path) for path in files]
    assert pipeline.stats["cameras"]["front door"]["captured"] - sum(map(len, videos)) in (0, 1)
    for video in videos[:3]:
        assert [frame.time for frame in video] == pytest.approx([n / RATE for n in range(RATE)], abs=0.002)
    assert not has_boxes(videos[0][0]) and all(map(has_boxes, videos[2]))
    logged = [line for path in files for line in lines_of(path)]
    assert [line["frame"] for line in logged] == [result.frame for result in results]
    assert all(line["position"] == pytest.approx(line["frame"] % RATE / RATE, abs=0.002) for line in logged)


def test_a_frame_carries_its_own_boxes_when_detection_keeps_up(spotter, tmp_path):
    blank = np.full_like(scene(), 110)
    clip = camera_clip(tmp_path / "in.mp4", ([blank] * 5 + [scene()] * 5) * 2)
    results = list(Pipeline(f"replay:{clip}", **spotter, record=tmp_path / "out.mp4", frames=20))
    frames = decoded(tmp_path / "out.mp4")
    assert [has_boxes(frames[result.frame]) for result in results] == [result.frame % 10 >= 5 for result in results]


@pytest.mark.parametrize(
    ("codec", "b_frames", "sound"), [("libx264", 0, "aac"), ("libx264", 2, None), ("libx265", 0, "pcm_mulaw")]
)
def test_a_copy_has_the_cameras_own_pictures_and_its_sound(spotter, new_server, tmp_path, codec, b_frames, sound):
    moving = [np.roll(scene(), 4 * step, axis=1) for step in range(3 * RATE)]
    clip = camera_clip(tmp_path / "in.mov", moving, codec, b_frames=b_frames, sound=sound)
    camera = {"url": new_server().publish(clip), "name": "gate"}
    results = list(Pipeline(camera, **spotter, record=tmp_path, record_mode="copy", segment=1, frames=80, duration=20))
    originals = {frame.to_ndarray().tobytes(): number for number, frame in enumerate(decoded(clip))}
    files = sorted((tmp_path / "gate").glob("*.mp4"))
    numbers = [originals[frame.to_ndarray().tobytes()] for path in files for frame in decoded(path)]
    assert len(files) >= 3 and set(np.diff(numbers[:-2]) % len(moving)) == {1}
    assert sum(len(lines_of(path)) for path in files) == len(results)
    by_time = {round(frame.time, 2): frame for frame in decoded(files[1])}
    for line in lines_of(files[1])[:10]:
        picture = next(result.image for result in results if result.frame == line["frame"])
        assert np.abs(by_time[round(line["position"], 2)].to_ndarray(format="bgr24").astype(int) - picture).mean() < 2.5
    if sound:
        peaks = [np.abs(f.to_ndarray()).max() for path in files for f in av.open(path).decode(audio=0)]
        assert 0.4 < max(peaks) < 0.8


def test_mjpeg_is_copied_and_raw_video_is_annotated_instead(spotter, tmp_path, caplog):
    with mjpeg_camera() as (port, _):
        raw = {"url": "lavfi:testsrc2=size=320x240:rate=10,realtime", "name": "raw"}
        cameras = [{"url": f"http://127.0.0.1:{port}/", "name": "jpeg"}, raw]
        list(Pipeline(cameras, **spotter, record=tmp_path, record_mode="copy", frames=8, duration=20))
    for name, codec in (("jpeg", "mjpeg"), ("raw", "h264")):
        (path,) = (tmp_path / name).glob("*.mp4")
        assert av.open(path).streams.video[0].codec.name == codec and len(decoded(path)) >= 8
    assert "raw sends neither" in caplog.text


@pytest.mark.parametrize("mode", ["annotated", "copy"])
def test_a_change_of_size_starts_a_segment(spotter, tmp_path, mode):
    parts = [camera_clip(tmp_path / f"{w}.h264", [scene(w, 240)] * 10).read_bytes() for w in (320, 480)]
    (tmp_path / "in.h264").write_bytes(b"".join(parts))
    with av.open(tmp_path / "in.h264") as raw, av.open(tmp_path / "in.ts", "w") as stream:
        video = stream.add_stream_from_template(raw.streams.video[0])
        for number, packet in enumerate(packet for packet in raw.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = video, *[round(number / RATE / packet.time_base)] * 2
            stream.mux(packet)
    camera = {"url": f"replay:{tmp_path}/in.ts", "name": "a"}

    def is_logged(width):
        return any(f'"width": {width}' in log.read_text() for log in tmp_path.glob("a/*.jsonl"))

    with Watch(Pipeline(camera, **spotter, record=tmp_path, record_mode=mode)):
        wait_until(lambda: is_logged(320) and is_logged(480))  # a slow machine may have no result in the first round
    files = sorted((tmp_path / "a").glob("*.mp4"))
    widths = [{frame.width for frame in decoded(path)} for path in files]
    assert len(files) >= 2 and widths == ([{320}, {480}] * len(files))[: len(files)]
    assert all({line["width"] for line in lines_of(path)} <= own for path, own in zip(files, widths, strict=True))


@pytest.mark.parametrize("mode", ["annotated", "copy"])
def test_after_sigkill_every_segment_plays(spotter, new_server, footage, tmp_path, program, mode):
    url, log = new_server().publish(footage), tmp_path / "log.jsonl"
    command = command_line("run", url, "--record-mode", mode, **spotter, record=tmp_path / "out", segment=1, jsonl=log)
    with running(command) as run:
        wait_until(lambda: len(list(tmp_path.glob("out/*/*.mp4"))) == 2, seconds=60)
        time.sleep(0.4)
        run.kill()
    files = sorted(tmp_path.glob("out/*/*.mp4"))
    captured = json.loads(log.read_text().splitlines()[-1])["frame"] + 1
    assert all(map(decoded, files)) and sum(len(decoded(path)) for path in files) >= captured - RATE
    assert played(files[1], program) == "320 true"


def test_a_full_disk_is_reported_once_and_detection_goes_on(spotter, tmp_path):
    source = "lavfi:testsrc2=size=320x240:rate=20,realtime"
    Pipeline(source, **spotter)  # the engine must be cached before files are limited
    done = subprocess.run(
        command_line("run", source, **spotter, record=tmp_path, jsonl="-", frames=50, duration=20),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000)),
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 50)
    assert done.stderr.count("Error:") == 1 and "is failing: File too large" in done.stderr
    with av.open(next(tmp_path.glob("*/*.mp4"))) as recording:
        assert len([frame for frame, _ in zip(recording.decode(video=0), range(5), strict=False)]) == 5


def test_recording_resumes_when_there_is_room_again(spotter, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_recording, "_RETRY_SECONDS", 0.2)
    pipeline = Pipeline({"url": f"replay:{footage}", "name": "a"}, **spotter, record=tmp_path)
    (tmp_path / "a").touch()  # in the folder's way
    with pytest.raises(RunError, match=r"`record` of a lost \d+ frames"), Watch(pipeline) as watch:
        wait_until(lambda: watch.camera("a")["unrecorded"] > 5)
        (tmp_path / "a").unlink()
        wait_until(lambda: list(tmp_path.glob("a/*.mp4")))
    assert decoded(next(tmp_path.glob("a/*.mp4")))


def test_settings_that_would_do_nothing_are_refused(spotter, footage, clip, tmp_path):
    camera = f"replay:{footage}"
    for sources, settings, message in [
        (camera, {"record": tmp_path / "a.mp4", "record_mode": "copy"}, "`record_mode` is for cameras"),
        (clip, {"record": tmp_path, "keep_days": 3}, "`keep_days` is for cameras"),
        ([camera, camera], {"record": tmp_path / "a.mp4"}, "Give a folder"),
        (camera, {"record": footage, "overwrite": True}, "is an input"),
        (camera, {"record": footage / "inside"}, "cannot be written"),
        ([{"url": camera, "name": name} for name in ("Gate", "gate")], {}, "Two cameras are named"),
        ({"url": camera, "name": "two\nlines"}, {}, "`name` of source 1 should be"),
        ([camera] * 257, {}, "the limit"),
    ]:
        with pytest.raises(InputError, match=message):
            Pipeline(sources, **spotter, **settings)


@pytest.mark.parametrize(("owner", "method"), [(OpenVinoBackend, "load"), (FrameReader, "picture")])
def test_neither_an_engine_build_nor_a_hiccup_costs_a_frame(spotter, tmp_path, monkeypatch, owner, method):
    tall = camera_clip(tmp_path / "tall.mp4", [scene(120, 320)] * 2 * RATE)  # which needs an engine of its own
    pipeline = Pipeline(f"replay:{tall}", **spotter, resize="fit", record=tmp_path / "out.mp4", frames=40)
    real, pauses = getattr(owner, method), iter([1.3])
    monkeypatch.setattr(owner, method, lambda *arguments: time.sleep(next(pauses, 0)) or real(*arguments))
    results = list(pipeline)
    assert np.diff([frame.time for frame in decoded(tmp_path / "out.mp4")]).max() < 1.5 / RATE
    assert results[-1].time > 1.8 and next(pauses, None) is None
