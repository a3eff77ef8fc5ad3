"""Reads a hierarchy as users write it: as nested names in YAML, or as a Darknet tree file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.yaml_file import YamlFile, read_yaml
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.models.darknet.tree_files import names_of, read_tree
from lookonce_engines.models.hierarchy.named import NamedTree

_YAML = (".yaml", ".yml")


def is_hierarchy(path: Path) -> bool:
    """Say whether a file's suffix is that of a hierarchy, rather than of a list of labels."""
    return path.suffix.lower() in (*_YAML, ".tree")


def read_hierarchy(paths: Sequence[Path]) -> NamedTree:
    """Return the hierarchy in one tree file, or in any number of YAML files, which are merged by name."""
    if numbered := next((path for path in paths if path.suffix.lower() not in _YAML), None):
        if len(paths) > 1:
            raise InputError(f"{numbered} fixes its nodes' numbers, so it cannot be merged with another hierarchy.")
        tree = read_tree(numbered)
        return NamedTree(tree, names_of(tree))
    outline = _Outline()
    for file in map(read_yaml, paths):
        if not file.values:
            raise InputError(f"{file.path} is empty.")
        outline.add(file, file.values, None, ())
    return NamedTree.arranged(outline.parents, outline.names)


class _Outline:
    """Collects the parent and name of each node in YAML files.

    A name at the top of a file may also stand below another, which lets a deep tree be written in parts.
    """

    def __init__(self) -> None:
        self.parents: dict[str, str | None] = {}
        self.names: dict[str, str] = {}
        self._ids: dict[str, str] = {}

    def add(self, file: YamlFile, value: Any, parent: str | None, keys: tuple[str | int, ...]) -> None:
        """Add the names in a YAML value below `parent`. `keys` lead to the value, for errors to name its line."""
        if isinstance(value, list):
            for number, item in enumerate(value):
                self.add(file, item, parent, (*keys, number))
        elif isinstance(value, dict):
            for name, below in value.items():
                node = self._add_node(file, name, parent, (*keys, name))
                self.add(file, below, node, (*keys, name))
        elif value is not None:
            if "," in value and isinstance(keys[-1], str):
                raise file.error(
                    keys, f"`{value:.60}` could be one name or several. Put it in [ ], quoted if it is one."
                )
            self._add_node(file, value, parent, keys)

    def _add_node(self, file: YamlFile, written: str, parent: str | None, keys: tuple[str | int, ...]) -> str:
        """Add a node with the name `written` below `parent`, and return its id. `keys` lead to the name, for errors."""
        name = normalise_name(written)
        if not name:
            raise file.error(keys, "a name is empty.")
        node = self._ids.setdefault(plain_name(name), name.replace(" ", "_"))
        self.names.setdefault(node, name)
        known = self.parents.get(node)
        if known and parent and known != parent:
            raise file.error(
                keys,
                f"'{name}' is ambiguous: it stands below both '{self.names[known]}' and '{self.names[parent]}'. "
                "Keep one, or rename one.",
            )
        self.parents[node] = known or parent
        return node
