"""COCO: precision at 101 recalls and ten overlaps, by faster-coco-eval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from lookonce_engines.evaluation.outcome import Outcome

RECALLS = np.linspace(0, 1, 101)
SIZES = ("all", "small", "medium", "large")


def coco_precision(outcomes: Sequence[Outcome], classes: int) -> NDArray[np.float64]:
    """(overlap, recall, class, size), from IoU 0.5 to 0.95. NaN where there is no truth."""
    truths: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for picture, (labelled, detections) in enumerate(outcomes):
        for truth in labelled:
            entry = _entry(len(truths), picture, truth.class_index, truth.xyxy)
            # An area outside every size range is how COCO's rule ignores a single object.
            area = -1 if truth.difficult else truth.area or entry["area"]
            truths.append({**entry, "area": area, "iscrowd": int(truth.crowd)})
        columns = (detections.classes.tolist(), detections.boxes.tolist(), detections.scores.tolist())
        for index, xyxy, score in zip(*columns, strict=True):
            found.append({**_entry(len(found), picture, index, xyxy), "score": score})

    index = {"images": [{"id": n} for n in range(len(outcomes))], "categories": [{"id": n} for n in range(classes)]}
    scorer = COCOeval_faster(COCO({**index, "annotations": truths}), COCO({**index, "annotations": found}), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    precision = np.array(scorer.eval["precision"][..., -1], np.float64)  # at most 100 detections a picture and class
    precision[precision < 0] = np.nan
    return precision


def _entry(number: int, picture: int, class_index: int, xyxy: Sequence[float]) -> dict[str, Any]:
    x1, y1, x2, y2 = xyxy
    box = [x1, y1, x2 - x1, y2 - y1]
    return {"id": number + 1, "image_id": picture, "category_id": class_index, "bbox": box, "area": box[2] * box[3]}
