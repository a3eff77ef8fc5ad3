"""One text file of labels for each picture, described by a Darknet .data file or a data.yaml."""

import os
from pathlib import Path

from lookonce_engines.darknet.names import find_moved, path_in_data_file, read_names
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text
from lookonce_engines.pictures import find_files
from lookonce_engines.yaml_file import read_yaml

MAX_LIST_MB = 200
_SLACK = 0.01  # labelling tools round past the border


def read_darknet_data(path: Path, split: str | None) -> Dataset:
    listed = path_in_data_file(path, "valid" if split in (None, "val") else str(split))
    return _dataset(_pictures_in(listed), read_names(path), path)


def read_data_yaml(path: Path, split: str | None) -> Dataset:
    file = read_yaml(path)
    names, split = file.values.get("names"), split or "val"
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise file.error(["names"], "`names` must list the classes, or map 0, 1, 2 and so on to them.")
    entries = file.values.get(split)
    if not entries:
        raise InputError(f"{path} has no split '{split}'. Name one of its splits with --split.")
    root = str(file.values.get("path") or ".")
    pictures = [
        picture
        for entry in (entries if isinstance(entries, list) else [entries])
        for picture in _pictures_in(find_moved(str(Path(root, str(entry))), path))
    ]
    return _dataset(pictures, tuple(names), path)


def _pictures_in(folder_or_list: Path) -> list[Path]:
    if folder_or_list.is_dir():
        return find_files(folder_or_list)
    lines = read_text(folder_or_list, MAX_LIST_MB).splitlines()
    return [find_moved(line.strip(), folder_or_list) for line in lines if line.strip()]


def _dataset(pictures: list[Path], names: tuple[str, ...], origin: Path) -> Dataset:
    label_files = [_label_file(picture) for picture in pictures]
    if pictures and not any(label_files):
        raise InputError(f"No labels for {origin}: {pictures[0]} needs a .txt file beside it or under labels/.")
    samples = [
        Sample(picture, _read_labels(labels, len(names)) if labels else (), relative=True)
        for picture, labels in zip(pictures, label_files, strict=True)
    ]
    return Dataset(names, samples)


def _label_file(picture: Path) -> Path | None:
    text = str(picture.absolute().with_suffix(".txt"))
    candidates = [
        Path(f"{before}{os.sep}labels{os.sep}{after}")
        for before, found, after in (text.rpartition(f"{os.sep}{name}{os.sep}") for name in ("images", "JPEGImages"))
        if found
    ]
    return next((path for path in (*candidates, Path(text)) if path.is_file()), None)


def _read_labels(path: Path, classes: int) -> tuple[Truth, ...]:
    truths = []
    for number, line in enumerate(read_text(path, MAX_LIST_MB).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            index, x, y, width, height = map(float, line.split())
        except ValueError:
            raise InputError(f"{path}, line {number}: expected five numbers: class x y width height.") from None
        if not (index.is_integer() and 0 <= index < classes):
            raise InputError(f"{path}, line {number}: the class must be from 0 to {classes - 1}, not {index:g}.")
        if not all(-_SLACK <= value <= 1 + _SLACK for value in (x, y, width, height)):
            raise InputError(f"{path}, line {number}: the box must be in fractions of the picture, not in pixels.")
        xyxy = (max(x - width / 2, 0), max(y - height / 2, 0), min(x + width / 2, 1), min(y + height / 2, 1))
        truths.append(Truth(int(index), xyxy))
    return tuple(dict.fromkeys(truths))
