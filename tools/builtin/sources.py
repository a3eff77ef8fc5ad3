"""Lists the pictures that the built-in model learns from, with the labels that their publishers gave them.

docs/builtin.md names each source, its licence, and the folder in which it is expected.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import av
import cv2

from lookonce_engines.core.geometry import Pixels
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from lookonce_engines.models.zoo.class_names import VOC

NAMES = (*VOC, "truck")
_VOC_HELD_OUT = 200
_ONE_CAMERA_IN = 9  # is held out
_FRAMES_OF_A_VIDEO = 3
_DASHCAM_PICTURES = 1000
_OTHER_STREET_PICTURES = 150

# The sources' own classes, in ours. Any other, such as a rickshaw, becomes a region that training ignores.
_SAME_AS = {
    "person": "person",
    "bicycle": "bicycle",
    **dict.fromkeys(("car", "SUV", "taxi", "minivan", "van", "micro_bus", "Vehicle"), "car"),
    **dict.fromkeys(("truck", "mini_truck", "pickup", "garbagevan"), "truck"),
    **dict.fromkeys(("bus", "school_bus", "minibus"), "bus"),
    **dict.fromkeys(("motorbike", "bike", "scooter"), "motorbike"),
}
# The teacher's other labels on these cameras are nearly all wrong: snowflakes as aeroplanes, fallen people as dogs.
_SEEN_BY_CAMERAS = (
    *("person", "bicycle", "motorbike", "car", "bus", "truck"),
    *("bottle", "chair", "diningtable", "pottedplant", "sofa", "tvmonitor"),
)


class SourcePicture(NamedTuple):
    """Describes one picture of a source. Its pixels are read only if they are needed."""

    name: str
    read: Callable[[], Pixels]
    labels: Sequence[Truth]  # the publisher's, as fractions of the picture
    is_held_out: bool = False
    taught: Sequence[str] = _SEEN_BY_CAMERAS  # the classes that the teacher may add
    trusts_labels: bool = True  # above the teacher's, where both mark one object


def voc(folder: Path) -> Iterator[SourcePicture]:
    """Yield VOC's pictures. Their labels lack only trucks, which the teacher looks for where there is other traffic."""
    training, held_out = read_splits(folder, "trainval", None, Problems(), _VOC_HELD_OUT)
    traffic = {NAMES.index(name) for name in ("car", "bus")}
    for dataset in (training.with_none_difficult(), held_out):
        for sample in dataset.renamed(NAMES).samples:
            assert sample.stated_size
            width, height = sample.stated_size
            labels = [
                truth._replace(xyxy=(x1 / width, y1 / height, x2 / width, y2 / height))
                for truth in sample.truths
                for x1, y1, x2, y2 in [truth.xyxy]
            ]
            taught = ("truck",) if any(truth.class_index in traffic for truth in labels) else ()
            name = f"voc-{sample.picture.stem}"
            yield SourcePicture(name, partial(_pixels, sample), labels, dataset is held_out, taught)


def cctv(folder: Path) -> Iterator[SourcePicture]:
    """Yield the pictures of distant people. The start of a file's name tells its camera."""
    dataset = _originals(folder / "data")
    for sample in dataset.samples:
        name = _original_name(sample)
        labels = _relabelled(sample, dataset)
        yield SourcePicture(f"cctv{name}", partial(_pixels, sample), labels, _is_held_out(name[:5]))


def motorways(folder: Path) -> Iterator[SourcePicture]:
    """Yield the motorways from above. Their labels say only "Vehicle", so the teacher's are preferred."""
    dataset = _originals(folder / "Vehicle_Detection_Image_Dataset")
    for sample in dataset.samples:
        name = _original_name(sample)
        video = name.partition("_mp4")[0]
        labels = _relabelled(sample, dataset)
        read = partial(_wide_again, sample)
        yield SourcePicture(f"motorway-{name}", read, labels, _is_held_out(video), trusts_labels=False)


