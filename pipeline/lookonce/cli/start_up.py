"""Shortens the command's start, most of which is imports.

These measures change the whole process, so the Python interface takes none of them.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def skip_unused_imports() -> None:
    """Keep libraries from importing parts that no command uses."""
    # OpenVINO does without its converter of other frameworks' models if that cannot be imported.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


@contextmanager
def importing() -> Iterator[None]:
    """Hide what the block imports from the garbage collector.

    Modules are never garbage, and searching them for it would be a sixth of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
