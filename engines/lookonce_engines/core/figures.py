"""Saves matplotlib figures as files."""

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
    """Return the path, or raise `InputError` if its suffix names no format that a figure can be saved in."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        raise InputError(f"{path} must end in .png, .jpg, .svg or .pdf.")
    return path


@contextmanager
def saved_figure(path: Path, **settings: Any) -> Iterator[Figure]:
    """Yield a new figure to draw on, and save it at `path` afterwards.

    The file is replaced in one step, so that a viewer can keep it open. `settings` are those of `Figure`.
    """
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():  # a $ in a name is a dollar sign
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(**settings)
        yield figure
        file = io.BytesIO()
        figure.savefig(file, format=path.suffix[1:].lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, file.getvalue())
