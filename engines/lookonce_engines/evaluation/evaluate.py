"""Runs a deployed detector over a data set."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from lookonce_engines.backends.engine import feeding_threads
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import wrong_size
from lookonce_engines.datasets.checks.usage import counted_objects
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture, also_counted_as, relabelled
from lookonce_engines.evaluation.scores import Scores, score
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.models.class_matching import match_classes

log = logging.getLogger(__name__)


def evaluate(
    detector: PictureDetector,
    dataset: Dataset,
    on_picture: Callable[[], object] = lambda: None,
    class_map: Sequence[int] | None = None,
) -> Scores:
    """`class_map` has the model's class for each of the data's."""
    selection = detector.selection
    if class_map:
        scored = {ours: theirs for theirs, ours in enumerate(class_map)}
    else:
        scored = match_classes(selection.names, dataset.names, selection.tree)
    if selection.classes is not None:
        scored = {ours: theirs for ours, theirs in scored.items() if ours in selection.classes}
    data_class, counted_as = np.full(len(selection.names), -1, np.int32), also_counted_as(selection.tree, scored)
    data_class[list(scored)] = list(scored.values())
    # As in Darknet there is no descent: every class that is scored competes with its absolute probability.
    detector = replace(detector, selection=replace(selection, classes=tuple(scored), tree=None))

    def outcome(sample: Sample) -> EvaluatedPicture:
        picture = read_picture(sample.picture)
        if fault := wrong_size(sample, picture.size):
            raise InputError(fault)
        found = detector.detect(picture)
        found = Detections(found.boxes, found.scores, data_class[found.classes], dataset.names)
        on_picture()
        return EvaluatedPicture(relabelled(sample.truths_in(picture.size), counted_as), found)

    if ignored := sorted(set(dataset.labelled_classes) - counted_objects(dataset).keys()):
        names = ", ".join(dataset.names[index] for index in ignored)
        log.warning(f"These classes have only crowds or difficult objects, so they are not scored: {names}.")
    samples = dataset.samples
    for sample in samples:
        require_file(sample.picture)
    engine = detector.engines.load(detector.place(read_picture(samples[0].picture)).canvas)
    with ThreadPoolExecutor(feeding_threads(engine)) as pool:
        if detector.resize == "fit":  # each aspect ratio has its own engine, and only a few stay loaded
            canvases = pool.map(lambda sample: detector.place(read_picture(sample.picture)).canvas, samples)
            samples = [sample for _, sample in sorted(zip(canvases, samples, strict=True), key=lambda pair: pair[0])]
        return score(list(pool.map(outcome, samples)), dataset.names)
