"""Saves one camera's zones, lines and masks in the user's config file."""

import codecs
import contextlib
import difflib
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from lookonce.runtime.base.health import reason_for
from lookonce.settings.areas import Area, Areas
from lookonce.settings.saving.yaml_text import KeyPath, YamlText
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text
from lookonce_engines.core.settings.yaml_file import MAX_YAML_MB, read_yaml

_KEY_ORDER = ("name", "points", "classes", "dwell", "directions")


def area_values(areas: Areas) -> dict[str, list[dict[str, Any]]]:
    """Return the zones, lines and masks as a config has them, without the keys that have their defaults."""
    return {kind: [_values_of(area) for area in getattr(areas, kind)] for kind in Areas.model_fields}


def save_areas(config: Path, source_index: int | None, old: Areas, new: Areas) -> None:
    """Change the areas of one entry of `sources`, or with None those of the top level, from `old` to `new`.

    The edited text is read back first. If anything but those areas has changed its meaning, `InputError` is raised.
    Otherwise the file is replaced in one step.
    """
    real = config.resolve()  # a link stays a link
    changed = {kind: getattr(new, kind) for kind in Areas.model_fields if getattr(new, kind) != getattr(old, kind)}
    if not changed:
        return
    try:
        original = real.read_bytes()
        text = YamlText(read_text(real, MAX_YAML_MB))
        owner = _owner_path(text, source_index)
        for kind, areas in changed.items():
            _edit_list(text, owner, kind, getattr(old, kind), areas)
        with _draft_of(real, _encoded_like(original, text.text)) as draft:
            _check_meaning(real, draft, source_index, changed)
            if real.read_bytes() != original:
                raise InputError(f"{config.name} has just been changed by someone else. Save again.")
            draft.replace(real)
    except OSError as error:
        raise InputError(f"{config.name} cannot be written: {reason_for(error)}.") from None
    except (LookupError, yaml.YAMLError):
        raise _cannot_edit(config) from None


def _values_of(area: Area) -> dict[str, Any]:
    values = area.model_dump(exclude_defaults=True)
    return {key: values[key] for key in _KEY_ORDER if key in values}


def _owner_path(text: YamlText, source_index: int | None) -> KeyPath:
    """Return the path of the mapping that is to hold the areas. A camera that is only an address becomes a mapping."""
    if source_index is None:
        return []
    sources = text.find(["sources"])
    path: KeyPath = ["sources", source_index] if sources and sources.is_list else ["sources"]
    text.make_a_mapping(path, "url")
    return path


def _edit_list(text: YamlText, owner: KeyPath, kind: str, old: Sequence[Area], new: Sequence[Area]) -> None:
    """Change only what differs, so that the comments stay where they are."""
    path = [*owner, kind]
    written = text.find(path)
    if not (new and written and written.is_list and not written.is_flow):
        text.set_key(owner, kind, [_values_of(area) for area in new])
        return
    # From the end, so that the indices before stay true.
    for tag, old_start, old_end, new_start, new_end in reversed(difflib.SequenceMatcher(None, old, new).get_opcodes()):
        if tag == "equal":
            continue
        pairs = list(zip(old[old_start:old_end], new[new_start:new_end], strict=False))
        for area in reversed(new[new_start + len(pairs) : new_end]):
            text.insert_item(path, old_end, _values_of(area))
        for index in reversed(range(old_start + len(pairs), old_end)):
            text.remove_item(path, index)
        for index, (before, after) in enumerate(pairs, old_start):
            _edit_item(text, path, index, _values_of(before), _values_of(after))


def _edit_item(text: YamlText, path: KeyPath, index: int, before: dict[str, Any], after: dict[str, Any]) -> None:
    item = text.find([*path, index])
    if item is None or item.is_flow or not item.is_mapping or "<<" in item.entries:
        text.insert_item(path, index + 1, after)
        text.remove_item(path, index)
        return
    for key, value in after.items():
        if value != before.get(key):
            text.set_key([*path, index], key, value)
    for key in before.keys() - after.keys():
        text.remove_key([*path, index], key)


def _encoded_like(original: bytes, text: str) -> bytes:
    """Return the text with the original's byte order mark and line breaks."""
    if b"\r\n" in original:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8")


@contextlib.contextmanager
def _draft_of(real: Path, content: bytes) -> Iterator[Path]:
    """Yield a file beside the config with this content. Others never get more rights to it: it can hold passwords."""
    status = real.stat()
    if not os.access(real, os.W_OK):  # replacing it would work, but is not what its owner wants
        raise PermissionError(0, "it is read-only")
    descriptor, name = tempfile.mkstemp(".tmp", f".{real.name}.", real.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        with contextlib.suppress(AttributeError, PermissionError):  # on Windows, or for another user's file
            os.chown(draft, status.st_uid, status.st_gid)
        draft.chmod(status.st_mode)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _check_meaning(real: Path, draft: Path, source_index: int | None, changed: dict[str, Any]) -> None:
    """Raise `InputError` unless the draft has the changed areas, and agrees with the config in everything else."""
    before, _ = _split(read_yaml(real, plain_keys=True).values, source_index, changed)
    try:
        after, areas = _split(read_yaml(draft, plain_keys=True).values, source_index, changed)
        is_right = after == before and Areas.model_validate(areas) == Areas(**changed)
    except ValueError:
        is_right = False
    if not is_right:
        raise _cannot_edit(real)


def _split(values: dict[str, Any], source_index: int | None, kinds: Collection[str]) -> tuple[Any, dict[str, Any]]:
    """Return a config's values without one owner's areas of these kinds, and those areas."""
    owner = values
    if source_index is not None:
        sources = values["sources"] if isinstance(values["sources"], list) else [values["sources"]]
        values["sources"] = [source if isinstance(source, dict) else {"url": source} for source in sources]
        owner = values["sources"][source_index]
    return values, {kind: owner.pop(kind, None) for kind in kinds}


def _cannot_edit(config: Path) -> InputError:
    return InputError(
        f"{config.name} cannot take this change without changing something else, as when other cameras share these "
        "zones through an anchor. Edit the file by hand."
    )
