"""Compares detections with those of another implementation."""

import numpy as np


def assert_same(found, expected, floor, pixels):
    """Assert that each expected box is found, and no other, unless rounding can move its score across `floor`."""
    matched = np.zeros(len(found), bool)
    for entry in expected:
        same = (found.classes == entry["class"]) & (np.abs(found.boxes - entry["box"]).max(axis=1) < pixels)
        same &= np.abs(found.scores - entry["score"]) < 0.002
        assert same.any() or entry["score"] < floor + 1e-4, entry
        matched |= same
    assert (found.scores[~matched] < floor + 1e-4).all()
