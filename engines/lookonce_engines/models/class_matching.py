"""Matches a data set's classes to a model's, although their names may be spelled differently."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.text.spelling import RESPELLED, fold_case
from lookonce_engines.core.tree import Tree

log = logging.getLogger(__name__)

_SYNONYMS = {darknets: published.replace(" ", "") for darknets, published in RESPELLED.items()}


def match_classes(model_names: Sequence[str], data_names: Sequence[str], tree: Tree | None = None) -> dict[int, int]:
    """Return the data set's class number for each of the model's classes that it has.

    Classes are matched by name. Lists of equal length are matched in order, unless a shared name contradicts that.
    """
    if tree:
        nodes = match_nodes(data_names, tree, model_names)
        by_name = {nodes[name]: index for index, name in enumerate(data_names) if name in nodes}
    else:
        in_data = {plain_name(name): index for index, name in enumerate(data_names)}
        by_name = {index: in_data[name] for index, name in enumerate(map(plain_name, model_names)) if name in in_data}
        if len(model_names) == len(data_names) and all(ours == theirs for ours, theirs in by_name.items()):
            if len(by_name) < len(data_names):
                log.warning("The model and the data name their classes differently, so they are matched in order.")
            return {index: index for index in range(len(data_names))}
    if not by_name:
        raise InputError(
            f"The model's classes ({_some(model_names)}) and the data's ({_some(data_names)}) have nothing in common. "
            "Give the model's class names with --names."
        )
    if unknown := [name for index, name in enumerate(data_names) if index not in by_name.values()]:
        log.warning(
            f"The model does not know {len(unknown)} of the data's classes, which are not scored: {_some(unknown)}."
        )
    return by_name


def match_nodes(labels: Sequence[str], tree: Tree, names: Sequence[str]) -> dict[str, int]:
    """Return the node of each label that is in the tree, by id or else by name. An ambiguous label is refused."""
    by_id = defaultdict[str, list[int]](list)
    by_name = defaultdict[str, list[int]](list)
    for node, (node_id, name) in enumerate(zip(tree.ids, names, strict=True)):
        by_id[plain_name(node_id)].append(node)
        by_name[plain_name(name)].append(node)
    nodes: dict[str, int] = {}
    for label in labels:
        found = by_id[plain_name(wordnet_id_in(label) or label)] or by_name[plain_name(label)]
        if len(found) > 1:
            senses = [f"{tree.ids[node]} ({' > '.join(names[n] for n in tree.paths[node][-3:])})" for node in found]
            raise InputError(
                f"'{label}' is ambiguous in the tree: {_some(senses)}. Use the id as the label, or give a --map file."
            )
        if found:
            nodes[label] = found[0]
    return nodes


def wordnet_id_in(label: str) -> str | None:
    """Return the WordNet id that a label begins with, as n02085620-Chihuahua does, or None."""
    match = re.match(r"[nN][0-9]{8}(?![0-9])", label)
    return match[0].lower() if match else None


def plain_name(name: str) -> str:
    """Return a name in the form for comparing: no case, spaces or dashes, and one word for each synonym."""
    plain = re.sub(r"[\s_-]", "", fold_case(name))
    return _SYNONYMS.get(plain, plain)


def _some(names: Sequence[str]) -> str:
    """Return the first five names, for a message."""
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
