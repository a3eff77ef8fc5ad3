"""Recordings and logs: what is in them, and what they survive."""

import itertools
import json
import resource
import shutil
import signal
import subprocess
import time

import av
import numpy as np
import pytest

from lookonce import InputError, Pipeline
from lookonce.media.encoder import VideoEncoder
from support.browser import played
from support.command import command_line
from support.processes import running
from support.rig import wait_until
from support.videos import decoded, scene, write_video


def loudness_over_time(path):
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
        return container.streams.audio[0].codec.canonical_name, [(f.time, np.abs(f.to_ndarray()).max()) for f in frames]


@pytest.mark.parametrize(
    ("name", "codec", "recorded_as"),
    [
        ("in.mp4", "aac", "aac"),
        ("in.mkv", "libopus", "opus"),
        ("in.mkv", "libmp3lame", "mp3"),
        ("in.ts", "aac", "aac"),
        ("in.mov", "pcm_s16le", "aac"),
        ("in.mkv", "ac3", "aac"),
    ],
)
def test_sound_is_kept_in_step(spotter, tmp_path, name, codec, recorded_as):
    source = write_video(tmp_path / name, [scene()] * 30, sound=codec)
    list(Pipeline(source, **spotter, record=tmp_path / "out.mp4"))
    found_codec, loudness = loudness_over_time(tmp_path / "out.mp4")
    beep = np.array([time for time, level in loudness if level > 0.2]) - decoded(tmp_path / "out.mp4")[0].time
    assert found_codec == recorded_as
    assert (beep[0], beep[-1]) == pytest.approx((1, 3), abs=0.05)


def test_a_finished_recording_is_an_ordinary_file_of_the_right_length(spotter, clip, tmp_path):
    for name in ("out.mp4", "out.mkv"):
        list(Pipeline(clip, **spotter, record=tmp_path / name))
        with av.open(tmp_path / name) as recording:
            assert (recording.streams.video[0].codec.name, recording.duration) == ("h264", 2_000_000)
    with av.open(tmp_path / "out.mp4") as recording:
        assert recording.streams.video[0].frames == 20


def test_the_recording_plays_in_a_browser(spotter, tmp_path, program):
    source = write_video(tmp_path / "in.mkv", [scene(321, 241)] * 10, codec="ffv1", pix_fmt="yuv444p10le", sound="flac")
    list(Pipeline(source, **spotter, record=tmp_path / "out.mp4"))
    assert played(tmp_path / "out.mp4", program) == "322 true"


def test_nothing_is_overwritten_unless_asked(spotter, clip, tmp_path):
    source, old = shutil.copy(clip, tmp_path / "in.mp4"), shutil.copy(clip, tmp_path / "old.mp4")
    (tmp_path / "link.mp4").symlink_to(source)
    refusals = [
        ({"record": old}, "give overwrite=True"),
        ({"jsonl": old}, "give overwrite=True"),
        ({"stats": old}, "give overwrite=True"),
        ({"record": source, "overwrite": True}, "is an input"),
        ({"record": tmp_path, "overwrite": True}, "is an input"),
        ({"jsonl": tmp_path / "link.mp4", "overwrite": True}, "is an input"),
        ({"jsonl": spotter["model"].with_suffix(".cfg"), "overwrite": True}, "is an input"),
        ({"jsonl": tmp_path / "new.mp4", "record": tmp_path / "new.mp4"}, "two outputs"),
        ({"record": tmp_path / "new.avi"}, r"Use \.mp4"),
        ({"record": source / "new.mp4"}, "cannot be written"),
    ]
    for settings, message in refusals:
        with pytest.raises(InputError, match=message):
            Pipeline(source, **spotter, **settings)
    assert source.read_bytes() == old.read_bytes() == clip.read_bytes()
    list(Pipeline(source, **spotter, record=old, overwrite=True, frames=5))
    assert len(decoded(old)) == 5


def test_sources_with_one_name_get_a_file_each(spotter, clip, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copy(clip, tmp_path / folder)
    list(Pipeline(tmp_path / "?" / "clip.mp4", **spotter, record=tmp_path / "out"))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["clip-2.mp4", "clip.mp4"]


@pytest.fixture
def recording_run(spotter, long_clip, tmp_path):
    """A run that has been recording for a while."""
    log = tmp_path / "out.jsonl"
    command = command_line("run", long_clip, **spotter, record=tmp_path / "out.mp4", jsonl=log)
    with running(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: process.poll() is not None or (log.exists() and log.read_text().count("\n") >= 100), 120)
        assert process.poll() is None
        yield process


def test_sigkill_loses_at_most_a_second(recording_run, tmp_path):
    recording_run.kill()
    recording_run.wait()
    logged = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert decoded(tmp_path / "out.mp4")[-1].time >= logged[-1]["time"] - 1.001


def test_the_log_never_runs_ahead_of_a_slow_recording(spotter, clip, tmp_path, monkeypatch):
    log = tmp_path / "out.jsonl"
    write = VideoEncoder.write
    lines_before_each_frame = []

    def write_slowly(*arguments):
        time.sleep(0.02)
        lines_before_each_frame.append(log.read_text().count("\n") if log.exists() else 0)
        write(*arguments)

    monkeypatch.setattr(VideoEncoder, "write", write_slowly)
    list(Pipeline(clip, **spotter, record=tmp_path / "out.mp4", jsonl=log))
    assert len(lines_before_each_frame) == log.read_text().count("\n") == 20
    assert all(lines <= recorded for recorded, lines in enumerate(lines_before_each_frame))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_and_finishes_the_files(recording_run, tmp_path, number):
    recording_run.send_signal(number)
    assert "FPS" in recording_run.communicate()[1]
    assert recording_run.returncode == 0
    with av.open(tmp_path / "out.mp4") as recording:
        assert recording.streams.video[0].frames == len((tmp_path / "out.jsonl").read_text().splitlines()) < 30000


def test_a_full_disk_is_reported_and_detection_goes_on(spotter, long_clip, tmp_path):
    Pipeline(long_clip, **spotter)  # the engine must be cached before files are limited
    done = subprocess.run(
        command_line("run", long_clip, **spotter, record=tmp_path / "out.mp4", jsonl="-", frames=1000),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 1000)
    assert done.stderr.count("Error:") == 1 and "--record is failing: File too large" in done.stderr
    with av.open(tmp_path / "out.mp4") as recording:
        assert len(list(itertools.islice(recording.decode(video=0), 20))) == 20


def test_a_log_on_a_full_disk_is_reported(spotter, clip):
    done = subprocess.run(command_line("run", clip, **spotter, jsonl="/dev/full"), capture_output=True, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr and "20 frames" in done.stderr
