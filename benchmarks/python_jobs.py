"""The jobs of `breadth.py` that exist only in Python: a program's own frames, and lists of crops."""

import asyncio
import sys
import time
from functools import partial

import cv2
import numpy as np

import inputs
from compare import DATA, ROOT
from interfaces import FASTEST, PHOTO, ms_a_frame, report
from lookonce import Classifier, Detector, Pipeline
from lookonce_engines.backends.engine import pictures_a_second
from peers import frames_of


def own_frames(_, clip, is_async):
    """Measure the milliseconds for each frame that a program reads with OpenCV and gives to `Pipeline`."""
    raw, size = inputs.raw_heads(FASTEST)
    peer = report(sys.executable, ROOT / "benchmarks/peers.py", "openvino", clip(), "--model", raw, "--size", *size)
    pipeline = Pipeline(frames_of(cv2.VideoCapture(clip())), model=FASTEST)

    async def take_results():
        async with pipeline:
            async for _ in pipeline:
                pass

    if is_async:
        asyncio.run(take_results())
    else:
        for _ in pipeline:
            pass
    return ms_a_frame(peer), None, ms_a_frame(pipeline.stats)


def crops(_, make_model, count):
    """Measure the milliseconds for each crop of a list. The floor is the engine's own time, with all cores busy."""
    image = cv2.imread(PHOTO)
    corners = np.random.default_rng(0).integers(0, 300, (count, 2))
    parts = [image[y : y + 200, x : x + 100] for x, y in corners]
    with make_model() as model:
        model(parts[:4])  # loads the engine
        start = time.perf_counter()
        for _ in range(1000 // count):
            model(parts)
        milliseconds = time.perf_counter() - start  # since there were a thousand
        engines = model._list_engines
        example = cv2.resize(parts[0], engines.size)
        return 1000 / pictures_a_second(engines.load(engines.size), example, 2), None, milliseconds


_CLASSIFIER = partial(Classifier, DATA / "models/tiny-darknet.weights")
_DETECTOR = partial(Detector, FASTEST)
JOBS = {
    "own": ("Own frames, 240p; ms a frame", partial(own_frames, clip=inputs.small, is_async=False)),
    "own-async": ("The same by `async for`", partial(own_frames, clip=inputs.small, is_async=True)),
    "own-4k": ("Own frames, 4K", partial(own_frames, clip=inputs.large, is_async=False)),
    "classify": ("`Classifier`, lists of 10; ms a crop", partial(crops, make_model=_CLASSIFIER, count=10)),
    "classify-many": ("The same, a list of 1000", partial(crops, make_model=_CLASSIFIER, count=1000)),
    "crops": ("`Detector`, lists of 10", partial(crops, make_model=_DETECTOR, count=10)),
    "crops-many": ("The same, a list of 1000", partial(crops, make_model=_DETECTOR, count=1000)),
}
