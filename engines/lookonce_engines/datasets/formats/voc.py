"""Reads Pascal VOC's XML files: in Annotations/ beside JPEGImages/, or anywhere in a folder with their pictures."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_bytes, read_text
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import find_files
from lookonce_engines.core.text.spelling import normalise_name
from lookonce_engines.datasets.dataset import MAX_LIST_MB, Dataset, Sample, Truth
from lookonce_engines.datasets.formats.locating import original_stem, renamed_pairs
from lookonce_engines.datasets.formats.shapes import rotated_bounds
from lookonce_engines.datasets.formats.split_names import folder_of_split, split_folders
from lookonce_engines.datasets.problems import Problems

MAX_XML_MB = 10


def is_voc(root: Path) -> bool:
    """Say whether the folder has Annotations/ and JPEGImages/, or an XML file with the same stem as a picture."""
    if _has_voc_folders(root):
        return True
    stems = {original_stem(path.stem) for path in find_files(root, {".xml"})}
    return bool(stems) and any(original_stem(picture.stem) in stems for picture in find_files(root))


def voc_splits(root: Path) -> dict[str, Path]:
    """Return, by split name, each split's list file in ImageSets/Main or, without such lists, its folder."""
    lists = {path.stem: path for path in find_files(root / "ImageSets" / "Main", {".txt"})}
    return lists or split_folders(root)


def read_voc(root: Path, split: str | None, problems: Problems) -> Dataset:
    """Read one split of a VOC data set. If `split` is None, read every annotated picture."""
    source = _source_of(root, split)
    base = folder_of_split(root, split, problems) if source.is_dir() else root
    has_voc_folders = _has_voc_folders(base)
    xml_folder = base / "Annotations" if has_voc_folders else base
    picture_folder = base / "JPEGImages" if has_voc_folders else base
    # Files pair up by their stems: the `filename` inside an annotation is often wrong.
    annotations = _by_stem(find_files(xml_folder, {".xml"}))
    pictures = _by_stem(find_files(picture_folder))
    _pair_renamed(annotations, pictures)
    entries = list(annotations) if source.is_dir() else _listed_stems(source)
    numbers: dict[str, int] = {}  # of the classes, in the order in which they turn up
    samples = []
    for entry in entries:
        stem = entry.rpartition("/")[2]
        if stem in pictures and stem not in annotations:  # CVAT lists pictures that nobody has labelled
            problems.warnings.append(f"{pictures[stem][0]} has no XML file. Left out.")
            continue
        if stem not in pictures:
            problems.errors.append(
                f"'{entry}' needs both an XML file in {xml_folder} and a picture in {picture_folder}."
            )
            continue
        # A list may name the sub-folder too, as CVAT's do.
        named = [path for path in annotations[stem] if path.with_suffix("").as_posix().endswith(f"/{entry}")]
        for path in named or annotations[stem]:
            with problems.noting():
                picture = _picture_for(path, pictures[stem], alone=len(annotations[stem]) == 1)
                samples.append(_read_sample(picture, path, numbers, problems))
    if source.is_dir():
        unlabelled = (paths[0] for stem, paths in pictures.items() if stem not in annotations)
        problems.warnings += [f"{path} has no XML file. Left out." for path in unlabelled]
    return Dataset(tuple(numbers), samples).renamed(tuple(sorted(numbers)))


def _has_voc_folders(root: Path) -> bool:
    return (root / "Annotations").is_dir() and (root / "JPEGImages").is_dir()


def _source_of(root: Path, split: str | None) -> Path:
    """Return the split's folder or the file that lists its pictures. If `split` is None, return `root`."""
    splits = voc_splits(root)
    if split is not None and split not in splits:
        known = ", ".join(name for name in splits if "_" not in name) or "none"
        raise InputError(f"{root} has no split '{split}', in ImageSets/Main or as a folder. It has: {known}.")
    return root if split is None else splits[split]


def _by_stem(paths: list[Path]) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(path.stem, []).append(path)
    return groups


def _pair_renamed(annotations: dict[str, list[Path]], pictures: dict[str, list[Path]]) -> None:
    """Change the keys of `pictures` so that a picture renamed by an upload has the stem of its XML file.

    Both arguments map stems to files.
    """
    for stem, picture_stem in renamed_pairs(annotations.keys(), pictures.keys()).items():
        pictures[stem] = pictures.pop(picture_stem)


def _picture_for(annotation: Path, namesakes: list[Path], alone: bool) -> Path:
    """Return the picture that an XML file describes, out of the `namesakes`: the pictures that have its stem.

    `alone` says that no other XML file has that stem. Where stems repeat, as with a folder for each camera, the picture
    must be in the XML file's folder or in one of the same name.
    """
    if not (alone and len(namesakes) == 1):
        beside = [path for path in namesakes if path.parent == annotation.parent]
        namesakes = beside or [path for path in namesakes if path.parent.name == annotation.parent.name]
    if len(namesakes) != 1:
        raise InputError(f"{annotation}: several files share its name, so its picture is not clear. Rename them.")
    return namesakes[0]


def _listed_stems(path: Path) -> list[str]:
    lines = read_text(path, MAX_LIST_MB).splitlines()
    stems = [line.strip().replace("\\", "/") for line in lines if line.strip()]
    if not stems:
        raise InputError(f"{path} lists no pictures.")
    return list(dict.fromkeys(stems))


def _read_sample(picture: Path, path: Path, numbers: dict[str, int], problems: Problems) -> Sample:
    """Read the picture's XML file at `path`. `numbers` maps class names to numbers, and new classes are added to it."""
    content = read_bytes(path, MAX_XML_MB)
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are for unknown encodings
        raise InputError(f"{path} is not valid XML: {error}.") from None
    truths = []
    lines = _object_lines(content)
    for element in root.findall("object"):  # direct children only: a person's `part` boxes are not objects
        line = next(lines, 1)
        name = normalise_name(element.findtext("name", ""))
        corners = [_number(element, f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        if not (name and all(map(math.isfinite, corners))):
            problems.errors.append(
                f"{path}, line {line}: an object needs a name, and numbers for xmin, ymin, xmax and ymax."
            )
            continue
        x1, y1, x2, y2 = corners
        # VOC counts pixels from 1 and includes both ends.
        xyxy = (max(min(x1, x2) - 1, 0), max(min(y1, y2) - 1, 0), max(x1, x2), max(y1, y2))
        xyxy = rotated_bounds(xyxy, _number(element, "attributes/attribute[name='rotation']/value"))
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
    """Yield the line number of each <object> outside comments. ElementTree keeps no line numbers."""
    line = 1
    for token in re.findall(rb"(?s)<!--.*?(?:-->|$)|<object\b|\n", content):
        line += token.count(b"\n")
        if token == b"<object":
            yield line
