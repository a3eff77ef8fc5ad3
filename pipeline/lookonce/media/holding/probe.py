"""Finds where one packet changes the picture, without decoding the packets before it.

A decoder that lacks a packet's reference frames takes grey ones. The picture that it then gives shows only the packet's
residual, which is what the encoder could not predict. Noise leaves a faint residual everywhere, and anything that moves
leaves a strong one in one place, however few bytes that takes. So this sees what the packet's size cannot tell.
"""

import math
from collections import deque
from typing import Any, cast

import av
import cv2
import numpy as np
from av.sidedata.motionvectors import MotionVectors
from av.sidedata.sidedata import SideDataContainer
from numpy.typing import NDArray

from lookonce.media.frame_reader import FrameReader
from lookonce.media.holding.decoder_setup import DecoderSetup
from lookonce.media.holding.shared_decoders import SharedDecoders
from lookonce_engines.core.geometry import Pixels, Size

_OPTIONS = {
    "flags": "+output_corrupt",  # give frames that lack their references
    "flags2": "+showall+export_mvs",  # only H.264's decoder exports its motion vectors
    "skip_loop_filter": "all",
    "ec": "0",  # conceal nothing
}
_GREY = 128
_MAX_NOISE = 24  # levels of residual in one pixel; the noise of a scene that is worth holding stays below 20
_LEAST_PIXELS = 3  # with more; an encoder may mend a speck of the keyframe

# Something rigid that glides over a plain ground leaves no residual, but its blocks move the same way, again and again.
_LEAST_STEP = 3  # quarters of a pixel
_LEAST_BLOCKS = 4  # a person 40 pixels tall has at least so many, and noise seldom moves as many alike
_MOST_BLOCKS = 400  # that are compared with each other; more are a change in any case
_SAME_OBJECT = np.array((16, 32, 1, 1))  # the most by which two of its blocks differ: in x, y, and their steps
_REMEMBERED_PACKETS = 3
_BLOCK = 8  # pixels along the side of one cell in a map of changes


class PacketProbe:
    """Decodes single packets of one video sequence against grey. Each costs about as much as an ordinary decoding."""

    def __init__(self, setup: DecoderSetup) -> None:
        self._decoders = SharedDecoders.of(setup, _OPTIONS)
        self._has_motion_vectors = setup.codec == "h264"
        self._reader = FrameReader(pixel_aspect=1)
        self._primer: Any = None  # the latest packet that changed nothing
        self._earlier_blocks: deque[NDArray[np.int32]] = deque(maxlen=_REMEMBERED_PACKETS)  # that moved together

    def changes_in(self, packet: Any) -> Pixels | None:
        """Return a small map of the stored picture that is 1 where the packet changes it, or None if it cannot tell."""
        frame = self._decoded([packet])
        if frame is None and self._primer is not None:
            # FFmpeg makes up H.264's references only for a gap in the frames' numbers, and sees none before number 0.
            frame = self._decoded([self._primer, packet])
        if frame is None:
            return None
        points = _strong_residuals(self._reader.picture(frame).planes[0])
        if not len(points):
            self._primer = packet
        if vectors := _motion_vectors(frame):
            points = np.concatenate((points, self._gliding_blocks(vectors)))
        return _map_of(points, Size(frame.width, frame.height))

    def _gliding_blocks(self, vectors: MotionVectors) -> NDArray[np.int32]:
        """Return the (n, 2) centres of the blocks that move together, as some there did in a recent packet."""
        blocks = _moving_blocks(vectors)
        if len(blocks) > _MOST_BLOCKS:
            return blocks[:, :2]
        together = blocks[_count_alike(blocks, blocks) >= _LEAST_BLOCKS]
        again = together
        if len(together):
            again = together[_count_alike(together, np.concatenate((together[:0], *self._earlier_blocks))) > 0]
        self._earlier_blocks.append(together)
        return np.asarray(again[:, :2])

    def _decoded(self, packets: list[Any]) -> av.VideoFrame | None:
        """Return the frame of the last of these packets, or None if the decoder could not predict it from grey."""
        frame = next((frame for frame in self._decoders.decode(packets) if frame.pts == packets[-1].pts), None)
        # A frame of H.264 without any motion vector is one that the decoder has given up.
        return None if frame is None or (self._has_motion_vectors and not _motion_vectors(frame)) else frame


def _map_of(points: NDArray[np.int32], picture: Size) -> Pixels:
    """Return a map of the picture's blocks that is 1 for those with any of these (n, 2) points."""
    changes = np.zeros((math.ceil(picture.height / _BLOCK), math.ceil(picture.width / _BLOCK)), np.uint8)
    if len(points):
        x, y = np.minimum(points, np.subtract(picture, 1)).T  # the last blocks may stick out
        changes[y // _BLOCK, x // _BLOCK] = 1
    return changes


def _motion_vectors(frame: av.VideoFrame) -> MotionVectors | None:
    # Not `frame.side_data`, which ties the frame into a reference cycle.
    return cast(MotionVectors | None, SideDataContainer(frame).get("MOTION_VECTORS"))  # type: ignore[call-arg]


def _strong_residuals(luma: Pixels) -> NDArray[np.int32]:
    """Return the (n, 2) places of the pixels that lie further from grey than noise does."""
    rows = luma[::2]  # a residual spreads over a block of at least four rows
    darkest, brightest, _, _ = cv2.minMaxLoc(rows)
    if max(_GREY - darkest, brightest - _GREY) <= _MAX_NOISE:
        return np.zeros((0, 2), np.int32)
    is_strong = (rows < _GREY - _MAX_NOISE) | (rows > _GREY + _MAX_NOISE)
    points = cv2.findNonZero(is_strong.view(np.uint8)).reshape(-1, 2) * (1, 2)
    return np.asarray(points if len(points) >= _LEAST_PIXELS else points[:0])


def _moving_blocks(vectors: MotionVectors) -> NDArray[np.int32]:
    """Return the x, the y and the two steps of each block that moves."""
    every = vectors.to_ndarray()
    rows = np.flatnonzero(every["motion_x"] | every["motion_y"])  # nearly all are 0, and each pass over them is slow
    blocks = np.column_stack([every[key][rows] for key in ("dst_x", "dst_y", "motion_x", "motion_y")])
    return np.asarray(blocks[np.abs(blocks[:, 2:]).max(axis=1) >= _LEAST_STEP])


def _count_alike(blocks: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.intp]:
    """Count for each block the `others` that lie near it and move the same way."""
    return np.asarray((np.abs(blocks[:, None] - others) <= _SAME_OBJECT).all(axis=2).sum(axis=1))
