"""Runs a deployed detector over a data set."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.detections import Detections
from lookonce_engines.detector import PictureDetector
from lookonce_engines.evaluation.class_matching import match_classes
from lookonce_engines.evaluation.outcome import Outcome
from lookonce_engines.evaluation.scores import Scores, score
from lookonce_engines.files import require_file
from lookonce_engines.pictures import read_picture


def evaluate(detector: PictureDetector, dataset: Dataset, on_picture: Callable[[], object] = lambda: None) -> Scores:
    selection = detector.selection
    data_class = np.full(len(selection.names), -1, np.int32)
    for ours, theirs in match_classes(selection.names, dataset.names).items():
        if selection.classes is None or ours in selection.classes:
            data_class[ours] = theirs
    scored = set(data_class.tolist())

    def outcome(sample: Sample) -> Outcome:
        picture = read_picture(sample.picture)
        found = detector.detect(picture)
        found = Detections(found.boxes, found.scores, data_class[found.classes], dataset.names)
        on_picture()
        truths = [truth for truth in sample.truths_in(picture.size) if truth.class_index in scored]
        return Outcome(truths, found[found.classes >= 0])

    samples = dataset.samples
    for sample in samples:
        require_file(sample.picture)
    engine = detector.engines.load(detector.place(read_picture(samples[0].picture)).canvas)
    # One thread more than the engine takes, so that a picture is always decoded and waiting.
    with ThreadPoolExecutor(engine.concurrency + 1) as pool:
        if detector.resize == "fit":  # each aspect ratio has its own engine, and only a few stay loaded
            canvases = pool.map(lambda sample: detector.place(read_picture(sample.picture)).canvas, samples)
            samples = [sample for _, sample in sorted(zip(canvases, samples, strict=True), key=lambda pair: pair[0])]
        return score(list(pool.map(outcome, samples)), dataset.names)
