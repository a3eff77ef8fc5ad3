from pathlib import Path
from typing import Annotated

import typer

from lookonce.cli.console import messages
from lookonce.cli.flags import OverwriteFlag, with_settings
from lookonce.config import ModelSettings
from lookonce.overwriting import check_outputs
from lookonce_engines.errors import InputError


@with_settings(ModelSettings)
def build(
    settings: ModelSettings,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    overwrite: OverwriteFlag = False,
) -> None:
    """Write a model as one ONNX file that runs without PyTorch."""
    from lookonce.detector import model_for
    from lookonce_engines.engines import choose_backend
    from lookonce_engines.portable import write_onnx

    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out must end in .onnx; it is {out}.")
    model = model_for(settings)
    check_outputs([out], model.files, overwrite)
    info = write_onnx(model, out, choose_backend(settings.backend), settings.precision, settings.calibrate)
    messages.print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB, {info.size}, precision {info.precision})")
