"""Cameras come, go and change their zones while a run goes on."""

import contextlib
import gc
import threading
import weakref

import pytest

from lookonce.media.frames import Frame
from lookonce.runtime.cameras.registry import CameraSpec
from lookonce.runtime.plan import plan_run
from lookonce.runtime.run import Run
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from support.own_model import write_own_model
from support.rig import wait_until
from support.videos import decoded

LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]  # where the scene's red patch is
RIGHT_HALF = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]  # and its green one


class LiveRun:
    """Takes the results and the events of a run that starts without cameras. It keeps no frame."""

    def __init__(self, run, footage):
        self.run = run
        self.events = []
        self.results = []  # the camera's name and the frame's index
        self._footage = footage

    def want(self, **cameras):
        """Describe the cameras that the run should have, by their settings beyond the address."""
        specs = {}
        for name, own in cameras.items():
            settings = CameraSettings(**{"url": f"replay:{self._footage}", "name": name, **own})
            specs[name] = CameraSpec(settings.with_defaults(self.run.plan.settings), name)
        self.run.cameras.update(specs)

    def publish(self, events):
        self.events += events

    def maintain(self):
        pass

    def take_results(self):
        for item in self.run.results():
            if isinstance(item, Frame):
                self.results.append((item.source.name, item.index))

    def cameras(self):
        return {reader.camera.name: reader.camera for reader in self.run.cameras.readers}

    def indexes(self, name):
        return [index for source, index in self.results if source == name]

    def wait_for_results(self, name, count=3):
        before = len(self.indexes(name))
        wait_until(lambda: len(self.indexes(name)) >= before + count)

    def happenings(self, name, *kinds):
        """Return the type and the zone of each event of these kinds."""
        events = [event for event in self.events if event["source"] == name and event["type"] in kinds]
        return [(event["type"], event.get("zone")) for event in events]


@pytest.fixture
def live_run(spotter, footage):
    @contextlib.contextmanager
    def start(**settings):
        run = Run(plan_run(RunSettings.combine({"track": True, **spotter, **settings})))
        live = LiveRun(run, footage)
        run.start(live)
        taking = threading.Thread(target=live.take_results)
        taking.start()
        try:
            yield live
        finally:
            run.stop()
            taking.join()
            run.close()

    # Tests collect garbage during a run. A pass over all that earlier tests have loaded would stall its cameras.
    gc.freeze()
    yield start
    gc.unfreeze()


def assert_untouched(live, name, camera):
    assert live.cameras()[name] is camera
    assert camera.health.failures == 0
    assert live.happenings(name, "camera_up", "camera_down") == [("camera_up", None)]
    assert live.indexes(name) == sorted(set(live.indexes(name)))


def test_cameras_come_go_and_restart_and_the_others_never_notice(live_run, tmp_path):
    with live_run(record=tmp_path, record_mode="copy") as live:
        live.want(steady={})
        live.wait_for_results("steady")
        steady = live.cameras()["steady"]

        live.want(steady={}, guest={})
        live.wait_for_results("guest")
        first_guest = live.cameras()["guest"]

        live.want(steady={}, guest={"conf": 0.3})  # anything but an area needs a restart
        wait_until(lambda: live.cameras().get("guest") not in (None, first_guest))
        live.wait_for_results("guest")
        second_guest = live.cameras()["guest"]

        live.want(steady={})
        wait_until(lambda: "guest" not in live.cameras())
        recorded = [len(decoded(path)) for path in sorted(tmp_path.glob("guest/*.mp4"))]
        assert sorted(recorded) == sorted([first_guest.counts.captured, second_guest.counts.captured])

        live.wait_for_results("steady")
        assert_untouched(live, "steady", steady)
        assert list(live.run.stats["cameras"]) == ["steady"]
    (only_segment,) = tmp_path.glob("steady/*.mp4")
    assert len(decoded(only_segment)) == steady.counts.captured


@pytest.mark.parametrize("adaptive", [False, True])
def test_new_zones_need_no_reconnection_and_leave_other_cameras_tracks_alone(live_run, adaptive):
    left = {"zones": [{"name": "left", "points": LEFT_HALF}], "classes": "red"}
    right = {"zones": [{"name": "right", "points": RIGHT_HALF}], "classes": "red"}
    both = {"zones": left["zones"] + right["zones"], "classes": "red"}
    with live_run(adaptive=adaptive) as live:
        live.want(steady=left, changing=right)
        wait_until(lambda: live.happenings("steady", "enter"))
        live.wait_for_results("changing")
        cameras = live.cameras()
        assert live.happenings("changing", "enter") == []

        live.want(steady=left, changing=both)
        wait_until(lambda: ("enter", "left") in live.happenings("changing", "enter"))

        live.want(steady=left, changing=right)
        wait_until(lambda: ("leave", "left") in live.happenings("changing", "leave"))

        assert live.happenings("steady", "leave") == []
        for name, camera in cameras.items():
            assert_untouched(live, name, camera)


