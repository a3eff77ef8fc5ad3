"""Changes single values in the text of a YAML file, and leaves every other character as it is.

Libraries that load and dump a file with its comments still reformat it. So this finds where each value stands, with
PyYAML's parser, and replaces only that text.
"""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

KeyPath = Sequence[str | int]  # the keys and list indices that lead from the top of the file to a value

_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # as libyaml counts lines
_COMMENT = re.compile(r"#.*")
_PLAIN_WORDS = re.compile(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[^\W\d]([\w ./-]*\w)?")


@dataclass
class YamlSpan:
    """Says where a value stands in the text, and what it holds. A scalar or an alias holds nothing."""

    start: int
    end: int
    kind: type[yaml.Event]
    is_flow: bool  # it is written in brackets or braces, or lies within them
    items: list["YamlSpan"] = field(default_factory=list)
    entries: dict[str, tuple["YamlSpan", "YamlSpan"]] = field(default_factory=dict)  # each key and its value

    @property
    def is_mapping(self) -> bool:
        """Say whether it is written out as keys and values."""
        return self.kind is yaml.MappingStartEvent

    @property
    def is_list(self) -> bool:
        """Say whether it is written out as a list."""
        return self.kind is yaml.SequenceStartEvent


class YamlText:
    """Holds the text of a YAML file, with plain newlines, and edits it. No edit loses a comment."""

    def __init__(self, text: str) -> None:
        self._parse(text)

    def find(self, path: KeyPath) -> YamlSpan | None:
        """Return where a value is written, or None if it is missing, or comes from an alias or a merge."""
        span = self._root
        for step in path:
            if isinstance(step, int) and step < len(span.items):
                span = span.items[step]
            elif step in span.entries:
                span = span.entries[str(step)][1]
            else:
                return None
        return span

    def set_key(self, path: KeyPath, key: str, value: Any) -> None:
        """Give a key of the mapping at `path` this value. A new key comes last."""
        mapping = self._at(path)
        indent = " " * self._column(next(iter(mapping.entries.values()))[0].start)
        written = f": {_as_json(value)}" if mapping.is_flow else _after_a_key(value, indent)
        last_end = max(entry.end for _, entry in mapping.entries.values())
        if key in mapping.entries:
            key_span, value_span = mapping.entries[key]
            self._replace(key_span.end, value_span.end, written)
        elif mapping.is_flow:
            self._insert(last_end, f', "{key}"{written}')
        else:
            self._insert(self._line_end(last_end), f"\n{indent}{key}{written}")

    def remove_key(self, path: KeyPath, key: str) -> None:
        """Remove a key from the block mapping at `path`, which must have another."""
        entries = self._at(path).entries
        key_span, value_span = entries[key]
        if key == next(iter(entries)):  # it may share its line with a list's dash
            self._replace(key_span.start, list(entries.values())[1][0].start, "")
        else:
            self._remove_lines(key_span.start, value_span.end)

    def insert_item(self, path: KeyPath, index: int, value: dict[str, Any]) -> None:
        """Insert a mapping into the block list at `path`."""
        items = self._at(path).items
        first_dash = self._dash_of(items[0])
        lines = _block_item(value, " " * self._column(first_dash))
        after = self._line_end(items[index - 1].end) if index else self._line_start(first_dash) - 1
        self._insert(after, f"\n{lines}")

    def remove_item(self, path: KeyPath, index: int) -> None:
        """Remove an item from the block list at `path`."""
        item = self._at(path).items[index]
        self._remove_lines(self._dash_of(item), item.end)

    def make_a_mapping(self, path: KeyPath, key: str) -> None:
        """Turn a scalar into a mapping that has it under `key`, and an alias into a mapping that merges it."""
        span = self._at(path)
        if span.is_mapping:
            return
        written = self.text[span.start : span.end]
        if span.kind is yaml.AliasEvent:
            key = "<<"
        if span.is_flow:
            written = f"{{{key if key == '<<' else _as_json(key)}: {written}}}"
        elif isinstance(path[-1], int):
            written = f"{key}: {written}"
        else:  # it follows a key on the same line
            line = self.text[self._line_start(span.start) : span.start]
            written = f"\n{' ' * (len(line) - len(line.lstrip()))}  {key}: {written}"
        self._replace(span.start, span.end, written)

    def _at(self, path: KeyPath) -> YamlSpan:
        span = self.find(path)
        if span is None:
            raise LookupError(path)
        return span

    def _parse(self, text: str) -> None:
        self.text = text
        self._line_starts = [0, *(match.end() for match in _LINE_BREAK.finditer(text))]
        self._outside_scalars = list(text)
        events = iter(yaml.parse(text.replace("\u00a0", " "), yaml.CSafeLoader))  # as `read_yaml` reads it
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        if first is None:
            raise LookupError("the file has no values")
        self._root = self._span_of(first, events, in_flow=False)
        self._comments = list(_COMMENT.finditer("".join(self._outside_scalars)))

    def _span_of(self, event: Any, events: Iterator[Any], in_flow: bool) -> YamlSpan:
        """Return the span of the value that begins with this parser's event, and take the events inside it."""
        is_flow = in_flow or bool(getattr(event, "flow_style", False))
        span = YamlSpan(self._offset(event.start_mark), self._offset(event.end_mark), type(event), is_flow)
        if not isinstance(event, yaml.CollectionStartEvent):
            span.end = span.start + len(self.text[span.start : span.end].rstrip("\n"))  # a block scalar's line break
            self._outside_scalars[span.start : span.end] = "x" * (span.end - span.start)
            return span
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            child = self._span_of(inner, events, is_flow)
            if span.is_list:
                span.items.append(child)
            else:
                key = str(getattr(inner, "value", "")).lower()
                span.entries[key] = (child, self._span_of(next(events), events, is_flow))
                child = span.entries[key][1]
            span.end = child.end
        if is_flow:
            span.end = self._offset(inner.end_mark)
        return span

    def _offset(self, mark: Any) -> int:
        return int(self._line_starts[mark.line] + mark.column)

    def _line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def _line_end(self, offset: int) -> int:
        return f"{self.text}\n".index("\n", offset)

    def _column(self, offset: int) -> int:
        return offset - self._line_start(offset)

    def _dash_of(self, item: YamlSpan) -> int:
        dash = self.text.rindex("-", 0, item.start)
        while any(comment.start() < dash < comment.end() for comment in self._comments):
            dash = self.text.rindex("-", 0, dash)
        return dash

    def _insert(self, offset: int, written: str) -> None:
        self._parse(self.text[:offset] + written + self.text[offset:])

    def _remove_lines(self, start: int, end: int) -> None:
        first = self._line_start(start)
        last = self._line_end(end)
        self._parse(self.text[:first] + self._comment_lines(start, last) + self.text[last + 1 :])

    def _replace(self, start: int, end: int, written: str) -> None:
        """Replace a stretch of the text. The comments in it move to lines of their own above it."""
        first = self._line_start(start)
        kept = self._comment_lines(start, end)
        self._parse(self.text[:first] + kept + self.text[first:start] + written + self.text[end:])

    def _comment_lines(self, start: int, end: int) -> str:
        """Return the comments that begin in a stretch of the text, as lines that are indented like its first."""
        line = self.text[self._line_start(start) : self._line_end(start)]
        indent = " " * (len(line) - len(line.lstrip()))
        return "".join(f"{indent}{comment[0]}\n" for comment in self._comments if start <= comment.start() < end)


def as_yaml(values: dict[str, Any], indent: str = "") -> str:
    """Return a mapping as lines of YAML, without a last line break. Only lists of mappings take several lines."""
    return "\n".join(f"{indent}{key}{_after_a_key(value, indent)}" for key, value in values.items())


def _after_a_key(value: Any, indent: str) -> str:
    if isinstance(value, list | tuple) and value and all(isinstance(item, dict) for item in value):
        return ":\n" + "\n".join(_block_item(item, f"{indent}  ") for item in value)
    return f": {_inline(value)}"


def _block_item(values: dict[str, Any], indent: str) -> str:
    return textwrap.indent("- " + as_yaml(values, "  ").lstrip(), indent)


def _inline(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) and _PLAIN_WORDS.fullmatch(value) else _as_json(value)


def _as_json(value: Any) -> str:
    """Return the value as JSON, which is YAML too. A no-break space is escaped, or it would be read as a space."""
    return json.dumps(value, ensure_ascii=False).replace("\u00a0", "\\u00a0")
