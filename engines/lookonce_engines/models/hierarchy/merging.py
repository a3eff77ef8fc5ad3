"""Places the class names of several data sets in one tree of classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.models.darknet.names import read_names
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.hierarchy.outline import is_hierarchy, read_hierarchy
from lookonce_engines.models.hierarchy.wordnet import WordNet


class MergedTree(NamedTuple):
    """Holds a tree of classes, and the node of each class name of the lists and data sets that were merged into it."""

    named: NamedTree
    maps: dict[Path, tuple[int, ...]]  # for each list or data set, the node of each label


def merge_labels(
    files: Sequence[Path], data_labels: Mapping[Path, tuple[str, ...]], wordnet_folder: Path | None
) -> MergedTree:
    """Return one tree that holds the class names of several lists and data sets, and the node of each name.

    `files` are hierarchies (YAML or .tree) and lists of class names. `data_labels` adds the class names of data sets,
    by their paths. If no file is a hierarchy, the tree is built from WordNet.
    """
    labels = {path: read_names(path) for path in files if not is_hierarchy(path)}
    labels.update(data_labels)
    if empty := next((path for path, names in labels.items() if not names), None):
        raise InputError(f"{empty} has no labels.")
    if hierarchies := [path for path in files if is_hierarchy(path)]:
        named = read_hierarchy(hierarchies)
    else:
        wordnet = WordNet(wordnet_folder)
        labels = {path: tuple(wordnet.find(name, path) for name in names) for path, names in labels.items()}
        named = wordnet.tree_of([wnid for ids in labels.values() for wnid in ids])
    return MergedTree(named, {path: named.nodes_of(names, path) for path, names in labels.items()})
