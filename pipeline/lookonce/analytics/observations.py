"""Prepares one result's detections for the tracker."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.appearance import colour_histograms
from lookonce.analytics.kalman import Doubles, jitter, to_measurements
from lookonce.analytics.kinds import is_vehicle
from lookonce.analytics.nearness import near_pairs
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, iou
from lookonce_engines.core.pictures import Picture

_TWIN_IOU = 0.7  # a rider and a bicycle overlap less
# Networks often box one vehicle as two kinds, and not quite alike. Such boxes are held to the usual limit of NMS.
_VEHICLE_TWIN_IOU = 0.45


class Observations(NamedTuple):
    """Holds a result's detections and what the tracker compares of them, with one row for each object."""

    found: Detections
    measurements: Doubles  # (n, 4), as the Kalman filters take them
    variances: Doubles  # (n, 4)
    is_weak: NDArray[np.bool_]
    colours: Floats | None  # (n, HISTOGRAM_LENGTH), if there is a picture
    other_classes: list[tuple[int, int, float]]  # a row, another class that its object was boxed as, and that score


def observe(found: Detections, conf: float, picture: Picture | None) -> Observations:
    """Return the detections with their Kalman measurements and colours. Those that score `conf` or less are weak.

    An object that is boxed as two classes, such as a van as a car and a truck, becomes one row with the better box.
    """
    other_classes = []
    if twins := _twins(found):
        kept = [row for row in range(len(found)) if row not in twins]
        new_rows = {row: new_row for new_row, row in enumerate(kept)}
        for twin, original in twins.items():
            other_classes.append((new_rows[original], int(found.classes[twin]), float(found.scores[twin])))
        found = found[kept]
    measurements = to_measurements(found.boxes)
    colours = None if picture is None else colour_histograms(picture, found.boxes)
    variances = jitter(measurements, found.scores)
    return Observations(found, measurements, variances, found.scores <= conf, colours, other_classes)


def _twins(found: Detections) -> dict[int, int]:
    """Map the row of each box that repeats a better one under another class to the row of that better box."""
    classes = found.classes
    if len(set(classes.tolist())) < 2:
        return {}
    corners = found.boxes[:, :2]
    sides = found.boxes[:, 2:] - corners
    better, worse = near_pairs(corners, (1 / _VEHICLE_TWIN_IOU - 1) * np.maximum(sides[:, 0], sides[:, 1]), corners)
    if len(better) == len(found):  # each box is near only itself
        return {}
    ranks = np.argsort(-found.scores, kind="stable").argsort()  # another detector's boxes may come in any order
    candidates = np.flatnonzero((ranks[better] < ranks[worse]) & (classes[better] != classes[worse]))
    if not len(candidates):
        return {}
    candidates = candidates[ranks[better[candidates]].argsort(kind="stable")]
    better = better[candidates]
    worse = worse[candidates]
    overlaps = iou(found.boxes[better], found.boxes[worse])
    is_twin = overlaps > _TWIN_IOU
    are_vehicles = np.array([is_vehicle(class_index, found.names) for class_index in classes.tolist()])
    is_twin |= are_vehicles[better] & are_vehicles[worse] & (overlaps > _VEHICLE_TWIN_IOU)
    twins: dict[int, int] = {}
    for original, twin in zip(better[is_twin].tolist(), worse[is_twin].tolist(), strict=True):
        if original not in twins:
            twins.setdefault(twin, original)
    return twins
