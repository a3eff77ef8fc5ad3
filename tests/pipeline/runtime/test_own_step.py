"""A program's own step, which comes before the tracker, the events and the recordings."""

import itertools

import numpy as np
import pytest

from lookonce import Detections, Pipeline, RunError
from support.videos import decoded, scene, walking_patch, write_video


def test_a_step_filters_and_relabels_for_zones_lines_and_alerts(spotter, caplog):
    frames = walking_patch()
    for frame in frames:
        frame[16:24, 96:104] = (0, 255, 0)

    def step(result):
        found = result.detections
        return found[found.labels == "red"].with_labels("Staff")

    line = {"name": "door", "points": [[0.5, 0], [0.5, 1]], "classes": ["staff", "gren"]}
    keywords = {"lines": [line], "alerts": [{"classes": "Staff"}], "fps": 10}
    results = list(Pipeline(frames, **spotter, **keywords, step=step))
    assert {label for result in results for label in result.detections.labels} == {"Staff"}
    assert [(e["type"], e["label"]) for r in results for e in r.events + r.alerts] == [
        ("cross", "Staff"),
        ("alert", "Staff"),
    ]
    assert "no class 'gren' so far. Did you mean 'green'" in caplog.text and "'staff'" not in caplog.text


@pytest.mark.parametrize("keywords", [{}, {"adaptive": True}], ids=str)
def test_a_step_draws_on_every_recorded_frame_in_order(spotter, tmp_path, keywords):
    video = write_video(tmp_path / "in.mp4", [scene()] * 12)
    seen = []

    def step(result):
        seen.append(result.frame)
        result.image[200:, :40] = (255, 0, 0)

    results = list(Pipeline(video, **spotter, **keywords, step=step, record=tmp_path / "out.mp4"))
    assert seen == list(range(12)) and all(result.measured for result in results) == (not keywords)
    assert all(len(result.detections) and (result.image[220, 20] == (255, 0, 0)).all() for result in results)
    corners = [frame.to_ndarray(format="bgr24")[220, 20] for frame in decoded(tmp_path / "out.mp4")]
    np.testing.assert_allclose(corners, [(255, 0, 0)] * 12, atol=12)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda result: {}["plate"], "`step` failed on frames, frame 0: KeyError: 'plate'"),
        (lambda result: result.image, "`Detections` are needed here, and this is numpy.ndarray"),
        (lambda result: setattr(result, "image", result.image[:9]), "must stay 320x240"),
    ],
    ids=range(3),
)
def test_a_failing_step_ends_a_run_of_files(spotter, step, message):
    with pytest.raises(RunError, match=message) as raised:
        list(Pipeline([scene()], **spotter, step=step))
    assert raised.value.__cause__.__traceback__


def test_a_camera_outlives_a_failing_step(spotter, footage, caplog):
    calls = itertools.count()

    def step(result):
        return Detections([0, 0, 50, 50], 1 / next(calls), "own")

    with (
        pytest.raises(RunError, match="1 result"),
        Pipeline(f"replay:{footage}", **spotter, step=step, track=True) as run,
    ):
        assert next(iter(run)).detections.labels == ["own"]
    assert "ZeroDivisionError" in caplog.text
