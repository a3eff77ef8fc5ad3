"""With `waits_for_builds=False`, no picture waits for an engine."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from filelock import FileLock

from lookonce.runtime.models import make_detector
from lookonce.settings.schema import DetectorSettings
from lookonce_engines import cache
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference import background
from support.videos import scene

CROWD = StillPicture(np.full((160, 160, 3), (0, 0, 255), np.uint8))  # 400 boxes at a size of 160


class Builds:
    """Holds up or fails every build of a detector, and lists them."""

    def __init__(self, detector):
        self.allowed = threading.Event()
        self.error = None
        self.started = []
        self._engines = detector.engines
        self._load = detector.engines.backend.load
        detector.engines.backend.load = self._held_up

    def _held_up(self, size, capacity):
        self.started.append((size, capacity))
        assert self.allowed.wait(60)
        if self.error:
            raise self.error
        return self._load(size, capacity)

    def finish(self):
        self.allowed.set()
        self._engines._background._thread.join()


def live_detector(spotter, **settings):
    detector = make_detector(DetectorSettings.combine({**spotter, **settings}, None), False, waits_for_builds=False)
    detector.engines.load(detector.engines.size)
    return detector


def test_a_crowd_gets_its_best_boxes_until_the_larger_engine_is_there(spotter):
    detector = live_detector(spotter, size=160)
    builds = Builds(detector)
    assert [len(detector.detect(CROWD)) for _ in range(3)] == [256] * 3
    builds.finish()
    assert len(detector.detect(CROWD)) == 400
    assert builds.started == [((160, 160), 2048)]
    assert (detector.engines.truncated, detector.engines.problem) == (3, None)


def test_a_failing_build_is_reported_and_tried_again_ever_later(spotter):
    detector = live_detector(spotter, size=160)
    builds = Builds(detector)
    builds.error = RunError("no memory")
    clock = SimpleNamespace(now=0)
    detector.engines._background = background.BackgroundBuilder(detector.engines._build, lambda: clock.now)
    attempts = []
    for second in (0, 4, 5, 14, 15):
        clock.now = second
        assert len(detector.detect(CROWD)) == 256
        builds.finish()
        attempts.append(len(builds.started))
        assert "no memory" in detector.engines.problem
    assert attempts == [1, 1, 2, 2, 3]
    builds.error = None
    clock.now = 35
    detector.detect(CROWD)
    builds.finish()
    assert (len(detector.detect(CROWD)), detector.engines.problem) == (400, None)


@pytest.mark.parametrize("shape", [(64, 128), (128, 64), (256, 256)])
def test_a_new_shape_is_answered_by_a_loaded_engine_with_boxes_in_its_own_pixels(spotter, shape):
    detector = live_detector(spotter, resize="fit")
    builds = Builds(detector)
    builds.error = RunError("not needed")
    pixels = np.zeros((*shape, 3), np.uint8)
    pixels[16:48, 32:64, 0] = 255
    ((rows, _),) = detector.engines.run([pixels])
    builds.finish()
    boxes = rows[rows[:, 4] > 0.5, :4]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    assert centres.mean(axis=0) == pytest.approx((48, 32), abs=0.5)


def test_seven_shapes_in_turn_are_each_loaded_once(spotter):
    detector = live_detector(spotter, resize="fit")
    builds = Builds(detector)
    engine = detector.engines.load(detector.engines.size)
    builds._load = lambda size, capacity: type(engine)(engine._compiled)
    sizes = [Size(128, 8 * rows) for rows in range(1, 8)]
    for size in sizes * 3:
        detector.engines.load(size)
        builds.finish()
    assert [size for size, _ in builds.started] == sizes


def test_a_detector_that_waits_has_nothing_to_report(spotter):
    detector = make_detector(DetectorSettings.combine({**spotter, "size": 160}, None), False)
    assert len(detector.detect(CROWD)) == 400 and len(detector.detect(StillPicture(scene())))
    assert (detector.engines.truncated, detector.engines.problem) == (0, None)


def test_closing_does_not_wait_for_another_process_that_builds_the_same_engine(empty_cache):
    empty_cache.mkdir()
    builder = background.BackgroundBuilder(lambda size: cache.keep("engine", b"built"))
    with FileLock(empty_cache / "engine.lock"):
        builder.request(Size(8, 8))
        builder.close()
    assert not (empty_cache / "engine").exists() and builder.problem is None


ENDS_DURING_A_BUILD = """
import psutil, time
from lookonce_engines.core.concurrency import isolation
from lookonce_engines.inference.background import BackgroundBuilder
BackgroundBuilder(lambda size: isolation.isolated(time.sleep, 1000)).request((8, 8))
while not psutil.Process().children():
    time.sleep(0.01)
print(psutil.Process().children()[0].pid)
"""


def test_a_program_that_ends_during_a_build_ends_the_build_too():
    done = subprocess.run([sys.executable, "-c", ENDS_DURING_A_BUILD], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    assert not psutil.pid_exists(int(done.stdout))
