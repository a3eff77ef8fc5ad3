from types import SimpleNamespace

import numpy as np
import pytest

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.inference.batches import run_on_all

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("count", [0, 1, 3, 4, 10])
def test_each_item_is_prepared_once_and_answered_in_order(count):
    prepared = []
    batches = []

    def prepare(number):
        prepared.append(number)
        return np.full((2, 2, 3), number, np.uint8), lambda answer: int(answer.rows.max())

    def run(inputs):
        batches.append(len(inputs))
        return [Candidates(pixels, 0) for pixels in inputs]

    engines = SimpleNamespace(load=lambda size: SimpleNamespace(max_batch=3, concurrency=1), run=run)
    assert run_on_all(engines, range(count), prepare) == sorted(prepared) == list(range(count))
    assert len(batches) == -(-count // 3)
