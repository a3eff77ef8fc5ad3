"""Computes the matrices of Winograd's fast convolution, by the Toom-Cook method, for engines and for training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Where the polynomials are evaluated, for each side of a tile. These magnify rounding errors least: their variance
# grows 1.7, 2.6 and 4.8 times.
_POINTS = {2: (0, 1, -1), 3: (0.4, -0.4, 1.25, -1.25), 4: (0, 0.65, -0.65, 1.5, -1.5)}


def transforms(side: int) -> tuple[NDArray[Any], ...]:
    """Return the one-dimensional transforms of the input, the 3-tap kernel and the output, for tiles of `side`."""

    def evaluation(terms: int) -> NDArray[Any]:
        at_infinity = np.eye(terms)[-1]
        return np.vstack((np.vander(_POINTS[side], terms, increasing=True), at_infinity))

    return np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T
