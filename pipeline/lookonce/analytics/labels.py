"""Numbers the labels that come from outside the run's model: from another detector, or from a program's own step."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from lookonce_engines.core.conversions import as_names
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.tree import Tree
from lookonce_engines.inference.nms import class_numbers

log = logging.getLogger(__name__)


class ClassNumbering:
    """Gives each label the same class number in all frames of a source, so that a track can vote on its label.

    A label keeps the number with which it first came, unless another label has that already.
    """

    def __init__(self, names: tuple[str, ...] = ()) -> None:
        self.names = names  # a new tuple whenever a label is added
        self._label_of = dict(enumerate(names))
        self._number_of = {label: number for number, label in self._label_of.items()}

    def adopt(self, found: Detections, tree: Tree | None = None) -> Detections:
        """Return a program's detections with their classes renumbered to match earlier frames, and without track ids.

        Raise `InputError` if they cannot be tracked.
        """
        require_detections(found)
        _check_values(found)
        given = sorted(set(found.classes.tolist()))
        if given and not 0 <= given[0] <= given[-1] < len(found.names):
            raise InputError(f"Each class must be a number from 0 to {len(found.names) - 1}, since it needs a name.")
        numbers = {number: self._number_for(found.names[number], number) for number in given}
        classes = found.classes
        if any(old != new for old, new in numbers.items()):
            classes = np.array([numbers[number] for number in classes.tolist()], np.int32)
        return Detections(found.boxes, found.scores, classes, self.names, tree)

    def _number_for(self, label: str, given_number: int) -> int:
        if self._label_of.get(given_number) == label:
            return given_number
        if label not in self._number_of:
            number = len(self.names) if given_number in self._label_of else given_number
            self._label_of[number] = label
            self._number_of[label] = number
            self.names = as_names(self._label_of)
        return self._number_of[label]


def require_detections(found: object) -> None:
    """Raise `InputError` unless what a program has given is `Detections`."""
    if not isinstance(found, Detections):
        kind = f"{type(found).__module__.partition('.')[0]}.{type(found).__name__}".removeprefix("builtins.")
        hint = " Convert it with `Detections.from_supervision`." if kind.startswith("supervision.") else ""
        raise InputError(f"lookonce's `Detections` are needed here, and this is {kind}.{hint}")


def _check_values(found: Detections) -> None:
    """Raise `InputError` for a box or a score that would derail a tracker. Any comparison with NaN is false."""
    for (left, top, right, bottom), score in zip(found.boxes.tolist(), found.scores.tolist(), strict=True):
        if not (0 <= right - left < math.inf and 0 <= bottom - top < math.inf):
            box = f"({left:g}, {top:g}, {right:g}, {bottom:g})"
            raise InputError(f"A box must be left, top, right and bottom, and not {box}. Is it x, y, width and height?")
        if not 0 <= score <= 1:
            raise InputError(f"A score must lie between 0 and 1, and not {score:g}.")


def known_classes(wanted: Iterable[str], names: Sequence[str], tree: Tree | None) -> set[int]:
    """Return the numbers of those `wanted` classes that are among the `names`, as `class_numbers` finds them."""
    numbers: set[int] = set()
    for word in wanted:
        with suppress(InputError):
            numbers.update(class_numbers([word], names))
        if tree:  # a tree adds the descendants, but lacks the labels that were added later
            with suppress(InputError):
                numbers.update(class_numbers([word], names[: len(tree)], tree))
    return numbers


def warn_of_mistyped_classes(wanted: Iterable[str], names: Sequence[str]) -> None:
    """Warn of each `wanted` class that looks like a misspelling of one of the `names`.

    Other unknown classes get no warning, since the program may give such a label later.
    """
    for word in dict.fromkeys(wanted):
        if not known_classes([word], names, None) and (hint := did_you_mean(word, names)):
            log.warning(f"There is no class '{word}' so far.{hint}")
