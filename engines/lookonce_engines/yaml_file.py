"""YAML files, read with limits and with the line of every value."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lookonce_engines.errors import InputError
from lookonce_engines.files import read_text

MAX_YAML_MB = 1
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases expanded


@dataclass(frozen=True)
class YamlFile:
    """Scalars stay text, so `no`, `010` and `12:30` mean what they say until a schema gives them a type."""

    path: Path
    values: dict[str, Any]
    lines: dict[tuple[str | int, ...], int]

    def error(self, keys: Sequence[str | int], problem: str) -> InputError:
        prefixes = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), 1)
        return InputError(f"{self.path}, line {line}: {problem}")


def read_yaml(path: Path, plain_keys: bool = False) -> YamlFile:
    """With `plain_keys`, `Record-Mode` is read as `record_mode`."""
    file = YamlFile(path, {}, {})

    def convert(node: yaml.Node, keys: tuple[str | int, ...]) -> Any:
        file.lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(file.lines) > MAX_VALUES:
            raise RecursionError
        if not node.tag.startswith("tag:yaml.org"):
            raise file.error(keys, "a value that begins with ! needs quotes.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        mapping = {}
        for key_node, value in node.value:
            key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            key = key.lower().replace("-", "_") if plain_keys else key
            file.lines[(*keys, key)] = key_node.start_mark.line + 1
            if key in mapping:
                raise file.error((*keys, key), f"`{key}` is given twice. Keep one.")
            mapping[key] = convert(value, (*keys, key))
        return mapping

    try:
        # Text pasted from a web page has no-break spaces where it seems to have spaces.
        text = read_text(path, MAX_YAML_MB).replace("\u00a0", " ")
        _check_extent(text)
        root = yaml.compose(text, yaml.CSafeLoader)
        values = (convert(root, ()) if root else None) or {}
    except (RecursionError, yaml.MarkedYAMLError) as error:
        if isinstance(error, RecursionError) or "nesting" in str(error.problem):  # libyaml's own limit can come first
            raise InputError(f"{path} is past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.") from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # Not PyYAML's own words, which quote the text: it may be a password.
        raise InputError(
            f"{path}, line {line}: this is not valid YAML. Check the indentation (spaces, no tabs), a space after each "
            "colon, and quotes around values with signs such as @ * % or :"
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} holds control characters, which YAML does not allow.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    file.values.update(values)
    return file


def _check_extent(text: str) -> None:
    """Before a tree is made of it, which would be slow, and would overflow libyaml's stack."""
    depth = values = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH + 1 or values > 2 * MAX_VALUES:  # keys count here too
            raise RecursionError
