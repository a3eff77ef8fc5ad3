"""The matrices behind Winograd's convolutions, for engines and for training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_POINTS = (0, 1, -1, 2, -0.5)  # where the polynomials are evaluated; small, mixed magnitudes keep rounding low


def transforms(side: int) -> tuple[NDArray[Any], ...]:
    """For the input, a kernel of three and an output of `side`, in one dimension."""

    def evaluation(terms: int) -> NDArray[Any]:
        at_infinity = np.eye(terms)[-1]
        return np.vstack((np.vander(_POINTS[: side + 1], terms, increasing=True), at_infinity))

    return np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side).T
