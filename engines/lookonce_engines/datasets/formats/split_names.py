"""Recognises the names that tools give to the training, validation and test splits, and their folders."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import find_files
from lookonce_engines.datasets.problems import Problems

TRAINING = ("train", "training", "trainval")
VALIDATION = ("val", "valid", "validation")
TEST = ("test", "testing")
USUAL = (*TRAINING, *VALIDATION, *TEST)


def first_split(splits: Iterable[str], wanted: Sequence[str]) -> str | None:
    """Return the split whose name comes earliest in `wanted`, or None if no split has any of those names.

    Letter case and trailing digits are ignored, so CVAT's `Train` and COCO's `train2017` both match `train`.
    """
    names = sorted(splits)
    return next((name for word in wanted for name in names if name.lower().rstrip("0123456789") == word), None)


def is_usual(split: str) -> bool:
    """Say whether a split has one of the usual names for training, validation or test pictures."""
    return first_split([split], USUAL) is not None


def split_folders(root: Path) -> dict[str, Path]:
    """Return, by name, the sub-folders of `root` that have a usual split name, such as `train` or `val`."""
    return {entry.name: entry for entry in sorted(root.glob("*/")) if is_usual(entry.name)}


def folder_of_split(root: Path, split: str | None, problems: Problems) -> Path:
    """Return the sub-folder of `root` that holds a split, or `root` itself if `split` is None.

    Warn of other sub-folders that hold pictures but belong to no split.
    """
    if split is None:
        return root
    if not (root / split).is_dir():
        raise InputError(f"{root} has no split '{split}'. It has: {', '.join(split_folders(root)) or 'none'}.")
    for other in sorted(root.glob("[!.]*/")):
        if other.name == split or is_usual(other.name):
            continue
        if pictures := find_files(other):
            problems.warnings.append(f"The {len(pictures)} pictures in {other} are in no split. Left out.")
    return root / split
