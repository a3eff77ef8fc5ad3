"""The pool closes each engine that it is done with."""

import numpy as np
import pytest

from lookonce import Detector
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.engine import EngineClosed
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.geometry import Size
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.models.model import open_model

SIZE = Size(160, 160)
CROWD = np.full((160, 160, 3), (255, 0, 0), np.uint8)  # 400 boxes


@pytest.fixture
def pool(spotter):
    model = open_model(spotter["model"]).with_input(SIZE, None)
    with EnginePool(open_backend(model, Preferences(precision="fp32")), threshold=0.25) as pool:
        yield pool


def assert_closed(engine):
    with pytest.raises(EngineClosed):
        engine.run([CROWD])


def test_an_engine_is_closed_when_it_is_outgrown_and_when_the_pool_is(pool):
    small = pool.load(SIZE)
    pool.run([CROWD])
    assert_closed(small)
    large = pool.load(SIZE)
    assert len(large.run([CROWD])[0].rows) > 256
    pool.close()
    assert_closed(large)


def test_a_picture_whose_engine_another_thread_has_just_unloaded_gets_a_new_one(pool):
    engine = pool.load(SIZE)
    real_run = engine.run

    def run_after_being_unloaded(pictures):
        pool.close()
        return real_run(pictures)

    engine.run = run_after_being_unloaded
    (answer,) = pool.run([np.zeros_like(CROWD)])
    assert len(answer.rows) == 256


def test_closing_a_detector_closes_its_engine(spotter):
    with Detector(**spotter, size=160) as detector:
        engine = detector._detector.engines.load(SIZE)
    assert_closed(engine)
