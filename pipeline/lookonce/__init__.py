"""Real-time object detection in video, with the YOLO family."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lookonce.detector import Detector
    from lookonce.pipeline import Pipeline
    from lookonce.result import Result
    from lookonce_engines.core.detections import Detections
    from lookonce_engines.core.errors import InputError, LookonceError, RunError

__all__ = ["Detections", "Detector", "InputError", "LookonceError", "Pipeline", "Result", "RunError"]

_HOMES = {
    "Detector": "lookonce.detector",
    "Pipeline": "lookonce.pipeline",
    "Result": "lookonce.result",
    "Detections": "lookonce_engines.core.detections",
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `--help` does not wait for the video libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'lookonce' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES.get(name, "lookonce_engines.core.errors")), name)
