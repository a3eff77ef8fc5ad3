"""Checks that a run overwrites no file unless the user asks, and never an input."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from lookonce_engines.core.errors import InputError


def check_outputs(
    outputs: Iterable[Path],
    inputs: Iterable[Path],
    overwrite: bool,
    replaceable: Collection[Path] = (),
    must_be_writable: bool = True,
) -> None:
    """Raise `InputError` unless each output can be written without harm. Those that are `replaceable` may exist."""
    protected = {_identity(path) for path in inputs if path.exists()}
    planned: set[Path] = set()
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name.")
        if path.is_file():
            if _identity(path) in protected:
                raise InputError(f"{path} is an input of this run, so it is not overwritten. Choose another name.")
            if path.stat().st_size and not overwrite and path not in replaceable:
                raise InputError(f"{path} exists. Choose another name, or give --overwrite.")
        elif path.exists():
            continue  # a pipe or a device
        if (real := path.resolve()) in planned:
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
        planned.add(real)
        nearest = real if real.exists() else next(parent for parent in real.parents if parent.exists())
        if (must_be_writable and not os.access(nearest, os.W_OK)) or (nearest != real and not nearest.is_dir()):
            raise InputError(f"{path} cannot be written: {nearest} is not a writable folder or file.")


def _identity(path: Path) -> tuple[int, int]:
    """Return a file's device and inode, which are the same through every link to it."""
    status = path.stat()
    return status.st_dev, status.st_ino
