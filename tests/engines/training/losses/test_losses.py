"""Each loss on a case small enough to work by hand."""

import math

import pytest
import torch

from lookonce_engines.models.darknet.heads import Detection, OffsetRegion, Region, Yolo
from lookonce_engines.training.losses import modern_loss, v1_loss, v2_loss, v3_loss
from support.losses import losses

pytestmark = pytest.mark.quick

LN2 = math.log(2)
V1 = Detection(sources=(), classes=2, side=2, boxes=2)
V2 = Region(sources=(), classes=2, anchors=((1, 1), (2, 2)))
V3 = Yolo(sources=(), classes=2, anchors=((32, 32), (64, 64)), mask=(0, 1))
MODERN = Yolo(sources=(), classes=2, anchors=((32, 32), (128, 128)), mask=(0, 1), new_coords=True, scale_xy=2)


def assert_parts(parts, box, objectness, classes):
    expected = {"box": box, "objectness": objectness, "class": classes}
    assert {name: part.item() for name, part in parts.items()} == pytest.approx(expected, rel=1e-4, abs=1e-6)


def v1_output(first_box, second_box):
    """Classes 0.2 and 0.7, confidences 0.4 and 0.6, and these boxes in the top right cell. Elsewhere zeros."""
    classes = torch.zeros(4, 2)
    classes[1] = torch.tensor((0.2, 0.7))
    confidences = torch.zeros(4, 2)
    confidences[1] = torch.tensor((0.4, 0.6))
    boxes = torch.zeros(4, 2, 4)
    boxes[1] = torch.tensor((first_box, second_box))
    return torch.cat([block.flatten() for block in (classes, confidences, boxes)]).reshape(1, -1, 1, 1)


def test_v1():
    # The truth is 16x16 in the middle of the cell: roots of 0.5. The boxes are 4x4 and 16x23.04, so the second is
    # responsible, with an IoU of 16 / 23.04. The second truth finds the cell taken.
    output = v1_output((0.5, 0.5, 0.25, 0.25), (0.5, 0.5, 0.5, 0.6))
    parts = losses(v1_loss, [V1], [output], [(0, 1, 40, 8, 56, 24), (0, 0, 33, 1, 40, 9)])
    assert_parts(parts, 5 * 0.1**2 / 2, ((0.6 - 16 / 23.04) ** 2 + 0.5 * 0.4**2) / 2, (0.2**2 + 0.3**2) / 2)


def test_v1_takes_the_nearest_box_when_none_overlaps():
    output = v1_output((1.5, 0.5, 0.25, 0.25), (0.9, 0.5, 0.25, 0.25))
    parts = losses(v1_loss, [V1], [output], [(0, 1, 46, 14, 50, 18)])
    assert_parts(parts, 5 * 0.4**2 / 2, (0.6**2 + 0.5 * 0.4**2) / 2, (0.2**2 + 0.3**2) / 2)


@pytest.mark.parametrize(("seen", "pull"), [(12_799, 0.01), (12_800, 0)])
def test_v2(seen, pull):
    # Zeros predict the anchors, centred, with objectness 0.5. The truth is 24x32 with its centre at (0.625, 0.5) of the
    # first cell: the small anchor is responsible, with an IoU of 0.75. The cell's large anchor is made to predict 32x32
    # too, and is ignored. Six rows are left as background.
    features = torch.zeros(1, 14, 2, 2)
    features[0, 9:11, 0, 0] = -LN2
    parts = losses(v2_loss, [V2], [features], [(0, 1, 8, 0, 32, 32)], seen)
    box = (2 - 24 * 32 / 64**2) * (0.125**2 + math.log(0.75) ** 2) / 2 + pull * 2 * LN2**2 / 2
    assert_parts(parts, box, (5 * 0.25**2 + 6 * 0.5**2) / 2, LN2)


def test_v2_without_direct_location_moves_by_anchor_sizes():
    # The truth is the large anchor, moved 8 pixels: an eighth of its size.
    parts = losses(v2_loss, [OffsetRegion(**vars(V2))], [torch.zeros(1, 14, 2, 2)], [(0, 0, -8, -16, 56, 48)])
    assert parts["box"].item() == pytest.approx(0.125**2 / 2)


