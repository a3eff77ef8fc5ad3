"""Which of a model's classes is which of a data set's."""

import logging
import re
from collections.abc import Sequence

from lookonce_engines.errors import InputError

log = logging.getLogger(__name__)

# Darknet's COCO names keep VOC's words for these.
_SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}


def match_classes(model_names: Sequence[str], data_names: Sequence[str]) -> dict[int, int]:
    """From the model's class numbers to the data set's."""
    in_data = {plain_name(name): index for index, name in enumerate(data_names)}
    by_name = {
        index: in_data[plain_name(name)] for index, name in enumerate(model_names) if plain_name(name) in in_data
    }
    in_order = len(model_names) == len(data_names) and all(ours == theirs for ours, theirs in by_name.items())
    if in_order:
        if len(by_name) < len(data_names):
            log.warning("The model and the data name their classes differently, so they are matched in order.")
        return {index: index for index in range(len(data_names))}
    if not by_name:
        raise InputError(
            f"The model's classes ({_some(model_names)}) and the data's ({_some(data_names)}) have nothing in common. "
            "Give the model's class names with --names."
        )
    if unknown := [name for index, name in enumerate(data_names) if index not in by_name.values()]:
        log.warning(
            f"The model does not know {len(unknown)} of the data's classes, which are not scored: {_some(unknown)}."
        )
    return by_name


def plain_name(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name.casefold())
    return _SYNONYMS.get(plain, plain)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
