"""Randomly changed pictures, whose labels must follow them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size
from lookonce_engines.training.feeding.augmentation import IGNORED, Augmentation, augment
from support.labelled import (
    checked,
    write_voc,
)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return checked(write_voc(tmp_path_factory.mktemp("voc"))).everything.samples


@given(seed=st.integers(0, 2**32), count=st.sampled_from((1, 4)), keep_aspect=st.booleans())
def test_augmented_boxes_stay_on_their_objects(samples, seed, count, keep_aspect):
    limits = Augmentation(zoom=1.6, shift=0.3, flip=0.5, hue=0.02, colour=1.2, keep_aspect=keep_aspect)
    rgb, boxes = augment(samples[:count], Size(160, 128), limits, np.random.default_rng(seed))
    redness = rgb[..., 0].astype(int) - rgb[..., 1]
    for class_index, *corners in boxes:
        coloured = (redness if class_index else -redness) > 60
        x1, y1 = np.ceil(corners[:2]).astype(int)
        x2, y2 = np.floor(corners[2:]).astype(int)
        assert coloured[y1:y2, x1:x2].all()
        if count == 1:
            ys, xs = coloured.nonzero()
            assert np.allclose(corners, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), atol=1.5)


def test_crowds_become_ignored_regions(samples):
    crowded = replace(samples[0], truths=tuple(truth._replace(crowd=True) for truth in samples[0].truths))
    unchanged = Augmentation(zoom=1, shift=0, flip=0, hue=0, colour=1)
    _, objects = augment(samples[:1], Size(160, 128), unchanged, np.random.default_rng(0))
    _, regions = augment([crowded], Size(160, 128), unchanged, np.random.default_rng(0))
    assert regions[:, 0].tolist() == [IGNORED] * len(objects) != []
    assert np.array_equal(regions[:, 1:], objects[:, 1:])


def test_a_night_s_look_is_always_dark_mostly_grey_and_keeps_the_boxes(samples):
    unchanged = Augmentation(zoom=1, shift=0, flip=0, hue=0, colour=1)
    clean, clean_boxes = augment(samples[:1], Size(160, 128), unchanged, np.random.default_rng(0))
    rng = np.random.default_rng(0)
    looks = [augment(samples[:1], Size(160, 128), unchanged._replace(night=1), rng) for _ in range(30)]
    assert all(np.array_equal(boxes, clean_boxes) for _, boxes in looks)
    assert all(rgb.mean() < 0.8 * clean.mean() for rgb, _ in looks)
    assert len(looks) / 2 < sum(np.ptp(rgb, axis=2).max() < 8 for rgb, _ in looks) < len(looks)


def test_a_cameras_look_shortens_objects_and_is_sometimes_grey_or_dark(samples):
    unchanged = Augmentation(zoom=1, shift=0, flip=0, hue=0, colour=1)
    clean, clean_boxes = augment(samples[:1], Size(160, 128), unchanged, np.random.default_rng(0))
    rng = np.random.default_rng(0)
    looks = [augment(samples[:1], Size(160, 128), unchanged._replace(camera=1), rng) for _ in range(30)]
    assert all(boxes[0, 4] - boxes[0, 2] < clean_boxes[0, 4] - clean_boxes[0, 2] for _, boxes in looks)
    assert 0 < sum(np.ptp(rgb, axis=2).max() < 8 for rgb, _ in looks) < len(looks)
    assert 0 < sum(rgb.max() < 0.75 * clean.max() for rgb, _ in looks) < len(looks)
