"""Implements `lookonce train`."""

import importlib.util
import logging
import os
from functools import partial

from lookonce.cli.console import messages, phase_bar
from lookonce.cli.flags import with_settings
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import TrainSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import INSTALL_TORCH


@with_settings(TrainSettings)
def train(settings: TrainSettings) -> None:
    """Train a model, and write the best one as ONNX too."""
    if importlib.util.find_spec("torch") is None:
        raise InputError(f"Training needs PyTorch. {INSTALL_TORCH}.")
    from lookonce_engines.training.run import train
    from lookonce_engines.training.saving.finishing import closing_message, write_best_onnx
    from lookonce_engines.training.saving.run_folder import RunFolder

    quiet = os.environ.get("RANK", "0") != "0"  # under torchrun, only the first process prints
    if quiet:
        logging.getLogger("lookonce_engines").setLevel(logging.ERROR)
    with phase_bar(hidden=quiet) as report:
        state = train(settings, partial(check_outputs, overwrite=settings.overwrite), report)
    if state is None:
        return
    folder = RunFolder(settings.out)
    messages.print(closing_message(state))
    write_best_onnx(state, folder)
    messages.print(f"Wrote {folder.weights} with its .cfg and .names, {folder.onnx.name} and plots")
