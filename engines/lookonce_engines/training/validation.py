"""Scores the network in training, through the same candidates, NMS and rules as a deployed engine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, Pixels, Placement, Size, place
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.tree import Tree
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.datasets.plots import SHEET_PICTURES, CaptionedBox, SheetTile, thumbnail
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture, also_counted_as, relabelled
from lookonce_engines.evaluation.scores import score
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.preprocess import centre_crop, network_input
from lookonce_engines.models.contract import DEFAULT_CONF, DEFAULT_IOU, DEFAULT_SCORING_CONF
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import Network
from lookonce_engines.training.feeding.run_data import RunData

_BATCH = 8
_CANDIDATES = 1024  # boxes of one picture that go to NMS
_TREE_CANDIDATES = 4096  # in a tree, a box is a candidate at every level
_TOP_GUESSES = 5


def validate_run(
    network: Network, data: RunData, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[SheetTile]]:
    """Return the scores on a run's validation pictures, and some small pictures that show the network's predictions."""
    validate = _validate_classes if data.validation.whole_pictures else _validate_boxes
    scores, tiles = validate(network, data.validation, size, pool)
    if data.classified_validation.samples:
        class_scores, _ = _validate_classes(network, data.classified_validation, size, pool)
        scores["top1"] = class_scores["top1"]
    return scores, tiles


def _validate_boxes(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[SheetTile]]:
    """Return a detector's AP50 and AP on the data set, and some small pictures that show its detections."""
    tree = network.graph.tree
    labelled = data.labelled_classes
    select_to_score = Selection(data.names, DEFAULT_SCORING_CONF, DEFAULT_IOU, tuple(labelled))
    select_to_show = Selection(data.names, DEFAULT_CONF, DEFAULT_IOU, tree=tree)
    counted_as = also_counted_as(tree, {index: index for index in labelled})
    shown = data.spread_samples(SHEET_PICTURES)
    evaluated = []
    tiles = []
    for sample, (rows, placement) in zip(data.samples, candidates_in(network, data, size, pool), strict=True):
        truths = relabelled(sample.truths_in(placement.picture), counted_as)
        evaluated.append(EvaluatedPicture(truths, select_to_score(rows, placement)))
        if any(sample is other for other in shown):
            tiles.append(_detection_tile(sample, select_to_show(rows, placement)))
    overall = score(evaluated, data.names).overall()
    return {name: overall[name] for name in ("ap50", "ap")}, tiles


def _validate_classes(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[SheetTile]]:
    """Return the top-1 and top-5 accuracy on pictures of one class each, and some pictures with the top guess."""
    tree = network.graph.tree
    if network.graph.is_classifier and not tree:
        competing = np.arange(len(data.names))
    else:
        competing = _most_specific(data.labelled_classes, tree)
    guesses = [_best_guesses(rows, competing) for rows, _ in candidates_in(network, data, size, pool)]
    answers = list(zip(data.samples, guesses, strict=True))
    scores = {
        f"top{count}": fmean(_is_among(sample, best[:count], tree) for sample, best in answers)
        for count in (1, _TOP_GUESSES)
    }
    guesses_of = dict(answers)
    shown = [sample for sample in data.spread_samples(SHEET_PICTURES) if len(guesses_of[sample])]
    return scores, [_class_tile(sample, guesses_of[sample], data.names) for sample in shown]


def _most_specific(labelled: list[int], tree: Tree | None) -> NDArray[np.intp]:
    """Return the `labelled` classes that are not an ancestor of another.

    An ancestor would always outscore those below.
    """
    ancestors = [ancestor for node in labelled for ancestor in tree.paths[node][:-1]] if tree else []
    return np.setdiff1d(labelled, ancestors)


def _best_guesses(rows: Floats, competing: NDArray[np.intp]) -> Floats:
    """Return a picture's best guesses among the `competing` classes, as (up to 5, 2) scores and class numbers.

    `rows` are its candidates (corners, score, class), sorted by score. Each class is returned once.
    """
    guesses = rows[np.isin(rows[:, 5], competing), 4:6]
    _, first_of_each_class = np.unique(guesses[:, 1], return_index=True)
    return guesses[np.sort(first_of_each_class)[:_TOP_GUESSES]]


def _is_among(sample: Sample, guesses: Floats, tree: Tree | None) -> bool:
    """Say whether any of the (score, class) guesses is the picture's class, or lies below that in the class tree."""
    label = sample.truths[0].class_index
    classes = guesses[:, 1].astype(np.intp)
    is_right = tree.is_within(classes, label) if tree else classes == label
    return bool(is_right.any())


def candidates_in(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> Iterator[tuple[Floats, Placement]]:
    """Yield each picture's (n, 6) candidates (corners, score, class), and where it lay in the network's input."""
    graph = network.graph
    device = next(network.parameters()).device
    detector = CandidateNetwork(network, _TREE_CANDIDATES if graph.tree else _CANDIDATES).to(device).eval()

    def prepare(sample: Sample) -> tuple[Pixels, Placement]:
        picture = read_picture(sample.picture)
        placement = place(picture.size, size, graph.resize)
        if graph.is_classifier:
            return centre_crop(picture, size, graph.channels), placement
        return network_input(picture, placement, graph.channels), placement

    for start in range(0, len(data.samples), _BATCH):
        pixels, placements = zip(*pool.map(prepare, data.samples[start : start + _BATCH]), strict=True)
        with torch.no_grad():
            candidates, _ = detector(torch.from_numpy(np.stack(pixels)).to(device))
        yield from zip(candidates.numpy(force=True), placements, strict=True)


def _detection_tile(sample: Sample, found: Detections) -> SheetTile:
    picture = read_picture(sample.picture)
    width, height = picture.size
    fractions = (found.boxes / (width, height, width, height)).tolist()
    captions = [f"{label} {confidence:.2f}" for label, confidence in zip(found.labels, found.scores, strict=True)]
    return SheetTile(thumbnail(picture), list(map(CaptionedBox, fractions, found.classes.tolist(), captions)))


def _class_tile(sample: Sample, guesses: Floats, names: tuple[str, ...]) -> SheetTile:
    confidence, guess = guesses[0]
    label = names[sample.truths[0].class_index]
    title = f"{names[int(guess)]} {confidence:.2f} (labelled {label})"
    return SheetTile(thumbnail(read_picture(sample.picture)), [], title)
