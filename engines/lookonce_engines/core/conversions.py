"""Turns the arrays, lists and dictionaries that other detectors give into the columns of `Detections`."""

import importlib
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.errors import InputError, LookonceError
from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.tree import MAX_NODES

Names = Sequence[str] | Mapping[int, str]


def as_boxes(boxes: Any) -> Floats:
    """Return the boxes as float32 of shape (n, 4). An empty list and a single box are accepted too."""
    array = _as_array(boxes, np.float32, "boxes")
    if array.ndim == 2 and array.shape[1] == 4:
        return array
    if array.shape == (4,) or not array.size:
        return array.reshape(-1, 4)
    raise InputError(f"`boxes` must have the shape (n, 4), for left, top, right and bottom, and not {array.shape}.")


def as_column(values: Any, kind: type[np.generic], rows: int, name: str) -> NDArray[Any]:
    """Return the values as an array with one for each of the `rows`. A single value is repeated for all."""
    array = _as_array(values, kind, name)
    if array.shape == (rows,):
        return array
    if array.ndim == 0:
        return np.full(rows, array)
    raise InputError(f"`{name}` must have one value for each of the {rows} boxes, and not the shape {array.shape}.")


def as_classes(classes: Any, names: Names | None, rows: int) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """Return each box's class number, and the name of every class.

    `classes` are numbers, or else labels, of which those that `names` lacks are added to it. A class without a name is
    called by its number.
    """
    classes = np.asarray(classes)
    if classes.dtype.kind in "UO" and all(isinstance(label, str) for label in classes.flat):
        return _numbered(
            as_column(classes, np.str_, rows, "classes").tolist(), as_names(() if names is None else names)
        )
    numbers = as_column(classes, np.int32, rows, "classes")
    if isinstance(names, tuple):
        return numbers, names
    return numbers, as_names({} if names is None else names, at_least=int(numbers.max(initial=-1)) + 1)


def as_names(names: Names, at_least: int = 0) -> tuple[str, ...]:
    """Return a list of names, or a dictionary of them by number, as a tuple. Gaps are filled with their numbers."""
    if not isinstance(names, Mapping):
        return tuple(map(str, names))
    count = max(at_least, max(names, default=-1) + 1)
    if count > MAX_NODES:
        raise InputError(f"A class has the number {count - 1}, and the limit is {MAX_NODES:,}.")
    return tuple(names.get(number, str(number)) for number in range(count))


def optional_library(name: str) -> ModuleType:
    """Import a library that lookonce does not depend on, or say that it must be installed."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise LookonceError(f"This needs the package {name}, which is not installed with lookonce.") from error


def _numbered(labels: list[str], names: tuple[str, ...]) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    distinct = dict.fromkeys(labels)
    names += tuple(label for label in distinct if label not in names)
    numbers = {label: names.index(label) for label in distinct}
    return np.array([numbers[label] for label in labels], np.int32), names


def _as_array(values: Any, kind: type[np.generic], name: str) -> NDArray[Any]:
    try:
        return np.asarray(values, kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array or a list of numbers: {error}") from None
