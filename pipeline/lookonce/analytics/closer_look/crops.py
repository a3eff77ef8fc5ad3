"""Chooses the crops of a picture that show small objects large enough for the network."""

import numpy as np

from lookonce_engines.core.geometry import Floats, Rectangle, Size

# An object's length is its box's longer side. These two are in pixels of the network's input.
_BEST_LENGTH = 64
_LEAST_LENGTH = 32
_MOST_ZOOM = 2.0  # pixels of the input for one of the picture; more shows nothing new
_MARGIN = 0.5  # around an object, as a share of its length: room for it to have moved, and for its surroundings


def lengths_of(boxes: Floats) -> Floats:
    """Return the longer side of each of (n, 4) boxes."""
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).max(axis=1))


class CropPlanner:
    """Groups boxes in a picture into crops that have the shape of the network's input, `canvas`."""

    def __init__(self, picture: Size, canvas: Size, pixel_aspect: float) -> None:
        self._picture = np.array(picture, np.float32)
        self._unzoomed = np.array((canvas.width / pixel_aspect, canvas.height), np.float32)  # a crop's sides at zoom 1

    def crops_for(self, needed: Floats, optional: Floats, most: int) -> list[Rectangle]:
        """Return at most so many crops that hold the `needed` boxes, or as many of the first ones as fit.

        An `optional` box never gets a crop of its own, but a crop grows to hold it if the objects stay large enough.
        """
        groups: list[Floats] = []
        for index, box in enumerate(np.concatenate((needed, optional))[:, None]):
            for number, group in enumerate(groups):
                if self._fits(np.concatenate((group, box))):
                    groups[number] = np.concatenate((group, box))
                    break
            else:
                if index < len(needed) and len(groups) < most:
                    groups.append(box)
        return [self._crop_around(group) for group in groups]

    def _fits(self, boxes: Floats) -> bool:
        """Say whether one crop can hold all these boxes, and show them large enough or with all their pixels."""
        low, high = self._bounds(boxes)
        zoom = (self._unzoomed / (high - low)).min()
        return bool(zoom >= min(1, _LEAST_LENGTH / lengths_of(boxes).mean()))

    def _crop_around(self, boxes: Floats) -> Rectangle:
        low, high = self._bounds(boxes)
        zoom = min((self._unzoomed / (high - low)).min(), _BEST_LENGTH / lengths_of(boxes).mean(), _MOST_ZOOM)
        sides = np.minimum(self._unzoomed / zoom, self._picture).round()
        start = ((low + high - sides) / 2).clip(0, self._picture - sides).round()
        return Rectangle(*np.concatenate((start, start + sides)).astype(int).tolist())

    def _bounds(self, boxes: Floats) -> tuple[Floats, Floats]:
        """Return the top left and bottom right corners of the area that these boxes need, with their margins."""
        margins = _MARGIN * lengths_of(boxes)[:, None]
        low = (boxes[:, :2] - margins).min(axis=0)
        high = (boxes[:, 2:] + margins).max(axis=0)
        return low.clip(0), np.minimum(high, self._picture)
