"""Packs a model into one file, which the coordinator sends to the nodes so that they need none of the model's own."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from lookonce.runtime.models import preferences_in
from lookonce.settings.schema import RunSettings
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


class PackedModel(NamedTuple):
    """Holds a whole model, with its class names and its input size, as the content of one file."""

    name: str  # a hash of the content, and the file's suffix
    content: bytes
    info: ModelInfo


def pack(model: Model, settings: RunSettings) -> PackedModel:
    """Return the model as an ONNX file for the settings' precision, or as it is if it is an engine file."""
    if model.engine_file:
        content = model.path.read_bytes()
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            write_onnx(model, path, preferences_in(settings))
            content = path.read_bytes()
    suffix = ".engine" if model.engine_file else ".onnx"
    return PackedModel(hashlib.sha256(content).hexdigest()[:32] + suffix, content, model.info)
