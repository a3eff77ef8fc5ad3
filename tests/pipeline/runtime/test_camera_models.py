"""Cameras with models of their own."""

import json
import time
from collections import Counter, defaultdict

import pytest

from lookonce import InputError, Pipeline
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.machine import CORES
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from support.own_model import write_own_model


@pytest.fixture(scope="module")
def own_model(spotter, tmp_path_factory):
    return write_own_model(spotter, tmp_path_factory.mktemp("own"))


def test_each_camera_has_its_models_classes_size_and_threshold(spotter, own_model, footage, tmp_path):
    url = f"replay:{footage}"
    cameras = [
        {"name": "usual", "url": url},
        {"name": "own", "url": url, "model": f"../{own_model.parent.name}/{own_model.name}"},
        {"name": "same", "url": url, "model": str(own_model), "classes": "rust", "conf": 0.4},
    ]
    config = own_model.parent / "cameras.yaml"
    config.write_text(
        json.dumps({"sources": cameras, "alerts": [{"name": "rust", "classes": "rust", "moving": False}]})
    )
    labels = defaultdict(set)
    alerted = set()
    with Pipeline(config=config, **spotter, size=160, duration=20, queue=tmp_path) as pipeline:
        detectors = {reader.camera.name: reader.detector for reader in pipeline._run.cameras.readers}
        for result in pipeline:
            labels[result.source].update(result.detections.labels)
            alerted.update(alert["source"] for alert in result.alerts)
            if len(labels) == 3 and len(alerted) == 2:
                break
    assert labels == {"usual": {"red", "green"}, "own": {"rust", "moss"}, "same": {"rust"}}
    assert alerted == {"own", "same"}
    assert detectors["own"].engines is detectors["same"].engines
    described = {name: (each.engines.size, each.selection.conf) for name, each in detectors.items()}
    assert described == {"usual": ((160, 160), 0.25), "own": ((64, 64), 0.6), "same": ((64, 64), 0.4)}


def test_the_runs_model_is_not_even_opened_if_every_camera_has_its_own(own_model, footage):
    camera = {"url": f"replay:{footage}", "model": own_model}
    (result,) = Pipeline(camera, model="missing.onnx", precision="fp32", classes="moss", frames=1)
    assert set(result.detections.labels) == {"moss"}


@pytest.mark.parametrize(
    ("of_camera", "of_run", "message"),
    [
        ({"model": "missing.onnx"}, {}, "missing.onnx"),
        ({}, {"classes": "red"}, "gate uses .*own.onnx. The model has no class 'red'"),
        ({}, {"alerts": [{"classes": "unicorn"}]}, "no class 'unicorn'"),
    ],
)
def test_mistakes_are_refused_before_the_start(spotter, own_model, footage, of_camera, of_run, message):
    camera = {"name": "gate", "url": f"replay:{footage}", "model": own_model, **of_camera}
    with pytest.raises(InputError, match=message):
        Pipeline(camera, **spotter, **of_run)


def test_a_slow_model_does_not_hold_back_another_cameras_results(spotter, own_model, footage, monkeypatch):
    real = OpenVinoEngine.run

    def slow_for_own_model(engine, pictures):
        time.sleep(0.6 if pictures[0].shape[0] == 64 else 0)
        return real(engine, pictures)

    monkeypatch.setattr(OpenVinoEngine, "run", slow_for_own_model)
    cameras = [{"name": "slow", "url": f"replay:{footage}", "model": own_model}, f"replay:{footage}"]
    with Pipeline(cameras, **spotter, duration=20) as pipeline:
        if CORES < 2:
            pytest.skip("needs two cores")
        newest_of_other = 0
        for result in pipeline:
            if result.source != "slow":
                newest_of_other = result.captured_at
            elif newest_of_other:
                break
    assert newest_of_other > result.captured_at + 0.2


@pytest.mark.quick
def test_under_overload_sources_get_equal_shares_of_the_engines_time():
    costs = {"light": 0.01, "also light": 0.01, "heavy": 0.1}
    busy = Counter()
    scheduler = FrameScheduler(1, 1, clock=busy.total)
    for source in costs:
        scheduler.add(source, None)
        scheduler.replace(source, source)
    while busy.total() < 30:
        source = scheduler.take(0)
        busy[source] += costs[source]
        scheduler.note_cost(source, costs[source])
        scheduler.release(source)
        scheduler.replace(source, source)
    assert list(busy.values()) == pytest.approx([10] * 3, rel=0.02)


@pytest.mark.quick
def test_a_channel_with_lanes_keeps_the_order_within_each():
    items = ["a1", "b1", "a2", "b2"]
    channel = Channel(4, lane_of=lambda item: item[0])
    channel.put(*items, finished=False)
    channel.finish(items[1:])
    assert channel.take(4, timeout=0) == ["b1", "b2"]
    channel.finish(items[:1])
    assert channel.take(4, timeout=0) == ["a1", "a2"]
