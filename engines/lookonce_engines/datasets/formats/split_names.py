"""The names that tools give to the training, validation and test pictures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

TRAINING = ("train", "training", "trainval")
VALIDATION = ("val", "valid", "validation")
TEST = ("test", "testing")
USUAL = (*TRAINING, *VALIDATION, *TEST)


def first_split(splits: Iterable[str], wanted: Sequence[str]) -> str | None:
    """Return the split with the earliest of the wanted names, also as CVAT's `Train` or COCO's `train2017`."""
    names = sorted(splits)
    return next((name for word in wanted for name in names if name.lower().rstrip("0123456789") == word), None)


def is_usual(split: str) -> bool:
    """Say whether the name tells what the split is for."""
    return first_split([split], USUAL) is not None


def split_folders(root: Path) -> dict[str, Path]:
    """Return the folders in `root` that are named as splits."""
    return {entry.name: entry for entry in sorted(root.glob("*/")) if is_usual(entry.name)}
