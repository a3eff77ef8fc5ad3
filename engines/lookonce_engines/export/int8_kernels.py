"""Rounds a convolution's weights to int8."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Without VNNI, x86 adds the products of two neighbouring channels in 16 bits. Weights that sum to at most 128 cannot
# overflow that, and rounding may add one to each.
_PAIR_LIMIT = 126


def quantised_kernel(kernel: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole steps, and for each filter the finest step that is exact on every CPU."""
    pair_sums = kernel[:, :-1:2] + kernel[:, 1::2]
    largest = np.maximum(*(np.abs(values).max(axis=(1, 2, 3), initial=1e-8) for values in (kernel, pair_sums)))
    scale = np.asarray(largest / _PAIR_LIMIT, np.float32)
    return _round_evenly(kernel / scale[:, None, None, None]), scale


def _round_evenly(kernel: NDArray[Any]) -> NDArray[np.int8]:
    """Round so that errors cancel within each window, and then over each filter.

    Neighbouring pixels are alike and channels have similar means, so errors of one sign would add up in the output.
    """
    windows = kernel.reshape(*kernel.shape[:2], -1)
    sums = windows.sum(axis=2)
    rounded = _round_to_total(sums, sums.sum(axis=1).round())
    if windows.shape[2] > 1:
        rounded = _round_to_total(windows, rounded)
    return np.asarray(rounded.reshape(kernel.shape), np.int8)


def _round_to_total(values: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """Round along the last axis to the given sums, by the largest remainders."""
    floors, count = np.floor(values), values.shape[-1]
    remainders = values - floors + np.arange(count, dtype=values.dtype) * 1e-6  # equal ones must not rise together
    rising = (totals - floors.sum(axis=-1)).astype(np.intp)[..., None]
    least = np.take_along_axis(np.sort(remainders), (count - rising).clip(0, count - 1), axis=-1)
    return np.asarray(floors + ((remainders >= least) & (rising > 0)))
