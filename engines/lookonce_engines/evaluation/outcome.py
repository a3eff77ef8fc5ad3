"""What the scoring rules work on."""

from collections.abc import Sequence
from typing import NamedTuple

from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.detections import Detections


class Outcome(NamedTuple):
    """One picture's labels and detections, both in the data set's classes."""

    truths: Sequence[Truth]
    detections: Detections
