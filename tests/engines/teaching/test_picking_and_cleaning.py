"""Which frames the teacher gets, and how its labels are mended along tracks."""

from pathlib import Path

import cv2
import pytest

from lookonce_engines.core.geometry import Size
from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.teaching.cleaning import cleaned
from lookonce_engines.teaching.glimpses import Glimpse
from lookonce_engines.teaching.picking import FramePicker
from support.patch_footage import SIZE, frame_with

pytestmark = pytest.mark.quick
WHITE = (255, 255, 255)


def glimpses_of(pictures, folder):
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number}.png"), picture)
    return [Glimpse(folder / f"{number}.png", Size(*SIZE), "gate", number, ()) for number in range(len(pictures))]


def test_the_night_and_a_brief_visit_are_picked_from_a_quiet_day(tmp_path):
    pictures = [frame_with()] * 50
    pictures[17] = frame_with((3, 3, WHITE), (3, 4, WHITE))
    pictures[30] = frame_with(grey=20)
    picker = FramePicker(glimpses_of(pictures, tmp_path))
    picked = []
    while (index := picker.pick(slice(None), favour_disagreement=False)) is not None:
        picked.append(index)
        picker.note(index, [])
    assert picked[:4] == [0, 30, 17, 49]
    assert sorted(picked) == list(range(50))


@pytest.mark.parametrize("missed_in", [0, 10])
def test_frames_like_one_that_the_model_gets_wrong_are_favoured(missed_in, tmp_path):
    pictures = [frame_with((n, 3, WHITE), grey=grey) for grey in (110, 20) for n in range(10)]
    picker = FramePicker(glimpses_of(pictures, tmp_path))
    for index in (0, 10):
        picker.note(index, [Truth(0, (0, 0, 0.1, 0.1))] if index == missed_in else [])
    assert picker.pick(slice(None), favour_disagreement=True) in range(missed_in, missed_in + 10)


def walker(frame, class_index=0, sure=True):
    return Truth(class_index, (frame / 32, 0.25, frame / 32 + 0.125, 0.5), crowd=not sure)


def footage(frames, seconds_apart=0.1, follows=True):
    """Return glimpses in which the starting model `follows` the walker, or sees nothing."""
    return [Glimpse(Path(), Size(*SIZE), "gate", n * seconds_apart, (walker(n),) * follows) for n in range(frames)]


def test_a_track_mends_a_wrong_class_a_doubt_and_a_gap():
    labels = {n: [walker(n)] for n in range(0, 28, 4)}  # too far apart to overlap
    labels |= {4: [walker(4, class_index=1)], 12: [walker(12, sure=False)], 20: []}
    assert cleaned(footage(28), labels)[4] == [walker(4)]
    assert cleaned(footage(28), labels)[12] == [walker(12)]
    assert cleaned(footage(28), labels)[20] == [walker(20, sure=False)]
    assert cleaned(footage(28, follows=False), labels) == labels


def test_a_thing_that_stands_for_hours_is_doubtful_if_the_teacher_mostly_doubts_it():
    labels = {n: [walker(0, sure=n == 2)] for n in range(6)}
    mended = cleaned(footage(6, seconds_apart=3600), labels)
    assert list(mended.values()) == [[walker(0, sure=False)]] * 6


def test_a_rider_and_a_bicycle_keep_their_classes():
    rider = Truth(0, (0.1, 0.1, 0.2, 0.4))
    bicycle = Truth(1, (0.1, 0.25, 0.2, 0.45))
    labels = {n: [rider, bicycle] if n == 3 else [rider] for n in range(6)}
    assert cleaned(footage(6), labels) == labels
