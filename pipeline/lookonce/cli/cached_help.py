"""Keeps each command's `--help` in the cache, since making its flags takes pydantic, NumPy and all the settings."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator

import typer

import lookonce
import lookonce_engines
from lookonce_engines import cache


def cached_help(command: str, write_help: Callable[[], str]) -> str:
    """Return a command's help. `write_help` is called only once for this code and this width of the terminal."""
    folders = [*lookonce.__path__, *lookonce_engines.__path__]
    stamps = sorted(stamp for folder in folders for stamp in _module_stamps(folder))
    ingredients = (command, shutil.get_terminal_size().columns, typer.__version__, stamps)
    return cache.remembered(f"{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]}.help", write_help)


def _module_stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    """Yield the path, size and time of each module in a folder and its sub-folders."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                status = entry.stat()
                yield entry.path, status.st_size, status.st_mtime_ns
            elif entry.is_dir() and entry.name != "__pycache__":
                yield from _module_stamps(entry.path)
