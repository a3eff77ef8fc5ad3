"""Zones, lines and masks. Points are shares of the picture's width and height, from its top left."""

from collections import Counter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from lookonce.settings.names import Name
from lookonce_engines.core.settings.setting_types import ClassNames, Schema

MAX_AREAS = 100
MAX_POINTS = 200

Point = tuple[float, float]


def _point(pair: Any) -> Point:
    if not isinstance(pair, list | tuple):  # a text of two digits would unpack too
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


class Area(Schema):
    """A part of the picture, and the classes that it concerns. By itself it is a mask."""

    points: Annotated[tuple[Point, ...], BeforeValidator(_points)] = Field(description="Give its corners.")
    classes: ClassNames | None = None

    @field_validator("points")
    @classmethod
    def _make_a_shape(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if not 3 <= len(points) <= MAX_POINTS or np.linalg.matrix_rank(np.subtract(points, points[0]), 1e-9) < 2:
            raise ValueError(f"should be 3 to {MAX_POINTS} corners that enclose something")
        return points


class Zone(Area):
    """An area that objects enter and leave."""

    name: Name = Field(description="Events are named after it.")
    dwell: float | None = Field(None, gt=0)


class Line(Area):
    """A line whose crossings are counted."""

    name: Name = Field(description="Events are named after it.")
    # Looking from the first point to the second: a crossing from left to right, and one from right to left.
    directions: tuple[Name, Name] = ("in", "out")

    @field_validator("points")
    @classmethod
    def _make_a_shape(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if len(points) != 2 or points[0] == points[1]:
            raise ValueError("should be the line's two ends")
        return points

    @model_validator(mode="after")
    def _tell_directions_apart(self) -> Self:
        if self.directions[0] == self.directions[1]:
            raise ValueError("should have two different `directions`")
        return self


class Areas(Schema):
    """The zones, lines and masks of one source."""

    zones: tuple[Zone, ...] = Field(default=(), max_length=MAX_AREAS)
    lines: tuple[Line, ...] = Field(default=(), max_length=MAX_AREAS)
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
