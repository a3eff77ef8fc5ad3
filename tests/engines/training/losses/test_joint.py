"""The losses with a tree, and with pictures that have a class but no boxes."""

import math

import pytest
import torch

from lookonce_engines.models.darknet.heads import Region, Yolo
from lookonce_engines.models.darknet.tree_files import parse_tree
from lookonce_engines.training.losses import v2_loss, v3_loss
from lookonce_engines.training.losses.joint import JointLoss
from support.losses import losses

pytestmark = pytest.mark.quick

PETS = parse_tree("animal -1\ncar -1\ndog 0\ncat 0\nterrier 2\npoodle 2", "pets")
REGION = Region(sources=(), classes=6, anchors=((1, 1),), tree=PETS)
YOLO = Yolo(sources=(), classes=6, anchors=((32, 32),), mask=(0,), tree=PETS)


@pytest.mark.parametrize(("loss", "head"), [(v2_loss, REGION), (v3_loss, YOLO)])
def test_a_dog_trains_its_own_level_and_those_above(loss, head):
    features = torch.zeros(1, 11, 2, 2, requires_grad=True)
    part = losses(loss, [head], [features], [(0, 2, 0, 0, 32, 32)])["class"]
    part.backward()
    assert (-2 * features.grad[0, 5:, 0, 0]).tolist() == pytest.approx([1, -1, 1, -1, 0, 0])
    assert part.item() == pytest.approx((2 if head is REGION else 4) * math.log(2))


@pytest.mark.parametrize(("objectness", "is_raised"), [(-2, True), (0, False)])
def test_a_classified_picture_trains_only_the_box_that_scores_its_class_highest(objectness, is_raised):
    features = torch.zeros(2, 11, 2, 2)
    features[0, 4] = objectness
    features[0, 5 + 4, 1, 0] = 2  # terrier, in one cell
    features[0, 5 + 5, 0, 1] = 5  # poodle, in another
    box = (1, 1, 0, 0, 32, 32)
    parts = losses(JointLoss(v2_loss, PETS, [1, 4]), [REGION], [features.requires_grad_()], [(0, 4, 0, 0, 0, 0), box])
    sum(parts.values()).backward()
    pushes = -features.grad[0]
    assert pushes[:, 1, 0].sign().tolist() == [0, 0, 0, 0, is_raised, 1, -1, 1, -1, 1, -1]
    assert pushes.count_nonzero() == pushes[:, 1, 0].count_nonzero()
    alone = losses(v2_loss, [REGION], [features[1:]], [(0, *box[1:])])
    assert {name: 2 * parts[name].item() for name in alone} == pytest.approx({n: p.item() for n, p in alone.items()})


@pytest.mark.parametrize("boxed", [2, 5], ids=["dog", "poodle"])
def test_where_no_box_says_terrier_the_best_dog_learns_it(boxed):
    features = torch.zeros(1, 11, 2, 2)
    features[0, 5 + 4, 1, 0] = 5  # terrier, in one cell
    features[0, 5 + 5, 0, 1] = 5  # poodle, in another
    features[0, 4, 0, 1] = 1  # which has the higher objectness
    parts = losses(JointLoss(v2_loss, PETS, [boxed]), [REGION], [features.requires_grad_()], [(0, 4, 0, 0, 0, 0)])
    sum(parts.values()).backward()
    assert features.grad[0].any(dim=0).tolist() == [[False, True], [False, False]]
