"""A folder of pictures for each class, optionally under train/ and val/."""

from pathlib import Path

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.pictures import PICTURE_SUFFIXES, find_files
from lookonce_engines.spelling import tidied


def folder_splits(root: Path) -> list[str]:
    return [split for split in ("train", "val", "valid", "test") if (root / split).is_dir()]


def read_folders(root: Path, split: str | None, problems: Problems) -> Dataset:
    folder = root / (split or "")
    by_class: dict[str, list[Path]] = {}
    for entry in sorted(folder.glob("[!.]*")):
        if pictures := find_files(entry):
            by_class.setdefault(tidied(entry.name), []).extend(pictures)
        elif entry.suffix.lower() in PICTURE_SUFFIXES:
            problems.warnings.append(f"{entry} is in no class's folder. Left out.")
    if not by_class or "images" in by_class:
        raise InputError(
            f"{folder} is not a data set. Give a VOC folder (pictures with XML files), a COCO .json file, "
            "a Darknet .data file, a data.yaml or, for a classifier, a folder with one folder for each class."
        )
    names = tuple(sorted(by_class))
    truths = [(Truth(index, (0, 0, 1, 1)),) for index in range(len(names))]
    samples = [Sample(path, truths[n], relative=True) for n, name in enumerate(names) for path in by_class[name]]
    return Dataset(names, samples, whole_pictures=True)
