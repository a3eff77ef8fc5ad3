"""Implements `lookonce learn`."""

import json
from typing import TYPE_CHECKING

from lookonce.cli.console import messages, phase_bar, print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.learning import LearnSettings

if TYPE_CHECKING:
    from lookonce.learning.folder import Outcome
    from lookonce_engines.teaching.comparison import Performance


@with_settings(LearnSettings, arguments=["sources"], leave_out=["layout", "resize", "calibrate"])
def learn(settings: LearnSettings, as_json: JsonFlag = False) -> None:
    """Teach a model from one camera's footage, and print how it does before and after."""
    from lookonce.learning.folder import LearningFolder
    from lookonce.learning.run import learn

    try:
        with phase_bar() as report:
            outcome = learn(settings, report)
    except KeyboardInterrupt:
        messages.print("Stopped. The same command goes on from here.")
        raise
    folder = LearningFolder(settings.out)
    if outcome is None:
        messages.print(f"To train on these labels, corrected or not: lookonce learn --out {settings.out}")
        return
    if as_json:
        print(json.dumps(outcome.model_dump(mode="json", exclude={"fingerprint"})))
    else:
        _print(outcome)
    if outcome.is_learned:
        messages.print(f"Wrote {folder.onnx}. {folder.changes} shows what has changed.")
    else:
        messages.print(
            f"The learned model is no better, so {folder.onnx} is a copy of {settings.model}. "
            f"{folder.changes} shows where they differ. More footage, or corrected labels, may help."
        )


def _print(outcome: "Outcome") -> None:
    before = outcome.comparison.before
    after = outcome.comparison.after
    speed_up = after.pictures_a_second / before.pictures_a_second
    columns = [_column(before), _column(after)]
    print_table(("", "Before", "After"), [(heading, *(each[heading] for each in columns)) for heading in columns[0]])
    results.print(
        f"\nScored against the teacher's labels, with any corrections, on {outcome.held_out_pictures} later frames "
        f"that were not trained on. The network is {speed_up:.1f} times as fast."
    )


def _column(performance: "Performance") -> dict[str, object]:
    """Return one model's figures, by their headings."""
    counts = performance.counts
    return {
        "F1": f"{100 * counts.f1:.1f}",
        "Precision": f"{100 * counts.precision:.1f}",
        "Recall": f"{100 * counts.recall:.1f}",
        "Missed": counts.misses,
        "False alarms": counts.false_alarms,
        "Input": performance.size,
        "Threshold": f"{performance.conf:g}",
        "Pictures a second": f"{performance.pictures_a_second:.0f}",
    }
