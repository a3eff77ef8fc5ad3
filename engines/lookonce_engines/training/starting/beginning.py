"""Sets up the network and the state of a run, new or resumed, so that it never ends worse than it began."""

import logging
from dataclasses import replace
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.editing import has_heads_like, with_decoding_of
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import tree_text
from lookonce_engines.models.model import open_model
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState
from lookonce_engines.training.schedule import final_size
from lookonce_engines.training.starting.baseline import baseline_for, report_class_changes
from lookonce_engines.training.starting.design import with_fitted_anchors
from lookonce_engines.training.starting.transfer import Pretrained, find_pretrained, shared_classes
from lookonce_engines.training.starting.weights import InitialWeights, initial_weights

log = logging.getLogger(__name__)

_USEFUL_SCORE = 0.25  # AP50, or top-1 above chance, from which a start has something to lose
# AdamW's first steps move every weight by the whole rate, however small its gradient, which undoes a good model.
_GENTLE_STEPS = 200


class Beginning(NamedTuple):
    state: RunState
    graph: Graph
    start: InitialWeights


def begin(
    graph: Graph, donor: Pretrained | None, recipe: Recipe, training: Dataset, keeper: BestModelKeeper
) -> Beginning:
    """Begin a new run. The donor is scored first, and the better it is, the less of it is disturbed."""
    state = RunState(
        recipe=recipe,
        cfg="",
        names=training.names,
        tree=tree_text(graph.tree) if graph.tree else None,
        rate_factors=[],
        final_size=str(final_size(recipe, graph.size)),
    )
    if donor:
        report_class_changes(donor, graph, training.names)
        _score_donor(state, donor, graph, keeper)
    (skill,) = keeper.hardware.highest(_skill(state))
    is_useful = skill >= _USEFUL_SCORE
    graph = with_fitted_anchors(graph, recipe, training, donor.graph if donor else None, is_useful)
    is_refinement = is_useful and not state.new_classes
    if is_refinement and recipe.loss == "auto" and donor and has_heads_like(graph, donor.graph):
        graph = with_decoding_of(graph, donor.graph)  # and with it the loss: another would have to learn boxes anew
    start = initial_weights(graph, training.names, donor, recipe)
    state.cfg = cfg_text(graph)
    state.rate_factors = start.rate_factors
    if is_refinement and recipe.optimizer == "adamw" and recipe.warmup:
        state.gentle_steps = _GENTLE_STEPS
    return Beginning(state, graph, start)


def begin_again(state: RunState, graph: Graph, keeper: BestModelKeeper) -> Beginning:
    """Go on from a checkpoint. Its start is scored again if the data has changed, or if it never was."""
    was_scored = state.final_size is not None  # checkpoints of version 0.1 have neither
    state.final_size = str(final_size(state.recipe, graph.size))
    if keeper.hardware.leads:
        scores_hold = keeper.rescore(state)
        if not was_scored or (state.start and not scores_hold):
            state.start = None
            _score_donor_again(state, graph, keeper)
    return Beginning(state, graph, InitialWeights([{} for _ in graph.layers], state.rate_factors))


def _score_donor(state: RunState, donor: Pretrained, graph: Graph, keeper: BestModelKeeper) -> None:
    known = shared_classes(donor.class_names, state.names)
    labelled = {*keeper.sets.training.labelled_classes, *keeper.sets.classified.labelled_classes}
    state.new_classes = tuple(state.names[number] for number in sorted(labelled - known.keys()))
    at_final_size = replace(graph, size=final_size(state.recipe, graph.size))
    if keeper.hardware.leads and (baseline := baseline_for(donor, at_final_size, state.names)):
        keeper.score_start(state, baseline)


def _score_donor_again(state: RunState, graph: Graph, keeper: BestModelKeeper) -> None:
    recipe = state.recipe
    assert recipe.model
    try:
        if donor := find_pretrained(open_model(recipe.model, recipe.cfg, download=False), recipe.init):
            _score_donor(state, donor, graph, keeper)
    except InputError as error:
        log.warning(f"The run cannot be compared with the weights that it started from: {error}")


def _skill(state: RunState) -> float:
    """Return how much better than chance the start is."""
    if state.start is None:
        return 0
    scores = state.start.scores
    return scores["ap50"] if "ap50" in scores else scores["top1"] - 1 / len(state.names)
