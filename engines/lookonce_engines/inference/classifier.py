"""A classifier's most likely classes for one picture."""

from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference.nms import ends_descent
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import centre_crop


class ClassScore(NamedTuple):
    class_index: int
    label: str
    score: float


class Classification(NamedTuple):
    top: list[ClassScore]
    path: list[ClassScore]  # with a tree: from a root down, as far as the classifier is sure


def classify(engines: EnginePool, picture: StillPicture, top: int, hier_threshold: float) -> Classification:
    info = engines.model.info
    ((rows, _),) = engines.run([centre_crop(picture, info.size, info.channels)])

    def guesses(chosen: Floats) -> list[ClassScore]:
        return [ClassScore(int(index), info.names[int(index)], score) for score, index in chosen[:, 4:6].tolist()]

    if not info.tree:
        return Classification(guesses(rows[:top]), [])
    # At a threshold near 0 the descent can leave the candidates. It then ends at the last that it passed.
    ends = [*rows[ends_descent(rows, info.tree, hier_threshold), 5], *rows[rows[:, 7] > 0, 5][::-1]]
    on_path = rows[np.isin(rows[:, 5], info.tree.paths[int(ends[0])])]
    return Classification(guesses(rows[:top]), sorted(guesses(on_path)))  # parents have lower numbers
