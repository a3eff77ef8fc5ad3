"""Counts the objects of a data set that are trained on, and explains why the others are not."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from lookonce_engines.core.text.spelling import fold_case
from lookonce_engines.datasets.dataset import Dataset, Truth

_CROWD = "marked `iscrowd`"
_DIFFICULT = "marked `difficult`"
_UNUSABLE = "too small, outside their pictures or wrongly labelled"
_REMEDIES = {
    _CROWD: " CVAT marks every mask so: if these are single objects, set `iscrowd` to 0.",
    _DIFFICULT: " `train --difficult` uses them.",
}


def counted_objects(data: Dataset) -> Counter[int]:
    """Count, by class, the objects that are trained on and have to be found."""
    return Counter(truth.class_index for sample in data.samples for truth in sample.truths if truth.counts)


def ignored_objects(data: Dataset) -> dict[str, int]:
    """Count the objects that are neither trained on nor scored, under the keys "crowd" and "difficult"."""
    ignored = (truth for sample in data.samples for truth in sample.truths if not truth.counts)
    return dict(Counter("crowd" if truth.crowd else "difficult" for truth in ignored))


def describe_ignored(counts: dict[str, int], split: str) -> str:
    """Return a sentence that tells how many crowds and difficult objects a split has, given `ignored_objects`."""
    kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items())
    return f"Not counted in {split}: {kinds} objects."


def unlearned_classes(read: Dataset, inspected: Dataset, classes: Collection[int], split: str) -> list[str]:
    """Return warnings that name each of the `classes` that has no object to train on, and say why.

    `read` is the training data as its label files give it. `inspected` is the same data after `inspect_datasets` has
    dropped its unusable pictures and boxes. `split` names that data in the warnings.
    """
    unlearned = set(classes) - counted_objects(inspected).keys()
    if not unlearned:
        return []
    causes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for sample in read.samples:
        for truth in sample.truths:
            if truth.class_index in unlearned:
                causes[truth.class_index][_cause(truth)] += 1
    warnings = [_warning(read.names[index], causes[index], split) for index in sorted(causes)]
    if absent := [f"'{read.names[index]}'" for index in sorted(unlearned - causes.keys())]:
        warnings.append(f"These classes have no objects in {split}, so they are not learned: {', '.join(absent)}.")
    return warnings


def alike_classes(names: Sequence[str]) -> list[str]:
    """Return a warning if class names differ only in letter case, and so probably mean one class."""
    spellings = Counter(map(fold_case, set(names)))
    alike = [name for name in names if spellings[fold_case(name)] > 1]
    return [f"These classes differ only in letter case: {', '.join(alike)}."] if alike else []


def _cause(truth: Truth) -> str:
    if truth.crowd:
        return _CROWD
    return _DIFFICULT if truth.difficult else _UNUSABLE


def _warning(name: str, causes: Counter[str], split: str) -> str:
    remedies = "".join(_REMEDIES.get(cause, "") for cause in causes)
    return (
        f"The class '{name}' is not learned: all {causes.total()} of its objects in {split} are "
        f"{' or '.join(causes)}.{remedies}"
    )
