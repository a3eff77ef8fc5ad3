"""Makes the built-in model's data set: gathers its pictures, and has the teacher complete their labels.

python tools/builtin/label.py SOURCES OUT --tests TEST_FOLDER...

An interrupted run goes on where it stopped.
"""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from crowds import crowded, cutouts_of, is_background
from sources import NAMES, SOURCES, SourcePicture

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.geometry import Floats, Pixels, Size, place
from lookonce_engines.core.pictures import StillPicture, read_picture
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.writing import write_coco
from lookonce_engines.models.model import open_model
from lookonce_engines.teaching.teacher import Teacher, completed

_DESCRIPTION = "The publishers' labels, completed with model-labelled ones from facebook/detr-resnet-50."
_LARGEST_PICTURE = Size(896, 896)
_WIDE_INPUT = Size(896, 504)  # of the teacher, for pictures nearer to 16:9 than to 4:3
_OTHER_INPUT = Size(640, 480)
_WIDE_ASPECT = 1.55
_THUMBNAIL = (16, 16)
_NEAR_DUPLICATE = 0.95  # the correlation of two thumbnails; for a test video, another time on that camera passes too
_SAME_CAMERA = 0.85
_TEST_FRAME_STEP = 50
_SMALLEST_OBJECT = 0.025  # of the picture's longer side, which is 13 pixels in the network's input
_CROWDS = 700


def thumbnail(bgr: Pixels) -> Floats:
    """Return a tiny grey copy as a unit vector, whose product with another is their correlation."""
    grey = cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), _THUMBNAIL, interpolation=cv2.INTER_AREA)
    values = grey.astype(np.float32).ravel()
    values -= values.mean()
    return np.asarray(values / max(np.linalg.norm(values), 1e-6), np.float32)


class TestPictures:
    """Recognises near-duplicates, mirrored or not, of the pictures and videos in some folders."""

    def __init__(self, folders: Sequence[Path]) -> None:
        files = [path for folder in folders for path in folder.rglob("*")]
        rows = [thumbnail(read_picture(path).bgr()) for path in files if path.suffix == ".jpg"]
        limits = [_NEAR_DUPLICATE] * len(rows)
        for video in (path for path in files if path.suffix in (".mp4", ".avi")):
            with av.open(video) as container:
                for number, frame in enumerate(container.decode(video=0)):
                    if number % _TEST_FRAME_STEP == 0:
                        rows.append(thumbnail(frame.to_ndarray(format="bgr24")))
                        limits.append(_SAME_CAMERA)
        self._thumbnails = np.stack(rows)
        self._limits = np.array(limits)

    def __contains__(self, bgr: Pixels) -> bool:
        own = thumbnail(bgr)
        mirrored = own.reshape(_THUMBNAIL)[:, ::-1].ravel()
        return bool((np.maximum(self._thumbnails @ own, self._thumbnails @ mirrored) > self._limits).any())


def open_teacher(size: Size) -> Teacher:
    """Open DETR for inputs of one size."""
    model = open_model(Path("detr-resnet50")).with_input(size, "stretch")
    return Teacher(open_backend(model, Preferences(precision="bf16")), NAMES)


def path_of(picture: SourcePicture, out: Path) -> Path:
    """Return the file of a picture in the data set `out`."""
    return out / "pictures" / f"{picture.name}.jpg"


def prepare(picture: SourcePicture, out: Path, wide: Teacher, other: Teacher) -> dict[str, Any]:
    """Write a picture into the data set, and return its name, its size and the teacher's labels for it."""
    bgr = picture.read()
    size = Size(bgr.shape[1], bgr.shape[0])
    if max(size) > max(_LARGEST_PICTURE):
        size = place(size, _LARGEST_PICTURE, "letterbox").inner
        bgr = np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8)
    cv2.imwrite(str(path_of(picture, out)), bgr)
    teacher = wide if size.width / size.height > _WIDE_ASPECT else other
    labels = teacher.label(StillPicture(bgr)) if picture.taught else []
    return {"name": picture.name, "size": size, "teacher": labels}


