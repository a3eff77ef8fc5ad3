"""HLS, RTMP, SRT and the other streams that HTTP can carry."""

import contextlib
import ctypes.util
import time

import av
import numpy as np
import pytest

from lookonce import InputError
from lookonce.sources.cameras.protocols import srt
from support.processes import running
from support.rig import RATE, Reader, camera_clip, free_port, tcp_server, wait_until
from support.videos import write_video

OK = b"HTTP/1.0 200 OK\r\n\r\n"
SEGMENT_FRAMES = 10
PASSPHRASE = "open-sesame-42"


def numbered(count):
    """Return pictures whose brightness is their number."""
    return [np.full((48, 64, 3), 3 * number, np.uint8) for number in range(count)]


def numbers(frames):
    return [round((frame.picture.planes[0].mean() - 16) * 255 / 219 / 3) for frame in frames]


def assert_even_pace(frames):
    """Check the usual gap. In a burst most frames would follow at once, while a busy machine moves only a few."""
    assert np.median(np.diff([frame.captured_at for frame in frames])) == pytest.approx(1 / RATE, rel=0.3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov+default_base_moof"}),
        ("b.mp4", {"movflags": "frag_keyframe"}),
        ("a.webm", {"live": "1"}),
        ("a.ts", {}),
        ("a.flv", {"flvflags": "no_duration_filesize"}),
    ],
)
def test_a_stream_of_any_container_plays_evenly_though_it_comes_in_a_burst(tmp_path, name, options):
    if name.endswith("webm"):
        lossless = {"codec": "libvpx-vp9", "codec_options": {"lossless": "1", "cpu-used": "8"}}
        clip = write_video(tmp_path / name, numbered(80), rate=RATE, options=options, **lossless)
    else:
        clip = camera_clip(tmp_path / name, numbered(30), b_frames=2, options=options)

    def serve(client, request, closing):
        client.sendall(OK + clip.read_bytes())
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/live") as reader:
        wait_until(lambda: len(reader.frames) >= 12)
    assert numbers(reader.frames[:12]) == list(range(12))
    assert_even_pace(reader.frames)


@pytest.mark.parametrize(("content", "reason"), [(b"<!doctype html><p>Log in", "web page"), (None, "is a file")])
def test_what_is_no_stream_is_named(footage, content, reason):
    content = content or footage.read_bytes()
    answer = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content)
    with tcp_server(lambda client, *_: client.sendall(answer)) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        assert reason in reader.wait_until_down()


