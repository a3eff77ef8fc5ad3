"""Imports OpenVINO for all other modules, because a plain `import openvino` sends a usage report.

OpenVINO's own way to opt out is a file in the user's home folder. Instead, its reporter, `openvino_telemetry`, is
hidden during the import, and OpenVINO falls back on a stub. A test fails if the reporter is ever imported.
"""

import functools
import sys
from typing import Any

_is_reporter_hidden = "openvino_telemetry" not in sys.modules
if _is_reporter_hidden:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
try:
    import openvino as ov
    import openvino.opset13 as ops
    import openvino.passes
    import openvino.utils.node_factory
finally:
    if _is_reporter_hidden:
        del sys.modules["openvino_telemetry"]

__all__ = ["core", "ops", "ov"]


@functools.cache
def core() -> Any:
    """Return this process's one `openvino.Core`, which reads, compiles and loads networks."""
    return ov.Core()
