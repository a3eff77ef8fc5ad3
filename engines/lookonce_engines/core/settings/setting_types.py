"""Defines the base class and value types that the settings of running and of training share."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
)

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.settings.variables import expand_variables

_OFF_WORDS = ("false", "no", "off", "none")
_ON_WORDS = ("true", "yes", "on")
_SPLIT_NAMES = ("train", "trainval", "val", "valid", "test")
# In these settings such a word can be a name, as of a class "no" or a zone "off".
_FREE_TEXT = ("name", "user", "password", "classes", "sources", "split", "val")
_OFF_IS_NONE = ("init", "tree")  # left out, these are the model's own; `none` switches them off


class Schema(BaseModel):
    """Is the base of every group of settings. It is frozen, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _read_on_and_off(cls, value: Any, info: ValidationInfo) -> Any:
        """Read `false`, `no`, `off` or `none` as switching an optional setting off, and never as a file's name.

        Refuse `true`, `yes` or `on` for a setting that needs a value. Booleans and settings of free text keep such
        words.
        """
        name = info.field_name or ""
        field = cls.model_fields[name]
        if field.annotation in (bool, bool | None) or not isinstance(value, str | bool):
            return value
        word = str(value).strip().lower()
        if name in _FREE_TEXT:
            return None if name == "classes" and word == "false" else value
        if word in _ON_WORDS:
            placeholder = f" ({field.title})" if field.title else ""
            raise ValueError(f"is not a switch, and needs a value{placeholder}")
        if word not in _OFF_WORDS:
            return value
        if name in _OFF_IS_NONE:
            return "none"
        if type(None) in get_args(field.annotation):
            return None
        if get_origin(field.annotation) is tuple:
            return ()
        if value is False or field.annotation is Path:
            raise ValueError("cannot be switched off")
        return value


def setting(default: Any, placeholder: str, description: str, **limits: Any) -> Any:
    """Declare a setting as a pydantic field, with `limits` such as `ge=0`.

    The command line's help shows the `description`, and the `placeholder` in place of the flag's value.
    """
    return Field(default, title=placeholder, description=description, **limits)


def flag_for(name: str) -> str:
    """Return the command-line flag of a setting, such as `--record-mode` for `record_mode`."""
    return f"--{name.replace('_', '-')}"


def parse_size(value: Any) -> Size:
    """Return the size that `416`, `"416x256"` or `(416, 256)` stands for."""
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:[xX×]\s*([0-9]{1,6})\s*)?", text)  # noqa: RUF001
    if not match:
        raise ValueError("should be one side, as in 416, or width and height, as in 416x256")
    return Size(int(match[1]), int(match[2] or match[1]))


def _texts(value: Any) -> tuple[str, ...]:
    """Return one name or number, or a list of them, as a tuple of strings."""
    items = [value] if isinstance(value, str | int | Path) else value
    if isinstance(items, Mapping) or not hasattr(items, "__iter__"):
        raise ValueError("should be a name or a list of names")
    items = list(items)
    if not all(isinstance(item, str | Path) or hasattr(item, "__index__") for item in items) or "" in items:
        raise ValueError("should be a name or a list of names")
    return tuple(map(str, items))


def _class_names(value: Any) -> tuple[str, ...]:
    if "://" in str(value):
        raise ValueError("should be names of classes, but has an address among them. Check the indentation")
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    names = _texts(value)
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


def expanded_path(text: str) -> str:
    """Return the path with each ${VARIABLE} filled in from the environment.

    Refuse a path that begins with a set $VARIABLE without braces, which would be taken for a folder's literal name.
    """
    bare = re.match(r"\$(\w+)(?=[/\\]|$)", text)
    if bare and bare[1] in os.environ:
        raise ValueError(f"needs braces around its variable, as in ${{{bare[1]}}}")
    return expand_variables(text)


def user_path(value: Any) -> Any:
    """Return text as a path, with ~ and variables filled in. Leave other types for the schema to refuse."""
    if isinstance(value, str):
        value = expanded_path(value)
        if not value.strip():
            raise ValueError("is empty. Give a path, or leave it out")
    if not isinstance(value, str | Path):
        return value
    if re.match(r"\s*\w{2,}:/", str(value)):
        raise ValueError("should be a file or folder, not a URL")
    try:
        return Path(value).expanduser()
    except RuntimeError:
        raise ValueError("begins with ~ and the name of no user. Write ~/ for your home folder") from None


def resolve_setting_path(key: str, value: Path, folder: Path) -> Path:
    """Return the path `value` of the setting `key`, with a relative path taken to start at `folder`.

    A value that is not a path stays as it is: `-` for a standard stream, a zoo model's name, or a data set's split.
    """
    path = folder / value
    if key == "val":
        is_split = str(value) in _SPLIT_NAMES or not (value.suffix or path.exists())
        return value if is_split else path
    is_standard_stream = value == Path("-")
    is_name = key in ("model", "init", "tree") and not (value.suffix or path.is_file())
    return value if is_standard_stream or is_name else path


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
UserPath = Annotated[Path, BeforeValidator(user_path)]
ClassNames = Annotated[tuple[str, ...], PlainValidator(_class_names)]
Device = Annotated[str, PlainValidator(_device)]
SizeSetting = Annotated[Size, PlainValidator(parse_size), PlainSerializer(str, when_used="json")]
