"""Reads YOLO data sets that are only a folder with a list of classes, as from Label Studio and Roboflow."""

import json
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.pictures import find_files
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.formats.split_names import folder_of_split, split_folders
from lookonce_engines.datasets.formats.yolo_labels import label_files, labelled_pictures
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.models.darknet.names import MAX_NAMES_MB, read_names

CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "notes.json")
_MOST_CLASSES = 100_000


def is_yolo_folder(root: Path) -> bool:
    """Say whether the folder has a list of classes and label files. A classifier's data may have such a list too."""
    if _class_list(root) is None:
        return False
    folders = {picture.parent for picture in find_files(root)}
    has_labels = any(label_files(folder).keys() - {"classes"} for folder in folders)
    return has_labels or (root / "labels").is_dir()


def yolo_folder_splits(root: Path) -> dict[str, Path]:
    """Return the folder of pictures of each split, by the split's name."""
    return split_folders(_picture_root(root))


def read_yolo_folder(root: Path, split: str | None, problems: Problems) -> Dataset:
    """Read one split of a folder with YOLO labels and a list of classes. If `split` is None, read every picture."""
    folder = folder_of_split(_picture_root(root), split, problems)
    pictures = find_files(folder)
    if not pictures:
        raise InputError(f"{folder} has no pictures. Export the data set with its images, or copy them to images/.")
    class_list = _class_list(folder) or _class_list(root)
    assert class_list
    return labelled_pictures(pictures, _class_names(class_list), root, problems)


def _picture_root(root: Path) -> Path:
    return root / "images" if (root / "images").is_dir() else root


def _class_list(root: Path) -> Path | None:
    folders = (root, root / "labels", root / "images", *split_folders(root).values())
    return next(filter(Path.is_file, (folder / name for folder in folders for name in CLASS_LISTS)), None)


def _class_names(class_list: Path) -> tuple[str, ...]:
    """Return the class names, from the list's file or from a notes.json beside it.

    Label Studio's class numbers can have gaps, and only notes.json records those.
    """
    notes = class_list.with_name("notes.json")
    by_number = _numbered_classes(notes) if notes.is_file() else {}
    if class_list != notes and sorted(by_number) == list(range(len(by_number))):
        return read_names(class_list)
    return tuple(by_number.get(number, str(number)) for number in range(max(by_number, default=0) + 1))


def _numbered_classes(notes: Path) -> dict[int, str]:
    text = read_text(notes, MAX_NAMES_MB)
    try:
        by_number = {int(entry["id"]): normalise_name(str(entry["name"])) for entry in json.loads(text)["categories"]}
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"{notes} must list `categories`, each with an `id` and a `name`.") from None
    if not all(0 <= number < _MOST_CLASSES for number in by_number):
        raise InputError(f"{notes}: a class's `id` must be from 0 to {_MOST_CLASSES - 1}.")
    return by_number
