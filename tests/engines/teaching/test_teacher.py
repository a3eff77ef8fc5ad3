"""A teacher's detections, as labels and as a data set."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.datasets.writing import write_coco
from lookonce_engines.models.model import open_model
from lookonce_engines.teaching.teacher import Teacher, completed
from support.networks import write_spotter

RED, GREEN = 0, 1  # the teacher's classes
BOX = (0, 0, 10, 10)
ELSEWHERE = (50, 50, 60, 60)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    model = open_model(write_spotter(tmp_path_factory.mktemp("teacher")))
    return open_backend(replace(model, info=replace(model.info, conf=0.9)), Preferences(precision="fp32"))


def test_labels_are_in_the_students_classes(backend):
    bgr = np.zeros((128, 128, 3), np.uint8)
    bgr[8:16, 16:24] = (0, 0, 255)
    bgr[64:72, 64:72] = (0, 255, 0)
    with closing(Teacher(backend, ("blue", "yellow", "Red"))) as teacher:
        (truth,) = teacher.label(StillPicture(bgr))
    assert (truth.class_index, truth.counts) == (2, True)
    assert truth.xyxy == pytest.approx((16, 8, 24, 16), abs=0.1)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(BOX, 0.95, RED), (ELSEWHERE, 0.6, GREEN)], [Truth(RED, BOX), Truth(GREEN, ELSEWHERE, crowd=True)]),
        ([(BOX, 0.4, RED)], []),
        ([(BOX, 0.55, GREEN), (BOX, 0.4, RED)], [Truth(GREEN, BOX)]),  # sure of the object, though not of its class
        ([(BOX, 0.99, RED), ((0, 0, 10, 12), 0.95, RED)], [Truth(RED, BOX)]),
        ([(BOX, 0.99, RED), ((0, 0, 10, 16), 0.6, RED)], [Truth(RED, BOX)]),  # or a second box would go unpunished
        ([], []),
    ],
)
def test_sure_doubtful_and_repeated_boxes(backend, rows, expected):
    boxes, scores, classes = ([row[column] for row in rows] for column in range(3))
    found = Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores), np.int32(classes), ("red", "green"))
    with closing(Teacher(backend, found.names)) as teacher:
        assert teacher.labels_for(found) == expected


def test_trusted_labels_are_completed_and_never_replaced():
    further = [Truth(GREEN, (0, 0, 10, 11)), Truth(GREEN, ELSEWHERE)]
    assert completed([Truth(RED, BOX)], further) == [Truth(RED, BOX), Truth(GREEN, ELSEWHERE)]
    assert completed([], further) == further


def test_written_labels_are_read_back_and_by_cocos_own_tools(tmp_path):
    picture = tmp_path / "images" / "gate.jpg"
    picture.parent.mkdir()
    cv2.imwrite(str(picture), np.zeros((100, 200, 3), np.uint8))
    truths = (Truth(1, (0.1, 0.2, 0.5, 0.6)), Truth(0, (0, 0, 1, 1), difficult=True))
    dataset = Dataset(("red", "green"), [Sample(picture, truths, relative=True, stated_size=Size(200, 100))])
    write_coco(dataset, tmp_path / "labels.json", picture.parent, "Model-labelled.")

    (sample,) = read_dataset(tmp_path / "labels.json").samples
    assert sample.picture == picture
    assert [(truth.class_index, truth.xyxy, truth.counts) for truth in sample.truths] == [
        (1, (20, 20, 100, 60), True),
        (0, (0, 0, 200, 100), False),
    ]
    assert COCO(tmp_path / "labels.json").getAnnIds(catIds=[2], iscrowd=False) == [1]
