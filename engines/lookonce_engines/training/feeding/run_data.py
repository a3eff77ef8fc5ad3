"""The pictures of a run, with their labels numbered as the network's classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.models.darknet.tree_files import read_map
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.hierarchy.outline import read_hierarchy
from lookonce_engines.models.model import Model
from lookonce_engines.training.recipe import Recipe


class RunData(NamedTuple):
    training: Dataset
    validation: Dataset
    classified: Dataset  # these two have a class for each picture, and are empty but in joint training
    classified_validation: Dataset

    @classmethod
    def of(cls, sets: Sequence[Dataset]) -> Self:
        empty = replace(sets[0], samples=[], whole_pictures=True)
        return cls(*[*sets, empty, empty][:4])


def hierarchy_for(recipe: Recipe, model: Model) -> NamedTree | None:
    if recipe.tree is None:
        return NamedTree(model.info.tree, model.info.names) if model.info.tree else None
    return None if str(recipe.tree).lower() == "none" else read_hierarchy([recipe.tree])


def read_run_data(recipe: Recipe, hierarchy: NamedTree | None, problems: Problems) -> RunData:
    assert recipe.data
    sets = [*read_splits(recipe.data, recipe.split, str(recipe.val) if recipe.val else None, problems, recipe.hold_out)]
    if recipe.classified:
        sets += read_splits(recipe.classified, None, None, problems, recipe.hold_out)
        if not sets[-1].whole_pictures or sets[0].whole_pictures:
            raise InputError("--classified takes a folder with one folder for each class, beside --data with boxes.")
    own, extra = sets[0].names, sets[-1].names if recipe.classified else ()
    if hierarchy is None:
        if recipe.map:
            raise InputError("--map places the data's classes in a tree. Give that as --tree.")
        boxed = set(map(plain_name, own))
        names = (*own, *{plain_name(name): name for name in extra if plain_name(name) not in boxed}.values())
        numbers = {plain_name(name): number for number, name in enumerate(names)}
        nodes, extra_nodes = tuple(range(len(own))), tuple(numbers[plain_name(name)] for name in extra)
    else:
        names, remedy = hierarchy.names, "Give a --tree that has it, or --tree none."
        nodes = read_map(recipe.map, own, len(names)) if recipe.map else hierarchy.nodes_of(own, recipe.data, remedy)
        extra_nodes = hierarchy.nodes_of(extra, recipe.classified, remedy)
    return RunData.of([data.renumbered(names, extra_nodes if n > 1 else nodes) for n, data in enumerate(sets)])
