"""Scores the network in training, through the same candidates, NMS and rules as a deployed engine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import numpy as np
import torch

from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.datasets.plots import SHEET_PICTURES, Mark, Tile, thumbnail
from lookonce_engines.detections import Detections
from lookonce_engines.evaluation.outcome import Outcome
from lookonce_engines.evaluation.scores import score
from lookonce_engines.geometry import Floats, Pixels, Placement, Size, place
from lookonce_engines.nms import Selection
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import Network
from lookonce_engines.pictures import read_picture
from lookonce_engines.preprocess import centre_crop, network_input

_BATCH = 8
_CANDIDATES = 1024
_SCORED_CONF, _SHOWN_CONF, _IOU = 0.005, 0.25, 0.45  # the defaults of `eval` and `run`


def validate(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> tuple[dict[str, float], list[Tile]]:
    """The scores, and some predictions to look at."""
    answers = zip(data.samples, _candidates(network, data, size, pool), strict=True)
    shown = range(0, len(data.samples), max(1, len(data.samples) // SHEET_PICTURES))[:SHEET_PICTURES]
    if data.whole_pictures:
        guesses = [(sample, rows[:5, 4:]) for sample, (rows, _) in answers]
        scores = {
            f"top{count}": fmean(sample.truths[0].class_index in best[:count, 1] for sample, best in guesses)
            for count in (1, 5)
        }
        return scores, [_classified(*guesses[number], data.names) for number in shown]
    select = Selection(data.names, _SCORED_CONF, _IOU)
    outcomes = [Outcome(sample.truths_in(at.picture), select(rows, at)) for sample, (rows, at) in answers]
    overall = score(outcomes, data.names).overall()
    tiles = [_detected(data.samples[number], outcomes[number].detections) for number in shown]
    return {name: overall[name] for name in ("ap50", "ap")}, tiles


def _candidates(
    network: Network, data: Dataset, size: Size, pool: ThreadPoolExecutor
) -> Iterator[tuple[Floats, Placement]]:
    graph, device = network.graph, next(network.parameters()).device
    detector = CandidateNetwork(network, _CANDIDATES).to(device).eval()

    def prepare(sample: Sample) -> tuple[Pixels, Placement]:
        picture = read_picture(sample.picture)
        placement = place(picture.size, size, "letterbox" if graph.letterbox else "stretch")
        if data.whole_pictures:
            return centre_crop(picture, size, graph.channels), placement
        return network_input(picture, placement, graph.channels), placement

    for start in range(0, len(data.samples), _BATCH):
        pixels, placements = zip(*pool.map(prepare, data.samples[start : start + _BATCH]), strict=True)
        with torch.no_grad():
            candidates, _ = detector(torch.from_numpy(np.stack(pixels)).to(device))
        yield from zip(candidates.numpy(force=True), placements, strict=True)


def _detected(sample: Sample, found: Detections) -> Tile:
    picture, found = read_picture(sample.picture), found[found.scores > _SHOWN_CONF]
    columns = (found.boxes / (picture.size * 2)).tolist(), found.classes.tolist(), found.labels, found.scores.tolist()
    return Tile(
        thumbnail(picture), [Mark(box, n, f"{label} {p:.2f}") for box, n, label, p in zip(*columns, strict=True)]
    )


def _classified(sample: Sample, best: Floats, names: tuple[str, ...]) -> Tile:
    (chance, guess), label = best[0], names[sample.truths[0].class_index]
    return Tile(thumbnail(read_picture(sample.picture)), [], f"{names[int(guess)]} {chance:.2f} (labelled {label})")
