"""Decodes single packets out of their order, so that a policy can check on those that it holds."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from av.video.frame import PictureType

from lookonce.media.frame_reader import FrameReader
from lookonce.media.holding.decoder_setup import DecoderSetup
from lookonce.media.holding.probe import PacketProbe
from lookonce.media.holding.shared_decoders import SharedDecoders
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.geometry import Pixels, Size


class Sampler:
    """Decodes keyframes alone and probes other packets, apart from the stream's decoder. It serves one `setup`."""

    def __init__(self, setup: DecoderSetup, turn: AbstractContextManager[object]) -> None:
        """Make a sampler that enters `turn` for each packet that it decodes."""
        self.setup = setup
        self._turn = turn
        self._keyframe_decoders = SharedDecoders.of(setup, {})
        self._probe = PacketProbe(setup)

    def decode_alone(self, keyframe: Any, like: YuvPicture) -> YuvPicture | None:
        """Return a keyframe's picture, if it is whole and has the size of the earlier picture, `like`."""
        with self._turn:
            frames = self._keyframe_decoders.decode([keyframe])
        if len(frames) != 1 or frames[0].is_corrupt or frames[0].pict_type != PictureType.I:
            return None
        if like.orientation.swapped(Size(frames[0].width, frames[0].height)) != like.size:
            return None
        planes = FrameReader(pixel_aspect=1).picture(frames[0]).planes
        return YuvPicture(planes, like.colours, like.orientation, like.pixel_aspect)

    def probe(self, packet: Any, like: YuvPicture) -> Pixels | None:
        """Return the map of a packet's changes, turned upright as the picture `like` is, or None if it is unknown."""
        with self._turn:
            changes = self._probe.changes_in(packet)
        return None if changes is None else like.orientation.upright(changes)


@dataclass(slots=True)
class PacketFacts:
    """Is the `Candidate` that a `HoldingDecoder` offers to its policy."""

    packet: Any
    seconds_ahead: float
    size: Size
    can_be_held: bool
    sampler: Sampler
    like: YuvPicture  # the latest picture
    picture: YuvPicture | None = None  # of a keyframe that the policy has had decoded

    def decode_alone(self) -> YuvPicture | None:
        """Return a keyframe's picture, if it needs no other packet."""
        self.picture = self.sampler.decode_alone(self.packet, self.like)
        return self.picture

    def probe(self) -> Pixels | None:
        """Return a small upright map that is 1 where any other packet changes the picture, or None if it is unknown."""
        return self.sampler.probe(self.packet, self.like)
