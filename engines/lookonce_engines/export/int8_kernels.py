"""Rounds a convolution's weights to int8."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Without VNNI, x86 adds the products of two neighbouring channels in 16 bits. Weights that sum to at most 128 cannot
# overflow that, and rounding may add one to each.
_PAIR_LIMIT = 126


def quantised_kernel(kernel: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return a kernel of (filters, inputs, height, width) in whole steps, and the size of each filter's step.

    A step is the value of one int8 unit. It is the smallest with which no CPU's 16-bit sums can overflow.
    """
    pair_sums = kernel[:, :-1:2] + kernel[:, 1::2]
    largest = np.maximum(_filter_peaks(kernel), _filter_peaks(pair_sums))
    scale = np.asarray(largest / _PAIR_LIMIT, np.float32)
    return _round_evenly(kernel / scale[:, None, None, None]), scale


def _filter_peaks(kernel: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.abs(kernel).max(axis=(1, 2, 3), initial=1e-8))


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
    """Round along the last axis so that the sums are `totals`. Those with the largest remainders are rounded up."""
    floors = np.floor(values)
    count = values.shape[-1]
    tie_breakers = np.arange(count, dtype=values.dtype) * 1e-6  # equal remainders must not rise together
    remainders = values - floors + tie_breakers
    rising_count = (totals - floors.sum(axis=-1)).astype(np.intp)[..., None]
    least_rising = np.take_along_axis(np.sort(remainders), (count - rising_count).clip(0, count - 1), axis=-1)
    rises = (remainders >= least_rising) & (rising_count > 0)
    return np.asarray(np.where(rises, floors + 1, floors))
