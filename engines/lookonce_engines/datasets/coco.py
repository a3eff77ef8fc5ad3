"""COCO's instances JSON, with the pictures beside it."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text
from lookonce_engines.geometry import Size
from lookonce_engines.spelling import respelled, tidied

MAX_JSON_MB = 2000


def read_coco(path: Path, problems: Problems) -> Dataset:
    try:
        document = json.loads(read_text(path, MAX_JSON_MB))
        categories = sorted(document["categories"], key=lambda category: int(category["id"]))
        class_of = {str(category["id"]): index for index, category in enumerate(categories)}
        files = {str(image["id"]): image["file_name"].replace("\\", "/") for image in document["images"]}
        sizes = {
            str(image["id"]): Size(*(int(image.get(side) or 0) for side in Size._fields))
            for image in document["images"]
        }
        truths: dict[str, list[Truth]] = defaultdict(list)
        for number, annotation in enumerate(document["annotations"], start=1):
            image, category = str(annotation["image_id"]), str(annotation["category_id"])
            try:
                if image not in files or category not in class_of:
                    raise ValueError(f"it names image {image} and category {category}; one is not listed")
                truths[image].append(_truth(annotation, class_of[category], number))
            except ValueError as error:
                problems.errors.append(f"{path}, annotation {number}: {error}.")
        names = tuple(
            tidied("" if category["name"] is None else str(category["name"])) or str(category["id"])
            for category in categories
        )
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not a COCO instances file: {error} is missing.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO instances file: {error}.") from None
    folder = _picture_folder(path, next(iter(files.values()), ""))
    samples = [
        Sample(
            respelled(folder / name) or folder / name,
            tuple(truths[image]),
            labels=path,
            stated_size=sizes[image] if all(sizes[image]) else None,
        )
        for image, name in files.items()
    ]
    return Dataset(names, samples)


def _truth(annotation: dict[str, Any], class_index: int, number: int) -> Truth:
    box = [float(value) for value in annotation.get("bbox") or ()]
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise ValueError("`bbox` must be four numbers: x, y, width and height")
    x, y, width, height = box
    (x1, x2), (y1, y2) = sorted((x, x + width)), sorted((y, y + height))  # a box dragged leftwards has a negative width
    crowd, area = bool(int(annotation.get("iscrowd") or 0)), abs(float(annotation.get("area") or width * height))
    return Truth(class_index, (x1, y1, x2, y2), crowd=crowd, area=area, line=number)


def _picture_folder(path: Path, first_picture: str) -> Path:
    # COCO's own download pairs annotations/instances_val2017.json with val2017/.
    split = path.stem.rpartition("_")[2]
    above = path.absolute().parent.parent
    for folder in (path.parent, path.parent / "images", above / split, above / "images" / split, above / "images"):
        if respelled(folder / first_picture):
            return folder
    raise InputError(f"{path} lists {first_picture}, which is neither beside it nor in images/.")
