"""Plots as files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import write_atomically


def check_figure_name(path: Path) -> Path:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        raise InputError(f"{path} must end in .png, .jpg, .svg or .pdf.")
    return path


@contextmanager
def saved_figure(path: Path, **settings: Any) -> Iterator[Figure]:
    """A figure to draw on. It replaces the file in one step, so a viewer can keep that open."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():  # a $ in a name is a dollar sign
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, file = Figure(**settings), io.BytesIO()
        yield figure
        figure.savefig(file, format=path.suffix[1:].lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, file.getvalue())
