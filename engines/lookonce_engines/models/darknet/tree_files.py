"""Reads and writes Darknet's tree files and map files.

Each line of a tree file has a node's id and its parent's number. Each line of a map file has the node's number for one
class of a data set.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text, sibling_file
from lookonce_engines.core.tree import NO_PARENT, Tree, check_extent
from lookonce_engines.models.darknet.names import MAX_NAMES_MB, read_names


def read_tree(path: Path) -> Tree:
    """Return the tree of classes in a Darknet tree file.

    The tree keeps the path, so that its .names file can be found.
    """
    tree = parse_tree(read_text(path, MAX_NAMES_MB), path)
    return Tree(tree.ids, tree.parents, path)


def parse_tree(text: str, origin: object) -> Tree:
    """Return the tree in a tree file's text. `origin` names the file in errors."""
    ids: list[str] = []
    parents: list[int] = []
    depths = {NO_PARENT: 0}
    with_children: set[int] = set()
    for node, (number, line) in enumerate(_lines(text)):
        where = f"{origin}, line {number}"
        *words, last = line.split()
        if not (words and re.fullmatch(r"-1|[0-9]{1,9}", last)):
            raise InputError(f"{where}: expected an id and its parent's number, or -1 for a root, found `{line:.60}`.")
        name = " ".join(words)
        parent = int(last)
        if parent >= node:
            fault = "itself, which is a cycle" if parent == node else "unknown at this point"
            raise InputError(
                f"{where}: the parent of {name}, {parent}, is {fault}. Parents come first, counted from 0."
            )
        if parent in with_children and parent != parents[-1]:
            raise InputError(
                f"{where}: {name} stands apart from its siblings, so Darknet would not let them compete. "
                "Put them on consecutive lines, or let `lookonce tree` write the file."
            )
        depths[node] = depths[parent] + 1
        check_extent(node + 1, depths[node], f"{where}: the tree")
        ids.append(name)
        parents.append(parent)
        with_children.add(parent)
    if not ids:
        raise InputError(f"{origin} is empty.")
    return Tree(tuple(ids), tuple(parents))


def tree_text(tree: Tree) -> str:
    """Return a tree as the text of a Darknet tree file.

    Spaces in ids become underscores, as Darknet ends an id there.
    """
    return lines_text(f"{'_'.join(name.split())} {parent}" for name, parent in zip(tree.ids, tree.parents, strict=True))


def names_file_of(tree: Tree) -> Path | None:
    """Return the .names file beside the file that the tree was read from, if there is one."""
    return sibling_file(tree.file, ".names") if tree.file else None


def names_of(tree: Tree) -> tuple[str, ...]:
    """Return the name of each node, from the .names file beside the tree's file. Without one, return the ids."""
    file = names_file_of(tree)
    names = read_names(file) if file else tree.ids
    if len(names) != len(tree):
        raise InputError(f"{file} lists {len(names)} names, but {tree.file} has {len(tree)} nodes.")
    return names


def read_map(path: Path, labels: Sequence[str], classes: int) -> tuple[int, ...]:
    """Return the model's class number for each of a data set's class names (`labels`), from a Darknet map file.

    The file has one number a line. `classes` is how many classes the model has.
    """
    lines: dict[int, int] = {}
    for number, line in _lines(read_text(path, MAX_NAMES_MB)):
        if not re.fullmatch(r"[0-9]{1,9}", line) or int(line) >= classes:
            raise InputError(f"{path}, line {number}: expected a class from 0 to {classes - 1}, found `{line:.60}`.")
        if lines.setdefault(int(line), number) != number:
            raise InputError(f"{path}, line {number}: class {line} is on line {lines[int(line)]} too.")
    if len(lines) != len(labels):
        raise InputError(f"{path} has {len(lines)} lines, and needs one for each of the data's {len(labels)} classes.")
    return tuple(lines)


def lines_text(lines: Iterable[object]) -> str:
    """Return the items as text, each on a line of its own."""
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[tuple[int, str]]:
    """Return the lines that are not blank, each with its number."""
    return [(number, line.strip()) for number, line in enumerate(text.splitlines(), start=1) if line.strip()]
