"""Sorts classes into living things and vehicles, by their names in COCO and VOC. Any other class is neither."""

from collections.abc import Sequence

_LIVING = frozenset(("person", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"))
_VEHICLES = frozenset(("car", "truck", "bus", "van", "lorry"))


def is_living(class_index: int, names: Sequence[str]) -> bool:
    """Say whether this class is a person or an animal, which never keeps quite still."""
    return _name_of(class_index, names) in _LIVING


def is_vehicle(class_index: int, names: Sequence[str]) -> bool:
    """Say whether this is one of the classes of road vehicles, which networks often take for each other."""
    return _name_of(class_index, names) in _VEHICLES


def is_same_kind(first: int, second: int, names: Sequence[str]) -> bool:
    """Say whether one object may well be boxed as both of these classes."""
    return first == second or (is_vehicle(first, names) and is_vehicle(second, names))


def _name_of(class_index: int, names: Sequence[str]) -> str:
    return names[class_index].lower() if class_index < len(names) else ""
