"""Everything that can be found wrong with a data set, and how many objects it has of each class."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.inspection import inspected
from lookonce_engines.datasets.layouts import layout_of
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.spelling import folded


class Survey(NamedTuple):
    problems: Problems
    pictures: dict[str, int]  # by split
    objects: dict[str, dict[str, int]]  # by split and class
    everything: Dataset


def survey(path: Path, split: str | None, report: Callable[[str, float], object]) -> Survey:
    layout, problems = layout_of(path), Problems()
    training = layout.first_split(path, ("train", "trainval"))
    chosen = (
        [split] if split else [training, *(name for name in ("val", "valid", "test") if name in layout.splits(path))]
    )
    sets: dict[str, Dataset] = {}
    for name in chosen:
        with problems.noting():
            sets[name or "all"] = layout.read(path, name, problems)
    if not sets:
        problems.refuse_errors()
    names = tuple(dict.fromkeys(name for data in sets.values() for name in data.names))
    sets = dict(zip(sets, inspected([data.renamed(names) for data in sets.values()], problems, report), strict=True))

    objects = {}
    for name, data in sets.items():
        counts = Counter(names[truth.class_index] for sample in data.samples for truth in sample.truths)
        objects[name] = {label: counts[label] for label in names}
    if not any(any(counts.values()) for counts in objects.values()):
        problems.errors.append(f"{path} has no labelled objects.")
    elif training in sets:
        _compare_splits(sets, objects, str(training), problems)
    spellings = Counter(map(folded, names))
    if alike := [name for name in names if spellings[folded(name)] > 1]:
        problems.warnings.append(f"These classes differ only in letter case: {', '.join(alike)}.")

    samples = list({sample.picture: sample for data in sets.values() for sample in data.samples}.values())
    return Survey(
        Problems(list(dict.fromkeys(problems.errors)), list(dict.fromkeys(problems.warnings))),
        {name: len(data.samples) for name, data in sets.items()},
        objects,
        replace(next(iter(sets.values())), samples=samples),
    )


def _compare_splits(
    sets: dict[str, Dataset], objects: dict[str, dict[str, int]], training: str, problems: Problems
) -> None:
    problems.warnings += [
        f"The class '{name}' has no objects in {training}." for name, n in objects[training].items() if not n
    ]
    others = {name: data for name, data in sets.items() if name != training}
    trained = set(sets[training].real_paths()) if others else ()
    for name, data in others.items():
        if shared := [s.picture for s, path in zip(data.samples, data.real_paths(), strict=True) if path in trained]:
            problems.warnings.append(f"{len(shared)} pictures are in both {training} and {name}, such as {shared[0]}.")
