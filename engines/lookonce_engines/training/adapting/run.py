"""Adapts a model to one camera's labelled frames, within a time limit, and resumes if it was interrupted."""

import logging
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load, save

from lookonce_engines import cache
from lookonce_engines.core.concurrency.signals import on_first_signal
from lookonce_engines.core.files import sha256, write_atomically
from lookonce_engines.core.geometry import Size
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture
from lookonce_engines.inference.nms import Selection
from lookonce_engines.models.contract import DEFAULT_IOU
from lookonce_engines.models.darknet.weights import read_weights, weights_file
from lookonce_engines.models.model import Model
from lookonce_engines.nn.network import Network
from lookonce_engines.training.adapting import sizes
from lookonce_engines.training.adapting.adapter import Adapter
from lookonce_engines.training.adapting.imagining import classes_to_imagine, imagine
from lookonce_engines.training.adapting.pasting import pasted_samples
from lookonce_engines.training.adapting.variety import is_varied
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.hardware import training_hardware
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.checkpoint import read_tensors
from lookonce_engines.training.schedule import Schedule
from lookonce_engines.training.validation import candidates_in

log = logging.getLogger(__name__)

_RECIPE = {
    "batch": 3,
    "learning_rate": 0.002,
    "decay": 0,
    "warmup": 0.04,
    "zoom": 1.35,
    "shift": 0.1,
    "hue": 0.03,
    "colour": 1.3,
    "mosaic": 0.25,
    "camera": 0.1,
}
_NIGHT_CHANCE = 0.1  # of a frame being darkened; footage of one afternoon must not cost the model its night vision
# Where the starting model has this F1, little is left to learn, and changing its backbone would only make it forget.
_EASY_SCENE_F1 = 0.95
_CORRECTIONS_SHARE = 0.25
_MOST_REPEATS = 10
_IMAGINED_AT_ONCE = 16
_STEPS_AN_IMAGINED_BATCH = 100  # a longer run needs more imagined pictures, or it would learn them by heart
_MOST_IMAGINED_BATCHES = 32
_IMAGINING_SHARE = 0.4  # the most that making them may take, of the time that is left
_CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Adaptation:
    """Says what to adapt, to which pictures, and for how long."""

    start: Model  # a Darknet detector with weights
    training: Dataset  # from `inspect_datasets`, in the model's classes and in the order of time
    corrections: list[Sample]  # those of them that a user has marked as wrong, which are shown more often
    held_out: Dataset
    size: Size | None  # None has it chosen
    steps: int
    deadline: float  # by `time.monotonic`
    device: str
    checkpoint: Path  # its name must change with all that decides the result
    scratch: Path


def adapt(job: Adaptation, f1_before: float, report: ProgressCallback) -> Model:
    """Return the adapted model, with its input size and threshold. Its weights lie in the job's scratch folder.

    `f1_before` is the starting model's score on the held-out pictures. Ctrl-C or SIGTERM raises KeyboardInterrupt,
    after a checkpoint has been written.
    """
    start = job.start
    assert start.graph and start.weights
    choices, trained_at, resize = sizes.input_choices(start.info, job.training, job.held_out, job.size)
    graph = replace(start.graph, letterbox=resize != "stretch")
    recipe = Recipe.model_validate({"out": job.scratch, "epochs": 1, **_RECIPE})
    # With few views of objects, pasting them or training the backbone would only teach those few by heart.
    has_variety = is_varied(job.training)
    trains_backbone = has_variety and f1_before < _EASY_SCENE_F1
    if trains_backbone:  # `f1_before` may change with the precision, and the two kinds of checkpoint differ
        job = replace(job, checkpoint=job.checkpoint.with_stem(f"{job.checkpoint.stem}-backbone"))
    with training_hardware(job.device, "auto") as hardware, ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        trained = "the heads and the backbone" if trains_backbone else "the heads"
        log.info(f"Training {trained} at {trained_at} ({hardware.device.type}, {hardware.precision}).")
        torch.manual_seed(recipe.seed)
        adapter = Adapter(graph, read_weights(start.weights, graph), recipe, hardware, trains_backbone)
        rng = np.random.default_rng(recipe.seed)
        samples = _training_samples(job, has_variety, rng)
        _fill_replay(adapter, job, report)
        batches = Batches(samples, graph, recipe, range(recipe.batch), night=_NIGHT_CHANCE)
        _train(adapter, job, batches, Schedule(recipe, trained_at, job.steps), rng, report)
        points: dict[Size, sizes.OperatingPoint] = {}
        for size in choices if time.monotonic() < job.deadline else [trained_at]:
            report("choosing the input size", len(points) / len(choices))
            points[size] = _score(adapter.average, job, size, pool)
    log.info("F1 by input size: " + ", ".join(f"{100 * point.f1:.1f} at {size}" for size, point in points.items()))
    chosen = sizes.smallest_accurate(points, trained_at, f1_before)
    weights = job.scratch / "learned.weights"
    weights.write_bytes(weights_file(graph, adapter.average.weights(), 0))
    # The int8 calibration stays the starting model's. One from this camera's frames would clip all else.
    info = replace(start.info.at_size(chosen.size), resize=resize, conf=chosen.conf)
    digest = cache.digest(start.digest, sha256(weights))
    return replace(start, path=Path(weights.name), info=info, weights=weights, digest=digest)


