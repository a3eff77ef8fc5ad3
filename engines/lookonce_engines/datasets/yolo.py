"""One text file of labels for each picture, described by a Darknet .data file or a data.yaml."""

import os
from pathlib import Path

from lookonce_engines.darknet.names import data_file_entries, find_moved, path_in_data_file, read_names
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text
from lookonce_engines.pictures import find_files
from lookonce_engines.yaml_file import read_yaml

MAX_LIST_MB = 200
_SLACK = 0.01  # labelling tools round past the border


def read_darknet_data(path: Path, split: str | None, problems: Problems) -> Dataset:
    listed = path_in_data_file(path, "valid" if split == "val" else split or "train")
    return _dataset(_pictures_in(listed, problems), read_names(path), path, problems)


def read_data_yaml(path: Path, split: str | None, problems: Problems) -> Dataset:
    file = read_yaml(path)
    names, split = file.values.get("names"), split or "train"
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)):
        raise file.error(["names"], "`names` must list the classes, or map 0, 1, 2 and so on to them.")
    entries = file.values.get(split)
    if not entries:
        raise InputError(f"{path} has no split '{split}'. Name one of its splits with --split.")
    root = str(file.values.get("path") or ".")
    pictures = [
        picture
        for entry in (entries if isinstance(entries, list) else [entries])
        for picture in _pictures_in(find_moved(str(Path(root, str(entry))), path), problems)
    ]
    return _dataset(pictures, tuple(" ".join(name.split()) for name in names), path, problems)


def darknet_splits(path: Path) -> list[str]:
    return [split for split in ("train", "valid", "test") if data_file_entries(path).get(split)]


def yaml_splits(path: Path) -> list[str]:
    values = read_yaml(path).values
    return [split for split in ("train", "val", "valid", "test") if values.get(split)]


def _pictures_in(folder_or_list: Path, problems: Problems) -> list[Path]:
    if folder_or_list.is_dir():
        return find_files(folder_or_list)
    pictures = []
    for line in read_text(folder_or_list, MAX_LIST_MB).splitlines():
        with problems.noting():
            pictures += [find_moved(line.strip(), folder_or_list)] if line.strip() else []
    return pictures


def _dataset(pictures: list[Path], names: tuple[str, ...], origin: Path, problems: Problems) -> Dataset:
    label_files = {picture: _label_file(picture) for picture in pictures}
    if pictures and not any(label_files.values()):
        raise InputError(f"No labels for {origin}: {pictures[0]} needs a .txt file beside it or under labels/.")
    samples = []
    for picture, labels in label_files.items():
        if labels is None:
            problems.warnings.append(f"{picture} has no label file, so it counts as background.")
        with problems.noting():
            truths = _read_labels(labels, len(names), problems) if labels else ()
            samples.append(Sample(picture, truths, relative=True, labels=labels))
    return Dataset(names, samples)


def _label_file(picture: Path) -> Path | None:
    text = str(picture.absolute().with_suffix(".txt"))
    candidates = [
        Path(f"{before}{os.sep}labels{os.sep}{after}")
        for before, found, after in (text.rpartition(f"{os.sep}{name}{os.sep}") for name in ("images", "JPEGImages"))
        if found
    ]
    return next((path for path in (*candidates, Path(text)) if path.is_file()), None)


def _read_labels(path: Path, classes: int, problems: Problems) -> tuple[Truth, ...]:
    lines: dict[Truth, int] = {}
    for number, line in enumerate(read_text(path, MAX_LIST_MB).splitlines(), start=1):
        try:
            if line.strip() and (first := lines.setdefault(_truth(line, classes), number)) != number:
                problems.warnings.append(f"{path}, line {number}: repeats line {first}. Left out.")
        except InputError as error:
            problems.errors.append(f"{path}, line {number}: {error}")
    return tuple(truth._replace(line=number) for truth, number in lines.items())


def _truth(line: str, classes: int) -> Truth:
    try:
        index, x, y, width, height = map(float, line.split())
    except ValueError:
        raise InputError("expected five numbers: class x y width height.") from None
    if not (index.is_integer() and 0 <= index < classes):
        raise InputError(f"the class must be from 0 to {classes - 1}, not {index:g}.")
    if not all(-_SLACK <= value <= 1 + _SLACK for value in (x, y, width, height)):
        raise InputError("the box must be in fractions of the picture, not in pixels.")
    return Truth(
        int(index), (max(x - width / 2, 0), max(y - height / 2, 0), min(x + width / 2, 1), min(y + height / 2, 1))
    )
