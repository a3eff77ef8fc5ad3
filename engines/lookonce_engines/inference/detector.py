"""Resize, infer and NMS for one picture. The pipeline's stages call these same steps, each in its own thread."""

from dataclasses import dataclass, replace

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Pixels, Placement, ResizeMode, place
from lookonce_engines.core.pictures import Picture
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import network_input


@dataclass(frozen=True)
class PictureDetector:
    engines: EnginePool
    selection: Selection

    @property
    def resize(self) -> ResizeMode:
        return self.engines.model.info.resize

    def place(self, picture: Picture) -> Placement:
        info = self.engines.model.info
        placement = place(picture.size, self.engines.size, self.resize, info.stride, picture.pixel_aspect)
        return placement if info.centred else replace(placement, centred=False)

    def prepare(self, picture: Picture) -> tuple[Pixels, Placement]:
        placement, info = self.place(picture), self.engines.model.info
        canvas = self.engines.backend.new_input(placement.canvas)
        return network_input(picture, placement, info.channels, canvas, info.padding), placement

    def detect(self, picture: Picture) -> Detections:
        pixels, placement = self.prepare(picture)
        return self.selection(self.engines.run([pixels])[0].rows, placement)
