"""Adds to FFmpeg's reading of live HLS: it fetches only one variant, and delivers no packet twice."""

import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

from av.container import InputContainer
from av.stream import Discard

# Servers name their segments as they like. The list of protocols is what keeps a playlist from local files.
HLS_OPTIONS = {"extension_picky": "0", "allowed_extensions": "ALL", "allowed_segment_extensions": "ALL"}
_PACKETS_REMEMBERED = 2000  # three segments of 10 s, at 60 FPS
_TIMESTAMP_RANGE = 2**33  # of MPEG-TS; FFmpeg may count on past it in one connection and not in the next

_Fingerprint = tuple[int, int]


def is_a_playlist(head: bytes) -> bool:
    """Say whether a response with these first bytes is an HLS playlist."""
    return head.startswith(b"#EXTM3U")


def keep_first_variant(container: InputContainer, audio: bool) -> None:
    """Stop FFmpeg from downloading the other variants of a playlist that offers several."""
    wanted: list[Any] = list(container.streams.video[:1])
    if audio:
        wanted += container.streams.audio[:1]
    for stream in container.streams:
        if stream not in wanted:
            stream.discard = Discard.all


class DeliveredPackets:
    """Remembers the last packets of a camera, because each connection starts three segments back.

    Timestamps alone would not do: they start again when the encoder does.
    """

    def __init__(self) -> None:
        self._recent: deque[_Fingerprint] = deque(maxlen=_PACKETS_REMEMBERED)
        self._last_video: _Fingerprint | None = None
        self._has_met_the_last = False

    def __bool__(self) -> bool:
        return bool(self._recent)

    def without_repeats(self, packets: Iterator[Any], video: Any) -> Iterator[Any]:
        """Yield the packets of a new connection, from the first keyframe that was not delivered before."""
        delivered = set(self._recent)
        self._has_met_the_last = False
        for packet in packets:
            if packet.stream is video and packet.size:
                fingerprint = _fingerprint(packet)
                if fingerprint == self._last_video:
                    self._has_met_the_last = True
                if packet.is_keyframe and fingerprint not in delivered:
                    yield packet
                    break
        yield from packets

    def noting(self, packets: Iterator[Any], video: Any) -> Iterator[Any]:
        """Yield the packets, and remember those of the stream `video` as delivered."""
        for packet in packets:
            if packet.stream is video:
                self._last_video = _fingerprint(packet)
                self._recent.append(self._last_video)
            yield packet

    def found_nothing_new(self) -> None:
        """Note that a connection gave only repeats.

        If those ended with the last packet that was delivered, the playlist is only standing still. Otherwise a looped
        video has been started again, so the remembered packets are forgotten and its packets count as new.
        """
        if not self._has_met_the_last:
            self._recent.clear()


def _fingerprint(packet: Any) -> _Fingerprint:
    return (packet.pts or 0) % _TIMESTAMP_RANGE, zlib.crc32(packet)
