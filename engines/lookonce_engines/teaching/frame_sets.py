"""Writes labelled frames as an ordinary data set, and reads such sets back after people have corrected them.

A frame's name begins with `train` or `val`, and then its place in time. So both survive a labelling tool that merges
the splits or exports another format.
"""

import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.checks.inspection import ProgressCallback, inspect_datasets
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.formats.locating import original_stem
from lookonce_engines.datasets.layouts import layout_of
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.writing import write_coco
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.teaching.glimpses import Glimpse

_TRAINING = "train"
_HELD_OUT = "val"
_CORRECTION = "correction"
_LONGEST_NAME = 60  # of the footage, in a frame's name


def write_frame_set(
    folder: Path,
    glimpses: Sequence[Glimpse],
    labels: Mapping[int, Sequence[Truth]],
    held_out: Collection[int],
    names: tuple[str, ...],
    description: str,
) -> None:
    """Write the labelled frames into a new folder, in COCO's format as CVAT lays it out.

    `labels` and `held_out` go by the numbers of the glimpses.
    """
    splits: dict[str, list[Sample]] = {}
    for number in sorted(labels):
        glimpse = glimpses[number]
        split = _HELD_OUT if number in held_out else _TRAINING
        footage = re.sub(r"[^A-Za-z0-9]+", "-", Path(glimpse.footage).stem)[:_LONGEST_NAME]
        moment = _CORRECTION if glimpse.is_correction else f"{glimpse.time * 1000:.0f}ms"
        picture = folder / "images" / split / f"{split}-{number:04}-{footage}-{moment}.jpg"
        picture.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(glimpse.file, picture)
        sample = Sample(picture, tuple(labels[number]), relative=True, stated_size=glimpse.size)
        splits.setdefault(split, []).append(sample)
    (folder / "annotations").mkdir()
    for split, samples in splits.items():
        label_file = folder / "annotations" / f"instances_{split}.json"
        write_coco(Dataset(names, samples), label_file, folder / "images" / split, description)


def read_frame_sets(
    folders: Sequence[Path], names: tuple[str, ...], report: ProgressCallback
) -> tuple[Dataset, Dataset]:
    """Return the training frames and the held-out ones of these data sets, checked and in the classes `names`."""
    problems = Problems()
    samples = [sample for folder in folders for sample in _read_all_splits(folder, names, problems)]
    (everything,) = inspect_datasets([Dataset(names, samples)], problems, report)
    problems.refuse_errors()
    problems.log_warnings()
    held_out = [sample for sample in everything.samples if _is_held_out(sample)]
    training = [sample for sample in everything.samples if not _is_held_out(sample)]
    return replace(everything, samples=training), replace(everything, samples=held_out)


def corrections_in(data: Dataset) -> list[Sample]:
    """Return the frames that a user had marked as wrong."""
    return [sample for sample in data.samples if sample.picture.stem.endswith(f"-{_CORRECTION}")]


def _is_held_out(sample: Sample) -> bool:
    return original_stem(sample.picture.stem).startswith(f"{_HELD_OUT}-")


def _read_all_splits(folder: Path, names: tuple[str, ...], problems: Problems) -> list[Sample]:
    """Return each picture of a data set once, in the order of their names, with its labels in the classes `names`."""
    layout = layout_of(folder)
    number_of = {plain_name(name): number for number, name in enumerate(names)}
    samples: dict[Path, Sample] = {}
    splits: Collection[str | None] = layout.splits or [None]
    for split in splits:
        data = layout.read(split, problems)
        if data.whole_pictures:
            raise InputError(f"{folder} has no labels that lookonce can read. `lookonce check-data` tells more.")
        labelled = (data.names[index] for index in data.labelled_classes)
        if unknown := [name for name in labelled if plain_name(name) not in number_of]:
            raise InputError(
                f"{folder} has labels of '{unknown[0]}', which is not a class of the model. `lookonce info` lists "
                "those, and `lookonce train` teaches new ones."
            )
        numbers = [number_of.get(plain_name(name), 0) for name in data.names]
        samples |= {sample.picture: sample for sample in data.renumbered(names, numbers).samples}
    return sorted(samples.values(), key=lambda sample: original_stem(sample.picture.stem))