def merged(picture: SourcePicture, path: Path, size: Size, from_teacher: Sequence[Truth]) -> Sample:
    """Return a picture with its publisher's labels and the teacher's, without repeats."""
    own = Sample(path, tuple(picture.labels), relative=True).truths_in(size)
    taught = [truth for truth in from_teacher if NAMES[truth.class_index] in picture.taught]
    if picture.trusts_labels:
        # An ignored region, such as a fight, must not hide the people whom the teacher finds in it.
        regions = [truth for truth in own if truth.crowd and NAMES[truth.class_index] == "person"]
        labels = completed([truth for truth in own if truth not in regions], taught) + regions
    else:
        sure = [truth for truth in taught if truth.counts]
        labels = completed(completed(sure, own), taught)
    least = _SMALLEST_OBJECT * max(size)
    labels = [truth._replace(crowd=True) if _longer_side(truth) < least else truth for truth in labels]
    return Sample(path, tuple(labels), stated_size=size)


def _longer_side(truth: Truth) -> float:
    x1, y1, x2, y2 = truth.xyxy
    return max(x2 - x1, y2 - y1)


def crowds_from(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Write pictures of crowds that are made from the people and the camera views of these samples."""
    cutouts = [cutout for sample in samples for cutout in cutouts_of(sample)]
    backgrounds = list(filter(is_background, samples))
    print(f"Pasting {len(cutouts)} people into {_CROWDS} of {len(backgrounds)} views")
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(backgrounds))[:_CROWDS]
    return [crowded(backgrounds[number], cutouts, folder / f"crowd-{number}.jpg", rng) for number in chosen]


def ask_teacher(pictures: Sequence[SourcePicture], out: Path) -> dict[str, Any]:
    """Prepare the pictures that an earlier run has not, and return what `prepare` gave for each by its name."""
    progress = out / "teacher.jsonl"
    progress.touch()
    done = {entry["name"]: entry for entry in map(json.loads, progress.read_text().splitlines())}
    left = [picture for picture in pictures if picture.name not in done]
    with (
        closing(open_teacher(_WIDE_INPUT)) as wide,
        closing(open_teacher(_OTHER_INPUT)) as other,
        ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool,
        progress.open("a") as log,
    ):
        for entry in pool.map(lambda picture: prepare(picture, out, wide, other), left):
            done[entry["name"]] = entry
            print(json.dumps(entry), file=log, flush=True)
    return done


def label(sources: Path, out: Path, tests: Sequence[Path]) -> None:
    """Write the pictures into `out`, with COCO files for the splits "train" and "val"."""
    (out / "pictures").mkdir(parents=True, exist_ok=True)
    (out / "annotations").mkdir(exist_ok=True)
    by_source = {folder: list(pictures_in(sources / folder)) for folder, pictures_in in SOURCES.items()}
    answers = ask_teacher([picture for pictures in by_source.values() for picture in pictures], out)
    test_pictures = TestPictures(tests)
    splits: dict[str, list[Sample]] = {"train": [], "val": []}
    for folder, pictures in by_source.items():
        tally: Counter[str] = Counter()
        for picture in pictures:
            path = path_of(picture, out)
            if read_picture(path).bgr() in test_pictures:
                print(f"{picture.name} is too like a test picture, and is left out.")
                continue
            answer = answers[picture.name]
            from_teacher = [Truth(*fields) for fields in answer["teacher"]]
            split = "val" if picture.is_held_out else "train"
            splits[split].append(merged(picture, path, Size(*answer["size"]), from_teacher))
            tally[split] += 1
        print(f"{folder}: {tally['train']} pictures to train on, {tally['val']} held out", flush=True)
    splits["train"] += crowds_from(splits["train"], out / "pictures")
    for split, samples in splits.items():
        write_coco(Dataset(NAMES, samples), out / "annotations" / f"instances_{split}.json", out, _DESCRIPTION)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", type=Path, help="a folder that holds each source")
    parser.add_argument("out", type=Path)
    parser.add_argument("--tests", type=Path, nargs="+", required=True, help="pictures and videos to keep out")
    label(**vars(parser.parse_args()))
