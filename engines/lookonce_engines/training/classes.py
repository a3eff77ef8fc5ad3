"""Compares the classes of a run with those of the model that it starts from."""

from collections.abc import Sequence

from lookonce_engines.models.class_matching import plain_name

_MOST_LISTED = 80  # all of COCO's classes, but not all of ImageNet's


def same_named_classes(known: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """Map the number of each class in `names` to the number of the class with that name in `known`, if there is one."""
    if tuple(known) == tuple(names):  # a tree may have a name twice
        return {number: number for number in range(len(names))}
    numbers = {plain_name(name): number for number, name in enumerate(known)}
    return {number: numbers[plain_name(name)] for number, name in enumerate(names) if plain_name(name) in numbers}


def shared_classes(known: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """Map the number of each class in `names` to its number in `known`, matching them by name.

    Two lists of the same length with no name in common are matched in order, as `lookonce eval` does.
    """
    by_name = same_named_classes(known, names)
    if by_name or len(known) != len(names):
        return by_name
    return {number: number for number in range(len(names))}


def list_classes(names: Sequence[str]) -> str:
    """Return class names as a list for a message, shortened if there are very many."""
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
