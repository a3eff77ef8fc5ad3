"""Plays videos as RTSP cameras on loopback, so that a trial pays for receiving them as a real run does.

It runs as a process of its own, since its threads would otherwise compete for the GIL with those under trial. It
speaks only as much RTSP as FFmpeg needs: one video, over the same TCP connection.
"""

import base64
import contextlib
import functools
import itertools
import secrets
import socketserver
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import av
from av.bitstream import BitStreamFilterContext
from typing_extensions import override

from lookonce.media import nal_units
from lookonce.media.encoder import TIME_BASE
from lookonce.media.frames import Origin
from lookonce.sources.files.video import open_video
from lookonce_engines.core.errors import RunError

_RTP_NAMES = {"h264": "H264", "hevc": "H265"}
_SAVED_FRAMES = 4000  # in their final form, for the other cameras that play the same video
_MAX_BYTES = 200_000_000  # of each video, which is kept in memory
_MAX_LINE = 4096
# The interleaving header of RTSP, and then that of RTP: version, marker and type, sequence number, time and source.
_HEADERS = struct.Struct(">cBHBBHII")
_RTP_HEADER_BYTES = 12
_PAYLOAD_TYPE = 96
_MARKER = 0x80  # on a frame's last packet


class AddressOf(Protocol):
    """Gives the addresses of simulated cameras."""

    def __call__(self, video: Path, start: float, delay: float = 0) -> str:
        """Return the address at which a video plays from `start` seconds in, beginning `delay` after the request."""


def can_be_served(path: Path) -> bool:
    """Say whether a video is H.264 or H.265 with timestamps, as an RTSP camera's is."""
    with open_video(Origin(str(path), path, path, is_video=True)) as container:
        context = container.streams.video[0].codec_context
        if context is None or context.codec.canonical_name not in _RTP_NAMES:
            return False
        return next(container.demux(video=0)).pts is not None


