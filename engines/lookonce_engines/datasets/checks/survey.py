"""Everything that can be found wrong with a data set, and how many objects it has of each class."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.datasets.checks.inspection import inspect_datasets
from lookonce_engines.datasets.checks.usage import alike_classes, counted_objects, ignored_objects, unlearned_classes
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.formats.split_names import TEST, TRAINING, VALIDATION
from lookonce_engines.datasets.layouts import layout_of
from lookonce_engines.datasets.problems import Problems


class Survey(NamedTuple):
    problems: Problems
    pictures: dict[str, int]  # by split
    objects: dict[str, dict[str, int]]  # by split and class, without those that are ignored
    ignored: dict[str, dict[str, int]]  # crowds and difficult objects, by split
    everything: Dataset


def survey(path: Path, split: str | None, report: Callable[[str, float], object]) -> Survey:
    layout, problems = layout_of(path), Problems()
    training = layout.first_split(TRAINING)
    chosen: list[str | None] = [split]
    if split is None:
        layout.note_unused_splits(problems)
        chosen = [training, *filter(None, map(layout.first_split, (VALIDATION, TEST)))]
    sets: dict[str, Dataset] = {}
    for name in chosen:
        with problems.noting():
            sets[name or "all"] = layout.read(name, problems)
    if not sets:
        problems.refuse_errors()
    names = tuple(dict.fromkeys(name for data in sets.values() for name in data.names))
    read = {name: data.renamed(names) for name, data in sets.items()}
    sets = dict(zip(read, inspect_datasets(list(read.values()), problems, report), strict=True))

    counts = {name: counted_objects(data) for name, data in sets.items()}
    objects = {name: {label: counts[name][index] for index, label in enumerate(names)} for name in sets}
    if not any(counts.values()):
        problems.errors.append(f"{path} has no labelled objects that can be trained on.")
    trained = chosen[0] or "all"
    if trained in sets:
        problems.warnings += unlearned_classes(read[trained], sets[trained], range(len(names)), trained)
    if training in sets:
        _compare_splits(sets, str(training), problems)
    problems.warnings += alike_classes(names)

    samples = list({sample.picture: sample for data in sets.values() for sample in data.samples}.values())
    return Survey(
        Problems(list(dict.fromkeys(problems.errors)), list(dict.fromkeys(problems.warnings))),
        {name: len(data.samples) for name, data in sets.items()},
        objects,
        {name: ignored_objects(data) for name, data in sets.items()},
        replace(next(iter(sets.values())), samples=samples),
    )


def _compare_splits(sets: dict[str, Dataset], training: str, problems: Problems) -> None:
    others = {name: data for name, data in sets.items() if name != training}
    trained = set(sets[training].real_paths()) if others else ()
    for name, data in others.items():
        if shared := [s.picture for s, path in zip(data.samples, data.real_paths(), strict=True) if path in trained]:
            problems.warnings.append(f"{len(shared)} pictures are in both {training} and {name}, such as {shared[0]}.")
