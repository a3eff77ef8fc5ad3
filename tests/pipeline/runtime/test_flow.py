"""Order, back-pressure and every way that a run can end."""

import threading
import time

import pytest

from lookonce import Pipeline, RunError
from lookonce.media.encoder import VideoEncoder
from lookonce.media.frame_reader import FrameReader
from lookonce.runtime.base.channel import Aborted, Channel
from lookonce.runtime.base.threads import Stage, ThreadGroup
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.sinks.jsonl import JsonLines
from lookonce.sources.files.clock import FileClock
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection
from support.videos import assert_scene, decoded


def test_a_closed_channel_drains_and_an_aborted_one_does_not():
    channel = Channel(3)
    for item in "abc":
        channel.put(item)
    channel.close()
    assert channel.take(2) == ["a", "b"]
    channel.abort()
    with pytest.raises(Aborted):
        channel.take()


@pytest.mark.parametrize("batch", [1, 4])
def test_parallel_workers_keep_the_order(batch):
    threads = ThreadGroup()
    inbox = threads.channel(200)
    for number in range(200):
        inbox.put([number])
    inbox.close()

    def work(items):
        time.sleep(items[0][0] % 5 / 2000)
        for item in items:
            item.append(len(items))

    outbox = threads.start_step(Stage("work", threads=4), inbox, work, batch)
    assert list(outbox) == [[number, batch] for number in range(200)]
    threads.join()


@pytest.mark.parametrize(
    ("stage", "owner", "method"),
    [
        ("capture", FileClock, "time_of"),
        ("preprocess", PictureDetector, "prepare"),
        ("infer", OpenVinoEngine, "run"),
        ("nms", Selection, "__call__"),
        ("record", VideoEncoder, "write"),
        ("jsonl", JsonLines, "write"),
    ],
)
def test_an_error_with_full_queues_ends_the_run(spotter, long_clip, tmp_path, monkeypatch, stage, owner, method):
    pipeline = Pipeline(long_clip, **spotter, record=tmp_path / "out.mp4", jsonl=tmp_path / "out.jsonl")
    real, calls = getattr(owner, method), iter(range(10**9))

    def failing(*arguments):
        if next(calls) == 25:
            time.sleep(0.3)  # everything upstream fills up
            raise ZeroDivisionError("planted")
        return real(*arguments)

    monkeypatch.setattr(owner, method, failing)
    threads = set(threading.enumerate())
    with pytest.raises(RunError, match=rf"The {stage} stage failed on .*long\.mp4.*planted") as caught, pipeline:
        for _ in pipeline:
            time.sleep(0.005)  # and a slow reader fills the rest
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert set(threading.enumerate()) == threads
    assert decoded(tmp_path / "out.mp4")


def test_a_slow_reader_holds_the_decoder_back(spotter, long_clip, monkeypatch):
    real, read = FrameReader.picture, []
    monkeypatch.setattr(FrameReader, "picture", lambda *arguments: read.append(1) or real(*arguments))
    with Pipeline(long_clip, **spotter):
        time.sleep(0.5)
        assert 0 < len(read) < 100


@pytest.mark.parametrize("error", [None, KeyboardInterrupt, KeyError])
def test_leaving_early_finishes_the_outputs(spotter, long_clip, tmp_path, error):
    try:
        with Pipeline(long_clip, **spotter, record=tmp_path / "out.mp4", jsonl=tmp_path / "out.jsonl") as results:
            for result in results:
                if result.frame == 10:
                    if error:
                        raise error
                    break
    except BaseException as caught:
        assert type(caught) is error
    assert 10 < len(decoded(tmp_path / "out.mp4")) == len((tmp_path / "out.jsonl").read_text().splitlines()) < 200


def test_iterating_without_a_with_block_cleans_up_too(spotter, long_clip):
    results = iter(Pipeline(long_clip, **spotter))
    assert next(results).frame == 0
    results.close()


