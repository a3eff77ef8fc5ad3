"""Writes a model for one camera, which differs from the run's in all that a model can."""

from dataclasses import replace

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import open_model


def write_own_model(spotter, folder):
    """Write the spotter as an ONNX file with the classes rust and moss, an input of 64 and a threshold of 0.6."""
    model = open_model(spotter["model"]).with_input(Size(64, 64), None)
    path = folder / "own.onnx"
    write_onnx(replace(model, info=replace(model.info, names=("rust", "moss"), conf=0.6)), path, Preferences())
    return path
