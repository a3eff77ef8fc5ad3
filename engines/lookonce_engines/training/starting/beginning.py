"""Sets up the network and state of a new or resumed run, and scores the starting model that the run has to beat."""

import logging
from dataclasses import replace
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.editing import has_heads_like, with_decoding_of
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import tree_text
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.models.model import open_model
from lookonce_engines.training.classes import shared_classes
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState
from lookonce_engines.training.schedule import final_size
from lookonce_engines.training.starting.baseline import baseline_for, report_class_changes
from lookonce_engines.training.starting.design import with_fitted_anchors
from lookonce_engines.training.starting.transfer import Pretrained, find_pretrained
from lookonce_engines.training.starting.weights import InitialWeights, initial_weights

log = logging.getLogger(__name__)

_USEFUL_SCORE = 0.25  # AP50, or top-1 above chance, from which a start has something to lose
# AdamW's first steps move every weight by the whole rate, however small its gradient, which undoes a good model.
_GENTLE_STEPS = 200


class Beginning(NamedTuple):
    """Holds what a training run needs for its first step: its state, its network and its first weights."""

    state: RunState
    graph: Graph
    start: InitialWeights


def begin_new_run(graph: Graph, pretrained: Pretrained | None, recipe: Recipe, keeper: BestModelKeeper) -> Beginning:
    """Return the state, network and first weights of a new training run.

    The pretrained model is scored first. If it already does well on the data, the run keeps its anchors and, when no
    class is new, also its decoding of boxes, and warms up more slowly.
    """
    training = keeper.data.training
    state = RunState(
        recipe=recipe,
        cfg="",
        names=training.names,
        tree=tree_text(graph.tree) if graph.tree else None,
        rate_factors=[],
        final_size=str(final_size(recipe, graph.size)),
    )
    if pretrained:
        report_class_changes(pretrained, graph, training.names)
        _score_pretrained(state, pretrained, graph, keeper)
    (start_score,) = keeper.hardware.max_over_processes(_score_above_chance(state))
    is_useful = start_score >= _USEFUL_SCORE
    graph = with_fitted_anchors(graph, recipe, training, pretrained.graph if pretrained else None, is_useful)
    is_refinement = is_useful and not state.new_classes
    if is_refinement and recipe.loss == "auto" and pretrained and has_heads_like(graph, pretrained.graph):
        # The decoding decides the loss. With another one, the network would have to learn its boxes anew.
        graph = with_decoding_of(graph, pretrained.graph)
    start = initial_weights(graph, training.names, pretrained, recipe)
    state.cfg = cfg_text(graph)
    state.rate_factors = start.rate_factors
    if is_refinement and recipe.optimizer == "adamw" and recipe.warmup:
        state.gentle_steps = _GENTLE_STEPS
    return Beginning(state, graph, start)


def begin_resumed_run(state: RunState, graph: Graph, keeper: BestModelKeeper) -> Beginning:
    """Return the state and network of a run that resumes from a checkpoint. The weights are restored later.

    The pretrained model is scored again if the data has changed, or if the checkpoint is too old to have its scores.
    """
    was_scored = state.final_size is not None  # checkpoints of version 0.1 have neither this nor `start`
    state.final_size = str(final_size(state.recipe, graph.size))
    if keeper.hardware.is_main_process:
        scores_hold = keeper.rescore(state)
        if not was_scored or (state.start and not scores_hold):
            state.start = None
            _score_pretrained_again(state, graph, keeper)
    no_weights: Weights = [{} for _ in graph.layers]  # the learner restores them from the checkpoint
    return Beginning(state, graph, InitialWeights(no_weights, state.rate_factors))


def _score_pretrained(state: RunState, pretrained: Pretrained, graph: Graph, keeper: BestModelKeeper) -> None:
    """Note in the state which classes are new, and how the pretrained model scores."""
    known = shared_classes(pretrained.class_names, state.names)
    labelled = {*keeper.data.training.labelled_classes, *keeper.data.classified.labelled_classes}
    state.new_classes = tuple(state.names[number] for number in sorted(labelled - known.keys()))
    at_final_size = replace(graph, size=final_size(state.recipe, graph.size))
    if not keeper.hardware.is_main_process:
        return
    if baseline := baseline_for(pretrained, at_final_size, state.names):
        keeper.score_start(state, baseline)


def _score_pretrained_again(state: RunState, graph: Graph, keeper: BestModelKeeper) -> None:
    recipe = state.recipe
    try:
        if pretrained := find_pretrained(open_model(recipe.model, recipe.cfg, download=False), recipe.init):
            _score_pretrained(state, pretrained, graph, keeper)
    except InputError as error:
        log.warning(f"The run cannot be compared with the weights that it started from: {error}")


def _score_above_chance(state: RunState) -> float:
    """Return the pretrained model's AP50, or how far its top-1 accuracy lies above guessing."""
    if state.start is None:
        return 0
    scores = state.start.scores
    return scores["ap50"] if "ap50" in scores else scores["top1"] - 1 / len(state.names)