class LivePlaylist:
    """Serves the last five of the segments that the test has published, under names that say nothing."""

    def __init__(self, folder, kind, has_length):
        options = {"hls_time": "0.5", "hls_list_size": "0", "hls_segment_type": kind}
        options["hls_segment_filename"] = str(folder / "%d.seg")
        options["hls_fmp4_init_filename"] = "init.seg"
        clip = camera_clip(folder / "in.mp4", numbered(8 * SEGMENT_FRAMES), gop=SEGMENT_FRAMES)
        with av.open(clip) as source, av.open(str(folder / "all.m3u8"), "w", options=options) as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in source.demux():
                if packet.size:
                    packet.stream = stream
                    target.mux(packet)
        self._folder = folder
        self._kind = kind
        self._has_length = has_length
        self.published = 3
        self.is_failing = False
        self.has_ended = False
        self.requests = []

    def serve(self, client, request, closing):
        path = request.split()[1].decode()
        self.requests.append(path)
        if self.is_failing:
            client.sendall(b"HTTP/1.0 503 Away\r\n\r\n")
            return
        if path == "/variants":
            variant = "#EXT-X-STREAM-INF:BANDWIDTH=1000\nlive?variant={}\n"
            content = f"#EXTM3U\n{variant.format(1)}{variant.format(2)}".encode()
        elif path.startswith("/live"):
            content = self._playlist(path.partition("?")[2]).encode()
        else:
            content = (self._folder / path[1:].partition("?")[0]).read_bytes()
        length = b"Content-Length: %d\r\n" % len(content) if self._has_length else b""
        client.sendall(b"HTTP/1.0 200 OK\r\nConnection: close\r\n%s\r\n%s" % (length, content))

    def _playlist(self, query):
        first = max(0, self.published - 5)
        lines = ["#EXTM3U", "#EXT-X-VERSION:7", "#EXT-X-TARGETDURATION:1", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
        lines += ['#EXT-X-MAP:URI="init.seg"'] if self._kind == "fmp4" else []
        lines += [f"#EXTINF:0.5,\n{number}.seg?{query}" for number in range(first, self.published)]
        return "\n".join([*lines, "#EXT-X-ENDLIST\n" if self.has_ended else ""])


@pytest.mark.parametrize(("kind", "has_length"), [("mpegts", True), ("fmp4", False)])
def test_live_hls_plays_evenly_and_nothing_twice_across_an_outage(tmp_path, kind, has_length):
    live = LivePlaylist(tmp_path, kind, has_length)
    with tcp_server(live.serve) as port, Reader(f"http://127.0.0.1:{port}/live", copies=True) as reader:
        reader.wait_for_frames(5)
        live.is_failing = True
        reader.wait_until_down()
        live.published = 4  # so two old segments are offered again
        live.is_failing = False
        wait_until(lambda: numbers(reader.frames[-1:]) >= [35])
    seen = numbers(reader.frames)
    assert seen == list(range(len(seen)))
    assert len(reader.copies) == len(seen)
    assert_even_pace(reader.frames)
    assert [reason is None for reason in reader.changes] == [True, False, True]


def test_a_playlist_that_stands_still_is_down_and_one_that_starts_again_is_up(tmp_path, short_waits):
    live = LivePlaylist(tmp_path, "mpegts", has_length=False)
    live.published = 2
    with tcp_server(live.serve) as port, Reader(f"http://127.0.0.1:{port}/live") as reader:
        assert reader.wait_until_down() == "it has stopped sending"
        before = len(reader.frames)
        wait_until(lambda: live.requests.count("/0.seg?") >= 3)
        assert len(reader.frames) == before
        live.published = 1
        assert numbers(reader.wait_for_frames(2)) == [0, 1]


def test_only_one_variant_is_downloaded(tmp_path):
    live = LivePlaylist(tmp_path, "fmp4", has_length=True)
    with tcp_server(live.serve) as port, Reader(f"http://127.0.0.1:{port}/variants") as reader:
        reader.wait_for_frames(1)
        live.published = 5
        wait_until(lambda: "/4.seg?variant=1" in live.requests)
    assert "/3.seg?variant=2" not in live.requests


def test_a_finished_playlist_is_no_camera(tmp_path):
    live = LivePlaylist(tmp_path, "mpegts", has_length=True)
    live.has_ended = True
    with tcp_server(live.serve) as port, Reader(f"http://127.0.0.1:{port}/live") as reader:
        assert "not a live stream" in reader.wait_until_down()


@pytest.mark.parametrize("scheme", ["rtmp", "rtmps", "srt", "hls"])
def test_a_real_server(new_server, tmp_path, certificate, scheme):
    port = free_port()
    key, signed = certificate
    address = f"127.0.0.1:{port}"
    secure = {"RTMPENCRYPTION": "strict", "RTMPSERVERKEY": str(key), "RTMPSERVERCERT": str(signed)}
    settings, url = {
        "rtmp": ({"RTMP": "yes", "RTMPADDRESS": address}, f"rtmp://{address}/live/key"),
        "rtmps": ({"RTMP": "yes", "RTMPSADDRESS": address, **secure}, f"rtmps://{address}/live/key"),
        "srt": (
            {"SRT": "yes", "SRTADDRESS": address, "PATHDEFAULTS_SRTREADPASSPHRASE": PASSPHRASE},
            f"srt://{address}?streamid=#!::m=request,r=live/key&passphrase={PASSPHRASE}&latency=50000",
        ),
        "hls": ({"HLS": "yes", "HLSADDRESS": address}, f"http://{address}/live/key/index.m3u8"),
    }[scheme]
    server = new_server(settings=settings)
    server.publish(camera_clip(tmp_path / "in.mp4", sound="aac"), "live/key")
    with Reader(url, copies=True, verify=False) as reader:
        frames = reader.wait_for_frames(15)
        wait_until(lambda: any(copy.stream_format is None for copy in reader.copies))  # sound
        server.freeze()
        reader.camera.stopping.set()
        reader.thread.join(1)
        assert not reader.thread.is_alive()
    server.thaw()
    assert {(frame.picture.size, frame.trusted) for frame in frames} == {((320, 240), True)}
    assert_even_pace(frames)
    if scheme == "rtmps":
        with Reader(url) as checking:
            assert "verify: false" in checking.wait_until_down()


@contextlib.contextmanager
def sending(clip, url):
    command = f"ffmpeg -nostdin -v quiet -re -stream_loop -1 -i {clip} -c copy -f mpegts {url}"
    with running(command.split()):
        yield


@pytest.mark.parametrize(("ours", "theirs"), [("listener", "caller"), ("caller", "listener")])
def test_srt_from_an_encoder_that_comes_and_goes(program, footage, short_waits, ours, theirs):
    program("ffmpeg")
    url = f"srt://127.0.0.1:{free_port()}?passphrase={PASSPHRASE}&mode="
    with Reader(url + ours) as reader:
        for _ in range(2):
            with sending(footage, url + theirs):
                wait_until(lambda: reader.camera.state == "up")
                reader.wait_for_frames(5)
            reader.wait_until_down()
        stopped_at = time.monotonic()
    assert time.monotonic() - stopped_at < 1
    assert reader.changes.count(None) >= 2


def test_a_wrong_srt_passphrase_is_a_refusal(program, footage, short_waits):
    program("ffmpeg")
    url = f"srt://127.0.0.1:{free_port()}?passphrase={PASSPHRASE}"
    with sending(footage, f"{url}&mode=listener"), Reader(f"{url}-not") as reader:
        wait_until(lambda: reader.camera.state == "refused")
    assert reader.changes[-1] == "it refuses the passphrase"


def test_srt_without_its_library_is_refused_with_advice(monkeypatch):
    monkeypatch.setattr(srt, "_library", srt._library.__wrapped__)
    monkeypatch.setattr(srt, "_HOMEBREW_LIBRARY", None)
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    with pytest.raises(InputError, match="apt install libsrt"):
        Reader("srt://127.0.0.1:9000")
