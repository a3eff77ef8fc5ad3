"""A program's own frames as the source of a `Pipeline`."""

import asyncio
import itertools
import json
import queue
import threading

import cv2
import numpy as np
import pytest

from lookonce import InputError, Pipeline, RunError
from support.videos import assert_scene, decoded, scene, walking_patch, write_video

AREAS = {"lines": ["0.5,0,0.5,1"], "zones": ["0.5,0,1,0,1,1,0.5,1"]}


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the waits that only a blocked iterable runs into."""
    monkeypatch.setattr("lookonce.sources.own.sorting._FIRST_ITEM_SECONDS", 0.01)
    monkeypatch.setattr("lookonce.sources.own.frames._STALL_SECONDS", 0.01)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Keeps a loaded machine from being taken for a blocked iterable."""
    monkeypatch.setattr("lookonce.sources.own.sorting._FIRST_ITEM_SECONDS", 60)
    monkeypatch.setattr("lookonce.sources.own.frames._STALL_SECONDS", 60)


def story(results):
    """Return the tracks and events of each frame, without what differs between any two runs."""
    keys = ("type", "time", "track", "label", "direction", "zone")
    return [
        (
            result.frame,
            round(result.time, 6),
            result.detections.tracks.tolist(),
            [[*map(e.get, keys)] for e in result.events],
        )
        for result in results
    ]


def in_one_buffer(pictures):
    buffer = np.empty_like(pictures[0])
    for picture in pictures:
        buffer[:] = picture
        yield buffer
    buffer[:] = 0


def test_frames_give_the_tracks_and_events_of_their_file(spotter, tmp_path):
    pictures = walking_patch()
    expected = story(Pipeline(write_video(tmp_path / "walk.mp4", pictures), **spotter, **AREAS))
    assert [event[0] for *_, events in expected for event in events] == ["enter", "cross", "leave"]
    for frames in (pictures, np.array(pictures), in_one_buffer(pictures)):
        assert story(Pipeline(frames, **spotter, **AREAS, fps=10)) == expected
    timed = zip(in_one_buffer(pictures), np.arange(12) / 10, strict=True)
    results = list(Pipeline(timed, **spotter, line=AREAS["lines"], zone=AREAS["zones"]))
    assert story(results) == expected
    np.testing.assert_array_equal([result.image for result in results], pictures)


def test_recordings_clips_and_events_start_at_the_first_frame_of_any_clock(spotter, tmp_path):
    frames = [(picture, 1.8e9 + index / 10) for index, picture in enumerate(walking_patch())]
    outputs = {"record": tmp_path / "out.mp4", "clips": tmp_path / "clips", "events": tmp_path / "events"}
    results = list(Pipeline(frames, **spotter, **AREAS, **outputs, name="0", duration=1.05))
    assert [(result.source, result.time) for result in results] == [("0", seconds) for _, seconds in frames[:11]]
    recorded = decoded(outputs["record"])
    assert [round(frame.time, 3) for frame in recorded] == [index / 10 for index in range(11)]
    np.testing.assert_allclose(recorded[0].to_ndarray(format="bgr24")[110, 20], (110, 110, 110), atol=4)
    crossing = next(e for e in map(json.loads, outputs["events"].read_text().splitlines()) if e["type"] == "cross")
    assert crossing["at"] == pytest.approx(1.8e9 + 0.55, abs=0.06)
    assert decoded(outputs["clips"] / crossing["clip"]) and cv2.imread(outputs["clips"] / crossing["snapshot"]).size


def test_arrays_of_every_layout_and_size_are_detected_and_recorded(spotter, tmp_path):
    coloured = [
        scene(),
        cv2.cvtColor(scene(), cv2.COLOR_BGR2BGRA),
        np.asfortranarray(scene()),
        scene(642, 482)[::2, ::2],
    ]
    frames = [*coloured, scene()[..., 0], np.zeros((1, 1, 1), np.uint8), scene(400, 200)]
    results = list(Pipeline(frames, **spotter, record=tmp_path / "out.mp4", fps=5))
    assert [result.image.shape for result in results] == [(*frame.shape[:2], 3) for frame in frames]
    for result in (*results[:4], results[-1]):
        assert_scene(result.detections, result.width, result.height)
    assert len(decoded(tmp_path / "out.mp4")) == len(frames)


