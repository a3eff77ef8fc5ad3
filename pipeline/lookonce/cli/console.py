"""Prints what the commands say: results on standard output, and everything else on standard error."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskProgressColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table
from rich.text import Text
from typing_extensions import override

from lookonce_engines.core.text.keywords import as_written
from lookonce_engines.core.text.safe_text import printable, without_secrets

_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}
_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}


class _PlainConsole(Console):
    """Prints names as text: neither [red] nor an escape code in one has any effect. Messages lose their passwords."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(without_secrets(text) if self.stderr else text), **options)


results = _PlainConsole()
messages = _PlainConsole(stderr=True)


class _DescriptionColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return messages.render_str(task.description)


class MessageHandler(logging.Handler):
    """Prints log records on standard error, with warnings and errors marked as such."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        prefix = _PREFIXES.get(record.levelno, "")
        messages.print(prefix + as_written(record), style=_STYLES.get(record.levelno, "dim"))


def show_log_messages() -> None:
    """Print what both packages log, from the level INFO up."""
    for package in ("lookonce", "lookonce_engines"):
        logger = logging.getLogger(package)
        logger.addHandler(MessageHandler())
        logger.setLevel(logging.INFO)


def progress_bar(amount: ProgressColumn | None = None, hidden: bool = False) -> Progress:
    """Return a progress bar that shows only on a terminal. `amount` replaces the column of the form 3/10."""
    columns = (BarColumn(), amount or MofNCompleteColumn(), _DescriptionColumn(), TimeRemainingColumn())
    return Progress(
        *columns,
        console=messages,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=hidden or not messages.is_terminal,
    )


@contextmanager
def phase_bar(hidden: bool = False) -> Iterator[Callable[[str, float], None]]:
    """Show a progress bar, and yield a function that takes a description and the progress from 0 to 1.

    A description with a new first word begins a new phase, whose remaining time is estimated afresh.
    """
    with progress_bar(TaskProgressColumn(), hidden) as bar:
        bar.speed_estimate_period = 300  # long enough to span a validation
        task = bar.add_task("starting", total=1)

        def report(description: str, progress: float) -> None:
            if description.split()[0] != bar.tasks[0].description.split()[0]:
                bar.reset(task, completed=progress)  # type: ignore[arg-type]
            bar.update(task, description=description, completed=progress)

        yield report


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table of results. The first `text_columns` are aligned to the left, and the others to the right."""
    columns = (Column(heading, justify="left" if n < text_columns else "right") for n, heading in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    results.print(table)


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 frame` and `2 frames`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
