"""Defines the `ground` setting: four points of the picture on flat ground, and the metres between them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from lookonce.settings.areas import Point, Points
from lookonce_engines.core.settings.setting_types import Schema

_FLATTEST_DEGREES = 1  # a corner this near to a straight line does not fix the ground's plane
_SHORTEST_METRES = 0.05
_LONGEST_METRES = 10_000
_FORMS = "four points and a rectangle's metres, as in 0.4,0.3,0.6,0.3,0.9,0.9,0.1,0.9:7x30"

_Metres = Annotated[float, Field(gt=0, le=_LONGEST_METRES)]


class Ground(Schema):
    """Ties four points of the picture to the ground, by a rectangle's sides, five distances, or four positions."""

    points: Points = Field(description="Give four points that go round a piece of flat ground.")
    width: _Metres | None = None  # from the first point to the second
    length: _Metres | None = None  # from the second to the third
    distances: tuple[_Metres, ...] | None = None  # the four sides in order, and from the first point to the third
    positions: tuple[Point, ...] | None = None  # in metres, from any origin

    @property
    def corners(self) -> list[Point]:
        """Return where the four points are on the ground, in metres from the first."""
        if self.width and self.length:
            return [(0, 0), (self.width, 0), (self.width, self.length), (0, self.length)]
        if self.distances:
            first, second, third, fourth, diagonal = self.distances
            x, y = _apex(diagonal, fourth, third)
            return [(0, 0), _apex(diagonal, first, second), (diagonal, 0), (x, -y)]
        assert self.positions
        origin_x, origin_y = self.positions[0]
        return [(x - origin_x, y - origin_y) for x, y in self.positions]

    @field_validator("points")
    @classmethod
    def _go_round(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if problem := "should be four" if len(points) != 4 else _shape_problem(points):
            raise ValueError(problem)
        return points

    @model_validator(mode="after")
    def _has_one_measure(self) -> Self:
        given = {key for key in ("width", "length", "distances", "positions") if getattr(self, key) is not None}
        if given not in ({"width", "length"}, {"distances"}, {"positions"}):
            raise ValueError("needs metres in one of three ways: `width` and `length`, `distances`, or `positions`")
        if self.distances is not None and len(self.distances) != 5:
            raise ValueError("needs five `distances`: the four sides in order, and from the first point to the third")
        if self.positions is not None and len(self.positions) != 4:
            raise ValueError("needs four `positions`, one for each point")
        corners = self.corners
        sides = [math.dist(corners[index - 1], corner) for index, corner in enumerate(corners)]
        if min(sides) < _SHORTEST_METRES or max(sides) > _LONGEST_METRES:
            raise ValueError(f"needs sides of {_SHORTEST_METRES} to {_LONGEST_METRES:,} metres. Degrees will not do")
        if problem := _shape_problem(corners):
            raise ValueError(f"has places in metres that {problem}")
        return self


def _apex(base: float, left: float, right: float) -> Point:
    """Return the third corner of the triangle with these sides, whose base runs from the origin along the x axis."""
    x = (base**2 + left**2 - right**2) / (2 * base)
    if abs(x) >= left:
        raise ValueError(f"has `distances` of {left:g} and {right:g} that make no triangle with a diagonal of {base:g}")
    return x, math.sqrt(left**2 - x**2)


def _shape_problem(corners: Sequence[Point]) -> str | None:
    """Say what keeps four corners from going round a convex shape, if anything does."""
    sides = np.roll(corners, -1, axis=0) - np.array(corners)
    following = np.roll(sides, -1, axis=0)
    turns = sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]
    least_turns = math.sin(math.radians(_FLATTEST_DEGREES)) * np.hypot(*sides.T) * np.hypot(*following.T)
    if (np.abs(turns) <= least_turns).any():
        return "should enclose something, but three of them are in a line or two are the same"
    match int((turns > 0).sum()):
        case 2:
            return "should go round in order, but their sides cross. Swap two neighbours"
        case 1 | 3:
            return "should be four outer corners, but one lies between the other three"
    return None


def _from_text(value: Any) -> Any:
    """Turn the flag's text into a config's keys. After its colon come 2, 5 or 8 numbers of metres."""
    if isinstance(value, Ground | Mapping):
        return value
    try:
        points, metres = (
            [float(word) for word in re.split(r"[,xX\s]+", part.strip())] for part in str(value).split(":")
        )
        measures: dict[int, dict[str, Any]] = {
            2: dict(zip(("width", "length"), metres, strict=False)),
            5: {"distances": metres},
            8: {"positions": list(zip(metres[::2], metres[1::2], strict=False))},
        }
        return {"points": list(zip(points[::2], points[1::2], strict=True)), **measures[len(metres)]}
    except (ValueError, KeyError):
        raise ValueError(f"should be {_FORMS}") from None


GroundSetting = Annotated[Ground, BeforeValidator(_from_text)]