def test_a_camera_that_cannot_be_watched_is_refused_until_its_settings_change(live_run):
    with live_run() as live:
        live.want(steady={}, odd={"classes": "unicorn"}, lost={"url": "replay:/no/such.mp4"})
        live.wait_for_results("steady")
        refused = live.run.cameras.refused
        assert "unicorn" in refused["odd"]
        assert "does not exist" in refused["lost"]
        assert list(live.cameras()) == ["steady"]

        live.want(steady={}, odd={"classes": "red"})
        live.wait_for_results("odd")
        assert live.run.cameras.refused == {}


def test_nobody_waits_for_a_new_model_and_it_is_freed_after_its_last_camera(live_run, spotter, tmp_path, monkeypatch):
    own = {"model": write_own_model(spotter, tmp_path), "classes": "rust"}
    may_finish = threading.Event()
    load = OpenVinoBackend.load
    with live_run() as live:
        monkeypatch.setattr(OpenVinoBackend, "load", lambda *arguments: may_finish.wait(30) and load(*arguments))
        live.want(steady={}, changing={})
        live.wait_for_results("changing")
        before = live.cameras()

        live.want(steady={}, changing=own, guest=own, lost={"model": "missing.onnx"})
        live.wait_for_results("steady")
        live.wait_for_results("changing")
        assert live.cameras() == before

        may_finish.set()
        wait_until(lambda: {e["source"] for e in live.events if e.get("label") == "rust"} == {"changing", "guest"})
        assert "missing.onnx" in wait_until(lambda: live.run.cameras.refused.get("lost"))
        _, own_pool = map(weakref.ref, live.run.plan.models.pools)

        live.want(steady={})
        wait_until(lambda: len(live.run.plan.models.pools) == 1)
        live.wait_for_results("steady")
        gc.collect()
        assert own_pool() is None
        assert_untouched(live, "steady", before["steady"])


def test_a_camera_that_gains_blur_does_not_stay_sharp_while_its_model_loads(live_run, spotter, tmp_path, monkeypatch):
    blurred = {"model": write_own_model(spotter, tmp_path), "blur": "rust"}
    may_finish = threading.Event()
    load = OpenVinoBackend.load
    with live_run() as live:
        live.want(gate={})
        live.wait_for_results("gate")
        sharp = live.cameras()["gate"]
        monkeypatch.setattr(OpenVinoBackend, "load", lambda *arguments: may_finish.wait(30) and load(*arguments))
        live.want(gate=blurred)
        was_stopped_at_once = sharp.stopping.is_set()
        may_finish.set()
        wait_until(lambda: live.cameras().get("gate", sharp).settings.blur)
        live.wait_for_results("gate")
    assert was_stopped_at_once


def run_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("lookonce")}


@pytest.mark.parametrize(("adaptive", "record_mode"), [(False, "copy"), (True, "annotated")])
def test_nothing_is_kept_for_a_camera_that_has_left(live_run, tmp_path, adaptive, record_mode):
    outputs = {"record": tmp_path / "record", "clips": tmp_path / "clips", "jsonl": tmp_path / "log.jsonl"}
    zones = {"zones": [{"name": "left", "points": LEFT_HALF}], "classes": "red"}
    with live_run(adaptive=adaptive, record_mode=record_mode, **outputs) as live:
        live.want(steady={})
        live.wait_for_results("steady")
        threads = run_threads()
        components = [(report["kind"], report["name"]) for report in live.run.health.reports()]

        live.want(steady={}, guest=zones, dead={"url": "lavfi:no_such_filter"})
        wait_until(lambda: live.happenings("guest", "enter") and live.happenings("dead", "camera_down"))
        parts = [
            weakref.ref(part)
            for reader in live.run.cameras.readers
            if reader.camera.name != "steady"
            for part in (reader, reader.camera, reader.recorder, reader.recording)
        ]
        assert len(parts) == 8

        live.want(steady={})
        wait_until(lambda: run_threads() == threads)
        wait_until(lambda: live.happenings("guest", "leave"))
        assert [(report["kind"], report["name"]) for report in live.run.health.reports()] == components
        assert live.run.stats["stages"]["camera decode"]["threads"] == 1

        def are_all_gone():
            live.wait_for_results("steady")  # each stage holds its last frames until the next ones come
            gc.collect()
            return not any(part() for part in parts)

        wait_until(are_all_gone)
