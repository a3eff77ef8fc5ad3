"""All that a run needs to go on, in one safetensors file: tensors, and JSON for the rest. Nothing is unpickled."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from lookonce_engines.errors import InputError
from lookonce_engines.files import write_atomically
from lookonce_engines.training.recipe import Recipe

FORMAT = 1


class Validation(BaseModel):
    step: int
    epoch: float
    minutes: float
    size: str
    losses: dict[str, float]  # means since the last validation
    scores: dict[str, float]

    @property
    def merit(self) -> float:
        return sum(self.scores.values())


class RunState(BaseModel):
    format: int = FORMAT
    recipe: Recipe
    cfg: str
    names: tuple[str, ...]
    tree: str | None = None  # as in a tree file
    rate_factors: list[float]
    step: int = 0
    seconds: float = 0
    loss_curve: list[tuple[float, dict[str, float]]] = []  # by epoch
    history: list[Validation] = []

    @property
    def best(self) -> Validation:
        """Of those at the latest size; of equals, the later."""
        return max(
            (entry for entry in reversed(self.history) if entry.size == self.history[-1].size), key=lambda e: e.merit
        )


def write_checkpoint(path: Path, state: RunState, tensors: dict[str, Tensor]) -> None:
    write_atomically(path, save(tensors, {"lookonce": state.model_dump_json()}), sync=True)


def read_state(path: Path) -> RunState:
    try:
        with safe_open(path, "pt") as file:
            fields: dict[str, Any] = json.loads((file.metadata() or {})["lookonce"])
        if fields["format"] <= FORMAT:
            return RunState.model_validate(fields)
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged or no checkpoint. Start a new run with --init best.weights.") from None
    raise InputError(f"{path} was written by a newer lookonce. Upgrade to resume it.")


def read_tensors(path: Path) -> dict[str, Tensor]:
    return load_file(path)
