"""The steps of a run, and the validations and checkpoints between them."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.signals import on_first_signal
from lookonce_engines.training.feeding.prefetch import BatchMaker
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.saving.best_model import BestModelKeeper
from lookonce_engines.training.saving.checkpoint import RunState, Validation
from lookonce_engines.training.schedule import Schedule, final_size
from lookonce_engines.training.starting.baseline import ModelSnapshot
from lookonce_engines.training.validation import validate_sets

log = logging.getLogger(__name__)

Report = Callable[[str, float], object]  # what is under way, and its progress from 0 to 1

# Each chore waits for this many times its own last duration, so that neither takes much of the run.
_VALIDATION_PAUSE, _CHECKPOINT_PAUSE = 20, 50
_LEAST_CHECKPOINT_SECONDS = 20
_CURVE_POINTS = 200
_MAX_BAD_STEPS = 25  # in a row; fp16 needs a few to find its scale


@dataclass
class TrainingLoop:
    state: RunState
    learner: Learner
    make_batch: BatchMaker
    steps_per_epoch: int
    keeper: BestModelKeeper
    _validation_due: float = 0  # in the run's seconds
    _checkpoint_due: float = 0
    _recent: list[dict[str, float]] = field(default_factory=list)
    _clock_origin: float = 0
    _skipped_steps: int = 0  # since the last validation

    def run(self, report: Report) -> bool:
        """False if a signal stopped it, after a checkpoint."""
        state, steps_per_epoch = self.state, self.steps_per_epoch
        folder, hardware = self.keeper.folder, self.keeper.hardware
        graph = self.learner.average.graph
        schedule = Schedule(state.recipe, graph.size, steps_per_epoch, graph.stride, state.gentle_steps)
        last_size = final_size(state.recipe, graph.size)
        self._clock_origin = time.monotonic() - state.seconds
        progress, bad_steps, plotted = schedule.progress(state.step, state.seconds), 0, 0.0
        if progress >= 1 and not (state.history and state.history[-1].step == state.step):
            raise InputError(f"The run is past that length already, at epoch {state.step / steps_per_epoch:.1f}.")
        signalled = threading.Event()
        with on_first_signal(signalled.set):
            if hardware.leads:
                self._catch_up(last_size, is_finished=progress >= 1)
            while progress < 1:
                moment = schedule.at(state.step, progress)
                batch = self.make_batch(state.step, moment.size, moment.mosaic)
                self.learner.hold_statistics(state.step < state.gentle_steps)
                losses = self.learner.learn(batch, moment.rate, state.step)
                bad_steps = 0 if losses else bad_steps + 1
                if bad_steps > _MAX_BAD_STEPS:
                    raise self._diverged()
                if losses:
                    self._recent.append(losses)
                else:
                    self._skipped_steps += 1
                state.step += 1
                state.seconds, stop = hardware.highest(self._now(), signalled.is_set())
                progress, epoch = schedule.progress(state.step, state.seconds), state.step / steps_per_epoch
                report(f"epoch {epoch:.1f}" + (f", loss {sum(losses.values()):.2f}" if losses else ""), progress)

                validates = progress >= 1 or (epoch.is_integer() and state.seconds >= self._validation_due and not stop)
                if self._recent and (validates or progress - plotted >= 1 / _CURVE_POINTS):
                    state.loss_curve.append((epoch, _means(self._recent)))
                    self._recent, plotted = [], progress
                if hardware.leads and (validates or stop or state.seconds >= self._checkpoint_due):
                    if not self.learner.is_sound(batch):
                        raise self._diverged()
                    if validates:
                        self._validate(last_size if progress >= 1 else moment.size, epoch)
                    else:
                        self._save()
                    if not folder.augmented.exists():  # after a checkpoint, so that --resume accepts the folder
                        folder.write_augmented(batch, state.names, graph.is_classifier)
                if stop and progress < 1:
                    return False
        return True

    def _catch_up(self, last_size: Size, is_finished: bool) -> None:
        """Before any step, put the start on the disk if it is the best, or give a finished run its missing model."""
        state = self.state
        lacks_model = state.kept is None or state.kept.size != state.final_size or self.keeper.has_unsaved_model
        if is_finished and lacks_model:
            self._validate(last_size, state.step / self.steps_per_epoch)
        elif self.keeper.has_unsaved_model:
            self._save()

    def _validate(self, size: Size, epoch: float) -> None:
        """Score the averaged weights, keep them if they are the best, and write a checkpoint."""
        state, network, started = self.state, self.learner.average, self._now()
        if not state.loss_curve:  # every step so far was skipped
            raise self._diverged()
        scores, tiles = validate_sets(network, self.keeper.sets, size, self.keeper.pool)
        since = state.history[-1].epoch if state.history else 0
        losses = _means([parts for at, parts in state.loss_curve if at > since] or [state.loss_curve[-1][1]])
        entry = Validation(
            step=state.step, epoch=epoch, minutes=started / 60, size=str(size), losses=losses, scores=scores
        )
        state.history.append(entry)
        if state.is_improved_by(entry):
            model = ModelSnapshot(replace(network.graph, size=size), network.weights(), state.names)
            self.keeper.keep(state, entry, model, tiles)
        loss = sum(losses.values())
        log.info(f"Epoch {round(epoch, 1):g} at {entry.minutes:.1f} min: loss {loss:.3f}, {entry.describe()}")
        if self._skipped_steps:
            log.info(f"{self._skipped_steps} steps were skipped, as their gradients were not finite.")
            self._skipped_steps = 0
        self._save()
        self.keeper.folder.write_history(state)
        self._validation_due = self._now() + _VALIDATION_PAUSE * (self._now() - started)

    def _save(self) -> None:
        started = self._now()
        self.keeper.save(self.state, self.learner.state())
        self._checkpoint_due = self._now() + max(_LEAST_CHECKPOINT_SECONDS, _CHECKPOINT_PAUSE * (self._now() - started))

    def _now(self) -> float:
        return time.monotonic() - self._clock_origin

    def _diverged(self) -> RunError:
        return RunError(
            f"Training diverged by step {self.state.step}. The files in {self.keeper.folder.path} are from before "
            "that. Try a lower --learning-rate."
        )


def _means(losses: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(parts[name] for parts in losses) for name in losses[0]}
