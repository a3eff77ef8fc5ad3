"""Tells the layouts apart."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.datasets.coco import read_coco
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.folders import folder_splits, read_folders
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.voc import is_voc, read_voc, voc_splits
from lookonce_engines.datasets.yolo import darknet_splits, read_darknet_data, read_data_yaml, yaml_splits
from lookonce_engines.errors import InputError


class Layout(NamedTuple):
    read: Callable[[Path, str | None, Problems], Dataset]  # None is for data that has no splits
    splits: Callable[[Path], Collection[str]]
    held_out: tuple[str, ...] = ("val", "valid", "test")  # which split `eval` prefers

    def first_split(self, path: Path, wanted: tuple[str, ...]) -> str | None:
        splits = self.splits(path)
        return next((name for name in wanted if name in splits), None)


def layout_of(path: Path) -> Layout:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_voc(path):
        return Layout(read_voc, voc_splits, held_out=("test", "val", "valid"))
    return {
        ".json": Layout(_read_coco_file, lambda path: ()),
        ".data": Layout(read_darknet_data, darknet_splits),
        **dict.fromkeys((".yaml", ".yml"), Layout(read_data_yaml, yaml_splits)),
    }.get(path.suffix.lower(), Layout(read_folders, folder_splits))


def read_dataset(path: Path, split: str | None = None) -> Dataset:
    """For scoring a detector. Without a split, the held-out one."""
    layout, problems = layout_of(path), Problems()
    if (
        split is None
        and (split := layout.first_split(path, layout.held_out)) is None
        and "train" in layout.splits(path)
    ):
        raise InputError(f"{path} has no held-out split. To score the training pictures, give --split train.")
    dataset = layout.read(path, split, problems)
    problems.refuse_errors()
    if dataset.whole_pictures:
        raise InputError(f"{path} is not a data set with boxes: it has only a folder of pictures for each class.")
    if not any(sample.truths for sample in dataset.samples):
        raise InputError(f"{path} has no labelled objects in this split.")
    return dataset


def _read_coco_file(path: Path, split: str | None, problems: Problems) -> Dataset:
    if split is not None:
        raise InputError(f"A COCO file is one split. Leave out --split, or give the JSON file of '{split}'.")
    return read_coco(path, problems)
