"""Runs a detector's engine over a data set, and scores its detections against the labels."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import feeding_threads
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import wrong_size
from lookonce_engines.datasets.checks.usage import counted_objects
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture, also_counted_as, relabelled
from lookonce_engines.evaluation.scores import Scores, score
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection
from lookonce_engines.models.class_matching import match_classes

log = logging.getLogger(__name__)


class Findings(NamedTuple):
    """Holds what a detector found in each picture of a data set, and which of the data's classes it looked for."""

    pictures: list[EvaluatedPicture]
    classes: set[int]


def evaluate(detector: PictureDetector, dataset: Dataset) -> Scores:
    """Detect in every picture of the data set, and return the scores. Classes are matched by name."""
    warn_of_unscored_classes(dataset)
    return score(detect_in(detector, dataset).pictures, dataset.names)


def warn_of_unscored_classes(dataset: Dataset) -> None:
    """Name the classes that are labelled, but have no object that has to be found."""
    if ignored := sorted(set(dataset.labelled_classes) - counted_objects(dataset).keys()):
        names = ", ".join(dataset.names[index] for index in ignored)
        log.warning(f"These classes have only crowds or difficult objects, so they are not scored: {names}.")


def detect_in(
    detector: PictureDetector,
    dataset: Dataset,
    on_picture: Callable[[], object] = lambda: None,
    class_map: Sequence[int] | None = None,
) -> Findings:
    """Detect in every picture of the data set, and return the detections beside the labels, in the data's order.

    `on_picture` is called after each picture, from any thread. `class_map` gives the model's class number for each of
    the data's classes. Without it, classes are matched by name.
    """
    selection = detector.selection
    scored = _scored_classes(selection, dataset.names, class_map)
    counted_as = also_counted_as(selection.tree, scored)
    data_class = np.full(len(selection.names), -1, np.int32)
    data_class[list(scored)] = list(scored.values())
    # As in Darknet, no one class is picked from a tree: each scored class competes with its absolute probability.
    detector = replace(detector, selection=replace(selection, classes=tuple(scored), tree=None))

    def evaluate_picture(sample: Sample) -> EvaluatedPicture:
        picture = read_picture(sample.picture)
        if fault := wrong_size(sample, picture.size):
            raise InputError(fault)
        found = detector.detect(picture)
        found = Detections(found.boxes, found.scores, data_class[found.classes], dataset.names)
        on_picture()
        return EvaluatedPicture(relabelled(sample.truths_in(picture.size), counted_as), found, sample.picture)

    samples = dataset.samples
    for sample in samples:
        require_file(sample.picture)

    def input_size(sample: Sample) -> Size:
        return detector.place(read_picture(sample.picture)).canvas

    engine = detector.engines.load(input_size(samples[0]))
    with ThreadPoolExecutor(feeding_threads(engine)) as pool:
        if detector.resize == "fit":  # each aspect ratio has its own engine, and only a few stay loaded
            sizes = dict(zip(samples, pool.map(input_size, samples), strict=True))
            samples = sorted(samples, key=lambda sample: sizes[sample])
        evaluated = dict(zip(samples, pool.map(evaluate_picture, samples), strict=True))
    return Findings([evaluated[sample] for sample in dataset.samples], set(scored.values()))


def _scored_classes(selection: Selection, data_names: Sequence[str], class_map: Sequence[int] | None) -> dict[int, int]:
    """Map the model's number of each class that is scored to the data set's number for that class.

    `class_map` gives the model's number for each of the data's classes. Without it, classes are matched by name.
    """
    if class_map:
        scored = {ours: theirs for theirs, ours in enumerate(class_map)}
    else:
        scored = match_classes(selection.names, data_names, selection.tree)
    if selection.classes is None:
        return scored
    return {ours: theirs for ours, theirs in scored.items() if ours in selection.classes}
