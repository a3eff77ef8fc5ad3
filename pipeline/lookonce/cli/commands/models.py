"""Implements `lookonce models`."""

import json

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag
from lookonce_engines.models.zoo.listing import ListedModel, listed_models

_HEADINGS = ("Name", "Licence", "Classes", "Input", "MB", "Makers'", "Measured")
_LEGEND = """
Makers': the accuracy that they publish. Measured: by `lookonce eval`.
AP and AP50 are on COCO; the measured ones on only 206 pictures of val2017.
mAP is on VOC 2007 test, and for yolo9000 on ImageNet. top-1 marks a classifier.
`lookonce info NAME` lists a model's classes."""


def models(as_json: JsonFlag = False) -> None:
    """List the models that `--model` takes by name."""
    listed = listed_models()
    if as_json:
        print(json.dumps([_as_json(model) for model in listed]))
        return
    print_table(_HEADINGS, map(_as_row, listed), text_columns=2)
    results.print(_LEGEND)


def _as_row(model: ListedModel) -> tuple[object, ...]:
    accuracies = (model.makers_accuracy or "", model.measured_accuracy or "")
    return model.name, model.licence, len(model.info.names), model.info.size, model.megabytes, *accuracies


def _as_json(model: ListedModel) -> dict[str, object]:
    return {
        "name": model.name,
        "task": model.info.task,
        "licence": model.licence,
        "classes": len(model.info.names),
        "input": model.info.size,
        "megabytes": model.megabytes,
        "makers_accuracy": model.makers_accuracy,
        "measured_accuracy": model.measured_accuracy,
    }
