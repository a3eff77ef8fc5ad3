"""Implements `lookonce doctor`."""

import json
from typing import TYPE_CHECKING

import typer

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.schema import ModelSettings

if TYPE_CHECKING:
    from lookonce.cli.diagnosis import BackendCheck


@with_settings(ModelSettings, leave_out=["resize", "names"])
def doctor(settings: ModelSettings, as_json: JsonFlag = False) -> None:
    """Describe this machine, and check the model on each back end. Exit with 1 if a check fails."""
    from lookonce.cli import diagnosis
    from lookonce.runtime.models import model_for, preferences_in

    model = model_for(settings)
    facts = diagnosis.facts()
    advice = list(diagnosis.advice())
    if not as_json:  # ahead of the checks, which can take minutes
        for name, fact in facts.items():
            results.print(f"{name:10}{fact}")
        results.print()
    checks = list(diagnosis.trials(model, preferences_in(settings)))
    if as_json:
        print(json.dumps({"machine": facts, "trials": [check._asdict() for check in checks], "advice": advice}))
    else:
        results.print(f"How far {model.path} is from its fp32 reference:")
        headings = ("Back end", "Device", "Precision", "Boxes", "Scores", "")
        print_table(headings, map(_check_row, checks), text_columns=3)
        problems = [f"{check.backend}: {check.problem}" for check in checks if check.problem]
        for line in (*problems, *advice):
            results.print(f"\n{line}")
    raise typer.Exit(1 if any(check.problem for check in checks) else 0)


def _check_row(check: "BackendCheck") -> list[str]:
    differences = ["" if difference is None else f"{difference:.2%}" for difference in (check.boxes, check.scores)]
    return [check.backend, check.device, check.precision, *differences, "FAILED" if check.problem else "ok"]
