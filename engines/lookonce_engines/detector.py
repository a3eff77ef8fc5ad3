"""Resize, infer and NMS for one picture. The pipeline's stages call these same steps, each in its own thread."""

from dataclasses import dataclass

from lookonce_engines.detections import Detections
from lookonce_engines.engines import Engines
from lookonce_engines.geometry import Pixels, Placement, ResizeMode, place
from lookonce_engines.nms import Selection
from lookonce_engines.pictures import Picture
from lookonce_engines.preprocess import network_input


@dataclass(frozen=True)
class PictureDetector:
    engines: Engines
    selection: Selection

    @property
    def resize(self) -> ResizeMode:
        return self.engines.model.info.resize

    def place(self, picture: Picture) -> Placement:
        return place(picture.size, self.engines.size, self.resize, self.engines.model.info.stride, picture.pixel_aspect)

    def prepare(self, picture: Picture) -> tuple[Pixels, Placement]:
        placement = self.place(picture)
        canvas = self.engines.supplier.new_input(placement.canvas)
        return network_input(picture, placement, self.engines.model.info.channels, canvas), placement

    def detect(self, picture: Picture) -> Detections:
        pixels, placement = self.prepare(picture)
        return self.selection(self.engines.run([pixels])[0].rows, placement)
