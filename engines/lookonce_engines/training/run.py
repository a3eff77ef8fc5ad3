"""A whole run: checks the recipe and the data, sets up or restores the network, and trains it."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache, partial
from pathlib import Path

import cv2
import torch

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import resolve_setting_path
from lookonce_engines.datasets.checks.inspection import inspect_datasets
from lookonce_engines.datasets.checks.usage import (
    alike_classes,
    counted_objects,
    describe_ignored,
    ignored_objects,
    unlearned_classes,
)
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import parse_tree
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.model import open_model, zoo_entry
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.feeding.prefetch import BatchMaker, prefetching
from lookonce_engines.training.feeding.run_data import RunData, hierarchy_for, read_run_data
from lookonce_engines.training.hardware import Hardware, process_rank, training_hardware
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.loop import Report, TrainingLoop
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState, read_state, read_tensors
from lookonce_engines.training.saving.run_folder import RunFolder, small_copies
from lookonce_engines.training.starting.beginning import begin, begin_again
from lookonce_engines.training.starting.design import design_network
from lookonce_engines.training.starting.transfer import Pretrained, find_pretrained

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
_MOST_BATCH_WORKERS = 16


def train(recipe: Recipe, guard: OutputGuard, report: Report) -> RunState | None:
    """Returns the finished run to the process that wrote it. A signal raises KeyboardInterrupt, after a checkpoint."""
    folder = RunFolder(recipe.out)
    with folder.explaining_full_disk(), ExitStack() as held:
        reserve = cache(lambda: held.enter_context(folder.reserved(process_rank())))
        # Another run may be writing the checkpoint. Without one, the folder is not made until the data has been read.
        state = None
        if had_checkpoint := folder.checkpoint.is_file():
            reserve()
            state = _state_to_resume(recipe, folder)
        elif recipe.resume:
            log.info(f"{folder.path} has no checkpoint, so training starts from the beginning.")
        recipe = state.recipe if state else _with_absolute_paths(recipe)
        if recipe.model is None or recipe.data is None:
            raise InputError("--model and --data are needed, unless --resume finds a checkpoint in --out.")
        hardware = held.enter_context(training_hardware(recipe.device, recipe.precision))
        _check_batch(recipe, hardware)
        problems = Problems()
        if state is None:
            sets, graph, donor = _read_new_run(recipe, folder, guard, problems)
        else:
            sets, graph, donor = _read_resumed_run(state, folder, problems)
        scratch = reserve()
        if folder.checkpoint.is_file() and not (had_checkpoint or recipe.overwrite):
            raise InputError(f"Another run has trained in {folder.path} meanwhile. Choose another folder.")
        pool = held.enter_context(ThreadPoolExecutor(cv2.getNumberOfCPUs()))
        sets = _inspected(sets, recipe, graph, scratch, problems, report)
        keeper = BestModelKeeper(sets, folder, hardware, pool)
        torch.manual_seed(recipe.seed + hardware.rank)
        is_resumed = state is not None
        if state is None:
            state, graph, start = begin(graph, donor, recipe, sets.training, keeper)
        else:
            state, graph, start = begin_again(state, graph, keeper)
        learner = Learner(graph, start, recipe, hardware, sets.training.labelled_classes)
        del donor, start
        if is_resumed:
            learner.restore(read_tensors(folder.checkpoint))
        elif hardware.leads:
            folder.clear()
        more = f" with boxes and {len(sets.classified.samples)} without," if recipe.classified else ""
        log.info(
            f"Training on {len(sets.training.samples)} pictures{more} and validating on "
            f"{len(sets.validation.samples)}: {len(state.names)} classes, {graph.size}, {hardware.device.type}, "
            f"{hardware.precision}."
        )
        places = range(hardware.rank, recipe.batch, hardware.processes)
        batches = Batches(sets.training.samples, graph, recipe, places, sets.classified.samples)
        make_batch = held.enter_context(_batch_maker(batches, hardware, pool, scratch))
        if not TrainingLoop(state, learner, make_batch, batches.steps_per_epoch, keeper).run(report):
            log.info(f"Stopped at step {state.step}. To go on: lookonce train --out {folder.path} --resume")
            raise KeyboardInterrupt
    return state if hardware.leads else None


def _read_new_run(
    recipe: Recipe, folder: RunFolder, guard: OutputGuard, problems: Problems
) -> tuple[RunData, Graph, Pretrained | None]:
    assert recipe.model
    entry = zoo_entry(recipe.model)
    model = open_model(recipe.model, recipe.cfg, download=bool(entry and entry.tree and not recipe.tree))
    hierarchy = hierarchy_for(recipe, model)
    sets = read_run_data(recipe, hierarchy, problems)
    graph = design_network(model, recipe, sets.training, hierarchy.tree if hierarchy else None)
    donor = find_pretrained(model, recipe.init)
    guard(folder.files, [*model.files, *(donor.files if donor else ()), *filter(None, [recipe.tree])])
    return sets, graph, donor


def _read_resumed_run(state: RunState, folder: RunFolder, problems: Problems) -> tuple[RunData, Graph, None]:
    tree = parse_tree(state.tree, folder.checkpoint) if state.tree else None
    sets = read_run_data(state.recipe, NamedTree(tree, state.names) if tree else None, problems)
    if sets.training.names != state.names:
        raise InputError(f"{state.recipe.data} now has other classes than the checkpoint. Start a new run.")
    return sets, parse_cfg(state.cfg, str(folder.checkpoint), tree), None


def _batch_maker(
    batches: Batches, hardware: Hardware, pool: ThreadPoolExecutor, scratch: Path
) -> AbstractContextManager[BatchMaker]:
    if hardware.device.type == "cpu":  # it is better off giving all its cores to one thing at a time
        return nullcontext(partial(batches.make, mapper=pool.map))
    spare_cores = cv2.getNumberOfCPUs() // hardware.processes - 1
    return prefetching(batches, max(1, min(spare_cores, _MOST_BATCH_WORKERS)), scratch)


def _state_to_resume(given: Recipe, folder: RunFolder) -> RunState | None:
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
        if isinstance(value, Path) and (path := resolve_setting_path(key, value, Path.cwd())).is_absolute():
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
    sets: RunData, recipe: Recipe, graph: Graph, scratch: Path, problems: Problems, report: Report
) -> RunData:
    """Return the usable part of the data. Every fault comes to light now, and not hours into the run."""
    if recipe.difficult:
        sets = sets._replace(training=sets.training.with_none_difficult())
        if not counted_objects(sets.validation):
            sets = sets._replace(validation=sets.validation.with_none_difficult())
    checked = RunData.of(inspect_datasets(sets, problems, report, small_copies(scratch, graph.size)))
    problems.refuse_errors()
    problems.log_warnings()
    # A tree has many nodes without labels of their own, and --classified teaches classes without boxes.
    classes = {*sets.training.labelled_classes, *sets.validation.labelled_classes}
    if graph.tree is None:
        classes = set(range(len(sets.training.names)))
    classes -= set(checked.classified.labelled_classes)
    for warning in unlearned_classes(sets.training, checked.training, classes, "the training pictures"):
        log.warning(warning)
    for warning in alike_classes([sets.training.names[index] for index in sorted(classes)]):
        log.warning(warning)
    if ignored := ignored_objects(checked.training):
        log.info(describe_ignored(ignored, "the training pictures"))
    for role, data in (("training", checked.training), ("validation", checked.validation)):
        if not counted_objects(data):
            cause = ": all are crowds (`iscrowd`) or `difficult`" if ignored_objects(data) else ""
            raise InputError(f"The {role} pictures have no usable boxes{cause}. `lookonce check-data` says more.")
    return checked
