"""Measures the pipeline's own cost on a 320x240 video, with an engine that batches as a GPU's does and takes no time.

python benchmarks/overhead.py [ROUNDS]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np

from lookonce import Pipeline
from lookonce.media.frame_reader import FrameReader
from lookonce_engines.backends.backend import Backend
from lookonce_engines.backends.engine import Engine, Plan, unbatched
from lookonce_engines.backends.gpus import MAX_BATCH, SLOTS
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pixels import stretched

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from support.videos import write_video  # noqa: E402

INPUT = Size(416, 416)


class InstantEngine(Engine):
    """Answers at once, with 6 objects of 4 candidates each for every picture."""

    concurrency = SLOTS
    max_batch = MAX_BATCH

    def __init__(self):
        self._rows = np.zeros((MAX_BATCH, 256, 6), np.float32)
        for number in range(24):
            shift, position = divmod(number, 6)
            left = 60 * position + shift
            self._rows[:, number] = (left, 50, left + 40, 150, 0.9 - number / 50, number % 2)

    def run(self, pictures):
        """Return the same candidates for each picture."""
        return unbatched(self._rows[: len(pictures)], np.zeros(len(pictures), np.float32))

    def close(self):
        """Do nothing: it holds no device."""


class InstantBackend(Backend):
    """Loads instant engines, whatever the model."""

    name = "instant"
    device = "none"
    plan = Plan("fp16")

    def __init__(self, model, preferences):
        super().__init__(model, preferences, ["fp16"])

    def load(self, size, capacity):
        """Return an instant engine."""
        return InstantEngine()


def pyav_alone(video):
    """Yield the network's inputs by the product's own decoding and resizing, with no pipeline around them."""
    reader = FrameReader(1)
    with av.open(video) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            yield stretched(reader.picture(frame), INPUT, 3)


def opencv_alone(video):
    """Yield the network's inputs by OpenCV's decoding and resizing."""
    capture = cv2.VideoCapture(str(video))
    while True:
        has_picture, picture = capture.read()
        if not has_picture:
            return
        yield cv2.cvtColor(cv2.resize(picture, INPUT), cv2.COLOR_BGR2RGB)


def pipeline(video):
    """Return a pipeline whose network takes no time."""
    with mock.patch("lookonce.runtime.models.open_backend", InstantBackend):
        return Pipeline(video, size=INPUT, resize="stretch")


def timed(frames):
    """Take all the frames, and return the frames a second and the milliseconds of CPU for each."""
    start = time.perf_counter()
    cpu = time.process_time()
    count = sum(1 for _ in frames)
    return count / (time.perf_counter() - start), 1000 * (time.process_time() - cpu) / count


def main(rounds=5):
    """Time the three ways in turn, and print the medians."""
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder, av.open(ROOT.parent / "shared/data/videos/vtest.avi") as source:
        pictures = [frame.reformat(320, 240, "bgr24").to_ndarray() for frame in source.decode(video=0)]
        video = write_video(Path(folder, "small.mp4"), pictures * 3, codec_options={"preset": "veryfast"})
        runs = [
            {job.__name__: timed(job(video)) for job in (pyav_alone, opencv_alone, pipeline)} for _ in range(rounds)
        ]
    for name in runs[0]:
        fps, cpu = np.median([run[name] for run in runs], axis=0)
        share = statistics.median(run["pipeline"][0] / run[name][0] for run in runs)
        added = statistics.median(run["pipeline"][1] - run[name][1] for run in runs)
        beside = "" if name == "pipeline" else f"; the pipeline reaches {share:.0%} of it, and adds {added:.2f} ms"
        print(f"{name}: {fps:.0f} FPS, {cpu:.2f} ms of CPU a frame{beside}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
