"""Finishes a run: writes the best model as one ONNX file, and words the closing message."""

from dataclasses import replace

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.openvino.calibration import ranges_for
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_training_split
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import Ranges
from lookonce_engines.models.darknet.layers import Convolutional
from lookonce_engines.models.model import Model, open_model
from lookonce_engines.training.classes import list_classes
from lookonce_engines.training.saving.checkpoint import RunState
from lookonce_engines.training.saving.run_folder import RunFolder

_CALIBRATION_PICTURES = 64


def write_best_onnx(state: RunState, folder: RunFolder) -> None:
    """Convert best.weights to best.onnx.

    A network with depthwise convolutions also gets an int8 calibration from its training pictures, because generated
    pictures cannot calibrate it.
    """
    model = open_model(folder.weights)
    assert model.graph
    with folder.explaining_full_disk():
        if any(isinstance(layer, Convolutional) and layer.groups > 1 for layer in model.graph.layers):
            model = replace(model, info=replace(model.info, calibration=_calibration(model, state)))
        write_onnx(model, folder.onnx, Preferences())


def closing_message(state: RunState) -> str:
    """Return the last message of a training run, which compares best.weights with the weights that it started from."""
    best = state.best
    if best.step:
        before = f" (before training: {state.start.describe()})" if state.start else ""
        return f"Best on the validation pictures, at epoch {round(best.epoch, 1):g}: {best.describe()}{before}"
    unlearned = f" It does not know {list_classes(state.new_classes)}." if state.new_classes else ""
    return (
        f"Training did not improve on the starting weights, so they are kept: {best.describe()} on the validation "
        f"pictures, against {state.history[-1].describe()} after training.{unlearned} "
        "Try more pictures, more --epochs or a lower --learning-rate."
    )


def _calibration(model: Model, state: RunState) -> Ranges:
    assert state.recipe.data
    training = read_training_split(state.recipe.data, state.recipe.split, Problems())
    spread = training.spread_samples(_CALIBRATION_PICTURES)
    return ranges_for(onnx_file.load(onnx_path(model)), model.info, [sample.picture for sample in spread])
