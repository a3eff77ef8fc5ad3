"""COCO's instances JSON, with the pictures beside it."""

import json
from collections import defaultdict
from pathlib import Path

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text

MAX_JSON_MB = 2000


def read_coco(path: Path) -> Dataset:
    try:
        document = json.loads(read_text(path, MAX_JSON_MB))
        categories = sorted(document["categories"], key=lambda category: int(category["id"]))
        class_of = {str(category["id"]): index for index, category in enumerate(categories)}
        files = {str(image["id"]): image["file_name"].replace("\\", "/") for image in document["images"]}
        truths: dict[str, list[Truth]] = defaultdict(list)
        for number, annotation in enumerate(document["annotations"]):
            image, category = str(annotation["image_id"]), str(annotation["category_id"])
            if image not in files or category not in class_of:
                raise ValueError(f"annotation {number} names image {image} and category {category}; one is not listed")
            x, y, width, height = map(float, annotation["bbox"])
            crowd, area = bool(int(annotation.get("iscrowd") or 0)), float(annotation.get("area") or width * height)
            truths[image].append(Truth(class_of[category], (x, y, x + width, y + height), crowd=crowd, area=area))
        names = tuple(str(category["name"]).strip() for category in categories)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not a COCO instances file: {error} is missing.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO instances file: {error}.") from None
    folder = _picture_folder(path, next(iter(files.values()), ""))
    return Dataset(names, [Sample(folder / name, tuple(truths[image])) for image, name in files.items()])


def _picture_folder(path: Path, first_picture: str) -> Path:
    # COCO's own download pairs annotations/instances_val2017.json with val2017/.
    split = path.stem.rpartition("_")[2]
    above = path.absolute().parent.parent
    for folder in (path.parent, path.parent / "images", above / split, above / "images" / split, above / "images"):
        if (folder / first_picture).exists():
            return folder
    raise InputError(f"{path} lists {first_picture}, which is neither beside it nor in images/.")
