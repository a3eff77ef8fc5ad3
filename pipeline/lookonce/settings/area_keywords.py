"""Reads zones, lines and masks in the shorter forms that a Python program may give, besides those of a config."""

from collections.abc import Iterator, Mapping
from typing import Any

from lookonce.settings.areas import in_pairs, with_keys

_SETTING_OF_FLAG = {"line": "lines", "zone": "zones"}
_KIND_OF_SETTING = {"lines": "line", "zones": "zone", "masks": "mask"}


def with_full_areas(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that are not None, with `lines`, `zones` and `masks` as lists of a config's entries."""
    given = {_SETTING_OF_FLAG.get(key, key): value for key, value in keywords.items() if value is not None}
    for key in given.keys() & _KIND_OF_SETTING.keys():
        given[key] = _full_entries(_KIND_OF_SETTING[key], given[key])
    return given


def _full_entries(kind: str, given: Any) -> Any:
    """Return one keyword's areas as a list of dictionaries. Whatever cannot be read is left to the schema."""
    if isinstance(given, Iterator):
        given = list(given)
    elif isinstance(given, Mapping):
        given = [given] if "points" in given else [_under_name(name, area) for name, area in given.items()]
    entries = with_keys(kind, given)
    if not isinstance(entries, list):
        return entries
    return [_full_entry(kind, number, entry) for number, entry in enumerate(entries, start=1)]


def _under_name(name: Any, area: Any) -> dict[str, Any]:
    return {"name": name, **(area if isinstance(area, Mapping) else {"points": area})}


def _full_entry(kind: str, number: int, entry: Any) -> Any:
    """Give an entry a name if it needs one, and its `points` as pairs."""
    if not isinstance(entry, Mapping):
        return entry
    full = {"name": f"{kind}{number}", **entry}
    if kind == "mask":  # a mask raises no events, so it has no name
        del full["name"]
    if points := in_pairs(full.get("points")):
        full["points"] = points
    return full
