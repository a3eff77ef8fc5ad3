"""Puts pydantic's complaint about a setting into the user's terms."""

import re
from collections.abc import Mapping
from typing import Any

from lookonce.settings.addresses import may_hold_a_secret
from lookonce.settings.areas import Area, Line, Zone
from lookonce.settings.camera import CameraSettings
from lookonce_engines.core.errors import did_you_mean
from lookonce_engines.core.settings.setting_types import Schema, flag_for

_LISTS: dict[str, type[Schema]] = {"sources": CameraSettings, "zones": Zone, "lines": Line, "masks": Area}


def explained(error: Mapping[str, Any], schema: type[Schema], as_flag: bool) -> str:
    """Nothing that was typed for a source is repeated, since a slip can put a password anywhere in it."""
    first, rest = error["loc"][0], list(error["loc"])
    fields, owners = schema.model_fields, list[str]()
    while len(rest) > 1 and rest[0] in _LISTS:
        owners.insert(0, f"{rest[0][:-1]} {rest[1] + 1}")
        fields, rest = _LISTS[rest[0]].model_fields, rest[2:]
    key = re.split(r"[^\w-]", str(rest[0]))[0] if rest else ""
    name = " of ".join([f"`{key}`"] * bool(rest) + owners) if owners or not as_flag else flag_for(key)
    name = name[0].upper() + name[1:]
    if error["type"] == "missing":
        return f"{name} is needed. {fields[key].description}" if len(rest) == 1 else f"{name} is too short."
    if error["type"] == "extra_forbidden":
        belongs_to_a_camera = key in CameraSettings.model_fields and "sources" in fields
        hint = " It belongs to a camera under `sources`." if belongs_to_a_camera else did_you_mean(key, fields)
        return f"{name} is not a setting.{hint}"
    problem = re.sub(r"^(Input|Value error,) |, unable to .*| for <class.*|[.]$", "", error["msg"])
    if error["type"] in ("tuple_type", "model_type"):
        problem = "should be a list" if error["type"] == "tuple_type" else "should have keys such as `points`"
    if first in ("sources", "mqtt", "webhook", "web_token") or not _can_be_repeated(error["input"]):
        return f"{name} {problem}" + "." * (not problem.endswith("?"))
    return f"{name} {problem}; it is {error['input']!r:.80}."


def _can_be_repeated(value: Any) -> bool:
    """Say whether a value is free of addresses and of a camera's keys, which a slip of indentation can put in it."""
    text = repr(value)
    return not (may_hold_a_secret(text) or re.search(r"(?i)://|(pass|pw|token|secret)\w*'?[:=]", text))
