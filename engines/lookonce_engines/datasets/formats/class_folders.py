"""Reads a classifier's data: a folder of pictures for each class, optionally under train/ and val/."""

from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import PICTURE_SUFFIXES, find_files
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.formats.split_names import folder_of_split
from lookonce_engines.datasets.problems import Problems

_UNREAD_SUFFIXES = {".gif", ".heic", ".heif", ".jxl", ".jp2", ".dng"} - PICTURE_SUFFIXES


def read_folders(root: Path, split: str | None, problems: Problems) -> Dataset:
    """Read a folder that has a sub-folder of pictures for each class: the split's folder, or else `root` itself.

    Each picture gets one labelled object, whose box is the whole picture.
    """
    folder = folder_of_split(root, split, problems)
    by_class: dict[str, list[Path]] = {}
    for entry in sorted(folder.glob("[!.]*")):
        if pictures := find_files(entry):
            by_class.setdefault(normalise_name(entry.name), []).extend(pictures)
        elif entry.suffix.lower() in PICTURE_SUFFIXES:
            problems.warnings.append(f"{entry} is in no class's folder. Left out.")
    if not by_class or "images" in by_class:
        raise InputError(
            f"{folder} is not a data set. Give a folder of pictures with VOC, COCO or YOLO labels (YOLO's need a "
            "data.yaml, a .data file or a classes.txt) or, for a classifier, a folder with one folder for each class."
        )
    if unread := find_files(folder, _UNREAD_SUFFIXES):
        problems.warnings.append(f"{len(unread)} pictures are of a kind that is not read, as is {unread[0]}. Left out.")
    names = tuple(sorted(by_class))
    samples = []
    for index, name in enumerate(names):
        truths = (Truth(index, (0, 0, 1, 1)),)
        samples += [Sample(path, truths, relative=True) for path in by_class[name]]
    return Dataset(names, samples, whole_pictures=True)
