"""A tree as text, and as a picture."""

from collections.abc import Iterator
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.tree import MAX_DEPTH, NO_PARENT
from lookonce_engines.models.hierarchy.named import NamedTree

_MAX_DRAWN_LINES = 2000
_LINE_INCHES, _INDENT_INCHES, _LETTER_INCHES = 0.2, 0.3, 0.08


def outline_of(named: NamedTree, levels: int | None) -> Iterator[tuple[int, str]]:
    """Depth first: each node's depth, and its name with the number of nodes that it hides."""
    tree, waiting = named.tree, list(reversed(named.tree.children[NO_PARENT]))
    below = [0] * len(tree)
    for node, parent in reversed(list(enumerate(tree.parents))):
        if parent != NO_PARENT:
            below[parent] += 1 + below[node]
    while waiting:
        depth = int(tree.depths[node := waiting.pop()])
        is_last_level = depth + 1 == (levels or MAX_DEPTH)
        yield depth, named.names[node] + (f" (+{below[node]})" if is_last_level and below[node] else "")
        waiting += () if is_last_level else reversed(tree.children.get(node, ()))


def draw(named: NamedTree, levels: int | None, path: Path) -> None:
    from matplotlib.collections import LineCollection  # printing starts sooner without

    from lookonce_engines.core.figures import saved_figure

    lines = list(outline_of(named, levels))
    if len(lines) > _MAX_DRAWN_LINES:
        raise InputError(f"A drawing has up to {_MAX_DRAWN_LINES} nodes, and not {len(lines)}. Give fewer --levels.")
    width = max(depth * _INDENT_INCHES + len(text[:80]) * _LETTER_INCHES for depth, text in lines) + 2 * _INDENT_INCHES
    with saved_figure(path, figsize=(width, (len(lines) + 1) * _LINE_INCHES), dpi=120) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, width / _INDENT_INCHES - 1), ylim=(len(lines), -1))
        axes.set_axis_off()
        last_line: dict[int, int] = {}
        edges = []
        for line, (depth, text) in enumerate(lines):
            last_line[depth] = line
            is_parent = line + 1 < len(lines) and lines[line + 1][0] > depth
            axes.text(depth, line, text[:80], va="center", size=9, weight="bold" if is_parent else "normal")
            if depth:
                edges.append([(depth - 0.8, last_line[depth - 1] + 0.5), (depth - 0.8, line), (depth - 0.15, line)])
        axes.add_collection(LineCollection(edges, colors="0.6", linewidths=0.8), autolim=False)
