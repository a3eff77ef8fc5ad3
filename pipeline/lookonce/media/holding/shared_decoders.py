"""Decoders for single packets, which all streams with the same headers share.

Such a decoder keeps nothing from one use to the next. So a few serve many cameras, and stay in the CPU's cache.
"""

import contextlib
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import av
import numpy as np

from lookonce.media.holding.decoder_setup import DecoderSetup

# A flush frees a decoder's tables. If glibc gives that memory back to the system, getting it again costs more than the
# decoding. It keeps twice as much as the largest block that has been freed.
_KEPT_BYTES = 8_000_000


class SharedDecoders:
    """Lends its decoders to any thread. They are freed with the last stream that uses them."""

    _in_use: ClassVar[weakref.WeakValueDictionary[str, Any]] = weakref.WeakValueDictionary()

    def __init__(self, setup: DecoderSetup, options: Mapping[str, str]) -> None:
        self._setup = setup
        self._options = options
        self._idle: list[av.VideoCodecContext] = []
        np.empty(_KEPT_BYTES, np.uint8)  # freed at once

    @classmethod
    def of(cls, setup: DecoderSetup, options: Mapping[str, str]) -> Self:
        """Return the decoders for this setup with these further options."""
        shared: Self = cls._in_use.setdefault(repr((setup, options)), cls(setup, options))
        return shared

    def decode(self, packets: Sequence[Any]) -> list[av.VideoFrame]:
        """Return all frames of these packets, as if nothing came before them, or none if one is rejected."""
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = self._setup.new_decoder(self._options)
        decoder.flush_buffers()
        first, *others = packets
        with contextlib.suppress(av.FFmpegError):
            with_headers = self._setup.with_parameter_sets(first)
            frames = [frame for packet in (with_headers, *others) for frame in decoder.decode(packet)]
            if len(frames) < len(packets):
                frames += decoder.decode(None)
            self._idle.append(decoder)
            return frames
        return []
