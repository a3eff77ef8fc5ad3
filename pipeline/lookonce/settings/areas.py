"""Defines zones, lines and masks. Points are fractions of the picture's width and height, from its top left."""

from collections import Counter
from functools import partial
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from lookonce.settings.names import Name
from lookonce_engines.core.settings.setting_types import ClassNames, Schema

MAX_AREAS = 100
MAX_POINTS = 200
_SLANT = 0.3  # a line that rises by less than this for its width is called level, and likewise upright

Point = tuple[float, float]


def _point(pair: Any) -> Point:
    if not isinstance(pair, list | tuple | np.ndarray):  # a text of two digits would unpack too
        raise TypeError
    x, y = pair
    return float(x), float(y)


def _points(value: Any) -> list[Point]:
    try:
        points = [_point(pair) for pair in value]
    except (TypeError, ValueError):
        raise ValueError("should be a list of [x, y] pairs, as in [[0.1, 0.5], [0.9, 0.5]]") from None
    if not all(0 <= share <= 1 for point in points for share in point):
        raise ValueError("should lie between 0 and 1: divide pixels by the picture's width and height")
    return points


def with_keys(kind: str, given: Any) -> Any:
    """Return a setting's zones or lines as a list, with each that is only its points turned into a name and points."""
    is_a_list = isinstance(given, list | tuple | np.ndarray)
    is_only_one = isinstance(given, str) or (is_a_list and len(given) > 0 and _is_coordinate_or_point(given[0]))
    if not (is_a_list or is_only_one):
        return given
    entries = [given] if is_only_one else given
    return [_named_points(entry, f"{kind}{number}") for number, entry in enumerate(entries, start=1)]


def _is_coordinate_or_point(value: Any) -> bool:
    is_a_pair = isinstance(value, list | tuple | np.ndarray) and len(value) == 2
    return isinstance(value[0] if is_a_pair else value, Real)


def _named_points(entry: Any, name: str) -> Any:
    """Read `[NAME=]X,Y,X,Y,...`, or such numbers in a list, flat or in pairs. Leave anything else to the schema."""
    numbers = entry
    if isinstance(entry, str):
        own_name, _, numbers = entry.rpartition("=")
        name = own_name or name
    points = in_pairs(numbers)
    return entry if points is None else {"name": name, "points": points}


def in_pairs(numbers: Any) -> Any:
    """Return `X,Y,X,Y,...`, or such numbers in a list or an array, as a list of pairs. Return None for all else."""
    try:
        listed = numbers.replace(",", " ").split() if isinstance(numbers, str) else numbers
        return np.array(listed, float).reshape(-1, 2).tolist()
    except (TypeError, ValueError):
        return None


Points = Annotated[tuple[Point, ...], BeforeValidator(_points)]


class Area(Schema):
    """Marks a part of the picture, and the classes that it concerns. By itself it is a mask."""

    points: Points = Field(description="Give its corners.")
    classes: ClassNames | None = None

    @field_validator("points")
    @classmethod
    def _make_a_shape(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if not 3 <= len(points) <= MAX_POINTS or np.linalg.matrix_rank(np.subtract(points, points[0]), 1e-9) < 2:
            raise ValueError(f"should be 3 to {MAX_POINTS} corners that enclose something")
        return points


class Zone(Area):
    """Marks an area that objects enter and leave."""

    name: Name = Field(description="Events are named after it.")
    dwell: float | None = Field(None, gt=0)

    @property
    def crosses_itself(self) -> bool:
        """Say whether two edges cross, as when a rectangle's corners are given row by row."""
        starts = np.array(self.points) @ (1, 1j)
        edges = np.roll(starts, -1) - starts
        # For each edge, how far to its side each corner lies.
        sides = ((starts - starts[:, None]) * edges.conj()[:, None]).imag.round(9)
        separates = sides * np.roll(sides, -1, axis=1) < 0  # the line of one edge has the other's ends on two sides
        return bool((separates & separates.T).any())


class Line(Area):
    """Marks a line whose crossings are counted."""

    name: Name = Field(description="Events are named after it.")
    # Looking from the first point to the second: a crossing from left to right, and one from right to left.
    directions: tuple[Name, Name] = ("in", "out")

    @field_validator("points")
    @classmethod
    def _make_a_shape(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if len(points) != 2 or points[0] == points[1]:
            raise ValueError("should be the line's two ends")
        return points

    @property
    def ways(self) -> dict[str, str]:
        """Return which way each of the `directions` goes in the picture, such as "downwards"."""
        (start_x, start_y), (end_x, end_y) = self.points
        return {
            self.directions[0]: _way_of(start_y - end_y, end_x - start_x),
            self.directions[1]: _way_of(end_y - start_y, start_x - end_x),
        }

    @model_validator(mode="after")
    def _tell_directions_apart(self) -> Self:
        if self.directions[0] == self.directions[1]:
            raise ValueError("should have two different `directions`")
        return self


def _way_of(x: float, y: float) -> str:
    """Put a step of `x` to the right and `y` down into words."""
    across = "to the right" if x > 0 else "to the left"
    along = "downwards" if y > 0 else "upwards"
    if abs(x) < _SLANT * abs(y):
        return along
    return across if abs(y) < _SLANT * abs(x) else f"{along} and {across}"


class Areas(Schema):
    """Holds the zones, lines and masks of one source."""

    zones: Annotated[tuple[Zone, ...], BeforeValidator(partial(with_keys, "zone"))] = Field(
        default=(),
        max_length=MAX_AREAS,
        title="[NAME=]X,Y,X,Y,...",
        description="Count what enters these corners: fractions of the width and height, from the top left. "
        "Repeat it for more zones.",
    )
    lines: Annotated[tuple[Line, ...], BeforeValidator(partial(with_keys, "line"))] = Field(
        default=(),
        max_length=MAX_AREAS,
        title="[NAME=]X1,Y1,X2,Y2",
        description="Count what crosses this line, in fractions as for --zone. From left to right, as in 0,0.5,1,0.5, "
        "`in` is downwards. From top to bottom, it is to the left. Repeat it for more lines.",
    )
    masks: tuple[Area, ...] = Field(default=(), max_length=MAX_AREAS)

    @field_validator("zones", "lines")
    @classmethod
    def _have_their_own_names(cls, areas: tuple[Zone | Line, ...]) -> tuple[Zone | Line, ...]:
        if repeated := [name for name, count in Counter(area.name for area in areas).items() if count > 1]:
            raise ValueError(f"has two that are named '{repeated[0]}'. Give each its own name")
        return areas

    @property
    def has_areas(self) -> bool:
        """Say whether there is any zone, line or mask."""
        return bool(self.zones or self.lines or self.masks)

    @property
    def area_classes(self) -> list[str]:
        """Return every class that any area names."""
        return [name for area in (*self.zones, *self.lines, *self.masks) for name in area.classes or ()]

    @property
    def watched_zones(self) -> tuple[Zone, ...]:
        """Return the zones that raise events. With neither zones nor lines, that is the whole picture."""
        return self.zones if self.zones or self.lines else (WHOLE_PICTURE,)


WHOLE_PICTURE = Zone.model_construct(name="picture", points=((0, 0), (1, 0), (1, 1), (0, 1)))
