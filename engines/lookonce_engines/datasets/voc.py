"""Pascal VOC folders: Annotations/, JPEGImages/ and, optionally, ImageSets/Main/."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text, require_file
from lookonce_engines.geometry import Size
from lookonce_engines.pictures import find_files

MAX_XML_MB = 10
MAX_LIST_MB = 200


def read_voc(root: Path, split: str | None, problems: Problems) -> Dataset:
    """Without a split, every annotated picture."""
    # Files pair up by their stems: the `filename` inside an annotation is often wrong.
    annotations = {path.stem: path for path in find_files(root / "Annotations", {".xml"})}
    pictures = {path.stem: path for path in find_files(root / "JPEGImages")}
    numbers: dict[str, int] = {}
    samples = []
    for stem in annotations if split is None else _stems(root, split):
        with problems.noting():
            if stem not in annotations or stem not in pictures:
                raise InputError(
                    f"'{stem}' needs both an XML file in {root / 'Annotations'} and a picture in JPEGImages."
                )
            samples.append(_read_sample(pictures[stem], annotations[stem], numbers, problems))
    if split is None:
        problems.warnings += [
            f"{path} has no XML file. Left out." for stem, path in pictures.items() if stem not in annotations
        ]
    return Dataset(tuple(numbers), samples).renamed(tuple(sorted(numbers)))


def voc_splits(root: Path) -> dict[str, Path]:
    return {path.stem: path for path in find_files(root / "ImageSets" / "Main", {".txt"})}


def _stems(root: Path, split: str) -> list[str]:
    lists = voc_splits(root)
    if split not in lists:
        known = ", ".join(name for name in lists if "_" not in name) or "none"
        raise InputError(f"{root} has no split '{split}' in ImageSets/Main. It has: {known}.")
    stems = [stem for line in read_text(lists[split], MAX_LIST_MB).splitlines() if (stem := line.strip())]
    if not stems:
        raise InputError(f"{lists[split]} lists no pictures.")
    return list(dict.fromkeys(stems))


def _read_sample(picture: Path, path: Path, numbers: dict[str, int], problems: Problems) -> Sample:
    require_file(path, MAX_XML_MB)
    content = path.read_bytes()
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are for unknown encodings
        raise InputError(f"{path} is not valid XML: {error}.") from None
    truths, lines = [], _object_lines(content)
    for element in root.findall("object"):  # direct children only: a person's `part` boxes are not objects
        line, name = next(lines, 1), " ".join(element.findtext("name", "").split())
        x1, y1, x2, y2 = corners = [_number(element, f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        if not (name and all(map(math.isfinite, corners))):
            problems.errors.append(
                f"{path}, line {line}: an object needs a name, and numbers for xmin, ymin, xmax and ymax."
            )
            continue
        # VOC counts pixels from 1 and includes both ends.
        xyxy = (max(min(x1, x2) - 1, 0), max(min(y1, y2) - 1, 0), max(x1, x2), max(y1, y2))
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        truths.append(Truth(numbers.setdefault(name, len(numbers)), xyxy, difficult, line=line))
    sides = [_number(root, f"size/{side}") for side in Size._fields]
    size = Size(*map(round, sides)) if all(0 < side < math.inf for side in sides) else None
    return Sample(picture, tuple(truths), labels=path, stated_size=size)


def _number(element: ElementTree.Element, key: str) -> float:
    try:
        return float(element.findtext(key, ""))
    except ValueError:
        return math.nan


def _object_lines(content: bytes) -> Iterator[int]:
    """ElementTree keeps no line numbers."""
    line = 1
    for token in re.findall(rb"(?s)<!--.*?(?:-->|$)|<object\b|\n", content):
        line += token.count(b"\n")
        if token == b"<object":
            yield line
