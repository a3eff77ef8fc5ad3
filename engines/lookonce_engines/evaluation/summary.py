"""Sums up a detector's results on a data set, in the form that `eval --json` prints."""

from collections.abc import Sequence
from typing import Any

from lookonce_engines.evaluation.counting import THRESHOLDS, Counts, count_by_class, count_by_threshold
from lookonce_engines.evaluation.scores import Scores
from lookonce_engines.evaluation.sheets import Contender


def summarise(contender: Contender, scores: Scores, names: Sequence[str], lowest_conf: float) -> dict[str, Any]:
    """Return the average precisions, and the counts at the contender's threshold, overall and by class.

    `names` are the data's classes. `lowest_conf` is the score down to which the contender's detections were kept.
    """
    by_class = count_by_class(contender.pictures, contender.conf, len(names))
    by_threshold = count_by_threshold(
        contender.pictures, [contender.conf, *(conf for conf in THRESHOLDS if conf >= lowest_conf)]
    )
    best_conf = max(by_threshold, key=lambda conf: by_threshold[conf].f1)
    classes = [
        {key: getattr(entry, key) for key in ("label", "objects", "ap50", "ap", "voc07")}
        | {"at_conf": counts_as_dict(by_class[names.index(entry.label)])}
        for entry in scores.classes
    ]
    return {
        "model": contender.name,
        **scores.overall(),
        "ap_by_size": scores.ap_by_size,
        "at_conf": {"conf": contender.conf, **counts_as_dict(by_threshold[contender.conf])},
        "at_best_conf": {"conf": best_conf, **counts_as_dict(by_threshold[best_conf])},
        "pictures": scores.pictures,
        "classes": classes,
    }


def counts_as_dict(counts: Counts) -> dict[str, float]:
    """Return the counts, with the precision, recall and F1 that follow from them."""
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1, **vars(counts)}
