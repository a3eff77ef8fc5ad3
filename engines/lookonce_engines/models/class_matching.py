"""Which of a model's classes is which of a data set's."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.text.spelling import fold_case
from lookonce_engines.core.tree import Tree
from lookonce_engines.models.zoo.class_names import RESPELLED

log = logging.getLogger(__name__)

_SYNONYMS = {darknets: published.replace(" ", "") for darknets, published in RESPELLED.items()}


def match_classes(model_names: Sequence[str], data_names: Sequence[str], tree: Tree | None = None) -> dict[int, int]:
    """From the model's class numbers to the data set's."""
    if tree:
        nodes = match_nodes(data_names, tree, model_names)
        by_name = {nodes[name]: index for index, name in enumerate(data_names) if name in nodes}
    else:
        in_data = {plain_name(name): index for index, name in enumerate(data_names)}
        by_name = {index: in_data[name] for index, name in enumerate(map(plain_name, model_names)) if name in in_data}
    in_order = (
        not tree and len(model_names) == len(data_names) and all(ours == theirs for ours, theirs in by_name.items())
    )
    if in_order:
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
    """The labels that are in the tree, by id or by name, and their nodes."""
    by_id, by_name = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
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
    """Lists and folders often add the name to it, as in n02085620-Chihuahua."""
    return match[0].lower() if (match := re.match(r"[nN][0-9]{8}(?![0-9])", label)) else None


def plain_name(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", fold_case(name))
    return _SYNONYMS.get(plain, plain)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
