"""Reads which detection a user has marked as wrong, from the event that lies beside a correction's picture."""

import math
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from lookonce_engines.core.files import read_text
from lookonce_engines.core.geometry import Size
from lookonce_engines.datasets.dataset import Corners, Truth
from lookonce_engines.teaching.glimpses import in_fractions

_MAX_EVENT_MB = 100  # another tool's file may be there instead, and hold the picture itself


class _Event(BaseModel, allow_inf_nan=False):
    label: str
    box: Corners
    size: float = 0  # the box's share of the picture's area


def disputed_objects(event_file: Path, picture: Size, names: Sequence[str]) -> tuple[Truth, ...]:
    """Return the event's object with its box in fractions, or nothing if the file is no event of a known class."""
    try:
        event = _Event.model_validate_json(read_text(event_file, _MAX_EVENT_MB, errors="replace"))
    except ValidationError:
        return ()
    x1, y1, x2, y2 = event.box
    if event.label not in names or x2 <= x1 or y2 <= y1:
        return ()
    # The picture may have another size than the stream that the box was found in.
    scale = math.sqrt(event.size * math.prod(picture) / ((x2 - x1) * (y2 - y1))) if event.size > 0 else 1
    return in_fractions([Truth(names.index(event.label), (scale * x1, scale * y1, scale * x2, scale * y2))], picture)
