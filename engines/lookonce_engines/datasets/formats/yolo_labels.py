"""Pairs pictures with their YOLO label files."""

import functools
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import PICTURE_SUFFIXES
from lookonce_engines.core.text.spelling import find_ignoring_case
from lookonce_engines.datasets.dataset import Dataset, Sample
from lookonce_engines.datasets.formats.locating import renamed_pairs
from lookonce_engines.datasets.formats.split_names import is_usual
from lookonce_engines.datasets.formats.yolo_rows import RowReader
from lookonce_engines.datasets.problems import Problems


def labelled_pictures(
    pictures: Sequence[Path],
    names: tuple[str, ...],
    origin: Path,
    problems: Problems,
    keypoint_values: int | None = None,
) -> Dataset:
    """Return a data set of the pictures, each with the objects in its YOLO label file.

    `names` are the classes. `origin` is the file or folder that lists the pictures, for messages. `keypoint_values` is
    as for `RowReader`.
    """
    if not names:
        raise InputError(f"The list of classes of {origin} is empty.")
    pairs = functools.cache(lambda folder: _pairs_in(folder, problems))
    labels_of = {picture: pairs(picture.parent).get(picture.stem) for picture in pictures}
    files = [path for path in labels_of.values() if path]
    if pictures and not files:
        raise InputError(f"No labels for {origin}: {pictures[0]} needs a .txt file beside it or under labels/.")
    reader = RowReader(files, len(names), keypoint_values, problems)
    samples = []
    for picture, labels in labels_of.items():
        if labels is None:
            problems.warnings.append(f"{picture} has no label file, so it counts as background.")
        with problems.noting():
            samples.append(Sample(picture, reader.read(labels) if labels else (), relative=True, labels=labels))
    return Dataset(names, samples)


def label_files(pictures: Path) -> dict[str, Path]:
    """Return, by stem, the .txt files that may label the pictures in the folder `pictures`.

    They lie in that folder or in its counterpart under labels/, which wins if both have a file.
    """
    parts = pictures.absolute().parts
    last_places = {part.lower(): place for place, part in enumerate(parts)}
    places = (last_places[name] for name in ("jpegimages", "images") if name in last_places)
    label_folders = [Path(*parts[:place], "labels", *parts[place + 1 :]) for place in places]
    return {
        name[:-4]: folder / name
        for folder in map(find_ignoring_case, [pictures.absolute(), *label_folders])
        if folder and folder.is_dir()
        for name in _names_in(folder, {".txt"})
    }


def _pairs_in(folder: Path, problems: Problems) -> dict[str, Path]:
    """Return the label file of each picture in the folder that has one, by the picture's stem."""
    stems = {name.rpartition(".")[0] for name in _names_in(folder, PICTURE_SUFFIXES)}
    files = label_files(folder)
    renamed = renamed_pairs(files.keys(), stems)
    pairs = {}
    for stem, path in files.items():
        if stem in stems or stem in renamed:
            pairs[renamed.get(stem, stem)] = path
        elif not _is_not_a_label_file(stem):
            problems.warnings.append(f"{path} has no picture that can be read in {folder}. Left out.")
    return pairs


def _is_not_a_label_file(stem: str) -> bool:
    """Say whether a .txt file is by its name a list of pictures or classes, or a note on the data set."""
    return is_usual(stem) or stem.lower().startswith(("classes", "readme", "license"))


def _names_in(folder: Path, suffixes: Collection[str]) -> list[str]:
    endings = tuple(suffixes)
    names = sorted(os.listdir(folder))  # noqa: PTH208  # a Path for every file would double the time
    return [name for name in names if name.lower().endswith(endings) and not name.startswith("._")]
