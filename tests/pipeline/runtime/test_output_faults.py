"""No output ends a run with cameras or blocks the next. Each counts what it loses, and recovers by itself."""

import collections
import contextlib
import errno
import gc
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest

from lookonce import InputError, Pipeline, RunError
from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.media.encoder import VideoEncoder
from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import Frame, Origin
from lookonce.runtime import run
from lookonce.runtime.base.health import Component
from lookonce.runtime.outputs import thread as output_thread
from lookonce.sinks.recording import camera, clips, segment
from lookonce.sinks.recording.naming import is_segment
from lookonce.sinks.recording.segment import Segment
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection
from support.command import command_line, lookonce
from support.processes import running
from support.receivers import visits
from support.rig import Watch, wait_until
from support.videos import decoded

NOISE = "lavfi:testsrc2=size=320x240:rate=20,realtime"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(camera, "_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(segment, "_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(output_thread, "_MAINTAIN_SECONDS", 0.1)
    monkeypatch.setattr(run, "_DISK_SECONDS", 0.1)


def health_of(pipeline, name):
    return next(report for report in pipeline.stats["health"] if report["name"].startswith(name))


def counted_frames(pipeline):
    """Return how many frames of a run's one camera were sent on their way to a result."""
    (counts,) = pipeline.stats["cameras"].values()
    return counts["inferred"] + counts["predicted"]


def lines_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.mark.parametrize(("record", "mode"), [("video", "annotated"), ("video", "copy"), ("one.mp4", "annotated")])
def test_recording_counts_each_frame_that_a_full_disk_costs_and_resumes(spotter, footage, disk, record, mode):
    disk.fill()
    source = {"url": f"replay:{footage}", "name": "gate"}
    pipeline = Pipeline(source, **spotter, record=disk.folder / record, record_mode=mode)
    with pytest.raises(RunError, match="No space left"), Watch(pipeline) as watch:
        wait_until(lambda: watch.results)
        for outage in (1, 2):  # the second comes in the middle of a file
            wait_until(lambda outage=outage: health_of(pipeline, "--record")["failures"] >= outage)
            wait_until(lambda: health_of(pipeline, "The disk")["state"] == "full")
            watch.wait_for("gate", 5)
            disk.free()
            wait_until(lambda: health_of(pipeline, "--record")["state"] == "ok")
            if outage == 1:
                disk.fill()
    videos = list(disk.folder.glob("**/*.mp4"))
    counts = pipeline.stats["cameras"]["gate"]
    assert len(videos) >= 2
    assert sum(len(decoded(path)) for path in videos) + counts["unrecorded"] == counts["captured"]


def test_a_segment_is_absent_or_playable_whichever_write_fails(footage, tmp_path, monkeypatch):
    reader, origin = FrameReader(1), Origin("gate", Path(), Path(), is_video=True)
    frames = [Frame(None, origin, n, reader.picture(f), n / 20, 1 / 20) for n, f in enumerate(decoded(footage)[:14])]
    real_write = os.write

    def record(folder, failing_write):
        writes = itertools.count()

        def write(descriptor, content):
            number = next(writes)
            if number > failing_write:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real_write(descriptor, content[: -(-len(content) // 2)] if number == failing_write else content)

        health = Component("output", "--record")
        video = Segment(folder, 0, 0, lambda container: VideoEncoder(container, frames[0], False), health, None)
        given = 0
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", write)
            try:
                for frame in frames:
                    video.log({"time": frame.time})
                    video.write_frame(frame, None)
                    given += 1
            except OSError:
                pass
            with contextlib.suppress(OSError):
                video.close()
        return video.path, given - health.lost["frames"], next(writes)

    _, kept, write_count = record(tmp_path / "whole", failing_write=10**9)
    assert kept == len(frames) and write_count > 10
    for failing_write in range(write_count):
        path, kept, _ = record(tmp_path / str(failing_write), failing_write)
        assert (len(decoded(path)) if path.exists() else 0) == kept, failing_write
        assert all("position" in line for line in lines_in(path.with_suffix(".jsonl")))


def test_a_failing_disk_leaves_no_frames_for_the_collector(spotter, footage, disk):
    disk.fill()
    pipeline = Pipeline(f"replay:{footage}", **spotter, record=disk.folder, clips=disk.folder, frames=30)
    gc.collect()
    gc.disable()
    try:
        with pytest.raises(RunError):
            collections.deque(pipeline, maxlen=0)
        kept = sum(type(each) is Segment for each in gc.get_objects())
    finally:
        gc.enable()
    assert kept <= 2  # which the recorder holds for their logs


def test_events_and_their_log_outlast_a_full_disk(spotter, disk, tmp_path):
    source = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": "gate"}
    paths = {"clips": disk.folder / "clips", "events": disk.folder / "events", "jsonl": disk.folder / "results"}
    disk.fill()
    pipeline = Pipeline(source, **spotter, **paths, queue=disk.folder / "queue", web=0)
    with pytest.raises(RunError), Watch(pipeline) as watch:
        wait_until(lambda: any(result.events for result in watch.results))
        wait_until(lambda: health_of(pipeline, "--clips")["lost"].get("snapshots"))
        metrics = urllib.request.urlopen(f"{pipeline.web_url}metrics").read().decode()
        disk.free()
        wait_until(lambda: lines_in(paths["events"]) and lines_in(paths["jsonl"]))
    assert 'lookonce_healthy{kind="output",name="--events"} 0.0' in metrics
    assert 'lookonce_lost_total{kind="output",name="--clips",what="snapshots"} 1.0' in metrics
    events = lines_in(paths["events"])
    assert [event["type"] for event in events] == ["camera_up", "enter", "leave"] and "clip" not in events[1]
    frames = [result for result in watch.results if not result.is_repeat]  # the last `leave` may come on a repeat
    assert len(lines_in(paths["jsonl"])) + health_of(pipeline, "--jsonl")["lost"]["results"] == len(frames)
    assert not list(paths["clips"].glob("*/*"))


def test_the_command_runs_on_a_full_disk_and_sums_up_its_losses(spotter, disk):
    disk.fill()
    outputs = {"record": disk.folder / "video", "clips": disk.folder / "clips", "stats": disk.folder / "stats"}
    done = lookonce("run", NOISE, **spotter, **outputs, jsonl="-", frames=15, status=1)
    assert len(done.stdout.splitlines()) == 15
    assert "\n--record of lavfi lost " in done.stderr and "\n--stats lost 1 report" in done.stderr


def test_folders_and_logs_that_are_removed_or_rotated_are_made_again(spotter, footage, tmp_path):
    out = tmp_path / "out"
    pipeline = Pipeline({"url": f"replay:{footage}", "name": "a"}, **spotter, record=out, jsonl=tmp_path / "log")
    with pytest.raises(RunError, match="removed while it was being written"), Watch(pipeline) as watch:
        wait_until(lambda: list(out.glob("a/*.jsonl")) and lines_in(tmp_path / "log"))
        shutil.rmtree(out)
        (tmp_path / "log").rename(tmp_path / "log.1")
        wait_until(lambda: list(out.glob("a/*.mp4")) and lines_in(tmp_path / "log"))
    assert decoded(next(out.glob("a/*.mp4")))
    assert len(lines_in(tmp_path / "log.1") + lines_in(tmp_path / "log")) == len(watch.results)


@pytest.mark.parametrize("left", [b"\0" * 5000, b'{"', b'\n{"\n', b"\0\0 3}\nWHOLE\n", b"WHOLE\n\0\0\0"])
def test_what_a_crash_left_of_its_logs_does_not_block_the_next_run(spotter, footage, tmp_path, left):
    (tmp_path / "events").write_bytes(left.replace(b"WHOLE", b'{"id": "1"}'))
    (tmp_path / "jsonl").write_bytes(left.replace(b"WHOLE", b'{"source": "1"}'))
    (tmp_path / "stats").write_bytes(b'{\n  "frames": 5,\n  "inferred": 5,\n  "dr')
    list(
        Pipeline(
            f"replay:{footage}", **spotter, frames=1, **{key: tmp_path / key for key in ("events", "jsonl", "stats")}
        )
    )
    assert (tmp_path / "jsonl").read_bytes().startswith(left.replace(b"WHOLE", b'{"source": "1"}'))
    assert json.loads((tmp_path / "jsonl").read_bytes().splitlines()[-1])["frame"] >= 0
    assert json.loads((tmp_path / "events").read_bytes().splitlines()[-1])["source"].startswith("replay")
    assert json.loads((tmp_path / "stats").read_bytes())["frames"] == 1


def test_a_file_of_another_kind_is_never_added_to(spotter, footage, tmp_path):
    (tmp_path / "notes").write_text('{"mine": 1}\n')
    with pytest.raises(InputError, match="give overwrite=True"):
        Pipeline(f"replay:{footage}", **spotter, jsonl=tmp_path / "notes")


def test_a_read_only_disk_does_not_block_the_start(spotter, footage, disk):
    subprocess.run(["mount", "-o", "remount,ro", disk.folder], check=True)
    pipeline = Pipeline(f"replay:{footage}", **spotter, record=disk.folder / "video")
    with pytest.raises(RunError, match="Read-only"), Watch(pipeline):
        wait_until(lambda: pipeline.stats.get("frames") and health_of(pipeline, "--record")["failures"])
        subprocess.run(["mount", "-o", "remount,rw", disk.folder], check=True)
        wait_until(lambda: list(disk.folder.glob("video/*/*.mp4")))


def test_a_pipe_that_nobody_reads_blocks_neither_the_start_nor_the_end(spotter, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(output_thread, "_STUCK_SECONDS", 0.1)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RunError, match="`jsonl` lost 5 results: it does not respond"):
        list(Pipeline(f"replay:{footage}", **spotter, jsonl=tmp_path / "pipe", frames=5))
    (tmp_path / "pipe").read_bytes()  # which lets the thread end
    wait_until(lambda: "lookonce-jsonl" not in [thread.name for thread in threading.enumerate()])


def test_a_reader_that_leaves_does_not_end_a_recording(spotter, tmp_path):
    command = command_line("run", NOISE, **spotter, jsonl="-", record=tmp_path, frames=20)
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        _, summary = process.communicate(timeout=120)
    assert "20 frames" in summary and "--jsonl lost 20 results" in summary


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(
    ("owner", "method"),
    [(PictureDetector, "prepare"), (OpenVinoEngine, "run"), (Selection, "__call__"), (SourceAnalyzer, "follow")],
)
def test_a_frame_that_a_stage_fails_on_is_counted_and_ends_nothing(
    spotter, footage, monkeypatch, owner, method, adaptive
):
    pipeline = Pipeline(f"replay:{footage}", **spotter, track=True, adaptive=adaptive)
    real, calls = getattr(owner, method), itertools.count()

    def fail_once(*arguments):
        if next(calls) == 0:
            raise InputError("planted")
        return real(*arguments)

    monkeypatch.setattr(owner, method, fail_once)
    with pytest.raises(RunError, match=r"Detection lost 1 result: .*planted"), Watch(pipeline) as watch:
        # Under --adaptive, a slow machine predicts any number of frames before the network gets one.
        wait_until(lambda: pipeline.health.shortfall())
        watch.wait_for(f"replay:{footage}", 5)
    assert len([result for result in watch.results if not result.is_repeat]) == counted_frames(pipeline) - 1


def test_an_input_error_in_a_running_stage_does_not_say_that_nothing_ran(spotter, clip, monkeypatch):
    def refuse(*_):
        raise InputError("planted")

    pipeline = Pipeline(clip, **spotter)
    monkeypatch.setattr(OpenVinoEngine, "run", refuse)
    with pytest.raises(RunError, match="planted"):
        list(pipeline)


def test_segments_and_clips_can_share_a_folder(spotter, tmp_path):
    source = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": "gate"}
    list(Pipeline(source, **spotter, record=tmp_path, clips=tmp_path, events=tmp_path / "e", frames=8))
    clip = tmp_path / lines_in(tmp_path / "e")[1]["clip"]
    (recording,) = set(tmp_path.glob("gate/*.mp4")) - {clip}
    assert lines_in(clip.with_suffix(".jsonl"))[0]["type"] == "enter"
    assert "detections" in lines_in(recording.with_suffix(".jsonl"))[0] and decoded(clip) and decoded(recording)


def test_every_event_has_its_whole_pre_roll_and_post_roll(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "_MAX_SECONDS", 12)
    video = visits(tmp_path / "hall.mp4", 3, *[0.6, 6.5] * 4, 0, 6)
    list(Pipeline(video, **spotter, clips=tmp_path, events=tmp_path / "e", pre_roll=2, post_roll=4))
    events = lines_in(tmp_path / "e")
    lengths = {name: decoded(tmp_path / name)[-1].time for name in {event["clip"] for event in events}}
    assert len(events) == 8 and len(lengths) > 2 and max(lengths.values()) <= 12.001
    assert all(1.999 <= event["position"] <= lengths[event["clip"]] - 3.999 for event in events)


def test_a_restart_after_sigkill_ends_the_open_visits_and_finds_no_orphans(spotter, tmp_path):
    source = f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}"
    outputs = {"events": tmp_path / "events", "clips": tmp_path / "clips"}
    with running(command_line("run", source, "--pre-roll", 0, **spotter, **outputs)) as process:
        wait_until(lambda: len(lines_in(outputs["events"])) == 2, 60)
        process.kill()
    _, enter = lines_in(outputs["events"])
    assert is_segment(tmp_path / "clips" / enter["clip"]) and decoded(tmp_path / "clips" / enter["clip"])
    for _ in range(2):
        list(Pipeline(source, **spotter, **outputs, frames=1))
    _, _, leave, *later = lines_in(outputs["events"])
    assert (leave["type"], leave["track"], leave["inside"]) == ("leave", enter["track"], 0)
    assert [event["type"] for event in later] == ["camera_up"] * 2


def test_outputs_and_settings_with_nothing_to_do_say_so(spotter, tmp_path, caplog):
    list(Pipeline(visits(tmp_path / "empty.mp4", 0.3), **spotter, events=tmp_path / "e", keep_days=3, pre_roll=1))
    assert (tmp_path / "e").read_bytes() == b""
    assert "`keep_days` has no effect" in caplog.text and "`pre_roll` has no effect" in caplog.text


@pytest.mark.parametrize("kind", ["video", "camera"])
def test_a_program_that_never_closes_its_pipeline_exits_cleanly(spotter, long_clip, tmp_path, kind):
    source = str(long_clip) if kind == "video" else NOISE
    program = f"""
from lookonce import Pipeline
from lookonce.analytics import stillness
stillness.SETTLE_SECONDS = 1e9  # an object that settles in a slow run would keep its visit open for the next
results = iter(Pipeline({source!r}, model={str(spotter["model"])!r}, precision="fp32", record="out.mp4", events="e"))
for _ in range(10):
    next(results)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(decoded(tmp_path / "out.mp4")) >= 10 and b"moov" in (tmp_path / "out.mp4").read_bytes()[-20000:]
    types = [event["type"] for event in lines_in(tmp_path / "e")]
    assert types.count("enter") == types.count("leave")
