"""Defines the `sources` setting, tells files from cameras, and resolves a config's relative names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from lookonce.settings.addresses import DEMO, names_a_camera
from lookonce.settings.camera import CameraSettings
from lookonce_engines.core.settings.setting_types import expanded_path
from lookonce_engines.core.settings.variables import VARIABLE


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | Path | Mapping) else value


def _parse_source(value: Any) -> str | CameraSettings:
    if isinstance(value, Mapping | CameraSettings):
        return CameraSettings.model_validate(value)
    if not isinstance(value, str | int | Path) or value == "":
        raise ValueError("should be a file's name, a camera's address, or a camera's settings")
    name = _with_variables(value) if isinstance(value, str) else str(value)
    return CameraSettings.model_validate({"url": name}) if names_a_camera(name) else name


def _with_variables(source: str) -> str:
    """Fill in the variables of a file's name. A camera's address keeps its own, which it escapes and never shows."""
    if "$" not in source or os.path.exists(source):  # noqa: PTH110  # Path.exists raises for a long name
        return source
    if not names_a_camera(source):
        return expanded_path(source)
    if VARIABLE.fullmatch(source) and not names_a_camera(expanded_path(source)):
        return expanded_path(source)
    return source


def source_in(folder: Path, source: str | CameraSettings) -> str | CameraSettings:
    """Return the source with any relative path starting from this folder, which is that of its config file."""
    if isinstance(source, str):
        stays = source.startswith("~") or (source == DEMO and not (folder / source).exists())
        return source if stays else str(folder / source)
    written = source.url.get_secret_value()
    if written.isdecimal() and source.model_fields_set == {"url"} and (folder / written).exists():
        return str((folder / written).absolute())  # a folder such as 2024, and not a webcam's number
    return source.starting_from(folder)


Sources = Annotated[
    tuple[Annotated[str | CameraSettings, PlainValidator(_parse_source)], ...], BeforeValidator(_as_list)
]
