"""Puts pydantic's complaint about a setting into the user's terms."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from lookonce.settings.addresses import may_hold_a_secret
from lookonce.settings.alerts import AlertRule
from lookonce.settings.areas import Area, Line, Zone
from lookonce.settings.camera import CameraSettings
from lookonce.settings.ground import Ground
from lookonce.settings.secrets import is_secret
from lookonce_engines.core.errors import did_you_mean
from lookonce_engines.core.settings.setting_types import Schema, flag_for

# The settings that are lists of mappings, with the schema of each entry.
_ENTRY_SCHEMAS: dict[str, type[Schema]] = {
    "sources": CameraSettings,
    "zones": Zone,
    "lines": Line,
    "masks": Area,
    "alerts": AlertRule,
}
_BARE_POINTS = {"lines": "four numbers, as in 0,0.5,1,0.5", "zones": "pairs of numbers, as in 0,0,0.5,0,0.5,1"}
_PYDANTIC_WORDS = re.compile(r"^(Input|Value error,) |, unable to .*| for <class.*|[.]$")
_CAMERA_KEYS = re.compile(r"(?i)://|(pass|pw|token|secret)\w*'?[:=]")


class _Location(NamedTuple):
    """Says where in the settings a mistake is."""

    key: str  # empty if it is a whole entry of a list
    entries: list[str]  # the list entries that the mistake lies in, innermost first, as in "zone 2"
    fields: Mapping[str, FieldInfo]  # the settings that could stand beside the key
    is_inside_the_value: bool


def explain_mistake(error: Mapping[str, Any], schema: type[Schema], as_flag: bool) -> str:
    """Return one of pydantic's errors as a sentence that names the setting, and repeats its value if that is safe."""
    location = _locate(error["loc"], schema)
    name = _name_of(location, as_flag)
    if error["type"] == "missing":
        if location.is_inside_the_value:
            return f"{name} is too short."
        return f"{name} is needed. {location.fields[location.key].description}"
    if error["type"] == "extra_forbidden":
        if location.key in CameraSettings.model_fields and "show" in location.fields:
            return f"{name} is not a setting. It belongs to a camera under `sources`."
        return f"{name} is not a setting.{did_you_mean(location.key, location.fields)}"
    problem = _problem_in(error)
    if is_secret(schema.model_fields[error["loc"][0]]) or not _can_be_repeated(error["input"]):
        return f"{name} {problem}" if problem.endswith("?") else f"{name} {problem}."
    return f"{name} {problem}; it is {error['input']!r:.80}."


def _locate(path: tuple[Any, ...], schema: type[Schema]) -> _Location:
    entries: list[str] = []
    while len(path) > 1 and path[0] in _ENTRY_SCHEMAS and schema is not AlertRule:  # a rule's `zones` are only names
        entries.insert(0, f"{path[0].removesuffix('s')} {path[1] + 1}")
        schema = _ENTRY_SCHEMAS[path[0]]
        path = path[2:]
    if len(path) > 1 and path[0] == "ground":
        entries.insert(0, "the ground")
        schema = Ground
        path = path[1:]
    # A slip of the keyboard can run a key and its value together, so only the key's first word is repeated.
    key = re.split(r"[^\w-]", str(path[0]))[0] if path else ""
    return _Location(key, entries, schema.model_fields, is_inside_the_value=len(path) > 1)


def _name_of(location: _Location, as_flag: bool) -> str:
    if as_flag and not location.entries:
        return flag_for(location.key.removesuffix("s") if location.key in _BARE_POINTS else location.key)
    parts = [f"`{location.key}`", *location.entries] if location.key or not location.entries else location.entries
    name = " of ".join(parts)
    return name[0].upper() + name[1:]


def _problem_in(error: Mapping[str, Any]) -> str:
    if error["type"] == "tuple_type":
        return "should be a list"
    if error["type"] == "model_type" and error["loc"][-2] in _BARE_POINTS:
        return f"should be {_BARE_POINTS[error['loc'][-2]]}, in fractions of the picture's width and height"
    if error["type"] == "model_type":
        return f"should have keys such as `{'classes' if error['loc'][0] == 'alerts' else 'points'}`"
    return _PYDANTIC_WORDS.sub("", error["msg"])


def _can_be_repeated(value: Any) -> bool:
    """Say whether a value is free of addresses and of a camera's keys, which a slip of indentation can put in it."""
    text = repr(value)
    return not (may_hold_a_secret(text) or _CAMERA_KEYS.search(text))
