"""The one place that imports OpenVINO, because a plain `import openvino` sends a usage report."""

import functools
import sys
from typing import Any

_hidden = "openvino_telemetry" not in sys.modules
if _hidden:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then takes its own stub
try:
    import openvino as ov
    import openvino.opset13 as ops
    import openvino.passes
    import openvino.utils.node_factory
finally:
    if _hidden:
        del sys.modules["openvino_telemetry"]

__all__ = ["core", "ops", "ov"]


@functools.cache
def core() -> Any:
    return ov.Core()
