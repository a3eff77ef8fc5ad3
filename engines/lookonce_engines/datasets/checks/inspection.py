"""Opens every picture and holds its labels against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.parallel import submit_ahead
from lookonce_engines.core.pictures import decoded_size, header_size
from lookonce_engines.datasets.dataset import SLACK, Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems

_CHUNK = 32  # pictures handed to a thread at once
_ONE_PIXEL = 1.000001  # after its way through fractions

Look = Callable[[Path], tuple[Size, Path]]  # gives a picture's size, and the file to use for it


def decoding(picture: Path) -> tuple[Size, Path]:
    return decoded_size(picture), picture


def size_from_header(picture: Path) -> tuple[Size, Path]:
    return header_size(picture), picture


def inspect_datasets(
    sets: Sequence[Dataset], problems: Problems, report: Callable[[str, float], object], look: Look = decoding
) -> list[Dataset]:
    """Their usable parts: boxes clipped and relative, and true sizes."""

    def inspect(samples: Sequence[Sample]) -> tuple[list[Sample], Problems]:
        checked, found = [], Problems()
        for sample in samples:
            with found.noting():
                checked.append(_fitted(sample, *look(sample.picture), found))
        return checked, found

    usable = [replace(data, samples=[]) for data in sets]
    done, total = 0, sum(len(data.samples) for data in sets)
    threads = (
        1 if look is size_from_header else cv2.getNumberOfCPUs()
    )  # headers are read in Python, where threads only queue
    for data, kept in zip(sets, usable, strict=True):
        chunks = (data.samples[start : start + _CHUNK] for start in range(0, len(data.samples), _CHUNK))
        for outcome in submit_ahead(inspect, chunks, threads):
            checked, found = outcome.result()
            kept.samples.extend(checked)
            problems.errors += found.errors
            problems.warnings += found.warnings
            report("checking pictures", min(1, (done := done + _CHUNK) / total))
    return usable


def _fitted(sample: Sample, size: Size, picture: Path, problems: Problems) -> Sample:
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
    across, down = units = Size(1, 1) if sample.relative else size
    for truth in truths:
        x1, y1, x2, y2 = truth.xyxy
        xyxy = x1, y1, x2, y2 = max(x1 / across, 0), max(y1 / down, 0), min(x2 / across, 1), min(y2 / down, 1)
        is_inside = _inside(truth, units)
        if sample.labels and min((x2 - x1) * size.width, (y2 - y1) * size.height) <= _ONE_PIXEL:
            fault = "is no more than a pixel wide or high" if is_inside else f"lies outside the {size} picture"
            problems.warnings.append(f"{sample.locate(truth)}: the box {fault}. Left out.")
            continue
        if not is_inside:
            problems.warnings.append(f"{sample.locate(truth)}: the box reaches past the {size} picture. Clipped.")
        fitted = truth if xyxy == truth.xyxy else truth._replace(xyxy=xyxy)
        if kept.setdefault(fitted[:-1], fitted) is not fitted:  # whatever its line
            problems.warnings.append(f"{sample.locate(truth)}: repeats an earlier box. Left out.")
    return Sample(picture, tuple(kept.values()), True, sample.labels, size)


def wrong_size(sample: Sample, size: Size) -> str | None:
    """Return an error's text if the labels are not those of a picture of this size."""
    fault = _size_fault(sample, size)
    return fault and f"{sample.labels}: the labels of {sample.picture.name} {fault}"


def _size_fault(sample: Sample, size: Size) -> str | None:
    """Whether the boxes were drawn on a turned or resized version of the picture."""
    turned = Size(size.height, size.width)
    other, truths = sample.stated_size or turned, sample.truths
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