def test_one_array_is_one_picture_and_names_are_still_files(spotter, clip, tmp_path):
    (result,) = Pipeline(scene(), **spotter, record=tmp_path / "out.png")
    assert_scene(result.detections, 320, 240)
    assert cv2.imread(tmp_path / "out.png").shape == (240, 320, 3)
    for names in (iter([clip]), np.array([str(clip)])):
        assert [result.source for result in Pipeline(names, **spotter, frames=1)] == [str(clip)]


@pytest.mark.parametrize(
    ("frames", "keywords", "message"),
    [
        ([], {}, "nothing to read"),
        (iter([]), {}, "nothing to read"),
        ([None], {}, "Frame 0 must be a NumPy array, not NoneType. OpenCV returns None"),
        ([(True, scene())], {}, r"\(array, seconds\), not \(bool, ndarray\)"),
        (scene() / 255, {}, "must be uint8"),
        ([(scene(), float("nan"))], {}, "time of frame 0 must be a number"),
        (cv2.VideoCapture(), {}, "or an iterable of frames, and not VideoCapture"),
        ([scene()], {"fps": 0}, "`fps` should be greater than 0"),
        ([scene()], {"conff": 0}, "Did you mean 'conf'"),
        ("demo", {"fps": 5}, "only for a program's own frames"),
        ([scene()], {"step": asyncio.sleep}, "a plain function and not async"),
    ],
    ids=range(11),
)
@pytest.mark.quick
def test_mistakes_are_refused_at_once(frames, keywords, message):
    with pytest.raises(InputError, match=message):
        Pipeline(frames, **keywords)


@pytest.mark.parametrize(
    ("last", "kind", "message"),
    [
        (lambda: (scene(), 0.1), InputError, "backwards at frame 3: from 2.0 to 0.1"),
        (lambda: "a.mp4", InputError, "Frame 3 is a name"),
        (lambda: 1 / 0, RunError, "frame 3: ZeroDivisionError"),
    ],
    ids=range(3),
)
def test_a_later_fault_is_raised_after_the_frames_before_it(spotter, tmp_path, last, kind, message):
    def frames():
        yield from ((scene(), seconds) for seconds in range(3))
        yield last()

    seen = []
    with pytest.raises(kind, match=message), Pipeline(frames(), **spotter, record=tmp_path / "out.mp4") as results:
        seen.extend(result.frame for result in results)
    assert seen == [0, 1, 2] and len(decoded(tmp_path / "out.mp4")) == 3


def test_an_endless_generator_is_read_on_one_thread_only_a_little_ahead_and_closed(spotter):
    threads = []

    def frames():
        try:
            while True:
                threads.append(threading.current_thread())
                yield scene()
        finally:
            threads.append(None)

    with Pipeline(frames(), **spotter) as results:
        assert len(list(itertools.islice(results, 5))) == 5
    assert threads[-1] is None and len(set(threads[:-1])) == 1 and len(threads) < 200
    Pipeline(frames(), **spotter)  # which is never started, and must not leave its thread behind


def test_a_loop_may_give_each_frame_only_after_the_result_before(spotter, impatient):
    frames = queue.Queue()
    waiting = iter([*walking_patch(), None])

    def from_the_queue():
        while (frame := frames.get()) is not None:
            yield frame

    results = []
    with Pipeline(from_the_queue(), **spotter, **AREAS, fps=10) as pipeline:
        frames.put(next(waiting))
        for result in pipeline:
            results.append(result)
            frames.put(next(waiting, None))
    assert [result.is_repeat for result in results] == [False] * 12 + [True]
    assert [event["type"] for result in results for event in result.events] == ["enter", "cross", "leave"]


def test_a_run_ends_while_its_generator_is_blocked(spotter, impatient, monkeypatch, tmp_path):
    monkeypatch.setattr("lookonce.sources.own.reader._CLOSING_SECONDS", 0)
    release = threading.Event()
    threads = []

    def frames():
        threads.append(threading.current_thread())
        yield scene()
        release.wait()

    with Pipeline(frames(), **spotter, track=True, fps=10, record=tmp_path / "out.mp4") as results:
        assert next(iter(results)).frame == 0
    assert len(decoded(tmp_path / "out.mp4")) == 1
    release.set()
    threads[0].join()
