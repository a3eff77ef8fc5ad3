import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.export.int8_kernels import quantised_kernel


@pytest.mark.quick
@given(st.integers(0, 10_000), st.integers(1, 9), st.sampled_from([1, 3]), st.floats(-2, 2))
def test_quantised_kernels_stay_close_and_cannot_overflow(seed, channels, size, mean):
    kernel = np.random.default_rng(seed).normal(mean, 1, (4, channels, size, size)).astype(np.float32)
    steps, scale = quantised_kernel(kernel)
    error = steps - kernel / scale[:, None, None, None]
    assert np.abs(error).max() < 1.001
    assert np.abs(error.sum(axis=(1, 2, 3))).max() < 0.51
    assert 255 * np.abs(np.add.reduceat(steps.astype(int), range(0, channels, 2), axis=1)).max() < 2**15
