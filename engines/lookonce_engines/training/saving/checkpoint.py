"""Reads and writes checkpoints: one safetensors file, with the run's state as JSON. Nothing is unpickled."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from lookonce_engines.core.errors import InputError
from lookonce_engines.training.recipe import Recipe

FORMAT = 1
_TOLERATED_FALL = 0.01  # how far one score may fall below the starting model's, if the others gain more


class Validation(BaseModel):
    """Records the scores of the model on the validation pictures at one step."""

    step: int
    epoch: float
    minutes: float
    size: str
    losses: dict[str, float]  # means since the last validation
    scores: dict[str, float]

    @property
    def total_score(self) -> float:
        """Return the sum of the scores, by which models are ranked."""
        return sum(self.scores.values())

    def is_as_good_as(self, start: "Validation") -> bool:
        """Say whether these scores are at least as good as `start`, those of the model that training began with.

        Both must be for the same input size, the sum must not be lower, and no score may fall by over
        `_TOLERATED_FALL`.
        """
        falls = (start.scores[name] - self.scores.get(name, 0) for name in start.scores)
        return self.size == start.size and self.total_score >= start.total_score and max(falls) <= _TOLERATED_FALL

    def describe(self) -> str:
        """Return the scores as percentages for a message, as in "AP50 85.5, AP 54.2" or "top-1 71.5"."""
        labels = {name: name.upper().replace("TOP", "top-") for name in self.scores}
        return ", ".join(f"{labels[name]} {100 * value:.1f}" for name, value in self.scores.items())


class RunState(BaseModel):
    """Holds all that a training run needs to resume, except tensors.

    The field names are part of the checkpoint format.
    """

    format: int = FORMAT
    recipe: Recipe
    cfg: str
    names: tuple[str, ...]
    tree: str | None = None  # as in a tree file
    rate_factors: list[float]  # as in `InitialWeights`
    step: int = 0
    seconds: float = 0
    loss_curve: list[tuple[float, dict[str, float]]] = []  # the epoch, and the loss's terms by name
    history: list[Validation] = []
    start: Validation | None = None  # the scores of the starting weights, if they know any of the classes
    kept: Validation | None = None  # the scores of best.weights
    new_classes: tuple[str, ...] = ()  # the classes that the starting weights do not know
    final_size: str | None = None
    gentle_steps: int = 0  # the first ones, in which the rate is still rising and batch norm keeps its statistics

    @property
    def best(self) -> Validation:
        """Return the validation scores of best.weights. A best model must have been chosen already."""
        assert self.kept
        return self.kept

    def is_improved_by(self, entry: Validation) -> bool:
        """Say whether the model with these validation scores should replace best.weights.

        It must be as good as the starting model. Scores at different input sizes are not compared: the newer model
        wins, unless best.weights already has the run's final size.
        """
        if self.start and not entry.is_as_good_as(self.start):
            return False
        if self.kept is None:
            return True
        if entry.size != self.kept.size:
            return self.kept.size != self.final_size
        return entry.total_score >= self.kept.total_score


def checkpoint_bytes(state: RunState, tensors: dict[str, Tensor]) -> bytes:
    """Return the content of a checkpoint file."""
    return save(tensors, {"lookonce": state.model_dump_json()})


def read_state(path: Path) -> RunState:
    """Read the state from a checkpoint of this or an earlier version, without its tensors."""
    try:
        with safe_open(path, "pt") as file:
            fields: dict[str, Any] = json.loads((file.metadata() or {})["lookonce"])
        if fields["format"] <= FORMAT:
            return _with_best_known(RunState.model_validate(fields))
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged or no checkpoint. Start a new run with --init best.weights.") from None
    raise InputError(f"{path} was written by a newer lookonce. Upgrade to resume it.")


def _with_best_known(state: RunState) -> RunState:
    """Fill in `state.kept`, the scores of best.weights, for a checkpoint of version 0.1, which did not store them.

    They are those of the best validation at the latest input size, and of the later one in a tie.
    """
    if state.history and "kept" not in state.model_fields_set:
        rivals = (entry for entry in reversed(state.history) if entry.size == state.history[-1].size)
        state.kept = max(rivals, key=lambda entry: entry.total_score)
    return state


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a checkpoint's tensors: the weights, the moving average of the weights, and the optimiser's state."""
    return load_file(path)
