"""Darknet's tree files (a node's id and its parent's number on each line) and map files (a node's number on each)."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text, sibling_file
from lookonce_engines.core.tree import NO_PARENT, Tree, check_extent
from lookonce_engines.models.darknet.names import MAX_NAMES_MB, read_names


def read_tree(path: Path) -> Tree:
    tree = parse_tree(read_text(path, MAX_NAMES_MB), path)
    return Tree(tree.ids, tree.parents, path)


def parse_tree(text: str, origin: object) -> Tree:
    ids, parents, depths, with_children = list[str](), list[int](), {NO_PARENT: 0}, set[int]()
    for node, (number, line) in enumerate(_lines(text)):
        where = f"{origin}, line {number}"
        *words, last = line.split()
        if not (words and re.fullmatch(r"-1|[0-9]{1,9}", last)):
            raise InputError(f"{where}: expected an id and its parent's number, or -1 for a root, found `{line:.60}`.")
        name, parent = " ".join(words), int(last)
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
    """Darknet ends an id at the first space."""
    return lines_text(f"{'_'.join(name.split())} {parent}" for name, parent in zip(tree.ids, tree.parents, strict=True))


def names_file_of(tree: Tree) -> Path | None:
    return sibling_file(tree.file, ".names") if tree.file else None


def names_of(tree: Tree) -> tuple[str, ...]:
    """From the names file beside the tree's, or else its ids."""
    names = read_names(file) if (file := names_file_of(tree)) else tree.ids
    if len(names) != len(tree):
        raise InputError(f"{file} lists {len(names)} names, but {tree.file} has {len(tree)} nodes.")
    return names


def read_map(path: Path, labels: Sequence[str], classes: int) -> tuple[int, ...]:
    """For each of a data set's `labels`, its number among a model's `classes`."""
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
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[tuple[int, str]]:
    return [(number, line.strip()) for number, line in enumerate(text.splitlines(), start=1) if line.strip()]
