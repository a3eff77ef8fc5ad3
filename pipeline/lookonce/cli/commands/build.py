"""Implements `lookonce build`."""

from pathlib import Path
from typing import Annotated

import typer

from lookonce.cli.console import messages
from lookonce.cli.flags import OverwriteFlag, with_settings
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import ModelSettings
from lookonce_engines.core.errors import InputError


@with_settings(ModelSettings)
def build(
    settings: ModelSettings,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx|FILE.engine", help="The file to write.")],
    overwrite: OverwriteFlag = False,
) -> None:
    """Write the model as an ONNX file or a TensorRT engine, as the suffix of `out` says."""
    from lookonce.runtime.models import model_for, preferences_in
    from lookonce_engines.backends.portable import write_onnx
    from lookonce_engines.backends.tensorrt.portable import write_engine

    write = {".onnx": write_onnx, ".engine": write_engine}.get(out.suffix.lower())
    if write is None:
        raise InputError(f"--out must end in .onnx or .engine; it is {out}.")
    if write is write_engine and settings.backend not in ("auto", "tensorrt"):
        raise InputError(f"An .engine file is TensorRT's. For {settings.backend}, give an .onnx file as --out.")
    model = model_for(settings)
    check_outputs([out], model.files, overwrite)
    info = write(model, out, preferences_in(settings))
    messages.print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB, {info.size}, precision {info.precision})")
