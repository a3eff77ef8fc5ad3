"""Reads and writes a .engine file, which is a zip archive of a TensorRT engine and all else that running it needs."""

import contextlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import MEGABYTE, require_file
from lookonce_engines.models.contract import ModelInfo

FORMAT = 1
MAX_CANDIDATES = 3840  # the most that TensorRT's TopK takes

# The parts of the archive.
PLAN = "network.plan"
REFERENCE = "reference.npz"
_ABOUT = "about.json"
_MODEL = "model.json"

_MAX_PART_MB = 4000
_CAPACITY_WITHOUT_TREE = 1024


@dataclass(frozen=True)
class EngineFile:
    """Describes a .engine file. Its large parts are read only when they are needed."""

    path: Path
    info: ModelInfo
    built_for: str  # the runtime and the GPU, in words
    capacity: int

    def part(self, name: str) -> bytes:
        """Return the content of `PLAN` or `REFERENCE`."""
        return _read_part(self.path, name)


def capacity_for(info: ModelInfo) -> int:
    """Return how many candidates an engine file returns for a picture.

    That is more than other engines start with, since a file cannot be rebuilt for a crowd.
    """
    return MAX_CANDIDATES if info.tree else _CAPACITY_WITHOUT_TREE


def engine_file_bytes(info: ModelInfo, built_for: str, plan: bytes, reference: bytes) -> bytes:
    """Return the content of a .engine file. `plan` is the engine as TensorRT serialised it."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_ABOUT, json.dumps({"format": FORMAT, "built_for": built_for, "capacity": capacity_for(info)}))
        archive.writestr(_MODEL, info.to_json())
        archive.writestr(PLAN, plan)
        archive.writestr(REFERENCE, reference)
    return file.getvalue()


def read_engine_file(path: Path) -> EngineFile:
    """Read a file's description. Raise `InputError` if it is damaged, or comes from another tool or format."""
    require_file(path)
    text = _read_part(path, _ABOUT)
    with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError, TypeError, KeyError):
        about = json.loads(text)
        if about["format"] != FORMAT:
            raise InputError(f"{path} has format {about['format']}; this lookonce reads {FORMAT}. Upgrade lookonce.")
        info = ModelInfo.from_json(_read_part(path, _MODEL).decode(), path)
        return EngineFile(path, info, about["built_for"], about["capacity"])
    raise _unreadable(path)


def _read_part(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(name).file_size > _MAX_PART_MB * MEGABYTE:
                raise InputError(f"{name} in {path} is larger than {_MAX_PART_MB} MB, the limit.")
            return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        raise _unreadable(path) from None


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or was not written by `lookonce build`. Build it again from its model.")
