import gc
import json
from pathlib import Path
from typing import Annotated

import typer

from lookonce.cli.console import messages, phase_bar, print_table, results
from lookonce.cli.flags import DataFlag, JsonFlag, OverwriteFlag
from lookonce.settings.overwriting import check_outputs


def check_data(
    data: DataFlag,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all of them.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Draw some pictures with their labels.")
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    from lookonce_engines.datasets.checks.survey import survey
    from lookonce_engines.datasets.checks.usage import describe_ignored

    if sheet:
        from lookonce_engines.core.figures import check_figure_name  # which loads matplotlib

        check_outputs([check_figure_name(sheet)], [], overwrite)
    gc.disable()  # labels make millions of objects, and no cycles
    with phase_bar() as report:
        found = survey(data, split, report)
    errors, warnings = found.problems.errors, found.problems.warnings
    if as_json:
        numbers = {"pictures": found.pictures, "objects": found.objects, "ignored": found.ignored}
        print(json.dumps({"errors": errors, "warnings": warnings, **numbers}))
    else:
        for line in (*(f"Error: {text}" for text in errors), *(f"Warning: {text}" for text in warnings)):
            results.print(line)
        rows = [(name, *(counts[name] for counts in found.objects.values())) for name in found.everything.names]
        print_table(("Class", *found.pictures), [*rows, ("(pictures)", *found.pictures.values())])
        for name, ignored in found.ignored.items():
            if ignored:
                results.print(describe_ignored(ignored, name))
        results.print(f"\nErrors: {len(errors)}. Warnings: {len(warnings)}.")
    if sheet and found.everything.samples:
        from lookonce_engines.datasets.plots import labelled_tiles, write_contact_sheet

        check_outputs([sheet], [sample.picture for sample in found.everything.samples], overwrite)
        write_contact_sheet(labelled_tiles(found.everything), sheet)
        messages.print(f"Wrote {sheet}")
    raise typer.Exit(2 if errors else 0)
