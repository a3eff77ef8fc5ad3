"""Reads COCO's instances JSON: one file with its pictures, or a folder with a file for each split."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.text.spelling import find_ignoring_case, normalise_name
from lookonce_engines.datasets.dataset import Corners, Dataset, Sample, Truth
from lookonce_engines.datasets.formats.locating import find_picture
from lookonce_engines.datasets.formats.shapes import polygon_bounds, rotated_bounds
from lookonce_engines.datasets.problems import Problems

MAX_JSON_MB = 2000
_PICTURES_TRIED = 20  # before concluding that the export came without any
_TASK_PREFIX = re.compile(r"^(instances|person_keypoints)_")
_LONE_FILES = ("_annotations.coco.json", "result.json", "instances.json", "annotations.json")


def coco_files(folder: Path) -> dict[str, Path]:
    """Return a folder's COCO JSON files by split name, as Roboflow, CVAT, COCO itself and Label Studio lay them out."""
    if by_folder := {path.parent.name: path for path in sorted(folder.glob("*/_annotations.coco.json"))}:
        return by_folder
    for pattern in ("annotations/instances_*.json", "annotations/person_keypoints_*.json"):
        if by_name := {_TASK_PREFIX.sub("", path.stem): path for path in sorted(folder.glob(pattern))}:
            return by_name
    return next(({"all": folder / name} for name in _LONE_FILES if (folder / name).is_file()), {})


def coco_splits(folder: Path) -> Collection[str]:
    """Return the split names of a folder of COCO files. With only one file it has none: that is the whole data set."""
    files = coco_files(folder)
    return files if len(files) > 1 else ()


def read_coco_folder(folder: Path, split: str | None, problems: Problems) -> Dataset:
    """Read one split of a folder of COCO files. If `split` is None, read all the splits as one data set."""
    files = coco_files(folder)
    if split is not None and split not in files:
        raise InputError(f"{folder} has no split '{split}'. It has: {', '.join(files)}.")
    parts = [read_coco(path, problems) for name, path in files.items() if split in (None, name)]
    names = tuple(dict.fromkeys(name for part in parts for name in part.names))
    return Dataset(names, [sample for part in parts for sample in part.renamed(names).samples])


def read_coco_file(path: Path, split: str | None, problems: Problems) -> Dataset:
    """Read a COCO file that the user has named. Such a file is one split, so giving a `split` is an error."""
    if split is not None:
        raise InputError(f"A COCO file is one split. Leave out --split, or give the JSON file of '{split}'.")
    return read_coco(path, problems)


def read_coco(path: Path, problems: Problems) -> Dataset:
    """Read one COCO instances JSON file, and find the pictures that it lists."""
    try:
        document = json.loads(read_text(path, MAX_JSON_MB))
        categories = _classes(document["categories"], document["annotations"])
        class_of = {_key(category["id"]): index for index, category in enumerate(categories)}
        files = {_key(image["id"]): image["file_name"].replace("\\", "/") for image in document["images"]}
        sizes = {_key(image["id"]): _stated_size(image) for image in document["images"]}
        truths = _truths_by_image(path, document["annotations"], files, class_of, problems)
        names = tuple(map(_class_name, categories))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not a COCO instances file: {error} is missing.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a COCO instances file: {error}.") from None
    pictures = _find_pictures(path, list(dict.fromkeys(files.values())), problems)
    samples = [
        Sample(pictures[name], tuple(truths[image]), labels=path, stated_size=sizes[image])
        for image, name in files.items()
        if name in pictures
    ]
    return Dataset(names, samples)


def _stated_size(image: dict[str, Any]) -> Size | None:
    size = Size(int(image.get("width") or 0), int(image.get("height") or 0))
    return size if all(size) else None


def _class_name(category: dict[str, Any]) -> str:
    """Return a category's name, or its id if the name is empty."""
    name = "" if category["name"] is None else normalise_name(str(category["name"]))
    return name or str(category["id"])


