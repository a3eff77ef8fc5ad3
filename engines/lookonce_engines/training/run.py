"""A whole run: checks the recipe and the data, sets up or restores the network, and trains it."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import cv2
import torch

from lookonce_engines.darknet.cfg import parse_cfg
from lookonce_engines.darknet.cfg_writer import cfg_text
from lookonce_engines.darknet.graph import Graph
from lookonce_engines.darknet.tree_files import parse_tree, tree_text
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.inspection import inspected
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.errors import InputError
from lookonce_engines.model import open_model, zoo_entry
from lookonce_engines.setting_types import located
from lookonce_engines.training.batches import Batches
from lookonce_engines.training.checkpoint import RunState, read_state, read_tensors
from lookonce_engines.training.design import designed, with_fitted_anchors
from lookonce_engines.training.hardware import Hardware, training_hardware
from lookonce_engines.training.labels import Sets, hierarchy_for, read_sets
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.loop import Loop, Report
from lookonce_engines.training.prefetch import BatchMaker, prefetching
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.run_folder import RunFolder, small_copies
from lookonce_engines.training.starting import Start, starting_point
from lookonce_engines.training.transfer import find_donor
from lookonce_engines.trees.named import NamedTree

log = logging.getLogger(__name__)

OutputGuard = Callable[[Sequence[Path], Sequence[Path]], None]  # refuses outputs, given the inputs

# The others shaped the network or the optimiser, which a checkpoint holds as they are.
_CHANGEABLE_ON_RESUME = {
    "out",
    "resume",
    "overwrite",
    "data",
    "classified",
    "epochs",
    "minutes",
    "subdivisions",
    "learning_rate",
    "device",
    "precision",
}
_SHOWN_WARNINGS = 3
_MOST_BATCH_WORKERS = 16


def train(recipe: Recipe, guard: OutputGuard, report: Report) -> RunState | None:
    """Returns the finished run to the process that wrote it. A signal raises KeyboardInterrupt, after a checkpoint."""
    folder = RunFolder(recipe.out)
    state = _state_to_resume(recipe, folder)
    recipe = state.recipe if state else _with_absolute_paths(recipe)
    if recipe.model is None or recipe.data is None:
        raise InputError("--model and --data are needed, unless --resume finds a checkpoint in --out.")
    with training_hardware(recipe.device, recipe.precision) as hardware:
        _check_batch(recipe, hardware)
        problems = Problems()
        if state is None:
            entry = zoo_entry(recipe.model)
            model = open_model(recipe.model, recipe.cfg, download=bool(entry and entry.tree and not recipe.tree))
            sets = read_sets(recipe, hierarchy := hierarchy_for(recipe, model), problems)
            graph = designed(model, recipe, sets.training, hierarchy.tree if hierarchy else None)
            donor = find_donor(model, recipe.init)
            guard(folder.files, [*model.files, *(donor.files if donor else ()), *filter(None, [recipe.tree])])
        else:
            tree = parse_tree(state.tree, folder.checkpoint) if state.tree else None
            sets = read_sets(recipe, NamedTree(tree, state.names) if tree else None, problems)
            if sets.training.names != state.names:
                raise InputError(f"{recipe.data} now has other classes than the checkpoint. Start a new run.")
            graph = parse_cfg(state.cfg, str(folder.checkpoint), tree)
        with folder.reserved(hardware.rank) as scratch, ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
            sets = Sets.of(_inspected(sets, graph, scratch, problems, report))
            training = sets.training.with_none_difficult() if recipe.difficult else sets.training
            torch.manual_seed(recipe.seed + hardware.rank)
            if state is None:
                graph = with_fitted_anchors(graph, recipe, training)
                start = starting_point(graph, training.names, donor, recipe)
                state = RunState(
                    recipe=recipe,
                    cfg=cfg_text(graph),
                    names=training.names,
                    tree=tree_text(graph.tree) if graph.tree else None,
                    rate_factors=start.rate_factors,
                )
                learner = Learner(graph, start, recipe, hardware, training.labelled_classes)
                del donor, start
                if hardware.leads:
                    folder.clear()
            else:
                start = Start([{} for _ in graph.layers], state.rate_factors)
                learner = Learner(graph, start, recipe, hardware, training.labelled_classes)
                learner.restore(read_tensors(folder.checkpoint))
            more = f" with boxes and {len(sets.classified.samples)} without," if recipe.classified else ""
            log.info(
                f"Training on {len(training.samples)} pictures{more} and validating on {len(sets.validation.samples)}: "
                f"{len(state.names)} classes, {graph.size}, {hardware.device.type}, {hardware.precision}."
            )
            places = range(hardware.rank, recipe.batch, hardware.processes)
            batches = Batches(training.samples, graph, recipe, places, sets.classified.samples)
            with _batch_maker(batches, hardware, pool, scratch) as make:
                finished = Loop(state, learner, make, batches.steps_per_epoch, sets, folder, hardware, pool).run(report)
            if not finished:
                log.info(f"Stopped at step {state.step}. To go on: lookonce train --out {folder.path} --resume")
                raise KeyboardInterrupt
    return state if hardware.leads else None


def _batch_maker(
    batches: Batches, hardware: Hardware, pool: ThreadPoolExecutor, scratch: Path
) -> AbstractContextManager[BatchMaker]:
    if hardware.device.type == "cpu":  # it is better off giving all its cores to one thing at a time
        return nullcontext(partial(batches.make, mapper=pool.map))
    spare_cores = cv2.getNumberOfCPUs() // hardware.processes - 1
    return prefetching(batches, max(1, min(spare_cores, _MOST_BATCH_WORKERS)), scratch)


def _state_to_resume(given: Recipe, folder: RunFolder) -> RunState | None:
    if not folder.checkpoint.is_file():
        if given.resume:
            log.info(f"{folder.path} has no checkpoint, so training starts from the beginning.")
        return None
    if not given.resume:
        if given.overwrite:
            return None
        raise InputError(f"{folder.path} holds an earlier run. Give --resume, --overwrite or another folder.")
    state, given = read_state(folder.checkpoint), _with_absolute_paths(given)
    changes = {
        key: value for key in given.model_fields_set if (value := getattr(given, key)) != getattr(state.recipe, key)
    }
    if fixed := sorted(changes.keys() - _CHANGEABLE_ON_RESUME):
        raise InputError(
            f"The run in {folder.path} has {fixed[0]}={getattr(state.recipe, fixed[0])}, which --resume cannot change. "
            "Leave it out, or start a new run."
        )
    state.recipe = state.recipe.model_copy(update=changes)
    log.info(f"Resuming from step {state.step}.")
    return state


def _with_absolute_paths(recipe: Recipe) -> Recipe:
    """So that a run can be resumed from any folder."""
    values = {key: getattr(recipe, key) for key in recipe.model_fields_set}
    for key, value in values.items():
        if isinstance(value, Path) and (path := located(key, value, Path.cwd())).is_absolute():
            values[key] = path.parent.resolve() / path.name  # a linked file's companions lie beside the link
    return Recipe(**values)


def _check_batch(recipe: Recipe, hardware: Hardware) -> None:
    parts = recipe.subdivisions * hardware.processes
    if recipe.batch % parts or recipe.batch < 2 * parts:
        raise InputError(
            f"A batch of {recipe.batch} does not make {parts} equal parts of two pictures or more, "
            f"for {hardware.processes} processes and {recipe.subdivisions} subdivisions. Change --batch."
        )


def _inspected(
    sets: Sequence[Dataset], graph: Graph, scratch: Path, problems: Problems, report: Report
) -> list[Dataset]:
    """Every fault comes to light now, and not hours into the run."""
    checked = inspected(sets, problems, report, small_copies(scratch, graph.size))
    problems.refuse_errors()
    warnings = list(dict.fromkeys(problems.warnings))
    for warning in warnings[:_SHOWN_WARNINGS]:
        log.warning(warning)
    if len(warnings) > _SHOWN_WARNINGS:
        log.warning(f"There are {len(warnings) - _SHOWN_WARNINGS} more like these: `lookonce check-data` lists all.")
    for role, data in zip(("training", "validation"), checked[:2], strict=True):
        if not any(truth.counts for sample in data.samples for truth in sample.truths):
            raise InputError(f"The {role} pictures have no usable boxes. `lookonce check-data` says why.")
    return checked
