import json

import typer

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.schema import ModelSettings


@with_settings(ModelSettings, leave_out=["resize", "names"])
def doctor(settings: ModelSettings, as_json: JsonFlag = False) -> None:
    from lookonce.cli import diagnosis
    from lookonce.runtime.models import model_for, preferences_in

    model, facts, advice = model_for(settings), diagnosis.facts(), list(diagnosis.advice())
    if not as_json:  # ahead of the trials, which can take minutes
        for name, fact in facts.items():
            results.print(f"{name:10}{fact}")
        results.print()
    trials = list(diagnosis.trials(model, preferences_in(settings)))
    if as_json:
        print(json.dumps({"machine": facts, "trials": [trial._asdict() for trial in trials], "advice": advice}))
    else:
        results.print(f"How far {model.path} is from its fp32 reference:")
        print_table(
            ("Back end", "Device", "Precision", "Boxes", "Scores", ""),
            (
                (
                    *t[:3],
                    *("" if d is None else f"{d:.2%}" for d in (t.boxes, t.scores)),
                    "FAILED" if t.problem else "ok",
                )
                for t in trials
            ),
            text_columns=3,
        )
        for line in (*(f"{trial.backend}: {trial.problem}" for trial in trials if trial.problem), *advice):
            results.print(f"\n{line}")
    raise typer.Exit(1 if any(trial.problem for trial in trials) else 0)