def _training_samples(job: Adaptation, pastes: bool, rng: np.random.Generator) -> list[Sample]:
    """Return the frames, repeats of the corrections and, if it `pastes`, copies with further objects pasted in."""
    samples = job.training.samples
    if pastes:
        gap = math.ceil(len(samples) / job.steps)  # a short run would not see them all, and pasting takes time
        samples = samples + pasted_samples(samples[::gap], job.scratch, rng)
    repeats = min(_MOST_REPEATS, _CORRECTIONS_SHARE * len(samples) / max(1, len(job.corrections)))
    return samples + job.corrections * round(repeats)


def _fill_replay(adapter: Adapter, job: Adaptation, report: ProgressCallback) -> None:
    """Give the replay its imagined pictures, or as many as there is time for. They are cached for each model."""
    deadline = time.monotonic() + _IMAGINING_SHARE * (job.deadline - time.monotonic())
    batches = min(_MOST_IMAGINED_BATCHES, math.ceil(job.steps / _STEPS_AN_IMAGINED_BATCH))
    names = job.start.info.names
    for number, classes in enumerate(np.split(classes_to_imagine(names, batches * _IMAGINED_AT_ONCE), batches)):
        report("imagining what the footage does not show", number / batches)
        name = cache.digest(job.start.digest, names, number, "imagined")
        entry = f"{name}.safetensors"
        if stored := cache.kept_set(name):
            adapter.replay.pictures += list(load(stored[entry])["pictures"].numpy())
            continue
        pictures = imagine(adapter.start, classes.tolist(), names, np.random.default_rng(number), deadline)
        adapter.replay.pictures += list(pictures.numpy())
        if time.monotonic() > deadline:  # these are unfinished, and must not stand in for better ones later
            return
        cache.keep_set(name, {entry: save({"pictures": pictures})})


def _train(
    adapter: Adapter,
    job: Adaptation,
    batches: Batches,
    schedule: Schedule,
    rng: np.random.Generator,
    report: ProgressCallback,
) -> None:
    """Take the job's steps, or fit the whole schedule into fewer if time is short."""
    step, progress = _resume(adapter, job.checkpoint)
    saved_at = time.monotonic()
    signalled = threading.Event()
    with on_first_signal(signalled.set):
        while progress < 1:
            began = time.monotonic()
            settings = schedule.at(step, progress)
            adapter.adapt(batches.make(step, settings.size, settings.mosaic), settings.rate, step, rng)
            step += 1
            now = time.monotonic()
            steps_left = min(job.steps - step, (job.deadline - now) / (now - began))
            progress += (1 - progress) / max(1, steps_left + 1)
            report("training", progress)
            if progress >= 1 or signalled.is_set() or now > saved_at + _CHECKPOINT_SECONDS:
                position = {"step": torch.tensor(step), "progress": torch.tensor(progress, dtype=torch.float64)}
                write_atomically(job.checkpoint, save(adapter.state() | position), sync=True)
                saved_at = time.monotonic()
            if signalled.is_set():
                raise KeyboardInterrupt
    if step < job.steps:
        log.info(f"There was time for {step} of {job.steps} training steps. More --minutes may give a better model.")


def _resume(adapter: Adapter, checkpoint: Path) -> tuple[int, float]:
    """Load the checkpoint if there is one, and return the number of steps taken and the share of the run done."""
    if not checkpoint.is_file():
        return 0, 0
    tensors = read_tensors(checkpoint)
    adapter.restore(tensors)
    log.info(f"Going on from step {int(tensors['step'])}.")
    return int(tensors["step"]), float(tensors["progress"])


def _score(network: Network, job: Adaptation, size: Size, pool: ThreadPoolExecutor) -> sizes.OperatingPoint:
    """Return the network's best threshold at this input size, and its F1 on the held-out pictures."""
    thresholds = sizes.thresholds_near(job.start.info.conf)
    select = Selection(job.held_out.names, min(thresholds), DEFAULT_IOU)
    answers = zip(job.held_out.samples, candidates_in(network, job.held_out, size, pool), strict=True)
    pictures = [
        EvaluatedPicture(sample.truths_in(placement.picture), select(rows, placement))
        for sample, (rows, placement) in answers
    ]
    return sizes.best_threshold(size, pictures, thresholds)
