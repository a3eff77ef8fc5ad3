"""Resizes one picture, runs the network and applies NMS. A pipeline runs these same steps, each in its own thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import (
    Pixels,
    Placement,
    Rectangle,
    ResizeMode,
    Size,
    in_usual_shape,
    place,
    trimmed,
)
from lookonce_engines.core.pictures import Picture
from lookonce_engines.inference.batches import Prepared, run_on_all
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import network_input
from lookonce_engines.inference.tiles import TileGrid, merge_parts


class PartCandidates(NamedTuple):
    """Holds the network's answer for one part of a picture, before NMS."""

    part: Rectangle
    placement: Placement  # of the part in the network's input
    answer: Candidates


@dataclass(frozen=True)
class PictureDetector:
    """Finds the objects in pictures: `engines` runs the network, and `selection` applies the thresholds and NMS.

    With `tiles`, the network also sees each picture in parts, so that it finds smaller objects.
    """

    engines: EnginePool
    selection: Selection
    tiles: TileGrid | None = None

    @property
    def resize(self) -> ResizeMode:
        """Return the way in which a picture is brought to the network's size."""
        return self.engines.model.info.resize

    def place(self, picture: Picture) -> Placement:
        """Return the size of this picture's network input, and where the picture lies in it."""
        model = self.engines.model
        placement = self._place(picture, self.engines.size, self.resize)
        if not picture.is_photo:
            return trimmed(placement, model.info.stride) if model.trims_padding else placement
        # Photos come in every shape, and an engine for each would take far longer to build than some padding costs.
        # A network without a stride, such as DETR, was not trained on padding.
        if self.resize == "fit" and model.info.stride > 1:
            return in_usual_shape(placement, self.engines.size, model.info.stride)
        return placement

    def prepare(self, picture: Picture) -> tuple[Pixels, Placement]:
        """Return the network's input for this picture, and the placement that maps boxes back to the picture."""
        placement = self.place(picture)
        return self._input(picture, placement), placement

    def detect(self, picture: Picture) -> Detections:
        """Return the picture's detections, in its own pixels."""
        pixels, placement = self.prepare(picture)
        (answer,) = self.engines.run([pixels])
        return self.add_tiles(picture, self.selection(answer.rows, placement))

    def tiles_of(self, picture: Picture) -> list[Rectangle]:
        """Return the parts of the picture that the network sees besides the whole."""
        return self.tiles.tiles_of(picture.size) if self.tiles else []

    def add_tiles(self, picture: Picture, found: Detections) -> Detections:
        """Return what was `found` in the whole picture, merged with the detections in its tiles if it has any."""
        return self.merge_tiles(picture.size, found, self.examine_tiles(picture))

    def examine_tiles(self, picture: Picture) -> list[PartCandidates]:
        """Run the network on each of the picture's tiles, and return their candidates."""
        return self._examine_parts(picture, self.tiles_of(picture), self.engines.size)

    def merge_tiles(self, size: Size, found: Detections, tiles: Sequence[PartCandidates]) -> Detections:
        """Return what was `found` in the whole of a picture of this size, merged with the detections of its tiles."""
        if not tiles:
            return found
        parts = [Rectangle(0, 0, *size), *(tile.part for tile in tiles)]
        return merge_parts(parts, [found, *map(self._select, tiles)], size)

    def detect_in_parts(self, picture: Picture, parts: Sequence[Rectangle], canvas: Size) -> list[Detections]:
        """Return the detections in each part of the picture, in the whole picture's pixels.

        Each part is resized to the input size `canvas`, and keeps its shape.
        """
        return [self._select(each) for each in self._examine_parts(picture, parts, canvas)]

    def _examine_parts(self, picture: Picture, parts: Sequence[Rectangle], canvas: Size) -> list[PartCandidates]:
        def prepare(part: Rectangle) -> Prepared[PartCandidates]:
            crop = picture.cropped(part)
            placement = self._place(crop, canvas, "letterbox")
            return self._input(crop, placement), partial(PartCandidates, part, placement)

        return run_on_all(self.engines, parts, prepare)

    def _select(self, candidates: PartCandidates) -> Detections:
        """Apply the thresholds and NMS to a part's candidates, and return them in the whole picture's pixels."""
        found = self.selection(candidates.answer.rows, candidates.placement)
        return replace(found, boxes=found.boxes + np.array(candidates.part[:2] * 2, np.float32))

    def _place(self, picture: Picture, canvas: Size, mode: ResizeMode) -> Placement:
        info = self.engines.model.info
        placement = place(picture.size, canvas, mode, info.stride, picture.pixel_aspect)
        return placement if info.centred else replace(placement, corner=(0, 0))

    def _input(self, picture: Picture, placement: Placement) -> Pixels:
        info = self.engines.model.info
        canvas = self.engines.backend.new_input(placement.canvas)
        return network_input(picture, placement, info.channels, canvas, info.padding)
