"""Carries out a training run: checks the settings and the data, sets up or restores the network, and trains it."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path

import cv2
import torch

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.tree_files import parse_tree
from lookonce_engines.models.hierarchy.named import NamedTree
from lookonce_engines.models.model import open_model, zoo_entry
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.feeding.prefetch import BatchMaker, prefetching
from lookonce_engines.training.feeding.run_data import RunData, hierarchy_for, read_run_data, usable_run_data
from lookonce_engines.training.feeding.small_copies import small_copies
from lookonce_engines.training.hardware import Hardware, process_rank, training_hardware
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.loop import TrainingLoop
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState, read_tensors
from lookonce_engines.training.saving.resuming import state_to_resume, with_absolute_paths
from lookonce_engines.training.saving.run_folder import RunFolder
from lookonce_engines.training.starting.beginning import begin_new_run, begin_resumed_run
from lookonce_engines.training.starting.design import design_network
from lookonce_engines.training.starting.transfer import Pretrained, find_pretrained

log = logging.getLogger(__name__)

OutputGuard = Callable[
    [Sequence[Path], Sequence[Path]], None
]  # takes the output and input files, and raises on a clash


_MOST_BATCH_WORKERS = 16


def train(recipe: Recipe, guard: OutputGuard, report: ProgressCallback) -> RunState | None:
    """Train with the settings in `recipe`, and return the final state.

    Ctrl-C or SIGTERM raises KeyboardInterrupt, after a checkpoint has been written. Under torchrun, all processes but
    the first get None. `guard` is given a new run's output and input files, and raises an error if the outputs may not
    be written.
    """
    folder = RunFolder(recipe.out)
    with folder.explaining_full_disk(), ExitStack() as resources:
        # Another run may be writing the checkpoint. Without one, the folder is not made until the data has been read.
        scratch = None
        resumed = None
        if folder.checkpoint.is_file():
            scratch = resources.enter_context(folder.reserved(process_rank()))
            resumed = state_to_resume(recipe, folder)
        elif recipe.resume:
            log.info(f"{folder.path} has no checkpoint, so training starts from the beginning.")
        recipe = resumed.recipe if resumed else with_absolute_paths(recipe)
        if recipe.data is None:
            raise InputError("--data is needed, unless --resume finds a checkpoint in --out.")
        hardware = resources.enter_context(training_hardware(recipe.device, recipe.precision))
        _check_batch(recipe, hardware)

        problems = Problems()
        if resumed:
            data, graph, pretrained = _read_resumed_run(resumed, folder, problems)
        else:
            data, graph, pretrained = _read_new_run(recipe, folder, guard, problems)
        if scratch is None:
            scratch = resources.enter_context(folder.reserved(process_rank()))
            if folder.checkpoint.is_file() and not recipe.overwrite:
                raise InputError(f"Another run has trained in {folder.path} meanwhile. Choose another folder.")
        if recipe.difficult:
            data = data.with_difficult_objects()
        data = usable_run_data(data, graph.tree is not None, small_copies(scratch, graph.size), problems, report)

        pool = resources.enter_context(ThreadPoolExecutor(cv2.getNumberOfCPUs()))
        keeper = BestModelKeeper(data, folder, hardware, pool)
        torch.manual_seed(recipe.seed + hardware.rank)
        if resumed:
            state, graph, start = begin_resumed_run(resumed, graph, keeper)
        else:
            state, graph, start = begin_new_run(graph, pretrained, recipe, keeper)
        learner = Learner(graph, start, recipe, hardware, data.training.labelled_classes)
        del pretrained, start  # each holds a copy of the weights
        if resumed:
            learner.restore(read_tensors(folder.checkpoint))
        elif hardware.is_main_process:
            folder.clear()

        _announce(data, graph, hardware)
        places = range(hardware.rank, recipe.batch, hardware.processes)
        batches = Batches(data.training.samples, graph, recipe, places, data.classified.samples)
        make_batch = resources.enter_context(_batch_maker(batches, hardware, pool, scratch))
        has_finished = TrainingLoop(state, learner, make_batch, batches.steps_per_epoch, keeper).run(report)
        if not has_finished:
            log.info(f"Stopped at step {state.step}. To go on: lookonce train --out {folder.path} --resume")
            raise KeyboardInterrupt
    return state if hardware.is_main_process else None


def _announce(data: RunData, graph: Graph, hardware: Hardware) -> None:
    classified = len(data.classified.samples)
    kinds = f" with boxes and {classified} without," if classified else ""
    log.info(
        f"Training on {len(data.training.samples)} pictures{kinds} and validating on "
        f"{len(data.validation.samples)}: {len(data.training.names)} classes, {graph.size}, {hardware.device.type}, "
        f"{hardware.precision}."
    )


def _read_new_run(
    recipe: Recipe, folder: RunFolder, guard: OutputGuard, problems: Problems
) -> tuple[RunData, Graph, Pretrained | None]:
    """Read the labels and the pretrained model, and design the network for them."""
    entry = zoo_entry(recipe.model)
    needs_downloaded_tree = bool(entry and entry.tree and not recipe.tree)
    model = open_model(recipe.model, recipe.cfg, download=needs_downloaded_tree)
    hierarchy = hierarchy_for(recipe, model)
    data = read_run_data(recipe, hierarchy, problems)
    graph = design_network(model, recipe, data.training, hierarchy.tree if hierarchy else None)
    pretrained = find_pretrained(model, recipe.init)
    inputs = list(model.files)
    if pretrained:
        inputs += pretrained.files
    if recipe.tree:
        inputs.append(recipe.tree)
    guard(folder.files, inputs)
    return data, graph, pretrained


def _read_resumed_run(state: RunState, folder: RunFolder, problems: Problems) -> tuple[RunData, Graph, None]:
    """Read the labels again, and take the network from the checkpoint."""
    tree = parse_tree(state.tree, folder.checkpoint) if state.tree else None
    data = read_run_data(state.recipe, NamedTree(tree, state.names) if tree else None, problems)
    if data.training.names != state.names:
        raise InputError(f"{state.recipe.data} now has other classes than the checkpoint. Start a new run.")
    return data, parse_cfg(state.cfg, str(folder.checkpoint), tree), None


def _batch_maker(
    batches: Batches, hardware: Hardware, pool: ThreadPoolExecutor, scratch: Path
) -> AbstractContextManager[BatchMaker]:
    if hardware.device.type == "cpu":  # training on a CPU is faster if batches are not made at the same time
        return nullcontext(partial(batches.make, mapper=pool.map))
    spare_cores = cv2.getNumberOfCPUs() // hardware.processes - 1
    return prefetching(batches, max(1, min(spare_cores, _MOST_BATCH_WORKERS)), scratch)


def _check_batch(recipe: Recipe, hardware: Hardware) -> None:
    parts = recipe.subdivisions * hardware.processes
    if recipe.batch % parts or recipe.batch < 2 * parts:
        raise InputError(
            f"A batch of {recipe.batch} does not make {parts} equal parts of two pictures or more, "
            f"for {hardware.processes} processes and {recipe.subdivisions} subdivisions. Change --batch."
        )
