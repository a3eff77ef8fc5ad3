"""Shows a tree as an indented outline, in text or as a picture."""

from collections.abc import Iterator
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.tree import NO_PARENT
from lookonce_engines.models.hierarchy.named import NamedTree

_MAX_DRAWN_LINES = 2000
_MAX_DRAWN_LETTERS = 80
# These suit text of 9 points.
_LINE_INCHES = 0.2
_INDENT_INCHES = 0.3
_LETTER_INCHES = 0.08


def outline_of(named: NamedTree, levels: int | None) -> Iterator[tuple[int, str]]:
    """Yield the depth and name of each node in the first `levels` levels, depth first.

    A name on the last of those levels is followed by the number of nodes hidden below it, as in "bird (+2)".
    """
    tree = named.tree
    waiting = list(reversed(tree.children[NO_PARENT]))
    while waiting:
        node = waiting.pop()
        depth = int(tree.depths[node])
        text = named.names[node]
        if depth + 1 != levels:
            waiting += reversed(tree.children.get(node, ()))
        elif hidden := tree.descendant_counts[node]:
            text += f" (+{hidden})"
        yield depth, text


def draw(named: NamedTree, levels: int | None, path: Path) -> None:
    """Draw the first `levels` levels of a tree as indented names joined by lines, and save that as a picture."""
    from matplotlib.collections import LineCollection  # slow to import, and printing a tree does not need it

    from lookonce_engines.core.figures import saved_figure

    lines = [(depth, text[:_MAX_DRAWN_LETTERS]) for depth, text in outline_of(named, levels)]
    if len(lines) > _MAX_DRAWN_LINES:
        raise InputError(f"A drawing has up to {_MAX_DRAWN_LINES} nodes, and not {len(lines)}. Give fewer --levels.")
    width = max(depth * _INDENT_INCHES + len(text) * _LETTER_INCHES for depth, text in lines) + 2 * _INDENT_INCHES
    with saved_figure(path, figsize=(width, (len(lines) + 1) * _LINE_INCHES), dpi=120) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-1, width / _INDENT_INCHES - 1), ylim=(len(lines), -1))
        axes.set_axis_off()
        last_line: dict[int, int] = {}  # by depth, so that a node's parent is on the last line one level up
        edges = []
        for line, (depth, text) in enumerate(lines):
            last_line[depth] = line
            is_parent = line + 1 < len(lines) and lines[line + 1][0] > depth
            axes.text(depth, line, text, va="center", size=9, weight="bold" if is_parent else "normal")
            if depth:
                below_parent = (depth - 0.8, last_line[depth - 1] + 0.5)
                corner = (depth - 0.8, line)
                before_name = (depth - 0.15, line)
                edges.append([below_parent, corner, before_name])
        axes.add_collection(LineCollection(edges, colors="0.6", linewidths=0.8), autolim=False)
