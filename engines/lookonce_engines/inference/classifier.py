"""Finds a classifier's most likely classes for one picture."""

from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.core.tree import Tree
from lookonce_engines.inference.nms import CLASS, OWN_PROBABILITY, SCORE, ends_descent
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import centre_crop
from lookonce_engines.models.contract import ModelInfo


class ClassScore(NamedTuple):
    """Holds one class, and how likely the picture is to show it."""

    class_index: int
    label: str
    score: float


class Classification(NamedTuple):
    """Holds a classifier's answer for one picture."""

    top: list[ClassScore]  # the likeliest first
    path: list[ClassScore]  # with a tree: from a root down, as far as the classifier is sure

    @property
    def label(self) -> str:
        """Return the name of the likeliest class or, with a tree, of the most specific one that is sure enough."""
        return self._answer.label

    @property
    def score(self) -> float:
        """Return the probability of `label`."""
        return self._answer.score

    @property
    def _answer(self) -> ClassScore:
        return self.path[-1] if self.path else self.top[0]


def classify(engines: EnginePool, picture: StillPicture, top: int, hier_threshold: float) -> Classification:
    """Return the `classification_of` a crop from the picture's centre."""
    info = engines.model.info
    (answer,) = engines.run([centre_crop(picture, info.size, info.channels)])
    return classification_of(answer.rows, info, top, hier_threshold)


def classification_of(candidates: Floats, info: ModelInfo, top: int, hier_threshold: float) -> Classification:
    """Return the `top` likeliest classes among a classifier's candidates for one picture.

    For a model with a class tree, also return the path that goes down from a root to the likeliest child, for as long
    as that child's probability reaches `hier_threshold`.
    """

    def class_scores(rows: Floats) -> list[ClassScore]:
        pairs = rows[:, [CLASS, SCORE]].tolist()
        return [ClassScore(int(index), info.names[int(index)], score) for index, score in pairs]

    likeliest = class_scores(candidates[:top])
    if not info.tree:
        return Classification(likeliest, [])
    path = class_scores(_rows_on_the_path(candidates, info.tree, hier_threshold))
    return Classification(likeliest, sorted(path))  # parents have lower numbers than their children


def _rows_on_the_path(rows: Floats, tree: Tree, threshold: float) -> Floats:
    """Return the candidates, among a classifier's `rows`, whose classes form the likeliest path down the tree.

    The path goes from a root to the likeliest child, for as long as that child's probability reaches `threshold`.
    """
    ends = rows[ends_descent(rows, tree, threshold), CLASS]
    passed = rows[rows[:, OWN_PROBABILITY] > 0, CLASS]
    # At a threshold near 0 the path can reach classes that are not among the candidates. It then ends at the last
    # candidate on it.
    end = ends[0] if len(ends) else passed[-1]
    return rows[np.isin(rows[:, CLASS], tree.paths[int(end)])]
