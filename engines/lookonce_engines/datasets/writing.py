"""Writes a data set's labels as a COCO instances file, which lookonce and the usual labelling tools read."""

import json
import os
from pathlib import Path
from typing import Any

from lookonce_engines.core.files import write_atomically
from lookonce_engines.datasets.dataset import Dataset, Truth


def write_coco(dataset: Dataset, path: Path, picture_folder: Path, description: str) -> None:
    """Write the labels to `path`, naming each picture by its path from `picture_folder`.

    Every sample must have a `stated_size`. The `description` should say who or what made the labels.
    """
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, sample in enumerate(dataset.samples, start=1):
        size = sample.stated_size
        assert size
        name = Path(os.path.relpath(sample.picture, picture_folder)).as_posix()
        images.append({"id": image_id, "file_name": name, "width": size.width, "height": size.height})
        for truth in sample.truths_in(size):
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **_annotation(truth)})
    document = {
        "info": {"description": description},
        "categories": [{"id": number, "name": name} for number, name in enumerate(dataset.names, start=1)],
        "images": images,
        "annotations": annotations,
    }
    write_atomically(path, json.dumps(document).encode())


def _annotation(truth: Truth) -> dict[str, Any]:
    """Return an object's fields in COCO's form, which has only `iscrowd` to mark one that does not count."""
    x1, y1, x2, y2 = truth.xyxy
    width = x2 - x1
    height = y2 - y1
    return {
        "category_id": truth.class_index + 1,
        "bbox": [round(value, 2) for value in (x1, y1, width, height)],
        "area": round(width * height, 2),
        "iscrowd": int(not truth.counts),
        "segmentation": [],
    }