def _truths_by_image(
    path: Path, annotations: list[dict[str, Any]], images: Collection[str], class_of: dict[str, int], problems: Problems
) -> defaultdict[str, list[Truth]]:
    truths: defaultdict[str, list[Truth]] = defaultdict(list)
    for number, annotation in enumerate(annotations, start=1):
        image = _key(annotation["image_id"])
        category = _key(annotation["category_id"])
        try:
            if image not in images or category not in class_of:
                raise ValueError(f"it names image {image} and category {category}; one is not listed")
            truths[image].append(_truth(annotation, class_of[category], number))
        except ValueError as error:
            problems.errors.append(f"{path}, annotation {number}: {error}.")
    return truths


def _key(identifier: object) -> str:
    """Return a COCO id as text in one spelling, since converters write 7, "7" and 7.0 for the same id."""
    return str(identifier).removesuffix(".0")


def _classes(categories: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the categories in order, without the empty one that Roboflow adds as the parent of all the others."""
    ordered = sorted(categories, key=lambda category: int(category["id"]))
    if len(ordered) < 2:
        return ordered
    first, *others = ordered
    is_parent = (
        first.get("supercategory") == "none"
        and _key(first["id"]) == "0"
        and all(category.get("supercategory") not in (None, "", "none") for category in others)
    )
    if is_parent and all(_key(annotation["category_id"]) != _key(first["id"]) for annotation in annotations):
        return others
    return ordered


def _truth(annotation: dict[str, Any], class_index: int, number: int) -> Truth:
    corners = _corners(annotation)
    x1, y1, x2, y2 = corners
    crowd = bool(int(annotation.get("iscrowd") or 0))
    area = abs(float(annotation.get("area") or (x2 - x1) * (y2 - y1)))
    return Truth(class_index, corners, crowd=crowd, area=area, line=number)


def _corners(annotation: dict[str, Any]) -> Corners:
    """Return the upright box of an annotation: from its `bbox`, or else around its polygons."""
    box = [float(value) for value in annotation.get("bbox") or ()]
    polygons = annotation.get("segmentation")
    if not box and isinstance(polygons, list):
        points = [float(value) for polygon in polygons for value in polygon]
        if len(points) >= 6 and math.isfinite(sum(points)):
            return polygon_bounds(points)
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise ValueError("`bbox` must be four numbers: x, y, width and height")
    x, y, width, height = box
    corners = polygon_bounds((x, y, x + width, y + height))  # a box dragged leftwards has a negative width
    attributes = annotation.get("attributes")
    if isinstance(attributes, dict) and not polygons:  # an outline's box is already its bounds
        return rotated_bounds(corners, float(attributes.get("rotation") or 0))
    return corners


def _find_pictures(path: Path, names: Sequence[str], problems: Problems) -> dict[str, Path]:
    """Return the picture file for each `file_name` in the COCO file at `path`. Missing ones are noted as errors."""
    folders = _picture_folders(path, names)
    named_by: dict[Path, str] = {}
    for name in names:
        picture = find_picture(name, folders)
        if picture is None:
            problems.errors.append(f"{path} lists {name}, which does not exist in {folders[0]}.")
        elif named_by.setdefault(picture, name) != name:
            problems.errors.append(f"{path} lists {named_by[picture]} and {name}, but there is only {picture}.")
    return {name: picture for picture, name in named_by.items()}


def _picture_folders(path: Path, names: Sequence[str]) -> list[Path]:
    """Return the folders that may hold the pictures that the COCO file at `path` names, one that has some first."""
    # COCO's own download pairs annotations/instances_val2017.json with val2017/, and CVAT with images/val2017/.
    above = path.absolute().parent.parent
    splits = dict.fromkeys((_TASK_PREFIX.sub("", path.stem), path.stem.rpartition("_")[2]))
    by_split = (parent / split for split in splits for parent in (above, above / "images", path.parent))
    places = (path.parent, path.parent / "images", *by_split, above / "images", above)
    folders = [folder for folder in map(find_ignoring_case, dict.fromkeys(places)) if folder and folder.is_dir()]
    for name in names[:_PICTURES_TRIED]:
        if picture := find_picture(name, folders):
            return sorted(folders, key=lambda folder: find_picture(name, [folder]) != picture)
    if names:
        raise InputError(
            f"{path} lists {names[0]}, which is neither beside it nor in images/. "
            "Export the data set with its images, or copy them there."
        )
    return folders