def test_many_sources_each_give_every_frame_in_order(spotter, clip, tmp_path):
    names = [str(tmp_path / f"{number}.mp4") for number in range(7)]
    for name in names:
        (tmp_path / name).symlink_to(clip)
    with Pipeline(names, **spotter, record=tmp_path / "out") as pipeline:
        results = list(pipeline)
    for name in names:
        assert [result.frame for result in results if result.source == name] == list(range(20))
    assert len({result.source for result in results[:70]}) > 1
    assert [len(decoded(path)) for path in (tmp_path / "out").iterdir()] == [20] * 7
    assert_scene(results[-1].detections, 320, 240)
    assert pipeline.stats["frames"] == 140


@pytest.mark.parametrize(("limit", "count"), [({"frames": 7}, 7), ({"duration": 1.25}, 13), ({"frames": 99}, 20)])
def test_limits(spotter, clip, limit, count):
    assert len(list(Pipeline(clip, **spotter, **limit))) == count


@pytest.mark.parametrize(
    ("stage", "owner", "method"), [("infer", OpenVinoEngine, "run"), ("record", VideoEncoder, "write")]
)
def test_the_slow_stage_is_named_and_the_recording_keeps_true_speed(
    spotter, clip, tmp_path, monkeypatch, stage, owner, method
):
    real = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: time.sleep(0.15) or real(*arguments))
    pipeline = Pipeline(clip, **spotter, record=tmp_path / "out.mp4")
    list(pipeline)
    assert pipeline.stats["bottleneck"] == stage
    assert [frame.time for frame in decoded(tmp_path / "out.mp4")] == pytest.approx([n / 10 for n in range(20)])


@pytest.fixture
def batching(monkeypatch):
    """The CPU's engine poses as a GPU's. Yields the sizes of its batches."""
    real, sizes = OpenVinoEngine.run, []
    monkeypatch.setattr(OpenVinoEngine, "max_batch", 8)
    monkeypatch.setattr(OpenVinoEngine, "run", lambda self, batch: sizes.append(len(batch)) or real(self, batch))
    return sizes


def test_frames_that_travel_in_groups_reach_every_output_in_order(spotter, clip, long_clip, batching, tmp_path):
    with Pipeline([clip, long_clip], **spotter, frames=53, record=tmp_path, jsonl=tmp_path / "log") as pipeline:
        results = [next(iter(pipeline))]  # a second loop goes on where the first one stopped
        results += pipeline
    for video, count in ((clip, 20), (long_clip, 53)):
        assert [result.frame for result in results if result.source == str(video)] == list(range(count))
        assert len(decoded(tmp_path / video.name)) == count
    assert len((tmp_path / "log").read_text().splitlines()) == 73 and 1 < max(batching) <= 8


def test_batches_form_across_cameras(spotter, footage, batching, slow_network):
    slow_network(0.2)
    cameras = [{"url": f"replay:{footage}", "name": str(number)} for number in range(6)]
    results = list(Pipeline(cameras, **spotter, frames=4, duration=20))
    assert len(results) == 24 and max(batching) > 2


def test_one_camera_cannot_fill_a_batch_with_ageing_frames():
    scheduler = FrameScheduler(batches=2, batch_size=8)
    scheduler.add("gate", None), scheduler.add("yard", None)
    taken = []
    for number in (1, 2, 3, 4):
        scheduler.replace("gate", number)
        taken.append(scheduler.take(0.01))
    scheduler.replace("yard", 9)
    assert [*taken, scheduler.take(0.01)] == [1, 2, None, None, 9]
    scheduler.release("gate")
    assert scheduler.take(0.01) == 4


@pytest.mark.parametrize("ending", [lambda channel: channel.put("urgent"), Channel.close, Channel.abort])
def test_offered_items_gather_until_something_more_urgent_happens(ending):
    channel = Channel(10)
    channel.put("earlier")
    channel.take()
    reader = threading.Thread(target=channel.gather, args=(600,), daemon=True)
    reader.start()
    channel.offer("light")
    reader.join(0.05)
    assert reader.is_alive()
    ending(channel)
    reader.join(30)
    assert not reader.is_alive()
