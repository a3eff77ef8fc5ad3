"""Surveys a data set for `check-data`: finds all that is wrong with it, and counts its objects."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.datasets.checks.inspection import ProgressCallback, inspect_datasets
from lookonce_engines.datasets.checks.usage import alike_classes, counted_objects, ignored_objects, unlearned_classes
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.formats.split_names import TEST, TRAINING, VALIDATION
from lookonce_engines.datasets.layouts import DatasetLayout, layout_of
from lookonce_engines.datasets.problems import Problems

_WHOLE = "all"  # stands for the split in a data set that has none


class Survey(NamedTuple):
    """Holds the problems of a data set, and its counts of pictures and objects."""

    problems: Problems
    pictures: dict[str, int]  # by split
    objects: dict[str, dict[str, int]]  # by split and class, without those that are ignored
    ignored: dict[str, dict[str, int]]  # crowds and difficult objects, by split
    everything: Dataset  # the usable pictures of all splits, each once


def survey(path: Path, split: str | None, report: ProgressCallback) -> Survey:
    """Check a data set, and return its problems and its counts of pictures and objects.

    Without a `split`, the training, validation and test splits are all checked.
    """
    layout = layout_of(path)
    problems = Problems()
    training = layout.first_split(TRAINING)
    chosen: list[str | None] = [split]
    if split is None:
        layout.note_unused_splits(problems)
        held_out = (layout.first_split(VALIDATION), layout.first_split(TEST))
        chosen = [training, *filter(None, held_out)]
    read = _read_with_common_classes(layout, chosen, problems)
    usable = dict(zip(read, inspect_datasets(list(read.values()), problems, report), strict=True))
    first = next(iter(usable.values()))
    names = first.names

    counts = {name: counted_objects(data) for name, data in usable.items()}
    if not any(counts.values()):
        problems.errors.append(f"{path} has no labelled objects that can be trained on.")
    trained = chosen[0] or _WHOLE
    if trained in usable:
        problems.warnings += unlearned_classes(read[trained], usable[trained], range(len(names)), trained)
    if training and training in usable:
        _note_shared_pictures(usable, training, problems)
    problems.warnings += alike_classes(names)

    by_picture = {sample.picture: sample for data in usable.values() for sample in data.samples}
    return Survey(
        problems=Problems(list(dict.fromkeys(problems.errors)), list(dict.fromkeys(problems.warnings))),
        pictures={name: len(data.samples) for name, data in usable.items()},
        objects={name: {label: counts[name][index] for index, label in enumerate(names)} for name in usable},
        ignored={name: ignored_objects(data) for name, data in usable.items()},
        everything=replace(first, samples=list(by_picture.values())),
    )


def _read_with_common_classes(
    layout: DatasetLayout, splits: list[str | None], problems: Problems
) -> dict[str, Dataset]:
    """Read the splits, and return those that can be read by name, all numbered by one list of classes.

    Raise InputError if none can be read.
    """
    read: dict[str, Dataset] = {}
    for split in splits:
        with problems.noting():
            read[split or _WHOLE] = layout.read(split, problems)
    if not read:
        problems.refuse_errors()
    names = tuple(dict.fromkeys(name for data in read.values() for name in data.names))
    return {split: data.renamed(names) for split, data in read.items()}


def _note_shared_pictures(splits: dict[str, Dataset], training: str, problems: Problems) -> None:
    """Warn if pictures of the split named `training` are also in another split."""
    if len(splits) == 1:
        return
    trained = set(splits[training].real_paths())
    for name, data in splits.items():
        if name == training:
            continue
        pictures = zip(data.samples, data.real_paths(), strict=True)
        if shared := [sample.picture for sample, path in pictures if path in trained]:
            problems.warnings.append(f"{len(shared)} pictures are in both {training} and {name}, such as {shared[0]}.")
