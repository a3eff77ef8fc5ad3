"""Everything that the commands say goes through here. Results go to standard output, and the rest to standard error."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table

# Without markup, a class or file called [red] stays text.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix, style = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}.get(
            record.levelno, ("", "dim")
        )
        messages.print(prefix + record.getMessage(), style=style)


def progress_bar(amount: ProgressColumn | None = None, hidden: bool = False) -> Progress:
    columns = (BarColumn(), amount or MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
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
    """Call it with what is under way and its progress from 0 to 1. A new first word starts a new estimate of time."""
    with progress_bar(TaskProgressColumn(), hidden) as bar:
        bar.speed_estimate_period = 300  # long enough to span a validation
        task = bar.add_task("starting", total=1)

        def report(description: str, progress: float) -> None:
            if description.split()[0] != bar.tasks[0].description.split()[0]:
                bar.reset(task, completed=progress)  # type: ignore[arg-type]
            bar.update(task, description=description, completed=progress)

        yield report


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    columns = (Column(heading, justify="left" if n < text_columns else "right") for n, heading in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    results.print(table)
