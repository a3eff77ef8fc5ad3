"""Fitting anchors to the boxes of a data set."""

import json

import cv2
import numpy as np
import pytest

from lookonce_engines.datasets.anchors import cluster, mean_iou
from support.command import lookonce_here


def test_clustering_finds_planted_shapes_and_copes_with_too_few():
    planted = np.array([(10, 30), (80, 20), (200, 210)], np.float32)
    sizes = planted.repeat(100, axis=0) * np.random.default_rng(0).uniform(0.9, 1.1, (300, 2)).astype(np.float32)
    assert np.allclose(cluster(sizes, 3), planted, rtol=0.03)
    assert mean_iou(planted[:1], cluster(planted[:1], 6)) == pytest.approx(1)
    assert mean_iou(np.float32([(10, 20), (20, 20)]), np.float32([(20, 10)])) == pytest.approx((1 / 3 + 1 / 2) / 2)


def test_the_anchors_command(data, tmp_path):
    report = json.loads(
        lookonce_here("anchors", data=data / "bccd", k=3, plot=tmp_path / "anchors.png", json=True).stdout
    )
    by_count = list(report["mean_iou_by_k"].values())
    assert by_count[0] < report["mean_iou"] == by_count[2] < by_count[14]
    assert len(report["anchors"]) == 3
    assert cv2.imread(str(tmp_path / "anchors.png")).std() > 10
