"""A classifier's most likely classes for one picture."""

from typing import NamedTuple

from lookonce_engines.engines import Engines
from lookonce_engines.pictures import StillPicture
from lookonce_engines.preprocess import centre_crop


class Guess(NamedTuple):
    class_index: int
    label: str
    score: float


def classify(engines: Engines, picture: StillPicture, top: int) -> list[Guess]:
    info = engines.model.info
    (answer,) = engines.run([centre_crop(picture, info.size, info.channels)])
    return [Guess(int(index), info.names[int(index)], score) for score, index in answer.rows[:top, 4:].tolist()]
