"""Detects objects in video in real time, with the YOLO family."""

import importlib
from typing import TYPE_CHECKING

from lookonce_engines.core.errors import InputError, LookonceError, RunError

__all__ = [
    "Classification",
    "Classifier",
    "Detections",
    "Detector",
    "InputError",
    "LookonceError",
    "Pipeline",
    "Result",
    "RunError",
    "SpeedMeter",
    "Tracker",
    "annotate",
]

_MODULE_OF = {
    "Classification": "lookonce_engines.inference.classifier",
    "Classifier": "lookonce.classifier",
    "Detections": "lookonce_engines.core.detections",
    "Detector": "lookonce.detector",
    "Pipeline": "lookonce.pipeline",
    "Result": "lookonce.result",
    "SpeedMeter": "lookonce.analytics.ground_speed.meter",
    "Tracker": "lookonce.tracker",
    "annotate": "lookonce.drawing",
}

if TYPE_CHECKING:
    from lookonce.analytics.ground_speed.meter import SpeedMeter
    from lookonce.classifier import Classifier
    from lookonce.detector import Detector
    from lookonce.drawing import annotate
    from lookonce.pipeline import Pipeline
    from lookonce.result import Result
    from lookonce.tracker import Tracker
    from lookonce_engines.core.detections import Detections
    from lookonce_engines.inference.classifier import Classification
else:  # hidden from type checkers, which would otherwise accept any mistyped name

    def __getattr__(name: str) -> object:
        """Import a public name on its first use, so that `--help` does not wait for NumPy and the video libraries."""
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lookonce' has no attribute '{name}'")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    """List the public names, whether or not they have been imported yet."""
    return list(__all__)
