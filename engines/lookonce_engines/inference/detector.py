"""Resizes one picture, runs the network and applies NMS. A pipeline runs these same steps, each in its own thread."""

from dataclasses import dataclass, replace

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Pixels, Placement, ResizeMode, place
from lookonce_engines.core.pictures import Picture
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import network_input


@dataclass(frozen=True)
class PictureDetector:
    """Finds the objects in pictures: `engines` runs the network, and `selection` applies the thresholds and NMS."""

    engines: EnginePool
    selection: Selection

    @property
    def resize(self) -> ResizeMode:
        """The way in which a picture is brought to the network's size."""
        return self.engines.model.info.resize

    def place(self, picture: Picture) -> Placement:
        """Return the size of this picture's network input, and where the picture lies in it."""
        info = self.engines.model.info
        placement = place(picture.size, self.engines.size, self.resize, info.stride, picture.pixel_aspect)
        return placement if info.centred else replace(placement, centred=False)

    def prepare(self, picture: Picture) -> tuple[Pixels, Placement]:
        """Return the network's input for this picture, and the placement that maps boxes back to the picture."""
        info = self.engines.model.info
        placement = self.place(picture)
        canvas = self.engines.backend.new_input(placement.canvas)
        return network_input(picture, placement, info.channels, canvas, info.padding), placement

    def detect(self, picture: Picture) -> Detections:
        """Return the picture's detections, in its own pixels."""
        pixels, placement = self.prepare(picture)
        (answer,) = self.engines.run([pixels])
        return self.selection(answer.rows, placement)
