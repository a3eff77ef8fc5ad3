"""Reads YAML files within limits of size and depth, and remembers the line of every value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_text

MAX_YAML_MB = 1
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases expanded

_MERGE = "tag:yaml.org,2002:merge"

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class YamlFile:
    """Holds the values of a YAML file and the line of each.

    Scalars stay text, so that `no`, `010` and `12:30` mean what they say until a schema gives them a type.
    """

    path: Path
    values: dict[str, Any]
    lines: dict[Keys, int]
    anchor_lines: list[int]  # where an &anchor stands

    def holds_an_anchor(self, key: str) -> bool:
        """Say whether a YAML anchor (`&name`) is defined anywhere under this top-level key."""
        start = self.lines[(key,)]
        later = (self.lines[(other,)] for other in self.values if self.lines[(other,)] > start)
        end = min(later, default=math.inf)
        return any(start <= line < end for line in self.anchor_lines)

    def error(self, keys: Sequence[str | int], problem: str) -> InputError:
        """Return an error that states the `problem`, with the file and the line of the value that `keys` lead to.

        `keys` are the keys and list indices from the top of the file. If that value is absent, its nearest parent's
        line is named.
        """
        prefixes = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), 1)
        return InputError(f"{self.path}, line {line}: {problem}")


class _Converter:
    """Turns the nodes of one file into lists, dictionaries and text, and notes their lines in the file."""

    def __init__(self, file: YamlFile, plain_keys: bool) -> None:
        self._file = file
        self._plain_keys = plain_keys
        self._merged_keys = 0

    def convert(self, node: yaml.Node, keys: Keys) -> Any:
        """Return a YAML node as a list, dictionary, text or None. `keys` lead from the top of the file to the node."""
        self._file.lines.setdefault(keys, node.start_mark.line + 1)
        if len(keys) > MAX_DEPTH or len(self._file.lines) > MAX_VALUES:
            raise RecursionError
        if not node.tag.startswith("tag:yaml.org"):
            raise self._file.error(keys, "a value that begins with ! needs quotes.")
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        mapping = {}
        for key, (line, value) in self._entries(node).items():
            self._file.lines[(*keys, key)] = line
            mapping[key] = self.convert(value, (*keys, key))
        return mapping

    def _entries(self, node: yaml.MappingNode) -> dict[str, tuple[int, yaml.Node]]:
        """Return the line and the value node of each key of a YAML mapping, including keys that `<<` merges in.

        The mapping's own keys win over merged ones, and earlier merges over later ones.
        """
        own: dict[str, tuple[int, yaml.Node]] = {}
        merged: dict[str, tuple[int, yaml.Node]] = {}
        for key_node, value in node.value:
            line = key_node.start_mark.line + 1
            if key_node.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise InputError(f"{self._file.path}, line {line}: `<<` needs keys to merge, as in <<: *name.")
                    entries = self._entries(source)
                    self._merged_keys += 1 + len(entries) + len(merged)
                    if self._merged_keys > MAX_VALUES:
                        raise RecursionError
                    merged = entries | merged
                continue
            key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            key = key.lower().replace("-", "_") if self._plain_keys else key
            if key in own:
                raise InputError(f"{self._file.path}, line {line}: `{key}` is given twice. Keep one.")
            own[key] = line, value
        return own | {key: entry for key, entry in merged.items() if key not in own}


def read_yaml(path: Path, plain_keys: bool = False) -> YamlFile:
    """Read a file of `key: value` lines. With `plain_keys`, `Record-Mode` is read as `record_mode`."""
    file = YamlFile(path, {}, {}, [])
    try:
        # Text pasted from a web page has no-break spaces where it seems to have spaces.
        text = read_text(path, MAX_YAML_MB).replace("\u00a0", " ")
        file.anchor_lines.extend(_scan(text))
        root = yaml.compose(text, yaml.CSafeLoader)
        values = _Converter(file, plain_keys).convert(root, ()) if root else None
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
    if not values:
        return file
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    file.values.update(values)
    return file


def _scan(text: str) -> list[int]:
    """Return the numbers of the lines on which a YAML text defines anchors (`&name`).

    Raise `RecursionError` for a text so large or so deeply nested that parsing it into a tree would be slow, or would
    overflow libyaml's stack.
    """
    anchor_lines = []
    depth = 0
    values = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if isinstance(event, yaml.NodeEvent):
            values += 1
        if depth > MAX_DEPTH + 1 or values > 2 * MAX_VALUES:  # keys count here too
            raise RecursionError
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor and event.start_mark:
            anchor_lines.append(event.start_mark.line + 1)
    return anchor_lines
