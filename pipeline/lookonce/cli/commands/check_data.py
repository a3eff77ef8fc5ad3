"""Implements `lookonce check-data`."""

import gc
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import messages, phase_bar, print_table, results
from lookonce.cli.flags import DataFlag, JsonFlag, OverwriteFlag
from lookonce.settings.overwriting import check_outputs

if TYPE_CHECKING:
    from lookonce_engines.datasets.checks.survey import Survey


def check_data(
    data: DataFlag,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all of them.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Draw some pictures with their labels.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List a data set's problems and count its objects. Exit with 2 if it has errors."""
    from lookonce_engines.datasets.checks.survey import survey

    if sheet:
        from lookonce_engines.core.figures import check_figure_name  # this import loads matplotlib

        check_outputs([check_figure_name(sheet)], [], overwrite)
    gc.disable()  # labels make millions of objects, and no cycles
    with phase_bar() as report:
        found = survey(data, split, report)
    errors = found.problems.errors
    if as_json:
        numbers = {"pictures": found.pictures, "objects": found.objects, "ignored": found.ignored}
        print(json.dumps({"errors": errors, "warnings": found.problems.warnings, **numbers}))
    else:
        _print_survey(found)
    if sheet and found.everything.samples:
        from lookonce_engines.datasets.plots import labelled_tiles, write_contact_sheet

        check_outputs([sheet], [sample.picture for sample in found.everything.samples], overwrite)
        write_contact_sheet(labelled_tiles(found.everything), sheet)
        messages.print(f"Wrote {sheet}")
    raise typer.Exit(2 if errors else 0)


def _print_survey(found: "Survey") -> None:
    from lookonce_engines.datasets.checks.usage import describe_ignored

    for error in found.problems.errors:
        results.print(f"Error: {error}")
    for warning in found.problems.warnings:
        results.print(f"Warning: {warning}")
    # Each split has a column.
    rows = [(name, *(counts[name] for counts in found.objects.values())) for name in found.everything.names]
    rows.append(("(pictures)", *found.pictures.values()))
    print_table(("Class", *found.pictures), rows)
    for split, ignored in found.ignored.items():
        if ignored:
            results.print(describe_ignored(ignored, split))
    results.print(f"\nErrors: {len(found.problems.errors)}. Warnings: {len(found.problems.warnings)}.")
