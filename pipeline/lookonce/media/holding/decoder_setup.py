"""Holds what a new decoder must know in order to start at a keyframe in the middle of a stream."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import av

from lookonce.media import nal_units
from lookonce.media.copier import duplicate


@dataclass(frozen=True)
class DecoderSetup:
    """Holds a stream's codec and headers as of one keyframe. It stays usable after the stream has been closed."""

    codec: str
    options: dict[str, str]
    extradata: bytes
    parameter_sets: frozenset[bytes] = frozenset()  # the latest that came among the packets
    reorder_depth: int = 0

    @classmethod
    def of(cls, context: av.VideoCodecContext) -> Self:
        """Return the setup of a stream's own decoder. Call it before the first packet, which uses up the options."""
        return cls(context.codec.canonical_name, dict(context.options), context.extradata or b"")

    @property
    def sequence(self) -> object:
        """Return a value that changes whenever the pictures' size or format may have changed."""
        return self.extradata, nal_units.sequence_sets(self.codec, self.parameter_sets)

    def at(self, keyframe: Any, reorder_depth: int) -> Self:
        """Return the setup with any new headers that this keyframe brings."""
        setup = self
        if keyframe.has_sidedata("new_extradata"):
            setup = replace(self, extradata=bytes(keyframe.get_sidedata("new_extradata")), parameter_sets=frozenset())
        return replace(
            setup, parameter_sets=setup._sets_in(keyframe) or setup.parameter_sets, reorder_depth=reorder_depth
        )

    def new_decoder(self, more_options: Mapping[str, str] | None = None) -> av.VideoCodecContext:
        """Make a decoder on the CPU, with no threads of its own."""
        decoder = cast(av.VideoCodecContext, av.CodecContext.create(self.codec, "r"))
        decoder.options = {**self.options, **(more_options or {})}
        decoder.extradata = self.extradata or None
        decoder.thread_count = 1
        decoder.reorder_depth = self.reorder_depth  # not every H.264 header states it, and a low guess drops frames
        return decoder

    def with_parameter_sets(self, keyframe: Any) -> Any:
        """Return the keyframe with the parameter sets in front of it, if only an earlier keyframe had them."""
        if not self.parameter_sets or self._sets_in(keyframe):
            return keyframe
        header = nal_units.with_start_codes(self.parameter_sets)
        if self._has_lengths:
            header = nal_units.with_lengths(header)
        return duplicate(keyframe, header + bytes(keyframe))

    @property
    def _has_lengths(self) -> bool:
        """Say whether the packets mark their units by lengths, as in an MP4, and not by start codes."""
        return bool(self.extradata) and not nal_units.has_start_codes(self.extradata)

    def _sets_in(self, keyframe: Any) -> frozenset[bytes]:
        """Return the keyframe's own parameter sets, or none if it has no sequence set among them."""
        content = nal_units.without_lengths(bytes(keyframe)) if self._has_lengths else memoryview(keyframe)
        sets = nal_units.parameter_sets(self.codec, content)
        return sets if nal_units.sequence_sets(self.codec, sets) else frozenset()
