"""Pieces of the settings' schemas. A setting's title and description are the command line's help."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

from lookonce_engines.geometry import Size


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def setting(default: Any, placeholder: str, description: str, **limits: Any) -> Any:
    return Field(default, title=placeholder, description=description, **limits)


def flag_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parse_size(value: Any) -> Size:
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if not (match := re.fullmatch(r"\s*([0-9]{1,6})\s*(?:[xX×]\s*([0-9]{1,6})\s*)?", text)):  # noqa: RUF001
        raise ValueError("should be one side, as in 416, or width and height, as in 416x256")
    return Size(int(match[1]), int(match[2] or match[1]))


def _texts(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str | int | Path) else value
    if not (hasattr(items, "__iter__") and not isinstance(items, Mapping)):
        raise ValueError("should be a name or a list of names")
    items = list(items)
    if not all(isinstance(item, str | Path) or hasattr(item, "__index__") for item in items) or "" in items:
        raise ValueError("should be a name or a list of names")
    return tuple(map(str, items))


def _class_names(value: Any) -> tuple[str, ...]:
    names = _texts([part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value)
    if not names:
        raise ValueError("should name at least one class")
    return names


def _device(value: Any) -> str:
    name = str(value).strip().lower()
    if number := re.fullmatch(r"(?:cuda:)?([0-9]{1,3})", name):
        return f"cuda:{int(number[1])}"
    if name not in ("auto", "cpu", "cuda", "mps"):
        raise ValueError("should be auto, cpu, mps, cuda, or a GPU's number as in cuda:1")
    return name


def _not_a_url(value: Any) -> Any:
    if isinstance(value, str) and re.match(r"\w{2,}://", value):
        raise ValueError("should be a file or folder, not a URL")
    return value


def located(key: str, value: Path, folder: Path) -> Path:
    """A setting's path as seen from `folder`. The name of a zoo model or of a split stays a name."""
    path = folder / value
    if key == "val":
        is_name = str(value) in ("train", "trainval", "val", "valid", "test") or not (value.suffix or path.exists())
    else:
        is_name = value == Path("-") or (key in ("model", "init", "tree") and not (value.suffix or path.is_file()))
    return value if is_name else path


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
UserPath = Annotated[Path, BeforeValidator(_not_a_url), AfterValidator(Path.expanduser)]
ClassNames = Annotated[tuple[str, ...], PlainValidator(_class_names)]
Device = Annotated[str, PlainValidator(_device)]
SizeSetting = Annotated[Size, PlainValidator(parse_size), PlainSerializer(str, when_used="json")]
