"""Decides whether a run goes on from the checkpoint in its folder, and with which settings."""

import logging
from pathlib import Path
from typing import Any

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import resolve_setting_path
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.checkpoint import RunState, read_state
from lookonce_engines.training.saving.run_folder import RunFolder

log = logging.getLogger(__name__)

# The other settings shaped the network or the optimiser, which a checkpoint holds as they are.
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


def state_to_resume(given: Recipe, folder: RunFolder) -> RunState | None:
    """Return the state in the folder's checkpoint, with the user's `given` settings applied, or None for --overwrite.

    Raise InputError if neither --resume nor --overwrite is given, or a setting differs that a resumed run cannot
    change.
    """
    if not given.resume:
        if given.overwrite:
            return None
        raise InputError(f"{folder.path} holds an earlier run. Give --resume, --overwrite or another folder.")
    state = read_state(folder.checkpoint)
    values = _given_values(with_absolute_paths(given))
    changes = {key: value for key, value in values.items() if value != getattr(state.recipe, key)}
    if fixed := sorted(changes.keys() - _CHANGEABLE_ON_RESUME):
        raise InputError(
            f"The run in {folder.path} has {fixed[0]}={getattr(state.recipe, fixed[0])}, which --resume cannot change. "
            "Leave it out, or start a new run."
        )
    state.recipe = state.recipe.model_copy(update=changes)
    log.info(f"Resuming from step {state.step}.")
    return state


def with_absolute_paths(recipe: Recipe) -> Recipe:
    """Return the training settings with absolute paths, so that the run can be resumed from any working folder."""
    values = _given_values(recipe)
    for key, value in values.items():
        if not isinstance(value, Path):
            continue
        path = resolve_setting_path(key, value, Path.cwd())
        if path.is_absolute():  # a zoo name or a split's name stays as it is
            values[key] = path.parent.resolve() / path.name  # a link's .cfg and .names lie beside the link
    return Recipe(**values)


def _given_values(recipe: Recipe) -> dict[str, Any]:
    """Return the settings that the user gave, without the defaults."""
    return {key: getattr(recipe, key) for key in recipe.model_fields_set}
