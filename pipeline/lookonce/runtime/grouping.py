"""Chooses how many frames pass from thread to thread together.

Each handover wakes a thread and passes the GIL on, which costs as much as a light network's run on a small frame.
"""

import math

from lookonce.runtime.plan import RunPlan
from lookonce_engines.backends.engine import Engine

_MOST_FRAMES = 4  # more gain little
_MOST_PIXELS = 2 * 1920 * 1080  # in one group, since every channel holds whole groups
_MOST_BFLOPS = 10  # a heavier network hides the handovers, and its groups would make a run slow to stop
_WAITING_FRAMES = 24
_WAITING_PACKS = 2  # more would only take memory


def group_size(plan: RunPlan, engine: Engine) -> int:
    """Return the most frames that travel together in this run. It is at least the engine's batch."""
    settings = plan.settings
    # A camera's frame must not wait behind others, and under --adaptive the frames that skip the network are joined.
    if engine.max_batch > 1 or plan.is_live or settings.adaptive or plan.capture is None:
        return engine.max_batch
    if plan.detector.tiles or plan.detector.engines.model.info.bflops > _MOST_BFLOPS:
        return 1
    frames = _MOST_PIXELS // math.prod(plan.capture.first_picture.size)
    return max(1, min(frames, _MOST_FRAMES))


def room_behind_inference(plan: RunPlan) -> int:
    """Return how many items that skip the network may wait behind one that is in it, while the reading goes on."""
    if plan.is_live or not plan.settings.adaptive:
        return 0
    are_packed = all(source.is_video_file or not source.is_video for source in plan.files)
    return _WAITING_PACKS if are_packed else _WAITING_FRAMES
