"""Detects objects in video in real time, with the YOLO family."""

from typing import TYPE_CHECKING, Any

from lookonce_engines.core.errors import InputError, LookonceError, RunError

if TYPE_CHECKING:
    from lookonce.detector import Detector
    from lookonce.pipeline import Pipeline
    from lookonce.result import Result
    from lookonce_engines.core.detections import Detections

__all__ = ["Detections", "Detector", "InputError", "LookonceError", "Pipeline", "Result", "RunError"]


def __getattr__(name: str) -> Any:
    """Import a public class on its first use, so that `--help` does not wait for NumPy and the video libraries."""
    match name:
        case "Detections":
            from lookonce_engines.core.detections import Detections

            return Detections
        case "Detector":
            from lookonce.detector import Detector

            return Detector
        case "Pipeline":
            from lookonce.pipeline import Pipeline

            return Pipeline
        case "Result":
            from lookonce.result import Result

            return Result
    raise AttributeError(f"module 'lookonce' has no attribute '{name}'")
