"""Reads and checks the pictures of a run, and numbers their labels as the network's classes."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.checks.inspection import PictureProbe, ProgressCallback, inspect_datasets
from lookonce_engines.datasets.checks.usage import (
    alike_classes,
    counted_objects,
    describe_ignored,
    ignored_objects,
    unlearned_classes,
)
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.models.darknet.tree_files import read_map
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.hierarchy.outline import read_hierarchy
from lookonce_engines.models.model import Model
from lookonce_engines.training.recipe import Recipe

log = logging.getLogger(__name__)

_TRAINING_PICTURES = "the training pictures"


class RunData(NamedTuple):
    """Holds the training and validation data sets of a run, all numbered by the network's classes."""

    training: Dataset
    validation: Dataset
    # These two have a class for each picture and no boxes. They are empty without --classified.
    classified: Dataset
    classified_validation: Dataset

    def with_difficult_objects(self) -> Self:
        """Return a copy in which the objects that VOC marks as difficult are trained on.

        They count in validation too, if the validation pictures have no other objects to find.
        """
        validation = self.validation if counted_objects(self.validation) else self.validation.with_none_difficult()
        return self._replace(training=self.training.with_none_difficult(), validation=validation)


def hierarchy_for(recipe: Recipe, model: Model) -> NamedTree | None:
    """Return the hierarchy of classes to train with: the one that --tree names, or else the model's own."""
    if recipe.tree is None:
        return NamedTree(model.info.tree, model.info.names) if model.info.tree else None
    if str(recipe.tree).lower() == "none":
        return None
    return read_hierarchy([recipe.tree])


def read_run_data(recipe: Recipe, hierarchy: NamedTree | None, problems: Problems) -> RunData:
    """Read the labels of a training run. Its classes are the nodes of `hierarchy` or, without one, the data's own."""
    assert recipe.data
    val = str(recipe.val) if recipe.val else None
    training, validation = read_splits(recipe.data, recipe.split, val, problems, recipe.hold_out)
    if recipe.classified:
        classified, classified_validation = read_splits(recipe.classified, None, None, problems, recipe.hold_out)
        if not classified_validation.whole_pictures or training.whole_pictures:
            raise InputError("--classified takes a folder with one folder for each class, beside --data with boxes.")
    else:
        classified = Dataset((), [], whole_pictures=True)
        classified_validation = classified

    if hierarchy is None:
        if recipe.map:
            raise InputError("--map places the data's classes in a tree. Give that as --tree.")
        names, classified_numbers = _joined_classes(training.names, classified.names)
        numbers = tuple(range(len(training.names)))
    else:
        names = hierarchy.names
        remedy = "Give a --tree that has it, or --tree none."
        if recipe.map:
            numbers = read_map(recipe.map, training.names, len(names))
        else:
            numbers = hierarchy.nodes_of(training.names, recipe.data, remedy)
        classified_numbers = hierarchy.nodes_of(classified.names, recipe.classified, remedy)
    return RunData(
        training.renumbered(names, numbers),
        validation.renumbered(names, numbers),
        classified.renumbered(names, classified_numbers),
        classified_validation.renumbered(names, classified_numbers),
    )


def usable_run_data(
    read: RunData, has_tree: bool, probe: PictureProbe, problems: Problems, report: ProgressCallback
) -> RunData:
    """Open every picture, and return the data without its unusable pictures and boxes.

    `read` is the data as its label files give it, and `probe` holds the function that opens and measures a picture.
    Faults thus come to light now, and not hours into the run.
    """
    usable = RunData(*inspect_datasets(read, problems, report, probe))
    problems.refuse_errors()
    problems.log_warnings()
    _warn_of_unlearned_classes(read, usable, has_tree)
    if ignored := ignored_objects(usable.training):
        log.info(describe_ignored(ignored, _TRAINING_PICTURES))
    for role, data in (("training", usable.training), ("validation", usable.validation)):
        if not counted_objects(data):
            cause = ": all are crowds (`iscrowd`) or `difficult`" if ignored_objects(data) else ""
            raise InputError(f"The {role} pictures have no usable boxes{cause}. `lookonce check-data` says more.")
    return usable


def _joined_classes(boxed: Sequence[str], classified: Sequence[str]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Join the class names of the pictures with boxes (`boxed`) and of those without (`classified`).

    Return the joined names, the boxed ones first, and the number that each of `classified` has among them.
    """
    known = set(map(plain_name, boxed))
    further = {plain_name(name): name for name in classified if plain_name(name) not in known}
    names = (*boxed, *further.values())
    number_of = {plain_name(name): number for number, name in enumerate(names)}
    return names, tuple(number_of[plain_name(name)] for name in classified)


def _warn_of_unlearned_classes(read: RunData, usable: RunData, has_tree: bool) -> None:
    names = read.training.names
    if has_tree:  # many of its nodes have no labels of their own
        expected = {*read.training.labelled_classes, *read.validation.labelled_classes}
    else:
        expected = set(range(len(names)))
    expected -= set(usable.classified.labelled_classes)  # those are taught without boxes
    for warning in unlearned_classes(read.training, usable.training, expected, _TRAINING_PICTURES):
        log.warning(warning)
    for warning in alike_classes([names[index] for index in sorted(expected)]):
        log.warning(warning)
