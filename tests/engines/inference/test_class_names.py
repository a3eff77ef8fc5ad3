"""The ways in which a user may name a model's classes."""

import pytest

from lookonce.history.filters import EventFilter
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.zoo.class_names import COCO, COCO_AS_PUBLISHED

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(("typed", "names"), [(COCO, COCO_AS_PUBLISHED), (COCO_AS_PUBLISHED, COCO)])
def test_cocos_and_vocs_spellings_name_the_same_classes(typed, names):
    assert class_numbers(typed, names) == tuple(range(80))
    for word, label in zip(typed, names, strict=True):
        assert EventFilter(labels=[word]).allows("gate", "enter", label, "yard")


def test_a_space_may_be_left_out_or_replaced():
    assert class_numbers(["Traffic_Light", "traffic-light", "trafficlight"], COCO) == (9, 9, 9)


def test_a_model_with_both_spellings_keeps_them_apart():
    assert class_numbers(["couch"], ["sofa", "couch"]) == (1,)


@pytest.mark.parametrize(("word", "meant"), [("people", "person"), ("Faces", "person"), ("motorcycles", "motorbike")])
def test_a_plural_or_an_everyday_word_leads_to_its_class(word, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        class_numbers([word], ("motorbike", "person"))
