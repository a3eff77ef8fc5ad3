"""Pascal VOC folders: Annotations/, JPEGImages/ and, optionally, ImageSets/Main/."""

from pathlib import Path
from xml.etree import ElementTree

from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text, require_file
from lookonce_engines.pictures import find_files

MAX_XML_MB = 10
MAX_LIST_MB = 200

_Object = tuple[str, tuple[float, float, float, float], bool]


def read_voc(root: Path, split: str | None) -> Dataset:
    # Files pair up by their stems: the `filename` inside an annotation is often wrong.
    annotations = {path.stem: path for path in find_files(root / "Annotations", {".xml"})}
    pictures = {path.stem: path for path in find_files(root / "JPEGImages")}
    objects: dict[Path, list[_Object]] = {}
    for stem in _stems(root, split) or annotations:
        if stem not in annotations or stem not in pictures:
            raise InputError(f"'{stem}' needs both an XML file in {root / 'Annotations'} and a picture in JPEGImages.")
        objects[pictures[stem]] = _read_objects(annotations[stem])
    names = tuple(sorted({name for found in objects.values() for name, _, _ in found}))
    index = {name: number for number, name in enumerate(names)}
    return Dataset(
        names,
        [Sample(path, tuple(Truth(index[name], *rest) for name, *rest in found)) for path, found in objects.items()],  # type: ignore[arg-type]
    )


def _stems(root: Path, split: str | None) -> list[str] | None:
    lists = {path.stem: path for path in find_files(root / "ImageSets" / "Main", {".txt"})}
    split = split or next((name for name in ("test", "val") if name in lists), None)
    if split is None:
        return None
    if split not in lists:
        known = ", ".join(name for name in lists if "_" not in name) or "none"
        raise InputError(f"{root} has no split '{split}' in ImageSets/Main. It has: {known}.")
    stems = [stem for line in read_text(lists[split], MAX_LIST_MB).splitlines() if (stem := line.strip())]
    if not stems:
        raise InputError(f"{lists[split]} lists no pictures.")
    return stems


def _read_objects(path: Path) -> list[_Object]:
    require_file(path, MAX_XML_MB)
    objects = []
    try:
        # Direct children only: a person's `part` boxes are not objects.
        for element in ElementTree.parse(path).getroot().findall("object"):
            x1, y1, x2, y2 = (float(element.findtext(f"bndbox/{key}", "")) for key in ("xmin", "ymin", "xmax", "ymax"))
            # VOC counts pixels from 1 and includes both ends.
            xyxy = (max(min(x1, x2) - 1, 0), max(min(y1, y2) - 1, 0), max(x1, x2), max(y1, y2))
            difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
            objects.append((element.findtext("name", "").strip(), xyxy, difficult))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    except ValueError:
        raise InputError(f"{path}: object {len(objects) + 1} needs numbers for xmin, ymin, xmax and ymax.") from None
    return objects