def night_motorways(folder: Path) -> Iterator[SourcePicture]:
    """Yield the motorways by day and night, whose labels are complete."""
    dataset = _originals(folder / "datasets" / "car")
    for sample in dataset.samples:
        labels = _relabelled(sample, dataset)
        yield SourcePicture(f"night-{_original_name(sample)}", partial(_despeckled, sample), labels, taught=())


def streets(folder: Path) -> Iterator[SourcePicture]:
    """Yield the street pictures that have a truck, and a few of the others."""
    dataset = _originals(folder / "vehicle_dataset")
    others_step = len(dataset.samples) // _OTHER_STREET_PICTURES
    for number, sample in enumerate(dataset.samples):
        labels = _relabelled(sample, dataset)
        if number % others_step == 0 or any(NAMES[truth.class_index] == "truck" for truth in labels):
            yield SourcePicture(f"street-{_original_name(sample)}", partial(_pixels, sample), labels)


def dashcam(folder: Path) -> Iterator[SourcePicture]:
    """Yield a share of the busy streets, whose labels leave out the people."""
    dataset = _originals(folder / "traffic_data" / "data_1.yaml")
    for sample in dataset.spread_samples(_DASHCAM_PICTURES):
        labels = _relabelled(sample, dataset)
        yield SourcePicture(f"dashcam-{_original_name(sample)}", partial(_pixels, sample), labels)


def surveillance_videos(folder: Path) -> Iterator[SourcePicture]:
    """Yield a few unlabelled frames of each short video. Clips cut from one recording are held out together."""
    recording_of = {}
    recording = ""
    for line in (folder / "videos.txt").read_text().splitlines():
        if line.startswith("http"):
            recording = line.strip()
        else:
            recording_of[line.partition(":")[0]] = recording
    for video in sorted(folder.glob("*/*.mp4")):
        is_held_out = _is_held_out(recording_of.get(video.stem, video.stem))
        for number in range(_FRAMES_OF_A_VIDEO):
            read = partial(_frame, video, (number + 0.5) / _FRAMES_OF_A_VIDEO)
            yield SourcePicture(f"video-{video.stem}-{number}", read, (), is_held_out)


SOURCES = {
    "Intelligence_CCTV": cctv,
    "fight-detection-surv-dataset": surveillance_videos,
    "Traffic_object_detection": motorways,
    "object_detected": night_motorways,
    "BCA-8th-sem-project": streets,
    "Autonome-Fahrzeugszenen-Segmentierung": dashcam,
    "VOC2007": voc,
}


def _originals(path: Path) -> Dataset:
    """Read a Roboflow export's training and validation pictures, keeping one of the augmented copies of each."""
    training, validation = read_splits(path, None, None, Problems(), max_held_out=1)
    by_name = {_original_name(sample): sample for sample in training.samples + validation.samples}
    return Dataset(training.names, list(by_name.values()))


def _original_name(sample: Sample) -> str:
    return sample.picture.name.partition(".rf.")[0]


def _relabelled(sample: Sample, dataset: Dataset) -> list[Truth]:
    labels = []
    for truth in sample.truths:
        name = _SAME_AS.get(dataset.names[truth.class_index])
        labels.append(Truth(NAMES.index(name or "person"), truth.xyxy, crowd=name is None))
    return labels


def _is_held_out(camera: str) -> bool:
    return zlib.crc32(camera.encode()) % _ONE_CAMERA_IN == 0


def _pixels(sample: Sample) -> Pixels:
    return read_picture(sample.picture).bgr()


def _wide_again(sample: Sample) -> Pixels:
    """Return a picture that its publisher stretched to a square, in its first shape."""
    return cast(Pixels, cv2.resize(_pixels(sample), (896, 504)))


def _despeckled(sample: Sample) -> Pixels:
    """Return a picture without the salt-and-pepper noise that its publisher added."""
    return cast(Pixels, cv2.medianBlur(_pixels(sample), 3))


def _frame(video: Path, position: float) -> Pixels:
    """Return the frame at this share of a video's length."""
    with av.open(video) as container:
        frames = list(container.decode(video=0))
    return cast(Pixels, frames[int(position * len(frames))].to_ndarray(format="bgr24"))
