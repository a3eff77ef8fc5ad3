"""Makes the files that `lookonce build` writes."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.core.files import write_atomically
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import ModelInfo, Ranges


def portable_onnx(source: Path, info: ModelInfo, ranges: Ranges | None) -> bytes:
    """Return the ONNX file at `source` with `info` in its metadata.

    `ranges` is an int8 calibration. If `info.precision` is int8, the network is quantised with it. Otherwise it is only
    stored, for the machines that choose int8 later.
    """
    model = onnx_file.load(source)
    if ranges and info.precision == "int8":
        model = quantise(model, ranges)
        info = replace(info, calibration=None)
    elif ranges:
        info = replace(info, calibration=ranges)
    return bytes(onnx_file.with_info(model, info).SerializeToString())


def write_model_file(path: Path, content: bytes) -> None:
    """Write the whole file or none of it, and make its folder if that is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
