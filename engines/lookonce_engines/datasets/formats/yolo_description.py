"""Reads YOLO data sets that a Darknet .data file or a data.yaml describes."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.pictures import find_files
from lookonce_engines.core.settings.yaml_file import YamlFile, read_yaml
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.datasets.dataset import MAX_LIST_MB, Dataset
from lookonce_engines.datasets.formats.locating import find_picture
from lookonce_engines.datasets.formats.split_names import is_usual
from lookonce_engines.datasets.formats.yolo_labels import labelled_pictures
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.models.darknet.names import data_file_entries, find_moved, path_in_data_file, read_names

# Roboflow writes all three, even for a split without pictures, and means the folders beside the file.
_ROBOFLOW_PATH = re.compile(r"\.\./((?:train|valid|test)/images)")


def read_darknet_data(path: Path, split: str | None, problems: Problems) -> Dataset:
    """Read one split of a Darknet .data file.

    If `split` is None, read all splits that are not named for training, validation or testing, or else `train`.
    """
    keys = [split.lower()] if split else _unusual_or_train(darknet_splits(path))
    pictures = [picture for key in keys for picture in _pictures_in(path_in_data_file(path, key), path, problems)]
    return labelled_pictures(pictures, read_names(path), path, problems)


def read_data_yaml(path: Path, split: str | None, problems: Problems) -> Dataset:
    """Read one split of a data.yaml.

    If `split` is None, read all splits that are not named for training, validation or testing, or else `train`.
    """
    file = read_yaml(path, plain_keys=True)
    names = _class_names(file)
    for key in _splits_among(file.values):
        if _was_not_exported(file, key):
            problems.warnings.append(f"{path} names {file.values[key]}, which is not there. It has no {key} split.")
    keys = [split] if split else _unusual_or_train(yaml_splits(path))
    pictures = []
    for key in keys:
        entries = file.values.get(key.lower().replace("-", "_"))
        if not entries:
            raise InputError(f"{path} has no split '{key}'. Name one of its splits with --split.")
        for entry in entries if isinstance(entries, list) else [entries]:
            pictures += _pictures_in(_located(file, str(entry)), path, problems)
    return labelled_pictures(pictures, names, path, problems, _keypoint_values(file))


def darknet_splits(path: Path) -> list[str]:
    """Return the names of the splits in a .data file."""
    return _splits_among(data_file_entries(path))


def yaml_splits(path: Path) -> list[str]:
    """Return the names of the splits in a data.yaml, but for those that Roboflow named and did not export."""
    file = read_yaml(path, plain_keys=True)
    return [key for key in _splits_among(file.values) if not _was_not_exported(file, key)]


def _splits_among(entries: Mapping[str, Any]) -> list[str]:
    """Return the keys of a .data file or data.yaml that are splits.

    Those have a usual split name, or point to a list called KEY.txt, which CVAT writes for a subset of any name.
    """
    lists = {key for key, value in entries.items() if re.fullmatch(rf"(?i)(.*/)?{re.escape(key)}\.txt", str(value))}
    return [key for key, value in entries.items() if value and (is_usual(key) or key in lists - {"names", "labels"})]


def _unusual_or_train(splits: Collection[str]) -> list[str]:
    return [split for split in splits if not is_usual(split)] or ["train"]


def _class_names(file: YamlFile) -> tuple[str, ...]:
    names = file.values.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)):
        raise file.error(["names"], "`names` must list the classes, or map 0, 1, 2 and so on to them.")
    return tuple(map(normalise_name, names))


def _keypoint_values(file: YamlFile) -> int | None:
    """Return how many keypoint values each line of labels has, by the data.yaml's `kpt_shape`.

    Return 0 for `kpt_shape: []`, which means polygons, and None if the key is absent.
    """
    match file.values.get("kpt_shape"):
        case None:
            return None
        case []:
            return 0
        case [str(points), "2" | "3" as values] if points.isdecimal():
            return int(points) * int(values)
    raise file.error(["kpt_shape"], "`kpt_shape` must be the number of keypoints and 2 or 3, as in [17, 3].")


def _located(file: YamlFile, entry: str) -> Path:
    """Return the folder or list of pictures that an entry of a data.yaml means."""
    if match := _ROBOFLOW_PATH.fullmatch(entry):
        beside = file.path.parent / match[1]
        if beside.is_dir():
            return beside
    return find_moved(str(Path(str(file.values.get("path") or "."), entry)), file.path)


def _was_not_exported(file: YamlFile, key: str) -> bool:
    """Say whether `key` is a split that Roboflow named in the data.yaml but did not export, as it had no pictures."""
    match = _ROBOFLOW_PATH.fullmatch(str(file.values[key]))
    folder = file.path.parent
    return bool(match and (folder / "train/images").is_dir() and not (folder / match[1]).is_dir())


def _pictures_in(folder_or_list: Path, origin: Path, problems: Problems) -> list[Path]:
    if folder_or_list.is_dir():
        return find_files(folder_or_list)
    beside = folder_or_list.parent
    # Darknet's paths start at its own folder, which is the working one or lies above the list.
    folders = list(dict.fromkeys((beside, beside.absolute().parent, origin.parent, Path())))
    pictures = []
    for line in filter(None, map(str.strip, read_text(folder_or_list, MAX_LIST_MB).splitlines())):
        if picture := find_picture(line, folders):
            pictures.append(picture)
        else:
            problems.errors.append(f"{folder_or_list} names {line}, which is neither there nor beside that file.")
    return pictures
