"""Batches that worker processes make in advance."""

from pathlib import Path

import numpy as np

from lookonce_engines.core.geometry import Size
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.models.model import open_model
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.feeding.prefetch import prefetching
from lookonce_engines.training.recipe import Recipe
from support.labelled import write_voc


def test_batches_made_ahead_are_the_same_and_outdated_ones_leave_no_files(tmp_path):
    data = read_dataset(write_voc(tmp_path / "voc"), None)
    batches = Batches(data.samples, open_model(Path("builtin")).graph, Recipe(out="-", batch=4), range(4))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with prefetching(batches, 2, scratch) as make:
        for step in range(30):
            request = step, Size(64 + 32 * (step // 4), 64), step < 22
            for ahead, direct in zip(make(*request), batches.make(*request), strict=True):
                assert np.array_equal(ahead, direct)
    assert len(list(scratch.glob("*.npy"))) <= 2
