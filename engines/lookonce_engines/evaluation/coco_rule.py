"""Scores by COCO's rule: precision at 101 recalls and ten IoU thresholds. faster-coco-eval does the matching."""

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


def coco_precision(pictures: Sequence[EvaluatedPicture], classes: int) -> NDArray[np.float64]:
    """Return the precisions by (IoU threshold, recall, class, object size), or NaN where no object is labelled.

    The thresholds go from 0.5 to 0.95, the recalls are `RECALLS`, and the object sizes are `SIZES`.
    """
    detections = [picture.detections for picture in pictures]
    image_ids = np.repeat(np.arange(len(pictures)), list(map(len, detections)))
    boxes = np.concatenate([found.boxes for found in detections])
    scores = np.concatenate([found.scores for found in detections])
    found_classes = np.concatenate([found.classes for found in detections])

    precision = np.full((_OVERLAPS, len(RECALLS), classes, len(SIZES)), -1.0)
    # Class by class: the library needs a kilobyte for each detection, and there can be millions.
    for index, truths in _annotations_by_class(pictures).items():
        chosen = found_classes == index
        rows = zip(image_ids[chosen].tolist(), boxes[chosen].tolist(), scores[chosen].tolist(), strict=True)
        found = [_annotation(n, image_id, xyxy) | {"score": score} for n, (image_id, xyxy, score) in enumerate(rows)]
        precision[:, :, index] = _precision_of_one_class(truths, found)
    precision[precision < 0] = np.nan
    return precision


def _annotations_by_class(pictures: Sequence[EvaluatedPicture]) -> dict[int, list[dict[str, Any]]]:
    by_class: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for image_id, picture in enumerate(pictures):
        for truth in picture.truths:
            annotations = by_class[truth.class_index]
            annotation = _annotation(len(annotations), image_id, truth.xyxy)
            # An area outside every size range is how COCO's rule ignores a single object.
            area = -1 if truth.difficult else truth.area or annotation["area"]
            annotations.append(annotation | {"area": area, "iscrowd": int(truth.crowd)})
    return by_class


def _precision_of_one_class(truths: list[dict[str, Any]], found: list[dict[str, Any]]) -> Any:
    pictures = sorted({entry["image_id"] for entry in (*truths, *found)})
    index = {"images": [{"id": picture} for picture in pictures], "categories": [{"id": 1}]}
    scorer = COCOeval_faster(COCO({**index, "annotations": truths}), COCO({**index, "annotations": found}), "bbox")
    scorer.params.maxDets = [100]
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][:, :, 0, :, 0]


def _annotation(number: int, image_id: int, xyxy: Sequence[float]) -> dict[str, Any]:
    """Return a box in the form of COCO's JSON."""
    x1, y1, x2, y2 = xyxy
    box = [x1, y1, x2 - x1, y2 - y1]
    return {"id": number + 1, "image_id": image_id, "category_id": 1, "bbox": box, "area": box[2] * box[3]}
