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
_CANDIDATES, _TREE_CANDIDATES = 1024, 4096


def validate_sets(
    network: Network, sets: RunData, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[SheetTile]]:
    """Return the scores on all of a run's validation pictures, and some predictions to look at."""
    scores, tiles = validate(network, sets.validation, size, pool)
    if sets.classified_validation.samples:
        scores["top1"] = validate(network, sets.classified_validation, size, pool)[0]["top1"]
    return scores, tiles


def validate(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[SheetTile]]:
    """The scores, and some predictions to look at."""
    answers = zip(data.samples, _candidates(network, data, size, pool), strict=True)
    shown = range(0, len(data.samples), max(1, len(data.samples) // SHEET_PICTURES))[:SHEET_PICTURES]
    tree, labelled = network.graph.tree, data.labelled_classes
    if data.whole_pictures:
        is_plain = network.graph.is_classifier and not tree
        rivals = np.arange(len(data.names)) if is_plain else _most_specific(labelled, tree)
        guesses = [(sample, _best_guesses(rows, rivals)) for sample, (rows, _) in answers]
        scores = {f"top{n}": fmean(_is_among(sample, best[:n], tree) for sample, best in guesses) for n in (1, 5)}
        return scores, [_classified(*guesses[number], data.names) for number in shown if len(guesses[number][1])]
    scoring, showing = (
        Selection(data.names, DEFAULT_SCORING_CONF, DEFAULT_IOU, tuple(labelled)),
        Selection(data.names, DEFAULT_CONF, DEFAULT_IOU, tree=tree),
    )
    counted_as, outcomes, tiles = also_counted_as(tree, dict(zip(labelled, labelled, strict=True))), [], []
    for number, (sample, (rows, at)) in enumerate(answers):
        outcomes.append(EvaluatedPicture(relabelled(sample.truths_in(at.picture), counted_as), scoring(rows, at)))
        tiles += [_detected(sample, showing(rows, at))] if number in shown else []
    overall = score(outcomes, data.names).overall()
    return {name: overall[name] for name in ("ap50", "ap")}, tiles


def _most_specific(labelled: list[int], tree: Tree | None) -> NDArray[np.intp]:
    """An ancestor would always beat them."""
    return np.setdiff1d(labelled, [above for node in labelled for above in tree.paths[node][:-1]] if tree else [])


def _best_guesses(rows: Floats, rivals: NDArray[np.intp]) -> Floats:
    """(up to 5, 2): score and class."""
    guesses = rows[np.isin(rows[:, 5], rivals), 4:6]
    return guesses[np.sort(np.unique(guesses[:, 1], return_index=True)[1])[:5]]


def _is_among(sample: Sample, guesses: Floats, tree: Tree | None) -> bool:
    label, classes = sample.truths[0].class_index, guesses[:, 1].astype(np.intp)
    return bool((tree.is_within(classes, label) if tree else classes == label).any())


def _candidates(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> Iterator[tuple[Floats, Placement]]:
    graph, device = network.graph, next(network.parameters()).device
    detector = CandidateNetwork(network, _TREE_CANDIDATES if graph.tree else _CANDIDATES).to(device).eval()

    def prepare(sample: Sample) -> tuple[Pixels, Placement]:
        picture = read_picture(sample.picture)
        placement = place(picture.size, size, "letterbox" if graph.letterbox else "stretch")
        if graph.is_classifier:
            return centre_crop(picture, size, graph.channels), placement
        return network_input(picture, placement, graph.channels), placement

    for start in range(0, len(data.samples), _BATCH):
        pixels, placements = zip(*pool.map(prepare, data.samples[start : start + _BATCH]), strict=True)
        with torch.no_grad():
            candidates, _ = detector(torch.from_numpy(np.stack(pixels)).to(device))
        yield from zip(candidates.numpy(force=True), placements, strict=True)


def _detected(sample: Sample, found: Detections) -> SheetTile:
    picture = read_picture(sample.picture)
    columns = (found.boxes / (picture.size * 2)).tolist(), found.classes.tolist(), found.labels, found.scores.tolist()
    return SheetTile(
        thumbnail(picture),
        [CaptionedBox(box, n, f"{label} {p:.2f}") for box, n, label, p in zip(*columns, strict=True)],
    )


def _classified(sample: Sample, best: Floats, names: tuple[str, ...]) -> SheetTile:
    (chance, guess), label = best[0], names[sample.truths[0].class_index]
    return SheetTile(
        thumbnail(read_picture(sample.picture)), [], f"{names[int(guess)]} {chance:.2f} (labelled {label})"
    )
