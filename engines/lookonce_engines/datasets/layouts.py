"""Recognises how a data set is laid out on disk, and chooses the reader for its format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.formats.class_folders import read_folders
from lookonce_engines.datasets.formats.coco import coco_files, coco_splits, read_coco_file, read_coco_folder
from lookonce_engines.datasets.formats.split_names import (
    TEST,
    TRAINING,
    VALIDATION,
    first_split,
    is_usual,
    split_folders,
)
from lookonce_engines.datasets.formats.voc import is_voc, read_voc, voc_splits
from lookonce_engines.datasets.formats.yolo_description import (
    darknet_splits,
    read_darknet_data,
    read_data_yaml,
    yaml_splits,
)
from lookonce_engines.datasets.formats.yolo_folder import (
    CLASS_LISTS,
    is_yolo_folder,
    read_yolo_folder,
    yolo_folder_splits,
)
from lookonce_engines.datasets.problems import Problems

_DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml", "*.data")  # in a folder, the first that is there counts


@dataclass(frozen=True)
class DatasetLayout:
    """Describes a data set on disk, with the functions that read its format."""

    path: Path
    reader: Callable[[Path, str | None, Problems], Dataset]
    split_finder: Callable[[Path], Collection[str]]
    held_out: tuple[str, ...] = (*VALIDATION, *TEST)  # which split `eval` prefers

    @cached_property
    def splits(self) -> Collection[str]:
        """Return the names of the splits, as the data set spells them."""
        return self.split_finder(self.path)

    def first_split(self, wanted: Sequence[str]) -> str | None:
        """Return the split whose name comes earliest in `wanted`, or None if no split has any of those names."""
        return first_split(self.splits, wanted)

    def named_split(self, name: str) -> str | None:
        """Return the data set's own name for the split that a user typed, or None. `val` also finds `Validation`."""
        if name in self.splits:
            return name
        return self.first_split(VALIDATION if name.lower() in VALIDATION else [name.lower()])

    def read(self, split: str | None, problems: Problems) -> Dataset:
        """Read one split. Give None for a data set that has no training split, to read its pictures as a whole."""
        if split:
            split = self.named_split(split) or split
        return self.reader(self.path, split, problems)

    def note_unused_splits(self, problems: Problems) -> None:
        """Warn of splits that are only used if --split names them, such as a CVAT subset with a name of its own."""
        # VOC has a list for each class and split, such as dog_train.
        unused = [name for name in self.splits if not is_usual(name.rpartition("_")[2])]
        if unused and self.first_split(TRAINING):
            problems.warnings.append(f"{self.path} has splits that only --split selects: {', '.join(unused)}.")


def layout_of(path: Path) -> DatasetLayout:
    """Return the layout of a data set's folder, or of the file that describes it."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        return _layout_with_boxes(path) or DatasetLayout(path, read_folders, split_folders)
    if path.name in CLASS_LISTS:
        return layout_of(path.parent)
    match path.suffix.lower():
        case ".json":
            return DatasetLayout(path, read_coco_file, lambda path: ())
        case ".data":
            return DatasetLayout(path, read_darknet_data, darknet_splits)
        case ".yaml" | ".yml":
            return DatasetLayout(path, read_data_yaml, yaml_splits)
        case ".zip":
            raise InputError(f"{path} is an archive. Unpack it, and give the folder.")
    return DatasetLayout(path, read_folders, split_folders)


def _layout_with_boxes(folder: Path) -> DatasetLayout | None:
    if is_voc(folder):
        return DatasetLayout(folder, read_voc, voc_splits, held_out=(*TEST, *VALIDATION))
    for pattern in _DESCRIPTIONS:
        files = [path for path in sorted(folder.glob(pattern)) if path.is_file() and not path.name.startswith(".")]
        if len(files) > 1:
            raise InputError(f"{folder} has both {files[0].name} and {files[1].name}. Give one of them.")
        if files:
            return layout_of(files[0])
    if coco_files(folder):
        return DatasetLayout(folder, read_coco_folder, coco_splits)
    if is_yolo_folder(folder):
        return DatasetLayout(folder, read_yolo_folder, yolo_folder_splits)
    # An archive often unpacks into a folder of its own.
    entries = [entry for entry in folder.glob("[!.]*") if entry.name != "__MACOSX"]
    is_wrapper = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    return _layout_with_boxes(entries[0]) if is_wrapper else None


def read_dataset(path: Path, split: str | None = None) -> Dataset:
    """Read a data set with boxes, for scoring a detector. If `split` is None, read its validation or test split."""
    layout = layout_of(path)
    problems = Problems()
    split = split or layout.first_split(layout.held_out)
    if split is None and layout.first_split(("train", "training")):
        raise InputError(f"{path} has no held-out split. To score the training pictures, give --split train.")
    dataset = layout.read(split, problems)
    problems.refuse_errors()
    if dataset.whole_pictures:
        raise InputError(f"{path} is not a data set with boxes: it has only a folder of pictures for each class.")
    if not dataset.has_objects:
        raise InputError(f"{path} has no labelled objects in this split.")
    problems.log_warnings()
    return dataset
