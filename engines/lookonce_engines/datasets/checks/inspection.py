"""Opens every picture of a data set, and checks that its labels fit it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2

from lookonce_engines.core.concurrency.parallel import submit_ahead
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import decoded_size, header_size
from lookonce_engines.datasets.dataset import SLACK, Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems

_CHUNK = 32  # pictures handed to a thread at once
_ONE_PIXEL = 1.000001  # allows for rounding on the way to fractions and back
_FRACTIONS = Size(1, 1)  # a picture's size in the units of a relative box

ProgressCallback = Callable[[str, float], object]  # takes what is under way, and its progress from 0 to 1


class PictureProbe(NamedTuple):
    """Says how `inspect_datasets` measures each picture: with which function, and whether on several threads."""

    measure: Callable[[Path], tuple[Size, Path]]  # returns the size, and the file to use for the picture from now on
    in_parallel: bool = True


DECODE = PictureProbe(lambda path: (decoded_size(path), path))  # also finds damaged pictures
# Headers are parsed in Python, where threads would only wait for each other.
READ_HEADER = PictureProbe(lambda path: (header_size(path), path), in_parallel=False)


def inspect_datasets(
    datasets: Sequence[Dataset], problems: Problems, report: ProgressCallback, probe: PictureProbe = DECODE
) -> list[Dataset]:
    """Open every picture, and return each data set with only its usable pictures and boxes.

    In the result, every sample has its picture's true size, and its boxes are clipped fractions of the picture. Faults
    are added to `problems`. `probe` holds the function that opens and measures a picture.
    """

    def inspect(samples: Sequence[Sample]) -> tuple[list[Sample], Problems]:
        checked = []
        found = Problems()
        for sample in samples:
            with found.noting():
                size, picture = probe.measure(sample.picture)
                checked.append(_checked_sample(sample, size, picture, found))
        return checked, found

    threads = cv2.getNumberOfCPUs() if probe.in_parallel else 1
    total = sum(len(data.samples) for data in datasets)
    done = 0
    usable = []
    for data in datasets:
        kept = []
        chunks = (data.samples[start : start + _CHUNK] for start in range(0, len(data.samples), _CHUNK))
        for future in submit_ahead(inspect, chunks, threads):
            checked, found = future.result()
            kept += checked
            problems.errors += found.errors
            problems.warnings += found.warnings
            done += _CHUNK
            report("checking pictures", min(1, done / total))
        usable.append(replace(data, samples=kept))
    return usable


def _checked_sample(sample: Sample, size: Size, picture: Path, problems: Problems) -> Sample:
    """Return the sample with its picture's true `size` and only its usable boxes, and add its faults to `problems`.

    `picture` is the file to use from now on, which may be a smaller copy of the sample's own.
    """
    truths = sample.truths
    if fault := wrong_size(sample, size):
        problems.errors.append(fault)
        truths = ()
    elif sample.stated_size not in (None, size):
        problems.warnings.append(
            f"{sample.labels}: it gives {sample.picture.name} as {sample.stated_size}, but the picture is {size}. "
            "The boxes are taken as pixels of the picture."
        )
    kept: dict[object, Truth] = {}
    for truth in truths:
        clipped = _clipped(truth, sample, size, problems)
        if clipped is None:
            continue
        all_but_the_line = clipped[:-1]
        if all_but_the_line in kept:
            problems.warnings.append(f"{sample.locate(truth)}: repeats an earlier box. Left out.")
        else:
            kept[all_but_the_line] = clipped
    return Sample(picture, tuple(kept.values()), relative=True, labels=sample.labels, stated_size=size)


def _clipped(truth: Truth, sample: Sample, size: Size, problems: Problems) -> Truth | None:
    """Return a labelled object with its box in fractions of the picture and clipped to it.

    Return None if no more than a pixel of its width or height is left. `size` is the picture's true size.
    """
    units = _FRACTIONS if sample.relative else size
    x1, y1, x2, y2 = truth.xyxy
    left = max(x1 / units.width, 0)
    top = max(y1 / units.height, 0)
    right = min(x2 / units.width, 1)
    bottom = min(y2 / units.height, 1)
    is_inside = _inside(truth, units)
    if sample.labels and min((right - left) * size.width, (bottom - top) * size.height) <= _ONE_PIXEL:
        fault = "is no more than a pixel wide or high" if is_inside else f"lies outside the {size} picture"
        problems.warnings.append(f"{sample.locate(truth)}: the box {fault}. Left out.")
        return None
    if not is_inside:
        problems.warnings.append(f"{sample.locate(truth)}: the box reaches past the {size} picture. Clipped.")
    xyxy = (left, top, right, bottom)
    return truth if xyxy == truth.xyxy else truth._replace(xyxy=xyxy)


def wrong_size(sample: Sample, size: Size) -> str | None:
    """Return an error message if the sample's labels were not made for a picture of this size, or else None."""
    fault = _size_fault(sample, size)
    return fault and f"{sample.labels}: the labels of {sample.picture.name} {fault}"


def _size_fault(sample: Sample, size: Size) -> str | None:
    """Say how the sample's boxes misfit a picture of this size, if they were drawn on a turned or resized copy.

    The text completes a sentence that begins "the labels of PICTURE". Return None if the boxes fit.
    """
    turned = Size(size.height, size.width)
    other = sample.stated_size or turned
    truths = sample.truths
    if other == size or not truths or sample.relative:  # fractions fit any version
        return None
    only_fit_other = all(_inside(t, other) for t in truths) and not all(_inside(t, size) for t in truths)
    if other == turned and (sample.stated_size or only_fit_other):
        return f"fit {turned}, but upright by its EXIF tag it is {size}. Label the upright picture, or remove the tag."
    same_shape = math.isclose(other.width * size.height, other.height * size.width, rel_tol=SLACK)
    if sample.stated_size and (only_fit_other or same_shape):
        return f"are for {other}, but the picture is {size}. Use the pictures that were labelled, or correct the size."
    return None


def _inside(truth: Truth, size: Size) -> bool:
    x1, y1, x2, y2 = truth.xyxy
    return min(x1 / size.width, y1 / size.height) >= -SLACK and max(x2 / size.width, y2 / size.height) <= 1 + SLACK
