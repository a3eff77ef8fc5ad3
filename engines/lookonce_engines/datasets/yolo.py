"""One text file of labels for each picture, described by a Darknet .data file or a data.yaml."""

import functools
import os
from pathlib import Path

from lookonce_engines.darknet.names import data_file_entries, find_moved, path_in_data_file, read_names
from lookonce_engines.datasets.dataset import MAX_LIST_MB, SLACK, Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text
from lookonce_engines.pictures import find_files
from lookonce_engines.spelling import folded, respelled, tidied
from lookonce_engines.yaml_file import read_yaml


def read_darknet_data(path: Path, split: str | None, problems: Problems) -> Dataset:
    listed = path_in_data_file(path, "valid" if split == "val" else split or "train")
    return _dataset(_pictures_in(listed, problems), read_names(path), path, problems)


def read_data_yaml(path: Path, split: str | None, problems: Problems) -> Dataset:
    file = read_yaml(path, plain_keys=True)
    names, split = file.values.get("names"), split or "train"
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)):
        raise file.error(["names"], "`names` must list the classes, or map 0, 1, 2 and so on to them.")
    entries = file.values.get(split.lower().replace("-", "_"))
    if not entries:
        raise InputError(f"{path} has no split '{split}'. Name one of its splits with --split.")
    root = str(file.values.get("path") or ".")
    pictures = [
        picture
        for entry in (entries if isinstance(entries, list) else [entries])
        for picture in _pictures_in(find_moved(str(Path(root, str(entry))), path), problems)
    ]
    return _dataset(pictures, tuple(map(tidied, names)), path, problems)


def darknet_splits(path: Path) -> list[str]:
    return [split for split in ("train", "valid", "test") if data_file_entries(path).get(split)]


def yaml_splits(path: Path) -> list[str]:
    values = read_yaml(path, plain_keys=True).values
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
    labels_for = functools.cache(_label_files)
    label_files = {picture: labels_for(picture.parent).get(picture.stem) for picture in pictures}
    taken = set(label_files.values())

    @functools.cache
    def left_over(folder: Path) -> dict[str, Path]:
        return {folded(stem): path for stem, path in labels_for(folder).items() if path not in taken}

    # On Windows and macOS, IMG_1.JPG goes with img_1.txt.
    label_files = {p: labels or left_over(p.parent).get(folded(p.stem)) for p, labels in label_files.items()}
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


def _label_files(pictures: Path) -> dict[str, Path]:
    """The label files that the pictures of a folder may have, by their stems. Those under labels/ win."""
    parts = pictures.absolute().parts
    last_places = {part.lower(): place for place, part in enumerate(parts)}
    places = (last_places[name] for name in ("jpegimages", "images") if name in last_places)
    folders = pictures.absolute(), *(Path(*parts[:place], "labels", *parts[place + 1 :]) for place in places)
    return {
        name[:-4]: folder / name
        for folder in map(respelled, folders)
        if folder and folder.is_dir()
        for name in sorted(os.listdir(folder))  # noqa: PTH208  # a Path for every picture too would double the time
        if name.lower().endswith(".txt")
    }


def _read_labels(path: Path, classes: int, problems: Problems) -> tuple[Truth, ...]:
    truths: dict[tuple[float, ...], Truth] = {}
    for number, line in enumerate(read_text(path, MAX_LIST_MB).splitlines(), start=1):
        try:
            if line.strip():
                truth = _truth(line, classes, number)
                if (first := truths.setdefault((truth.class_index, *truth.xyxy), truth)) is not truth:
                    problems.warnings.append(f"{path}, line {number}: repeats line {first.line}. Left out.")
        except InputError as error:
            problems.errors.append(f"{path}, line {number}: {error}")
    return tuple(truths.values())


def _truth(line: str, classes: int, number: int) -> Truth:
    try:
        index, x, y, width, height = map(float, line.split())
    except ValueError:
        raise InputError("expected five numbers: class x y width height.") from None
    if not (index.is_integer() and 0 <= index < classes):
        raise InputError(f"the class must be from 0 to {classes - 1}, not {index:g}.")
    low, high = -SLACK, 1 + SLACK
    if not (low <= x <= high and low <= y <= high and low <= width <= high and low <= height <= high):
        raise InputError("the box must be in fractions of the picture, not in pixels.")
    xyxy = max(x - width / 2, 0), max(y - height / 2, 0), min(x + width / 2, 1), min(y + height / 2, 1)
    return Truth(int(index), xyxy, line=number)
