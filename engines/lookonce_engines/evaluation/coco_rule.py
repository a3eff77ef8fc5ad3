"""COCO: precision at 101 recalls and ten overlaps, by faster-coco-eval."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture

RECALLS = np.linspace(0, 1, 101)
SIZES = ("all", "small", "medium", "large")
_OVERLAPS = 10


def coco_precision(outcomes: Sequence[EvaluatedPicture], classes: int) -> NDArray[np.float64]:
    """(overlap, recall, class, size), from IoU 0.5 to 0.95. NaN where there is no truth."""
    truths: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for picture, outcome in enumerate(outcomes):
        for truth in outcome.truths:
            entry = _entry(len(truths[truth.class_index]), picture, truth.xyxy)
            # An area outside every size range is how COCO's rule ignores a single object.
            area = -1 if truth.difficult else truth.area or entry["area"]
            truths[truth.class_index].append({**entry, "area": area, "iscrowd": int(truth.crowd)})
    pictures = np.repeat(np.arange(len(outcomes)), [len(outcome.detections) for outcome in outcomes])
    boxes, scores, found_classes = (
        np.concatenate([getattr(outcome.detections, column) for outcome in outcomes])
        for column in ("boxes", "scores", "classes")
    )

    precision = np.full((_OVERLAPS, len(RECALLS), classes, len(SIZES)), -1.0)
    # Class by class: the library needs a kilobyte for each detection, and there can be millions.
    for index, labelled in truths.items():
        rows = zip(*(column[found_classes == index].tolist() for column in (pictures, boxes, scores)), strict=True)
        found = [{**_entry(n, picture, xyxy), "score": score} for n, (picture, xyxy, score) in enumerate(rows)]
        precision[:, :, index] = _precision_of_one_class(labelled, found)
    precision[precision < 0] = np.nan
    return precision


def _precision_of_one_class(truths: list[dict[str, Any]], found: list[dict[str, Any]]) -> Any:
    pictures = sorted({entry["image_id"] for entry in (*truths, *found)})
    index = {"images": [{"id": picture} for picture in pictures], "categories": [{"id": 1}]}
    scorer = COCOeval_faster(COCO({**index, "annotations": truths}), COCO({**index, "annotations": found}), "bbox")
    scorer.params.maxDets = [100]
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][:, :, 0, :, 0]


def _entry(number: int, picture: int, xyxy: Sequence[float]) -> dict[str, Any]:
    x1, y1, x2, y2 = xyxy
    box = [x1, y1, x2 - x1, y2 - y1]
    return {"id": number + 1, "image_id": picture, "category_id": 1, "bbox": box, "area": box[2] * box[3]}
