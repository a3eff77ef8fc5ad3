"""Everything that the commands say goes through here. Results go to standard output, and the rest to standard error."""

import logging
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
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


def progress_bar() -> Progress:
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
    return Progress(
        *columns,
        console=messages,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not messages.is_terminal,
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    columns = (Column(heading, justify="left" if n < text_columns else "right") for n, heading in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    results.print(table)
