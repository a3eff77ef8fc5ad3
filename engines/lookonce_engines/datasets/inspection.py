"""Opens every picture and holds its labels against it."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.geometry import Size
from lookonce_engines.pictures import StillPicture, read_picture

_SLACK = 0.01  # of a side: labelling tools round past the border
_CHUNK = 256  # pictures handed to the threads at once

Replacer = Callable[[Path, StillPicture], Path]


def inspected(
    sets: Sequence[Dataset],
    problems: Problems,
    report: Callable[[str, float], object],
    replacer: Replacer | None = None,
) -> list[Dataset]:
    """Their usable parts: boxes clipped and relative, and true sizes. `replacer` may name a copy for each picture."""

    def inspect(sample: Sample) -> tuple[Sample | None, Problems]:
        checked, found = None, Problems()
        with found.noting():
            picture = read_picture(sample.picture)
            checked = _fitted(sample, picture.size, found)
            if replacer:
                checked = replace(checked, picture=replacer(sample.picture, picture))
        return checked, found

    usable = [replace(data, samples=[]) for data in sets]
    done, total = itertools.count(1), sum(len(data.samples) for data in sets)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        for data, kept in zip(sets, usable, strict=True):
            for start in range(0, len(data.samples), _CHUNK):
                for sample, found in pool.map(inspect, data.samples[start : start + _CHUNK]):
                    kept.samples.extend([sample] if sample else [])
                    problems.errors += found.errors
                    problems.warnings += found.warnings
                    report("checking pictures", next(done) / total)
    return usable


def _fitted(sample: Sample, size: Size, problems: Problems) -> Sample:
    truths = sample.truths_in(size)
    if fault := _wrong_size(sample, truths, size):
        problems.errors.append(f"{sample.labels}: the labels of {sample.picture.name} {fault}")
        truths = ()
    elif sample.stated_size not in (None, size):
        problems.warnings.append(
            f"{sample.labels}: it gives {sample.picture.name} as {sample.stated_size}, but the picture is {size}. "
            "The boxes are taken as pixels of the picture."
        )
    kept: dict[Truth, Truth] = {}
    for truth in truths:
        x1, y1, x2, y2 = (min(max(value, 0), side) for value, side in zip(truth.xyxy, size * 2, strict=True))
        if sample.labels and min(x2 - x1, y2 - y1) <= 1:
            fault = (
                "is no more than a pixel wide or high" if _inside(truth, size) else f"lies outside the {size} picture"
            )
            problems.warnings.append(f"{sample.locate(truth)}: the box {fault}. Left out.")
            continue
        if not _inside(truth, size):
            problems.warnings.append(f"{sample.locate(truth)}: the box reaches past the {size} picture. Clipped.")
        fitted = truth._replace(xyxy=(x1 / size.width, y1 / size.height, x2 / size.width, y2 / size.height))
        if kept.setdefault(fitted._replace(line=0), fitted) is not fitted:
            problems.warnings.append(f"{sample.locate(truth)}: repeats an earlier box. Left out.")
    return replace(sample, truths=tuple(kept.values()), relative=True, stated_size=size)


def _wrong_size(sample: Sample, truths: Sequence[Truth], size: Size) -> str | None:
    """Whether the boxes were drawn on a turned or resized version of the picture."""
    turned = Size(size.height, size.width)
    other = sample.stated_size or turned
    if other == size or not truths:
        return None
    only_fit_other = all(_inside(t, other) for t in truths) and not all(_inside(t, size) for t in truths)
    if other == turned and (sample.stated_size or only_fit_other):
        return f"fit {turned}, but upright by its EXIF tag it is {size}. Label the upright picture, or remove the tag."
    same_shape = math.isclose(other.width * size.height, other.height * size.width, rel_tol=_SLACK)
    if sample.stated_size and (only_fit_other or same_shape):
        return f"are for {other}, but the picture is {size}. Use the pictures that were labelled, or correct the size."
    return None


def _inside(truth: Truth, size: Size) -> bool:
    return all(-_SLACK <= value / side <= 1 + _SLACK for value, side in zip(truth.xyxy, size * 2, strict=True))