@contextlib.contextmanager
def serving(videos: Sequence[Path]) -> Iterator[AddressOf]:
    """Start the server, and yield a function that gives the addresses at which the videos play."""
    command = [sys.executable, "-m", __name__, *(str(video.absolute()) for video in videos)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as server:
        assert server.stdout
        root = server.stdout.readline().decode().strip()
        if not root:
            raise RunError("The RTSP server for the simulated cameras did not start.")

        def address_of(video: Path, start: float, delay: float = 0) -> str:
            return f"{root}/{videos.index(video)}/{round(start * 1000)}/{round(delay * 1000)}"

        yield address_of


class _SentFrame(NamedTuple):
    due: float  # seconds from the video's start
    shown: float
    is_keyframe: bool
    payloads: list[bytes]  # one for each RTP packet
    packets_before: int


class _Writes(list[bytes]):
    """Collects what FFmpeg's RTP muxer writes, which is one packet at a time."""

    def write(self, packet: bytes) -> int:
        self.append(bytes(packet)[_RTP_HEADER_BYTES:])
        return len(packet)


class _Loop:
    """Holds a looping video as RTP packets, whose numbers and times keep rising from one loop to the next."""

    def __init__(self, path: Path) -> None:
        self.frames: list[_SentFrame] = []
        self.seconds = 0.0
        self._packet_count = 0
        self.message = functools.lru_cache(_SAVED_FRAMES)(self._message)
        with open_video(Origin(str(path), path, path, is_video=True)) as container:
            self._read(container.streams.video[0], container.demux(video=0))

    def _read(self, stream: av.VideoStream, packets: Iterator["av.Packet[av.VideoStream]"]) -> None:
        codec = stream.codec_context.codec.canonical_name
        with_start_codes = BitStreamFilterContext(f"{codec}_mp4toannexb", stream)
        tick = float(stream.time_base or 0)
        gap = 1 / float(stream.average_rate or 25)
        writes = _Writes()
        total_bytes = 0
        start = None
        with av.open(writes, "w", "rtp", container_options={"packetsize": "1400", "rtpflags": "skip_rtcp"}) as muxer:
            target = muxer.add_mux_stream(codec, width=stream.width, height=stream.height)
            for packet in itertools.chain.from_iterable(with_start_codes.filter(each) for each in packets if each.size):
                if packet.pts is None or (start is None and not packet.is_keyframe):
                    continue
                if total_bytes > _MAX_BYTES and packet.is_keyframe:
                    break
                shown = packet.pts * tick
                due = shown if packet.dts is None else packet.dts * tick
                if start is None:
                    start = due
                    self.description = _description(codec, nal_units.parameter_sets(codec, bytes(packet)))
                is_keyframe = packet.is_keyframe
                total_bytes += packet.size
                packet.stream = target
                packet.time_base = TIME_BASE
                packet.pts = packet.dts = len(self.frames)  # the muxer's times are not used, and must only rise
                muxer.mux_one(packet)
                self.frames.append(_SentFrame(due - start, shown - start, is_keyframe, [*writes], self._packet_count))
                self._packet_count += len(writes)
                self.seconds = max(self.seconds, due - start + gap)
                writes.clear()

    def due(self, number: int) -> float:
        """Return when to send the frame with this number, which counts on through the rounds."""
        rounds, index = divmod(number, len(self.frames))
        return rounds * self.seconds + self.frames[index].due

    def keyframe_before(self, seconds: float) -> int:
        """Return the number of the last keyframe that is not later than this."""
        times = ((number, frame.due) for number, frame in enumerate(self.frames) if frame.is_keyframe)
        return max(number for number, due in times if due <= seconds % self.seconds)

    def _message(self, number: int) -> bytes:
        """Return all the packets of a frame, as they go over the connection."""
        rounds, index = divmod(number, len(self.frames))
        frame = self.frames[index]
        stamp = round((rounds * self.seconds + frame.shown) / TIME_BASE) % 2**32
        first = rounds * self._packet_count + frame.packets_before
        parts: list[bytes] = []
        for place, payload in enumerate(frame.payloads):
            kind = _PAYLOAD_TYPE | _MARKER if place == len(frame.payloads) - 1 else _PAYLOAD_TYPE
            length = _RTP_HEADER_BYTES + len(payload)
            parts += (_HEADERS.pack(b"$", 0, length, 0x80, kind, (first + place) % 2**16, stamp, 1), payload)
        return b"".join(parts)


def _description(codec: str, sets: frozenset[bytes]) -> bytes:
    """Return the stream's SDP. As from a camera, the parameter sets are in it, so that a decoder knows the size."""
    encoded = [base64.b64encode(unit).decode() for unit in nal_units.in_order(sets)]
    if codec == "h264":
        parameters = f"packetization-mode=1;sprop-parameter-sets={','.join(encoded)}"
    else:
        parameters = ";".join(map("sprop-{}={}".format, ("vps", "sps", "pps"), encoded))
    lines = (
        "v=0",
        f"m=video 0 RTP/AVP {_PAYLOAD_TYPE}",
        f"a=rtpmap:{_PAYLOAD_TYPE} {_RTP_NAMES[codec]}/{TIME_BASE.denominator}",
        f"a=fmtp:{_PAYLOAD_TYPE} {parameters}",
    )
    return "".join(f"{line}\r\n" for line in lines).encode()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024  # all cameras connect at once

    def __init__(self, loops: list[_Loop]) -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.loops = loops
        # The secret in the path keeps the footage from the machine's other users.
        self.root = f"rtsp://127.0.0.1:{self.server_address[1]}/{secrets.token_hex(16)}"


class _Session(socketserver.StreamRequestHandler):
    """Answers one camera's requests, and then plays to it until it hangs up."""

    server: _Server
    disable_nagle_algorithm = True

    @override
    def handle(self) -> None:
        with contextlib.suppress(OSError, ValueError, LookupError):
            method = ""
            while method != "PLAY":
                method, url, _ = self.rfile.readline(_MAX_LINE).decode().split()
                lines = itertools.takewhile(bytes.strip, iter(lambda: self.rfile.readline(_MAX_LINE), b""))
                number = [line for line in lines if line.startswith(b"CSeq:")][-1]
                if not url.startswith(f"{self.server.root}/"):
                    return
                video, start_ms, delay_ms = map(int, url.removeprefix(self.server.root).strip("/").split("/"))
                loop = self.server.loops[video]
                body = loop.description if method == "DESCRIBE" else b""
                self.wfile.write(
                    b"RTSP/1.0 200 OK\r\n%sSession: 1;timeout=3600\r\n"
                    b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    b"Content-Length: %d\r\n\r\n%s" % (number, len(body), body)
                )
            time.sleep(delay_ms / 1000)
            self._play(loop, loop.keyframe_before(start_ms / 1000))

    def _play(self, loop: _Loop, first: int) -> None:
        zero_at = time.monotonic() - loop.due(first)
        for number in itertools.count(first):
            time.sleep(max(0, zero_at + loop.due(number) - time.monotonic()))
            self.connection.sendall(loop.message(number))


def _main() -> None:
    """Serve the videos that the arguments name, until standard input is closed."""
    server = _Server([_Loop(Path(name)) for name in sys.argv[1:]])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.root, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _main()
