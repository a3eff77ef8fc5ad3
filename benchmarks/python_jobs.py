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
from peers import frames_of, openvino_loop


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


def ms_a_crop(run, count):
    """Return the milliseconds that `run` takes for each crop, when it gets a thousand in lists of `count`."""
    image = cv2.imread(PHOTO)
    corners = np.random.default_rng(0).integers(0, 300, (count, 2))
    crops = [image[y : y + 200, x : x + 100] for x, y in corners]
    run(crops[:4])  # loads the engine
    start = time.perf_counter()
    for _ in range(1000 // count):
        run(crops)
    return time.perf_counter() - start


def classifying(_, count):
    """Measure `Classifier` on lists of crops. The floor is the engine's own time, with all cores busy."""
    with Classifier(DATA / "models/tiny-darknet.weights") as classifier:
        ours = ms_a_crop(classifier, count)
        engines = classifier._list_engines
        example = cv2.resize(cv2.imread(PHOTO), engines.size)
        return 1000 / pictures_a_second(engines.load(engines.size), example, 2), None, ours


def detecting(_, count):
    """Measure `Detector` on lists of crops, beside the OpenVINO loop."""
    peer = openvino_loop(*inputs.raw_heads(FASTEST))
    with Detector(FASTEST) as detector:
        return ms_a_crop(lambda crops: list(peer(crops)), count), None, ms_a_crop(detector, count)


JOBS = {
    "own": ("Own frames, 240p; ms a frame", partial(own_frames, clip=inputs.small, is_async=False)),
    "own-async": ("The same by `async for`", partial(own_frames, clip=inputs.small, is_async=True)),
    "own-4k": ("Own frames, 4K", partial(own_frames, clip=inputs.large, is_async=False)),
    "classify": ("`Classifier`, lists of 10; ms a crop", partial(classifying, count=10)),
    "classify-many": ("The same, a list of 1000", partial(classifying, count=1000)),
    "crops": ("`Detector`, lists of 10", partial(detecting, count=10)),
    "crops-many": ("The same, a list of 1000", partial(detecting, count=1000)),
}
