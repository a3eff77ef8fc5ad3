"""Runs the steps of a run, and the validations and checkpoints between them."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from lookonce_engines.core.concurrency.signals import on_first_signal
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.feeding.prefetch import BatchMaker
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState, Validation
from lookonce_engines.training.saving.plots import write_augmented, write_history
from lookonce_engines.training.schedule import Schedule, StepSettings, final_size
from lookonce_engines.training.snapshot import ModelSnapshot
from lookonce_engines.training.validation import validate_run

log = logging.getLogger(__name__)

# Validations and checkpoints each wait this many times their own last duration, so that they take little of the run.
_VALIDATION_PAUSE = 20
_CHECKPOINT_PAUSE = 50
_LEAST_CHECKPOINT_SECONDS = 20
_CURVE_POINTS = 200  # of the loss curve, over the whole run
_MAX_BAD_STEPS = 25  # in a row; fp16 needs a few to find its scale


class TrainingLoop:
    """Trains until the schedule ends, and keeps `state` up to date so that a checkpoint can be written at any step."""

    def __init__(
        self, state: RunState, learner: Learner, make_batch: BatchMaker, steps_per_epoch: int, keeper: BestModelKeeper
    ) -> None:
        self._state = state
        self._learner = learner
        self._make_batch = make_batch
        self._steps_per_epoch = steps_per_epoch
        self._keeper = keeper
        self._graph = learner.average.graph
        self._final_size = final_size(state.recipe, self._graph.size)
        self._clock_origin = time.monotonic() - state.seconds
        self._validation_due = 0.0  # in seconds of the run, like `_checkpoint_due`
        self._checkpoint_due = 0.0
        self._recent_losses: list[dict[str, float]] = []  # since the last point of the loss curve
        self._progress_at_last_point = 0.0
        self._bad_steps_in_a_row = 0
        self._skipped_steps = 0  # since the last validation

    def run(self, report: ProgressCallback) -> bool:
        """Train, and return whether the run has finished. Ctrl-C or SIGTERM stops it after a checkpoint."""
        state = self._state
        hardware = self._keeper.hardware
        graph = self._graph
        schedule = Schedule(state.recipe, graph.size, self._steps_per_epoch, graph.stride, state.gentle_steps)
        progress = schedule.progress(state.step, state.seconds)
        ended_here = bool(state.history) and state.history[-1].step == state.step
        if progress >= 1 and not ended_here:
            raise InputError(f"The run is past that length already, at epoch {self._epoch:.1f}.")
        signalled = threading.Event()
        with on_first_signal(signalled.set):
            if hardware.is_main_process:
                self._catch_up(is_finished=progress >= 1)
            while progress < 1:
                settings = schedule.at(state.step, progress)
                batch = self._make_batch(state.step, settings.size, settings.mosaic)
                losses = self._take_step(batch, settings)
                state.seconds, must_stop = hardware.max_over_processes(self._now(), signalled.is_set())
                progress = schedule.progress(state.step, state.seconds)
                loss_text = f", loss {sum(losses.values()):.2f}" if losses else ""
                report(f"epoch {self._epoch:.1f}{loss_text}", progress)
                self._after_step(batch, settings.size, progress, bool(must_stop))
                if must_stop and progress < 1:
                    return False
        return True

    @property
    def _epoch(self) -> float:
        return self._state.step / self._steps_per_epoch

    def _catch_up(self, is_finished: bool) -> None:
        """Save a best model that is not on the disk yet, before any step is taken.

        If the run has already finished but has no saved best model at its final input size, validate it at that size.
        """
        kept = self._state.kept
        has_unsaved_model = self._keeper.has_unsaved_model
        lacks_model = kept is None or kept.size != self._state.final_size or has_unsaved_model
        if is_finished and lacks_model:
            self._validate(self._final_size)
        elif has_unsaved_model:
            self._save()

    def _take_step(self, batch: Batch, settings: StepSettings) -> dict[str, float] | None:
        """Learn from the batch, and return the loss's terms by name, or None if the gradient was not finite."""
        state = self._state
        self._learner.hold_statistics(state.step < state.gentle_steps)
        losses = self._learner.learn(batch, settings.rate, state.step)
        if losses:
            self._recent_losses.append(losses)
            self._bad_steps_in_a_row = 0
        else:
            self._skipped_steps += 1
            self._bad_steps_in_a_row += 1
        if self._bad_steps_in_a_row > _MAX_BAD_STEPS:
            raise self._diverged()
        state.step += 1
        return losses

    def _after_step(self, batch: Batch, size: Size, progress: float, must_stop: bool) -> None:
        """Extend the loss curve, validate, and write a checkpoint, each only if it is time to.

        `batch` and `size` are those of the step just taken. `must_stop` means that a signal asked the run to stop.
        """
        state = self._state
        is_finished = progress >= 1
        is_validation_due = self._epoch.is_integer() and state.seconds >= self._validation_due
        validates = is_finished or (is_validation_due and not must_stop)
        is_point_due = progress - self._progress_at_last_point >= 1 / _CURVE_POINTS
        if self._recent_losses and (validates or is_point_due):
            state.loss_curve.append((self._epoch, _means(self._recent_losses)))
            self._recent_losses = []
            self._progress_at_last_point = progress

        saves = validates or must_stop or state.seconds >= self._checkpoint_due
        if not (saves and self._keeper.hardware.is_main_process):
            return
        if not self._learner.is_finite_on(batch):
            raise self._diverged()
        if validates:
            self._validate(self._final_size if is_finished else size)
        else:
            self._save()
        sheet = self._keeper.folder.augmented
        if not sheet.exists():  # after a checkpoint, so that --resume accepts the folder
            write_augmented(batch, state.names, self._graph.is_classifier, sheet)

    def _validate(self, size: Size) -> None:
        """Score the averaged weights at this input size, keep them if they are the best, and write a checkpoint."""
        state = self._state
        network = self._learner.average
        started = self._now()
        if not state.loss_curve:  # every step so far was skipped
            raise self._diverged()
        scores, tiles = validate_run(network, self._keeper.data, size, self._keeper.pool)
        losses = self._losses_since_last_validation()
        entry = Validation(
            step=state.step, epoch=self._epoch, minutes=started / 60, size=str(size), losses=losses, scores=scores
        )
        state.history.append(entry)
        if state.is_improved_by(entry):
            model = ModelSnapshot(replace(network.graph, size=size), network.weights(), state.names)
            self._keeper.keep(state, entry, model, tiles)
        loss = sum(losses.values())
        log.info(f"Epoch {round(entry.epoch, 1):g} at {entry.minutes:.1f} min: loss {loss:.3f}, {entry.describe()}")
        if self._skipped_steps:
            log.info(f"{self._skipped_steps} steps were skipped, as their gradients were not finite.")
            self._skipped_steps = 0
        self._save()
        write_history(state, self._keeper.folder)
        self._validation_due = self._now() + _VALIDATION_PAUSE * (self._now() - started)

    def _losses_since_last_validation(self) -> dict[str, float]:
        """Return the mean of each loss term since the last validation, or its latest value if no step followed."""
        state = self._state
        since = state.history[-1].epoch if state.history else 0
        recent = [parts for epoch, parts in state.loss_curve if epoch > since]
        _, latest = state.loss_curve[-1]
        return _means(recent or [latest])

    def _save(self) -> None:
        started = self._now()
        self._keeper.save(self._state, self._learner.state())
        self._checkpoint_due = self._now() + max(_LEAST_CHECKPOINT_SECONDS, _CHECKPOINT_PAUSE * (self._now() - started))

    def _now(self) -> float:
        """Return the seconds that the run has trained for, including those before it was resumed."""
        return time.monotonic() - self._clock_origin

    def _diverged(self) -> RunError:
        return RunError(
            f"Training diverged by step {self._state.step}. The files in {self._keeper.folder.path} are from before "
            "that. Try a lower --learning-rate."
        )


def _means(losses: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(parts[name] for parts in losses) for name in losses[0]}
