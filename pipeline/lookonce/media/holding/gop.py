"""Keeps a group of pictures as packets, and decodes each picture only when someone reads it."""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import av
from typing_extensions import override

from lookonce.media.frame_reader import FrameReader
from lookonce.media.holding.decoder_setup import DecoderSetup
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.geometry import Pixels

MAX_PACKETS = 500
MAX_BYTES = 32_000_000


class Gop:
    """Keeps the packets from one keyframe to the next, and decodes them on demand with a decoder of its own.

    One thread adds packets, and any thread may ask for pictures.
    """

    def __init__(self, setup: DecoderSetup, keyframe: Any) -> None:
        self.setup = setup
        self.start: int = keyframe.pts
        self.packets: list[Any] = [keyframe]  # in decoding order
        self.is_full = False  # it has left packets out
        # In an open GOP, some frames come after the next keyframe, are shown before it, and need both groups.
        self._following: list[Any] = []
        self._bytes: int = keyframe.size
        self._pictures: weakref.WeakValueDictionary[int, HeldPicture] = weakref.WeakValueDictionary()
        self._frames: Iterator[av.VideoFrame] | None = None  # goes on from the last one that was asked for
        self._reached = self.start - 1  # the timestamp of that one
        self._lock = threading.Lock()

    def add(self, packet: Any, follows_the_next_keyframe: bool = False) -> None:
        """Keep a packet, unless that would pass the bounds."""
        self._bytes += packet.size
        if self._bytes > MAX_BYTES or len(self.packets) + len(self._following) >= MAX_PACKETS:
            self.is_full = True
        elif follows_the_next_keyframe:
            self._following.append(packet)
        else:
            self.packets.append(packet)

    def picture(self, pts: int, like: YuvPicture) -> "HeldPicture":
        """Return the undecoded picture with this timestamp. It has the size and colours of the decoded one, `like`."""
        picture = HeldPicture(self, pts, like)
        self._pictures[pts] = picture
        return picture

    def decode_up_to(self, picture: "HeldPicture") -> None:
        """Give the picture its planes, unless its packets are damaged or were not kept.

        Earlier pictures that are still in use get theirs on the way, so that no reader makes the decoder start again.
        """
        with self._lock:
            if picture.decoded_planes is not None:
                return
            if self._frames is None or picture.pts <= self._reached:
                self._frames = _decoded(self.setup, self.packets, self._following)
            reader = FrameReader(pixel_aspect=1)
            for frame in self._frames:
                if frame.pts is None:
                    continue
                self._reached = frame.pts
                if (passed := self._pictures.get(frame.pts)) and not frame.is_corrupt:
                    passed.decoded_planes = reader.picture(frame).planes
                if frame.pts >= picture.pts:
                    return
            self._frames = None


def _decoded(setup: DecoderSetup, packets: list[Any], following: list[Any]) -> Iterator[av.VideoFrame]:
    """Yield the frames of a group's packets, including those that are added to the lists meanwhile."""
    decoder = setup.new_decoder()
    for part in (packets, following, [None]):
        for packet in part:
            with contextlib.suppress(av.FFmpegError):
                yield from decoder.decode(setup.with_parameter_sets(packet) if packet is packets[0] else packet)


class HeldPicture(YuvPicture):
    """Stands for a frame that has not been decoded. The first use of its pixels decodes it, on the user's thread."""

    def __init__(self, gop: Gop, pts: int, like: YuvPicture) -> None:
        self._take_form_of(like)
        self.pts = pts
        self.decoded_planes: tuple[Pixels, ...] | None = None
        self._gop: Gop | None = gop
        self._like = like

    @property
    @override
    def is_held(self) -> bool:
        return self._gop is not None and self.decoded_planes is None

    @property
    @override
    def planes(self) -> tuple[Pixels, ...]:
        """Return the frame's own planes. If it cannot be decoded, return those of the last decoded frame before it."""
        self.decode()
        return self.decoded_planes or self._like.planes

    def decode(self) -> bool:
        """Decode the frame if that has not been tried, and say whether it has pixels of its own."""
        if gop := self._gop:
            gop.decode_up_to(self)
            self._gop = None  # its decoder is freed with the last picture that needs it
        return self.decoded_planes is not None
