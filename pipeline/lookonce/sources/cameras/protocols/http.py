"""Reads cameras behind an http or https address: MJPEG, live HLS, and streams of MP4, WebM, MPEG-TS or FLV."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any

import av
from typing_extensions import override

from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.failures import CameraDown
from lookonce.sources.cameras.connection.playout import paced
from lookonce.sources.cameras.connection.watchdog import FREEZE_SECONDS, Watchdog
from lookonce.sources.cameras.protocols.base import PacketStream
from lookonce.sources.cameras.protocols.hls import HLS_OPTIONS, DeliveredPackets, is_a_playlist, keep_first_variant
from lookonce.sources.cameras.protocols.mjpeg import PictureSplitter, begins_with_pictures, format_of, preamble_length
from lookonce.sources.cameras.protocols.network import StreamFeed, network_options

# FFmpeg's `data` format hands over the response as it comes, with login, TLS, redirects and chunks seen to.
_BODY_OPTIONS = {"raw_packet_size": "65536", "probesize": "32", "analyzeduration": "1", "seekable": "0"}
_HEAD_BYTES = 4096  # enough for any boundary and headers before a first picture
_SIGNATURE_BYTES = 8
_ENDLESS_BYTES = 10**9  # some servers state such a length for a stream
_MAX_FRAGMENT_SECONDS = 30  # a stream of MP4 states the length of its first fragment as its own
_HLS_MEMORY_SECONDS = 60
_IS_A_FILE = "the address is a file, not a live stream. Download it, or give the stream's address"


class HttpFeed(StreamFeed):
    """Reads any stream over HTTP. It tells the kinds apart by their first bytes, since servers state any type."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self._delivered = DeliveredPackets()

    @override
    @contextlib.contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with self._open(self.target, "data", network_options(self.settings) | _BODY_OPTIONS) as response:
            pieces = (bytes(packet) for packet in response.demux() if packet.size)
            head = _read_head(pieces)
            body = itertools.chain([head], pieces)
            if is_a_playlist(head):
                response.close()
                opening = self._connect_to_playlist(watchdog, audio)
            elif head.lstrip().startswith(b"<"):
                raise CameraDown("it answers with a web page or XML. Give the address of the video itself")
            elif 0 < (response.size or 0) < _ENDLESS_BYTES and not _is_multipart(head):
                raise CameraDown(_IS_A_FILE)
            elif begins_with_pictures(head):
                opening = self._connect_to_pictures(body)
            else:
                opening = self._connect_to_container(body, watchdog)
            with opening as opened:
                yield opened

    @contextlib.contextmanager
    def _connect_to_pictures(self, body: Iterator[bytes]) -> Iterator[PacketStream]:
        """Read a row of JPEG or PNG pictures. FFmpeg sees only the first, from which it describes the stream."""
        pictures = itertools.chain.from_iterable(map(PictureSplitter().feed, body))
        first = next(pictures, None)
        if first is None:
            raise CameraDown("the stream has ended")
        with self._open(io.BytesIO(first), format_of(first), {}) as description:
            video = description.streams.video[0]
            yield PacketStream(
                description, (_as_packet(picture, video) for picture in itertools.chain([first], pictures))
            )

    @contextlib.contextmanager
    def _connect_to_container(self, body: Iterator[bytes], watchdog: Watchdog) -> Iterator[PacketStream]:
        """Read a stream of MP4, WebM, MPEG-TS, FLV or bare video."""
        with self._open_paced(_BodyFile(body), None, watchdog) as opened:
            if (opened.container.duration or 0) > _MAX_FRAGMENT_SECONDS * av.time_base:
                raise CameraDown(_IS_A_FILE)
            yield opened

    @contextlib.contextmanager
    def _connect_to_playlist(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        """Read live HLS, without the packets that an earlier connection has delivered."""
        with self._open_stream(self.target, "hls", HLS_OPTIONS) as container:
            if container.duration:
                raise CameraDown("its playlist has ended, so it is not a live stream")
            keep_first_variant(container, audio)
            video = container.streams.video[0]
            if self._delivered:
                # FFmpeg would wait in vain on a playlist that stands still, if its numbers then start again.
                watchdog.patience = FREEZE_SECONDS
            new_packets = self._delivered.without_repeats(container.demux(), video)
            try:
                with contextlib.closing(paced(new_packets, video, watchdog, _HLS_MEMORY_SECONDS)) as packets:
                    yield PacketStream(container, self._delivered.noting(packets, video))
            finally:
                if watchdog.has_expired and not watchdog.has_had_a_picture:
                    self._delivered.found_nothing_new()


class _BodyFile:
    """Lets FFmpeg read a response whose first bytes have been looked at already."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._unread = b""

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, or none at the end."""
        if not self._unread:
            with contextlib.suppress(av.FFmpegError):  # a broken connection is the end of the stream
                self._unread = next(self._pieces, b"")
        piece = self._unread[:size]
        self._unread = self._unread[size:]
        return piece


def _read_head(pieces: Iterator[bytes]) -> bytes:
    """Read just enough to tell what the response is."""
    head = b""
    for piece in pieces:
        head += piece
        if is_a_playlist(head) or len(head) >= min(preamble_length(head) + _SIGNATURE_BYTES, _HEAD_BYTES):
            break
    return head


def _is_multipart(head: bytes) -> bool:
    """Say whether the response is pictures with boundaries between them, as no single file is."""
    return preamble_length(head) > 0 and begins_with_pictures(head)


def _as_packet(picture: bytes, video: av.VideoStream) -> Any:
    packet: Any = av.Packet(len(picture))  # with the padding that decoders read into
    packet.update(picture)
    packet.stream = video
    return packet
