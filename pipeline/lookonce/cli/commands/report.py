"""Implements `lookonce report`."""

import contextlib
import sys
import zoneinfo
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from lookonce.cli import event_flags
from lookonce.cli.aligned import print_aligned
from lookonce.cli.console import messages
from lookonce.cli.flags import OverwriteFlag
from lookonce.events.periods import periods_beside
from lookonce.history.filters import EventFilter
from lookonce.reports import tables
from lookonce.reports.intervals import DAY
from lookonce.reports.reading import join_videos, read_timelines
from lookonce.reports.spreadsheet import has_only_ascii, write_csv
from lookonce.reports.summing import SourceReport, sum_up
from lookonce.reports.unknown_names import warn_of_unknown_names
from lookonce.runtime.base.health import reason_for
from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.times import parse_seconds
from lookonce_engines.core.errors import InputError, RunError, did_you_mean
from lookonce_engines.core.files import draft_of, require_file

_SHORTEST_INTERVAL = 0.01
_LONGEST_INTERVAL = 3660 * DAY
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".pdf")  # their programs refuse text under such a name


def report(
    file: event_flags.EventsFile,
    every: Annotated[
        str | None,
        typer.Option(metavar="SECONDS", help="The intervals' length, or such as 15min or 1d. Default: a round one."),
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="PATH|-", help="Write the figures of each interval.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="PATH|-", help="Write a page with plots and a heat map.")] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The page's heading.")] = "Counting report",
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A picture or video of the scene, for the heat map. Default: the run's own."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as Europe/Berlin. Default: this machine's.")
    ] = None,
    join: Annotated[bool, typer.Option("--join", help="Take all dated videos for one camera's.")] = False,
    source: event_flags.SourceFlag = None,
    label: event_flags.LabelFlag = None,
    zone: event_flags.ZoneFlag = None,
    types: event_flags.TypeFlag = None,
    since: event_flags.SinceFlag = None,
    until: event_flags.UntilFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Sum up events by interval, class, area and direction: as tables, as CSV, or as a page."""
    file = file.expanduser()
    csv, html, picture = (path and path.expanduser() for path in (csv, html, picture))
    time_zone = _time_zone(timezone) if timezone else None
    wanted = event_flags.event_filter(source, label, zone, types, since, until, time_zone)
    length = None if every is None else _interval_length(every)
    written = _checked_outputs(file, csv, html, picture, overwrite)

    timelines = read_timelines(file, wanted)
    warn_of_unknown_names(file, wanted, timelines)
    reports = sum_up(join_videos(timelines) if join else timelines, wanted, length, time_zone)
    if html:
        from lookonce.reports.page.writing import report_page  # the other forms start sooner without it

        page = report_page(reports, file, wanted, title, picture)
        with _opened(html, "utf-8") as output:
            output.write(page)
    if csv:
        with _opened(csv, "utf-8" if has_only_ascii(reports) else "utf-8-sig") as output:
            write_csv(reports, output)
    if not (csv or html):
        _print_tables(reports)
    if not any(source_report.areas for source_report in reports):
        messages.print("No event matches." if wanted != EventFilter() else f"{file} has no events to count.")
    if written:
        messages.print(f"Wrote {', '.join(map(str, written))}")


def _time_zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        advice = did_you_mean(name, zoneinfo.available_timezones()) or " Give a name such as Europe/Berlin or UTC."
        raise InputError(f"There is no time zone '{name}'.{advice}") from None


def _interval_length(text: str) -> float:
    seconds = parse_seconds(text)
    if seconds is None or not _SHORTEST_INTERVAL <= seconds <= _LONGEST_INTERVAL:
        raise InputError(f"--every should be from 0.01 s to ten years, as in 900, 15min, 1h or 1d; it is '{text:.60}'.")
    return seconds


def _checked_outputs(
    file: Path, csv: Path | None, html: Path | None, picture: Path | None, overwrite: bool
) -> list[Path]:
    """Return the files that are to be written. Raise `InputError` if that would do harm, or the flags disagree."""
    if csv == html == STANDARD_OUTPUT:
        raise InputError("--csv and --html cannot both go to standard output.")
    for flag, path in (("--csv", csv), ("--html", html)):
        if path and path.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"{flag} cannot write a {path.suffix} file. Name it {path.stem}.{flag[2:]}.")
    if picture:
        if not html:
            raise InputError("--picture is for the page. Give --html too.")
        require_file(picture)
    written = [path for path in (csv, html) if path and path != STANDARD_OUTPUT]
    check_outputs(written, filter(None, (file, periods_beside(file), picture)), overwrite)
    return written


@contextlib.contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open an output. A file appears only when it is whole, since a table that is cut short would look complete."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    is_a_stream = path.is_char_device() or path.is_fifo()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = contextlib.nullcontext(path) if is_a_stream else draft_of(path.resolve())
        with target as written, written.open("w", encoding=encoding, newline="") as output:
            yield output
    except OSError as error:
        raise RunError(f"{path} cannot be written: {reason_for(error)}.") from None


def _print_tables(reports: Sequence[SourceReport]) -> None:
    for number, source_report in enumerate(reports):
        if number:
            print("\n")
        print(tables.shown_name(source_report.timeline.name))
        print(tables.span_sentence(source_report))
        for table in (*tables.summary_tables(source_report), tables.interval_table(source_report)):
            print(f"\n{table.title}")
            print_aligned(table.headings, table.rows, table.text_columns)
