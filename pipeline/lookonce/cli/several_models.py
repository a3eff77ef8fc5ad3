"""Holds what `bench` and `eval` share when they compare several models."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from lookonce.settings.schema import ModelSettings

_ABOUT_THE_FIRST_MODEL = ("cfg", "names", "layout", "map")  # these settings describe its files

AnySettings = TypeVar("AnySettings", bound=ModelSettings)


def for_another_model(settings: AnySettings, model: Path) -> AnySettings:
    """Return the settings for a further model, without those that describe the first one's files."""
    cleared = dict.fromkeys(name for name in _ABOUT_THE_FIRST_MODEL if name in type(settings).model_fields)
    return settings.model_copy(update={"model": model, **cleared})


def short_names(models: Iterable[Path]) -> dict[Path, str]:
    """Return each model's file name, or its whole path if two share a name, as two runs' best.onnx do."""
    names = {model: model.name for model in models}
    are_distinct = len(set(names.values())) == len(names)
    return names if are_distinct else {model: str(model) for model in names}
