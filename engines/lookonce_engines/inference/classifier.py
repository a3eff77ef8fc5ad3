"""A classifier's most likely classes for one picture."""

from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.inference.nms import ends_descent
from lookonce_engines.inference.pool import Engines
from lookonce_engines.inference.preprocess import centre_crop


class Guess(NamedTuple):
    class_index: int
    label: str
    score: float


class Verdict(NamedTuple):
    top: list[Guess]
    path: list[Guess]  # with a tree: from a root down, as far as the classifier is sure


def classify(engines: Engines, picture: StillPicture, top: int, hier_threshold: float) -> Verdict:
    info = engines.model.info
    ((rows, _),) = engines.run([centre_crop(picture, info.size, info.channels)])

    def guesses(chosen: Floats) -> list[Guess]:
        return [Guess(int(index), info.names[int(index)], score) for score, index in chosen[:, 4:6].tolist()]

    if not info.tree:
        return Verdict(guesses(rows[:top]), [])
    # At a threshold near 0 the descent can leave the candidates. It then ends at the last that it passed.
    ends = [*rows[ends_descent(rows, info.tree, hier_threshold), 5], *rows[rows[:, 7] > 0, 5][::-1]]
    on_path = rows[np.isin(rows[:, 5], info.tree.paths[int(ends[0])])]
    return Verdict(guesses(rows[:top]), sorted(guesses(on_path)))  # parents have lower numbers
