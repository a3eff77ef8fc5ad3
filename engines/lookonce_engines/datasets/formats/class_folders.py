"""A folder of pictures for each class, optionally under train/ and val/."""

from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import PICTURE_SUFFIXES, find_files
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.formats.split_names import is_usual, split_folders
from lookonce_engines.datasets.problems import Problems

_UNREAD_SUFFIXES = {".gif", ".heic", ".heif", ".jxl", ".jp2", ".dng"} - PICTURE_SUFFIXES


def folder_of_split(root: Path, split: str | None, problems: Problems) -> Path:
    """Return the split's folder, and warn of pictures beside the splits' folders, which no split has."""
    if split is None:
        return root
    if not (root / split).is_dir():
        raise InputError(f"{root} has no split '{split}'. It has: {', '.join(split_folders(root)) or 'none'}.")
    for other in sorted(root.glob("[!.]*/")):
        if other.name != split and not is_usual(other.name) and (pictures := find_files(other)):
            problems.warnings.append(f"The {len(pictures)} pictures in {other} are in no split. Left out.")
    return root / split


def read_folders(root: Path, split: str | None, problems: Problems) -> Dataset:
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
    truths = [(Truth(index, (0, 0, 1, 1)),) for index in range(len(names))]
    samples = [Sample(path, truths[n], relative=True) for n, name in enumerate(names) for path in by_class[name]]
    return Dataset(names, samples, whole_pictures=True)
