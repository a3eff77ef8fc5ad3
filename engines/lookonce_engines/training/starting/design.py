"""Designs the network that is trained, from the model, the recipe and the data."""

import logging
from dataclasses import replace

import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.tree import Tree
from lookonce_engines.datasets import anchors
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.models.darknet import editing
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Region, Yolo
from lookonce_engines.models.model import Model
from lookonce_engines.training.recipe import Recipe

log = logging.getLogger(__name__)

_HAND_PICKED = 9  # as in Faster R-CNN, which YOLOv2's paper compares with
_GOOD_FIT = 0.9  # of the mean IoU of new anchors, for which a head would have to learn its boxes again


def design_network(model: Model, recipe: Recipe, data: Dataset, tree: Tree | None = None) -> Graph:
    """Return the model's layer graph, changed for the data's classes and the training settings in `recipe`.

    The anchors are left to `with_fitted_anchors`, since they need the pictures' sizes.
    """
    if model.graph is None:
        raise InputError(f"{model.path} is a built file and cannot be trained. Give a zoo name, .cfg or .weights file.")
    graph = editing.with_classes(model.graph, len(data.names))
    _check_compatible(graph, recipe, data)
    if recipe.size:
        graph = replace(graph, size=replace(model.info, fixed_size=False).at_size(recipe.size).size)
    if recipe.resize:
        graph = replace(graph, letterbox=recipe.resize == "letterbox")
    if not recipe.passthrough:
        graph = editing.without_passthrough(graph)
    if not recipe.direct_location:
        graph = editing.without_direct_location(graph)
    if recipe.anchors == "none":
        graph = editing.without_anchors(graph)
    if recipe.batch_norm is not None:
        graph = editing.with_batch_norm(graph, recipe.batch_norm)
    if graph.has_fixed_size and (recipe.multi_scale or recipe.start_size or recipe.high_resolution):
        raise InputError(f"{graph.origin} takes one input size only, so it cannot be trained at several.")
    if recipe.classified and not isinstance(graph.layers[-1], AnchoredHead):
        raise InputError(f"--classified needs a [region] or [yolo] head, which {graph.origin} does not have.")
    if tree:
        graph = editing.with_tree(graph, tree)
    return editing.with_new_coords(graph, recipe.loss != "published")


def with_fitted_anchors(
    graph: Graph, recipe: Recipe, data: Dataset, pretrained: Graph | None, pretrained_finds_objects: bool
) -> Graph:
    """Return the graph with the anchors that --anchors asks for.

    With `auto`, the anchors of the `pretrained` graph are kept if they fit the data's boxes nearly as well as new ones,
    or if `pretrained_finds_objects`, which means that it already scores well on this data.
    """
    head = graph.layers[-1]
    if recipe.anchors == "model" or not isinstance(head, AnchoredHead):
        return graph
    sizes = anchors.box_sizes(data, graph.size, graph.resize)
    count = editing.anchor_count(graph)
    if recipe.anchors == "hand":
        chosen = anchors.hand_picked(_HAND_PICKED if isinstance(head, Region) else count, graph.size)
    else:
        chosen = anchors.cluster(sizes, count)
    if recipe.anchors == "auto" and pretrained and editing.has_heads_like(graph, pretrained):
        fit = anchors.mean_iou(sizes, np.array(editing.anchor_sizes(pretrained), np.float32))
        if pretrained_finds_objects or fit >= _GOOD_FIT * anchors.mean_iou(sizes, chosen):
            log.info(f"The starting weights keep their anchors, which fit the boxes with a mean IoU of {fit:.0%}.")
            return editing.with_anchors_of(graph, pretrained)
    log.info(f"{len(chosen)} anchors fit the boxes with a mean IoU of {anchors.mean_iou(sizes, chosen):.0%}.")
    return editing.with_anchors(graph, chosen.tolist())


def _check_compatible(graph: Graph, recipe: Recipe, data: Dataset) -> None:
    """Raise InputError if the network does not suit the data or the recipe."""
    if graph.is_classifier and not data.whole_pictures:
        raise InputError(f"{graph.origin} is a classifier, so --data must hold one folder of pictures for each class.")
    if data.whole_pictures and not graph.is_classifier:
        raise InputError(
            f"{graph.origin} is a detector, and {recipe.data} has no boxes. If it has YOLO labels, give its data.yaml."
        )
    if recipe.high_resolution and not graph.is_classifier:
        raise InputError("--high-resolution is for classifiers. Train one with it, then give that as --init.")
    if recipe.loss == "modern" and not isinstance(graph.layers[-1], Yolo):
        raise InputError(f"The modern loss needs [yolo] heads, which {graph.origin} does not have.")
