"""Parses the syntax of a cfg file. Sections and keys repeat in it, so an INI parser will not do."""

import math
import re
from dataclasses import dataclass, field

from lookonce_engines.core.errors import InputError


@dataclass
class Section:
    """Holds one `[name]` block of a cfg. Its methods report a bad value with its file and line."""

    origin: str
    name: str
    line: int
    values: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    as_written: dict[str, str] = field(default_factory=dict)  # a path keeps its letter case and spaces

    def error(self, problem: str, key: str = "") -> InputError:
        """Return an error that names the line of `key`, or else the section's first line."""
        return InputError(f"{self.origin}, line {self.lines.get(key, self.line)}: {problem}")

    def text(self, key: str, default: str | None = None) -> str:
        """Return a key's value as lower-case text. Without a `default`, the key is required."""
        value = self.values.get(key, default)
        if value is None:
            raise self.error(f"[{self.name}] needs `{key}=`.")
        return value

    def numbers(self, key: str) -> tuple[float, ...]:
        """Return a required key's comma-separated numbers."""
        value = self.text(key)
        try:
            numbers = tuple(float(part) for part in value.rstrip(",").split(","))
        except ValueError:
            numbers = (math.nan,)
        if not all(map(math.isfinite, numbers)):
            raise self.error(f"`{key}={value:.60}` must be numeric.", key)
        return numbers

    def integers(self, key: str) -> tuple[int, ...]:
        """Return a required key's comma-separated whole numbers."""
        numbers = self.numbers(key)
        if not all(number.is_integer() for number in numbers):
            raise self.error(f"`{key}={self.values[key]:.60}` takes whole numbers only.", key)
        return tuple(map(int, numbers))

    def number(self, key: str, default: float) -> float:
        """Return a key's single number, or `default` if the key is absent."""
        if key not in self.values:
            return default
        numbers = self.numbers(key)
        if len(numbers) != 1:
            raise self.error(f"`{key}={self.values[key]:.60}` takes one number, with a point for decimals.", key)
        return numbers[0]

    def integer(self, key: str, default: int | None = None, minimum: int = 1) -> int:
        """Return a key's single whole number. Without a `default`, the key is required."""
        if default is not None and key not in self.values:
            return default
        numbers = self.integers(key)
        if len(numbers) != 1 or numbers[0] < minimum:
            raise self.error(f"`{key}={self.values[key]:.60}` must be one whole number, at least {minimum}.", key)
        return numbers[0]

    def switch(self, key: str) -> bool:
        """Say whether a key is present and above 0."""
        return self.integer(key, 0, minimum=0) > 0


def read_sections(text: str, origin: str) -> list[Section]:
    """Split a cfg's text into its sections. `origin` names the file in errors."""
    sections: list[Section] = []
    for number, written in enumerate(text.split("\n"), start=1):
        # Darknet drops all white space, also inside values.
        uncommented = re.split("[#;]", written, maxsplit=1)[0]
        line = "".join(uncommented.split()).lower()
        if not line:
            continue
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(origin, line[1:-1], number))
        elif not (equals and sections):
            raise InputError(
                f"{origin}, line {number}: expected `[section]` or `key=value`, found `{written.strip():.60}`."
            )
        elif key not in sections[-1].values:  # as in Darknet, the first value of a repeated key wins
            sections[-1].values[key] = value.strip("\"'")
            sections[-1].lines[key] = number
            sections[-1].as_written[key] = uncommented.partition("=")[2].strip().strip("\"'")
    return sections
