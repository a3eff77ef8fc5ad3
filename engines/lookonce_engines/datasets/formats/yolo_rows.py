"""Reads the rows (lines) of YOLO label files: boxes, polygons, oriented boxes and poses. Each gives an upright box."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.datasets.dataset import MAX_LIST_MB, SLACK, Corners, Truth
from lookonce_engines.datasets.formats.shapes import polygon_bounds
from lookonce_engines.datasets.problems import Problems

Values = Sequence[float]  # a row without its class

_BOX = 4  # values
_TRIANGLE = 6  # values of the smallest polygon
_MOST_EXTRAS = 2  # a confidence and a track id
# A corner may lie past the border, but a value beyond these is in pixels.
_LOWEST = -1
_HIGHEST = 2
_SAMPLED_ROWS = 200
_ROWS_BEYOND_CHANCE = 5  # fewer polygons than this may all look like poses by accident
_KEYPOINT_REACH = 0.6  # from a box's centre, in its own sides


class LongRows(NamedTuple):
    """Says how to read the lines of YOLO labels that have more values than a box: as polygons or as poses."""

    keypoint_values: int = 0  # the number of values after the box; 0 means that the rows are polygons
    end_in_track_id: bool = False


class RowReader:
    """Reads the YOLO label files of one data set, in which each row (line) describes one object.

    `files` are all its label files, which are sampled to tell poses from polygons. `classes` is the number of classes.
    `keypoint_values` is the product of the data.yaml's `kpt_shape`: 0 means polygons, None not given.
    """

    def __init__(self, files: Sequence[Path], classes: int, keypoint_values: int | None, problems: Problems) -> None:
        self._files = files
        self._classes = classes
        self._keypoint_values = keypoint_values
        self._problems = problems
        self._has_seen_extras = False

    def read(self, path: Path) -> tuple[Truth, ...]:
        """Return the objects in one label file, and note its faulty lines as errors or warnings."""
        truths: dict[tuple[int, Corners], Truth] = {}
        for number, line in enumerate(read_text(path, MAX_LIST_MB).splitlines(), start=1):
            if not line.strip():
                continue
            try:
                class_index, corners, has_extras = self._parse(line)
            except InputError as error:
                self._problems.errors.append(f"{path}, line {number}: {error}")
                continue
            if has_extras and not self._has_seen_extras:
                self._has_seen_extras = True
                self._warn(path, number, "this row and others like it end in a confidence or track id. It is not used.")
            x1, y1, x2, y2 = corners
            if x1 >= 1 or y1 >= 1 or x2 <= 0 or y2 <= 0:
                self._warn(path, number, "the box lies outside the picture. Left out.")
                continue
            if not _is_in_picture(corners):
                self._warn(path, number, "the box reaches past the picture. Clipped.")
            truth = Truth(class_index, (max(x1, 0), max(y1, 0), min(x2, 1), min(y2, 1)), line=number)
            first = truths.setdefault((class_index, truth.xyxy), truth)
            if first is not truth:
                self._warn(path, number, f"repeats line {first.line}. Left out.")
        return tuple(truths.values())

    def _warn(self, path: Path, line: int, problem: str) -> None:
        self._problems.warnings.append(f"{path}, line {line}: {problem}")

    def _parse(self, line: str) -> tuple[int, Corners, bool]:
        """Return a line's class number, its upright box, and whether it ends in a confidence or a track id."""
        numbers = _numbers(line)
        if len(numbers) <= _BOX:
            raise InputError("expected five numbers: class x y width height. A polygon has a class and its points.")
        index, *values = numbers
        if not (index.is_integer() and 0 <= index < self._classes):
            raise InputError(f"the class must be from 0 to {self._classes - 1}, not {index:g}.")
        shape, extras = self._shape_and_extras(values)
        if not (min(shape) >= _LOWEST and max(shape) <= _HIGHEST):
            raise InputError("the box must be in fractions of the picture, not in pixels.")
        if len(shape) == _BOX and min(shape[2:]) < -SLACK:
            raise InputError("the width and height cannot be negative.")
        if not all(0 <= extra <= 1 or extra.is_integer() for extra in extras):
            raise InputError(f"it ends in {values[-1]:g}, which is neither a confidence nor a track id.")
        corners = _box_corners(shape) if len(shape) == _BOX else polygon_bounds(shape)
        return int(index), corners, bool(extras)

    def _shape_and_extras(self, values: Values) -> tuple[Values, Values]:
        """Split a line's values into those of its box or polygon, and any confidence or track id at its end.

        `values` come without the class number. A pose's keypoints are dropped.
        """
        if len(values) < _TRIANGLE:
            return values[:_BOX], values[_BOX:]
        keypoint_values, end_in_track_id = self._long_rows
        if keypoint_values:
            length = _BOX + keypoint_values
            if not length <= len(values) <= length + _MOST_EXTRAS:
                raise InputError(f"by `kpt_shape`, a pose has {length + 1} numbers. This row has {len(values) + 1}.")
            return values[:_BOX], values[length:]
        length = len(values) - 1 if end_in_track_id else len(values)
        length -= length % 2
        return values[:length], values[length:]

    @cached_property
    def _long_rows(self) -> LongRows:
        """Work out whether the label lines that have more values than a box are poses or polygons.

        One line cannot tell, but many can: poses all have one length and one pattern.
        """
        if self._keypoint_values:
            return LongRows(self._keypoint_values)
        rows = dict(itertools.islice(_long_rows_in(self._files), _SAMPLED_ROWS))
        lengths = set(map(len, rows))
        if self._keypoint_values is None and len(lengths) == 1:
            # A visibility of 2 is no coordinate.
            if all(map(_has_visibilities, rows)) and any(2 in row[6::3] for row in rows):
                return LongRows((lengths.pop() - _BOX) // 3 * 3)
            if all(map(_could_be_pose, rows)) and not all(map(_is_oriented_box, rows)):
                notes = self._problems.errors if len(rows) >= _ROWS_BEYOND_CHANCE else self._problems.warnings
                notes.append(
                    f"{next(iter(rows.values()))}: the rows are read as polygons, but could all be poses. In "
                    "data.yaml, give `kpt_shape: [points, 2 or 3]` for poses, or `kpt_shape: []` for polygons."
                )
        last_values = [row[-1] for row in rows]
        are_ids = all(value.is_integer() for value in last_values) and max(last_values, default=0) > 1
        return LongRows(end_in_track_id=are_ids)


def _numbers(line: str) -> list[float]:
    """Return the line's numbers, or none if it holds anything else."""
    try:
        numbers = [float(word) for word in line.split()]
    except ValueError:
        return []
    return numbers if math.isfinite(sum(numbers)) else []


def _long_rows_in(files: Sequence[Path]) -> Iterator[tuple[tuple[float, ...], Path]]:
    """Yield the values after the class number of each label line that is longer than a box, with its file."""
    for path in files:
        with suppress(InputError):  # it is reported when the file's turn comes
            rows = (tuple(_numbers(line)[1:]) for line in read_text(path, MAX_LIST_MB).splitlines())
            yield from ((row, path) for row in rows if len(row) >= _TRIANGLE)


def _has_visibilities(row: Values) -> bool:
    """Say whether every third value after the box is 0, 1 or 2, as a keypoint's visibility is."""
    return len(row) >= _BOX + 3 and set(row[6::3]) <= {0, 1, 2}


def _could_be_pose(row: Values) -> bool:
    """Say whether a label line's values could be a pose: a box in the picture, then points near it or at (0, 0).

    A keypoint at (0, 0) is one that was not labelled.
    """
    x, y, width, height = row[:_BOX]

    def is_near(across: float, down: float) -> bool:
        is_unlabelled = across == down == 0
        return is_unlabelled or (
            abs(across - x) <= _KEYPOINT_REACH * width and abs(down - y) <= _KEYPOINT_REACH * height
        )

    strides = (stride for stride in (2, 3) if (len(row) - _BOX) % stride == 0)
    return _is_in_picture(_box_corners(row[:_BOX])) and any(
        all(map(is_near, row[_BOX::stride], row[_BOX + 1 :: stride])) for stride in strides
    )


def _is_oriented_box(row: Values) -> bool:
    """Say whether a label line's values are four corners whose diagonals halve each other, as a rotated box's do."""
    return len(row) == 8 and all(abs(a + c - b - d) < SLACK for a, b, c, d in (row[0::2], row[1::2]))


def _is_in_picture(corners: Corners) -> bool:
    return min(corners) >= -SLACK and max(corners) <= 1 + SLACK


def _box_corners(box: Values) -> Corners:
    x, y, width, height = box
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
