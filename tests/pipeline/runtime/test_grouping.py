"""Frames travel in groups only where that delays no camera and holds little memory."""

from types import SimpleNamespace

import pytest

from lookonce.runtime.grouping import group_size

pytestmark = pytest.mark.quick


def size_for(picture=(640, 360), bflops=5, is_live=False, adaptive=False, tiles=None, max_batch=1):
    model = SimpleNamespace(info=SimpleNamespace(bflops=bflops))
    plan = SimpleNamespace(
        settings=SimpleNamespace(adaptive=adaptive),
        is_live=is_live,
        capture=SimpleNamespace(first_picture=SimpleNamespace(size=picture)),
        detector=SimpleNamespace(tiles=tiles, engines=SimpleNamespace(model=model)),
    )
    return group_size(plan, SimpleNamespace(max_batch=max_batch))


def test_larger_frames_travel_in_smaller_groups():
    assert [size_for(picture) for picture in ((640, 360), (1920, 1080), (3840, 2160))] == [4, 2, 1]


@pytest.mark.parametrize("case", [{"is_live": True}, {"adaptive": True}, {"bflops": 66}, {"tiles": True}], ids=str)
def test_cameras_and_slow_work_get_only_the_engines_batch(case):
    assert (size_for(**case), size_for(**case, max_batch=8)) == (1, 8)
