"""Tells a program's own frames from the names of files and cameras, either of which `Pipeline` takes as its sources."""

import os
from collections.abc import Iterable, Mapping, Sized
from contextlib import ExitStack
from typing import Any

import numpy as np

from lookonce.settings.camera import CameraSettings
from lookonce.settings.own_frames import OwnFrameSettings
from lookonce.sources.own.async_items import AsyncItems
from lookonce.sources.own.frames import OwnFrames
from lookonce.sources.own.reader import IterableReader
from lookonce_engines.core.errors import InputError

_FIRST_ITEM_SECONDS = 1.0  # an iterator that takes longer is taken for frames, as from a queue that is still empty
_NAME_TYPES = (str, bytes, int, os.PathLike, Mapping, CameraSettings)


def frames_or_names(sources: Any, settings: OwnFrameSettings) -> OwnFrames | Any:
    """Return `OwnFrames` if the sources are frames. Otherwise return their names, which can be iterated again.

    The caller must close the `OwnFrames`.
    """
    if sources is None or isinstance(sources, _NAME_TYPES):
        return sources
    if not isinstance(sources, Iterable):
        kind = type(sources).__name__
        raise InputError(f"A source must be a name, a list of names, or an iterable of frames, and not {kind}.")
    if isinstance(sources, list | tuple) and (not sources or isinstance(sources[0], _NAME_TYPES)):
        return sources
    is_one_picture = isinstance(sources, np.ndarray) and sources.dtype.kind not in "UO" and sources.ndim < 4
    items = [sources] if is_one_picture else sources
    length = len(items) if isinstance(items, Sized) else None
    patience = _FIRST_ITEM_SECONDS if length is None else None
    reader = IterableReader(items, interrupt=items.cancel if isinstance(items, AsyncItems) else None)
    with ExitStack() as stack:
        stack.callback(reader.close)
        if reader.has_next(patience) and isinstance(reader.peek(), _NAME_TYPES):
            return list(reader.remaining())
        frames = OwnFrames(reader, settings, length, is_video=not is_one_picture)
        frames.check_first_item()
        stack.pop_all()
    return frames
