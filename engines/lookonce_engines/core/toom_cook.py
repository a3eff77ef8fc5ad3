"""The matrices behind Winograd's convolutions, for engines and for training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Where the polynomials are evaluated, for each side of a tile. These magnify rounding errors least: their variance
# grows 1.7, 2.6 and 4.8 times.
_POINTS = {2: (0, 1, -1), 3: (0.4, -0.4, 1.25, -1.25), 4: (0, 0.65, -0.65, 1.5, -1.5)}


def transforms(side: int) -> tuple[NDArray[Any], ...]:
    """For the input, a kernel of three and an output of `side`, in one dimension."""

    def evaluation(terms: int) -> NDArray[Any]:
        at_infinity = np.eye(terms)[-1]
        return np.vstack((np.vander(_POINTS[side], terms, increasing=True), at_infinity))

    return np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T
