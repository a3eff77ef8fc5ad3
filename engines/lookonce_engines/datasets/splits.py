"""Decides which pictures of a data set are trained on, and which are validated on."""

import logging
import random
from dataclasses import replace
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.datasets.formats.split_names import TEST, TRAINING, VALIDATION
from lookonce_engines.datasets.layouts import DatasetLayout, layout_of
from lookonce_engines.datasets.problems import Problems

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.1


def read_training_split(path: Path, split: str | None, problems: Problems) -> Dataset:
    """Read the named split, else the training split, else all pictures but those of the test split."""
    return _read_training_split(layout_of(path), path, split, problems)


def read_splits(
    path: Path, split: str | None, val: str | None, problems: Problems, max_held_out: int
) -> tuple[Dataset, Dataset]:
    """Return the training and the validation pictures of the data set at `path`, with the same class numbers.

    `split` names the training split, and `val` a split or another data set to validate on. Without `val`, the
    validation split is used, or else up to `max_held_out` training pictures are set aside for validation. A test split
    is never used unless it is named.
    """
    layout = layout_of(path)
    training = _read_training_split(layout, path, split, problems)
    if val is not None and not layout.named_split(val) and Path(val).exists():
        other = layout_of(Path(val))
        validation = other.read(other.first_split(other.held_out), problems)
    elif val is not None:
        validation = layout.read(val, problems)
    elif name := layout.first_split(VALIDATION):
        validation = layout.read(name, problems)
        if split is None and layout.first_split(TRAINING) is None:
            training = _without(training, validation)
        validation = _without(validation, training)
    else:
        validation = replace(training, samples=[])
    problems.refuse_errors()
    if not validation.has_objects:
        if val is not None:
            raise InputError(f"--val {val} has no labelled objects.")
        training, validation = _hold_out(training, path, max_held_out)
    names = (*training.names, *(name for name in validation.names if name not in training.names))
    return replace(training, names=names), validation.renamed(names)


def _read_training_split(layout: DatasetLayout, path: Path, split: str | None, problems: Problems) -> Dataset:
    if split is None:
        layout.note_unused_splits(problems)
        split = layout.first_split(TRAINING)
    dataset = layout.read(split, problems)
    if split is None and (test := layout.first_split(TEST)):
        dataset = _without(dataset, layout.read(test, Problems()))
    if not (problems.errors or dataset.has_objects):
        raise InputError(f"{path} has no labelled objects to train on. Name a split that has some with --split.")
    return dataset


def _without(dataset: Dataset, other: Dataset) -> Dataset:
    """Return the data set without the pictures that the other one has too."""
    taken = set(other.real_paths())
    own = zip(dataset.samples, dataset.real_paths(), strict=True)
    return replace(dataset, samples=[sample for sample, path in own if path not in taken])


def _hold_out(dataset: Dataset, path: Path, most: int) -> tuple[Dataset, Dataset]:
    """Split a data set into pictures to train on, and up to `most` to validate on. `path` names it in errors."""
    labelled = [sample for sample in dataset.samples if sample.truths]
    if len(labelled) < 2:
        raise InputError(f"{path} needs at least two labelled pictures: one to train on and one to validate on.")
    # The same on every run, so that runs compare and a resumed one goes on with the same pictures.
    rng = random.Random(0)
    count = min(max(1, round(len(dataset.samples) * _HELD_OUT_SHARE)), most)
    chosen = rng.sample(dataset.samples, count)
    if _takes_all_or_none(chosen, labelled):  # each side needs objects
        chosen = [rng.choice(labelled)]
    counted = [sample for sample in labelled if any(truth.counts for truth in sample.truths)]
    if len(counted) > 1 and _takes_all_or_none(chosen, counted):  # and not only crowds
        chosen = [rng.choice(counted)]
    log.info(f"No separate validation pictures, so {len(chosen)} of the {len(dataset.samples)} are held out.")
    validation = replace(dataset, samples=chosen)
    return _without(dataset, validation), validation


def _takes_all_or_none(chosen: list[Sample], group: list[Sample]) -> bool:
    return set(chosen).isdisjoint(group) or set(chosen).issuperset(group)