def test_v3():
    # As for v2, but with one anchor in each of two heads, and a second picture with nothing in it. Of the first
    # picture's five rows one is responsible and one ignored. x is 0.75 where it should be 0.625.
    coarse, fine = (Yolo(**{**vars(V3), "mask": (anchor,)}) for anchor in (1, 0))
    features = [torch.zeros(2, 7, 1, 1), torch.zeros(2, 7, 2, 2)]
    features[0][0, :4, 0, 0] = torch.tensor((-math.log(3), -math.log(3), -LN2, -LN2))
    features[1][0, (0, 4, 6), 0, 0] = math.log(3)
    parts = losses(v3_loss, [coarse, fine], features, [(0, 1, 8, 0, 32, 32)])
    x = -0.625 * math.log(0.75) - 0.375 * math.log(0.25)
    box = (2 - 24 * 32 / 64**2) * (x + LN2 + math.log(0.75) ** 2 / 2)
    assert_parts(parts, box / 2, (-math.log(0.75) + (3 + 5) * LN2) / 2, (LN2 - math.log(0.75)) / 2)


def test_modern():
    # A 32x32 truth centred at (24, 24) trains its own cell and those right and below, with the small anchor only.
    # Zeros predict that anchor at (16, 16), (48, 16) and (16, 48). Every objectness is 0.75.
    features = torch.zeros(1, 14, 2, 2)
    features[0, (4, 11)] = math.log(3)
    parts = losses(modern_loss, [MODERN], [features], [(0, 1, 8, 8, 40, 40)])
    own = 24 * 24 / (2048 - 24 * 24)  # IoUs
    neighbour = 8 * 24 / (2048 - 8 * 24)
    box = 1 - own + 128 / (2 * 40**2) + 2 * (1 - neighbour + (24**2 + 8**2) / (56**2 + 40**2))
    targets = own + 2 * neighbour
    assert_parts(parts, 5 * box / 3, -(targets * math.log(0.75) + (8 - targets) * math.log(0.25)) / 3, 2 * LN2)


def test_modern_weighs_truths_alike_however_many_rows_they_get():
    # The first truth gets three rows, which are sure of its class. The second, in a corner, gets one that is unsure.
    features = torch.zeros(2, 14, 2, 2)
    features[0, 5] = -50
    features[0, 6] = 50
    parts = losses(modern_loss, [MODERN], [features], [(0, 1, 8, 8, 40, 40), (1, 0, 0, 0, 24, 24)])
    assert parts["class"].item() == pytest.approx((0 + 2 * LN2) / 2)


@pytest.mark.parametrize(
    ("loss", "layer", "shape"),
    [
        (v1_loss, V1, (48, 1, 1)),
        (v2_loss, V2, (14, 2, 2)),
        (v3_loss, V3, (14, 2, 2)),
        (modern_loss, MODERN, (14, 2, 2)),
    ],
)
@pytest.mark.parametrize("truths", [[], [(0, 0, 10, 10, 10, 30)], [(1, 1, 54, 54, 74, 74)], [(0, 0, 1, 1, 9, 9)] * 2])
@pytest.mark.parametrize(("value", "dtype"), [(100, torch.float32), (-100, torch.bfloat16), (100, torch.float16)])
def test_loss_and_gradient_stay_finite(loss, layer, shape, truths, value, dtype):
    """Try no objects, no width, a centre at exactly 1 and a duplicate, with wild logits in each precision."""
    features = torch.full((2, *shape), value, dtype=dtype, requires_grad=True)
    total = sum(losses(loss, [layer], [features], truths).values())
    total.backward()
    assert total.isfinite()
    assert features.grad.isfinite().all()


@pytest.mark.parametrize(("loss", "head"), [(v2_loss, V2), (v3_loss, V3), (modern_loss, MODERN)])
def test_boxes_in_an_ignored_region_are_not_background(loss, head):
    # Zeros predict the anchors. Only the small ones of the first picture's two left cells lie within its left half.
    features = torch.zeros(2, 14, 2, 2, requires_grad=True)
    losses(loss, [head], [features], [], ignored=[(0, 0, 0, 0, 32, 64)])["objectness"].backward()
    is_spared = features.grad[:, [4, 11]] == 0
    assert is_spared.nonzero().tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]


def test_an_object_in_an_ignored_region_is_still_learned():
    features = torch.zeros(1, 14, 2, 2, requires_grad=True)
    parts = losses(v3_loss, [V3], [features], [(0, 1, 0, 0, 32, 32)], ignored=[(0, 0, 0, 0, 64, 64)])
    parts["objectness"].backward()
    assert features.grad[0, 4, 0, 0] < 0
