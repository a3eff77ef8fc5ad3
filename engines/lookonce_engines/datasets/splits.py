"""Which pictures train, and which validate."""

import logging
import random
from dataclasses import replace
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.formats.split_names import TEST, TRAINING, VALIDATION
from lookonce_engines.datasets.layouts import layout_of
from lookonce_engines.datasets.problems import Problems

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.1


def read_training_split(path: Path, split: str | None, problems: Problems) -> Dataset:
    layout = layout_of(path)
    if split is None:
        layout.note_unused_splits(problems)
        split = layout.first_split(TRAINING)
    dataset = layout.read(split, problems)
    if split is None and (test := layout.first_split(TEST)):
        dataset = _without(dataset, layout.read(test, Problems()))
    if not (problems.errors or any(sample.truths for sample in dataset.samples)):
        raise InputError(f"{path} has no labelled objects to train on. Name a split that has some with --split.")
    return dataset


def read_splits(
    path: Path, split: str | None, val: str | None, problems: Problems, max_held_out: int
) -> tuple[Dataset, Dataset]:
    """Both with the same classes. `val` is a split or another data set. A test split is never used unasked."""
    layout = layout_of(path)
    training = read_training_split(path, split, problems)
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
    if not any(sample.truths for sample in validation.samples):
        if val is not None:
            raise InputError(f"--val {val} has no labelled objects.")
        training, validation = _held_out(training, path, max_held_out)
    names = (*training.names, *(name for name in validation.names if name not in training.names))
    return replace(training, names=names), validation.renamed(names)


def _without(dataset: Dataset, other: Dataset) -> Dataset:
    taken, own = set(other.real_paths()), zip(dataset.samples, dataset.real_paths(), strict=True)
    return replace(dataset, samples=[sample for sample, path in own if path not in taken])


def _held_out(dataset: Dataset, path: Path, most: int) -> tuple[Dataset, Dataset]:
    labelled = [sample for sample in dataset.samples if sample.truths]
    if len(labelled) < 2:
        raise InputError(f"{path} needs at least two labelled pictures: one to train on and one to validate on.")
    # The same on every run, so that runs compare and a resumed one goes on with the same pictures.
    chance = random.Random(0)
    count = min(max(1, round(len(dataset.samples) * _HELD_OUT_SHARE)), most)
    chosen = chance.sample(dataset.samples, count)
    if sum(bool(sample.truths) for sample in chosen) in (0, len(labelled)):  # each side needs objects
        chosen = [chance.choice(labelled)]
    counted = [sample for sample in labelled if any(truth.counts for truth in sample.truths)]
    if len(counted) > 1 and len(set(counted) & set(chosen)) in (0, len(counted)):  # and not only crowds
        chosen = [chance.choice(counted)]
    log.info(f"No separate validation pictures, so {len(chosen)} of the {len(dataset.samples)} are held out.")
    validation = replace(dataset, samples=chosen)
    return _without(dataset, validation), validation
