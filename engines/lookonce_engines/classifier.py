"""A classifier's most likely classes for one picture."""

from typing import NamedTuple

from lookonce_engines.engines import Engines
from lookonce_engines.geometry import place
from lookonce_engines.pictures import StillPicture
from lookonce_engines.preprocess import network_input


class Guess(NamedTuple):
    class_index: int
    label: str
    score: float


def classify(engines: Engines, picture: StillPicture, top: int) -> list[Guess]:
    """The network sees the largest centre crop of its own shape, as Darknet's classifiers are validated."""
    info = engines.model.info
    crop = StillPicture(place(info.size, picture.size, "letterbox").region_of(picture.bgr()))
    (answer,) = engines.run([network_input(crop, place(crop.size, info.size, "stretch"), info.channels)])
    return [Guess(int(index), info.names[int(index)], score) for score, index in answer.rows[:top, 4:].tolist()]
