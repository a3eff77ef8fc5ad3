"""One tree for the labels of several data sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_training_split
from lookonce_engines.models.darknet.names import read_names
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.hierarchy.outline import is_hierarchy, read_hierarchy
from lookonce_engines.models.hierarchy.wordnet import WordNet


class Merged(NamedTuple):
    named: NamedTree
    maps: dict[Path, tuple[int, ...]]  # for each list or data set, its labels' nodes


def merged(files: Sequence[Path], data: Sequence[Path], wordnet_folder: Path | None) -> Merged:
    """Labels are placed in the hierarchy among the `files` or, without one, in WordNet."""
    labels = {path: read_names(path) for path in files if not is_hierarchy(path)}
    labels |= {path: read_training_split(path, None, Problems()).names for path in data}
    if empty := next((path for path, names in labels.items() if not names), None):
        raise InputError(f"{empty} has no labels.")
    if hierarchies := [path for path in files if is_hierarchy(path)]:
        named = read_hierarchy(hierarchies)
    else:
        wordnet = WordNet(wordnet_folder)
        labels = {path: tuple(wordnet.find(name, path) for name in names) for path, names in labels.items()}
        named = wordnet.tree_of([wnid for ids in labels.values() for wnid in ids])
    return Merged(named, {path: named.nodes_of(names, path) for path, names in labels.items()})
