"""HLS, RTMP, SRT and the other streams that HTTP can carry."""

import contextlib
import ctypes.util
import subprocess
import time

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce.settings.addresses import may_hold_a_secret, parse_address
from lookonce.settings.srt_options import srt_endpoint
from lookonce.sources.cameras.connection.playout import Playout
from lookonce.sources.cameras.protocols import srt
from lookonce.sources.cameras.protocols.mjpeg import PictureSplitter
from support.rig import JPEG, MULTIPART, RATE, Reader, camera_clip, free_port, part, tcp_server, wait_until
from support.videos import scene, write_video

OK = b"HTTP/1.0 200 OK\r\n\r\n"
PNG = cv2.imencode(".png", scene())[1].tobytes()
SMALL_JPEG = cv2.imencode(".jpg", scene()[:16, :16])[1].tobytes()
WITH_THUMBNAIL = JPEG[:2] + b"\xff\xe1" + (len(SMALL_JPEG) + 2).to_bytes(2) + SMALL_JPEG + JPEG[2:]
PROGRESSIVE = cv2.imencode(".jpg", scene(), [cv2.IMWRITE_JPEG_PROGRESSIVE, 1, cv2.IMWRITE_JPEG_RST_INTERVAL, 2])[1]
SEGMENT_FRAMES = 10
PASSPHRASE = "open-sesame-42"


def numbered(count):
    """Pictures whose brightness is their number."""
    return [np.full((48, 64, 3), 3 * number, np.uint8) for number in range(count)]


def numbers(frames):
    return [round((frame.picture.planes[0].mean() - 16) * 255 / 219 / 3) for frame in frames]


def assert_even_pace(frames):
    """In a burst, most frames would follow at once. A busy machine moves only a few."""
    assert np.median(np.diff([frame.captured_at for frame in frames])) == pytest.approx(1 / RATE, rel=0.3)


def chunked(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


@pytest.mark.parametrize(
    ("head", "each"),
    [
        (MULTIPART, b"frame\r\nContent-Type: image/jpeg\r\n\r\n" + JPEG + b"\r\n"),
        (MULTIPART, b"--other\nContent-type:image/jpg\n\n" + JPEG + b"\n"),
        (MULTIPART, b"\r\n----" + b"x" * 200 + b"\r\n\r\n" + JPEG),
        (MULTIPART, b"Content-Type: image/jpeg; q=1\r\nContent-Length: 5\r\n\r\n" + JPEG + bytes(300) + b"--frame\r\n"),
        (MULTIPART, b"--frame\r\nContent-Type: image/png\r\n\r\n" + PNG + b"\r\n"),
        (b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99999999\r\n\r\n", part(WITH_THUMBNAIL)),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", chunked(part()[:3]) + chunked(part()[3:])),
        (OK, JPEG),
    ],
    ids=["no-dashes", "bare-lf", "no-headers", "wrong-length", "png", "endless-length", "chunked", "bare"],
)
def test_mjpeg_as_cameras_write_it_and_each_picture_with_its_last_byte(head, each):
    def serve(client, request, closing):
        client.sendall(head + each * 3)
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        wait_until(lambda: len(reader.frames) == 3, seconds=4)
    assert [(frame.picture.size, frame.trusted) for frame in reader.frames] == [((320, 240), True)] * 3
    assert reader.changes == [None]


@given(
    st.lists(st.sampled_from([JPEG, PNG, WITH_THUMBNAIL, PROGRESSIVE.tobytes()]), max_size=4),
    st.lists(st.integers(1, 3000), min_size=1),
)
def test_pictures_are_found_wherever_the_stream_is_cut(pictures, sizes):
    stream, splitter, found = b"".join(map(part, pictures)), PictureSplitter(), []
    while stream:
        sizes.append(size := sizes.pop(0))
        found += splitter.feed(stream[:size])
        stream = stream[size:]
    assert found == pictures


def test_a_picture_without_an_end_and_a_part_that_is_none_do_not_swallow_the_next():
    splitter = PictureSplitter()
    (cut, whole), (junk,) = splitter.feed(part(JPEG[:-50]) + part()), splitter.feed(part(bytes(500)))
    assert cut.startswith(JPEG[:-50]) and whole == JPEG and JPEG[:3] not in junk
    assert splitter.feed(part()) == [JPEG]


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
        wait_until(lambda: len(reader.frames) >= 12, seconds=4)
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
        self._folder, self._kind, self._has_length = folder, kind, has_length
        self.published, self.is_failing, self.has_ended, self.requests = 3, False, False, []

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
        live.published, live.is_failing = 4, False  # so two old segments are offered again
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


@given(st.lists(st.integers(2, 6), min_size=4, max_size=40))
def test_segments_of_two_to_six_seconds_play_without_a_pause(lengths):
    """A connection starts three segments back, and each later one is there as soon as it is whole."""
    playout, ends, due = Playout(memory_seconds=60), np.cumsum(lengths), []
    for length, end in zip(lengths, ends, strict=True):
        arrival = max(end, ends[2])
        due += [playout.due_time(stamp, arrival) for stamp in np.arange(end - length, end, 0.5)]
        assert due[-2 * length] >= arrival - 1e-9
    assert 0.45 - 1e-9 <= np.diff(due).min() <= np.diff(due[:100]).max() <= 0.5 + 1e-9


def test_the_delay_of_a_first_burst_is_caught_up_and_a_jump_in_the_timestamps_is_no_pause():
    playout = Playout(memory_seconds=15)
    for number in range(600):
        arrival = max(2, number / 10)
        due = playout.due_time(number / 10 + (0, 9000, -50)[number // 200], arrival)
        assert arrival - 1e-6 <= due <= arrival + 2 + 1e-6
    assert due == pytest.approx(arrival)


@pytest.mark.parametrize("scheme", ["rtmp", "rtmps", "srt", "hls"])
def test_a_real_server(new_server, tmp_path, certificate, scheme):
    port, (key, signed) = free_port(), certificate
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
    with subprocess.Popen(command.split()) as process:
        try:
            yield
        finally:
            process.kill()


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


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtmp://host/live/SECRET", "rtmp://host/live"),
        ("rtmps://me:SECRET@host:443/live/SECRET/SECRET?SECRET", "rtmps://host:443/live"),
        ("rtmp://host/SECRET", "rtmp://host"),
        ("srt://host:9000?streamid=read:cam:me:SECRET&passphrase=SECRET-SECRET", "srt://host:9000"),
        ("SRT://:9000?mode=listener&streamid=#!::u=SECRET", "srt://:9000"),
    ],
)
def test_no_key_or_passphrase_is_shown(url, shown):
    address = parse_address(url)
    assert address.shown == shown and "SECRET" in address.target and may_hold_a_secret(url)


def test_an_srt_address_means_what_it_does_to_ffmpeg(monkeypatch):
    monkeypatch.setenv("PHRASE", "a&b=c+d %41#")
    target = parse_address("srt://[::1]:9000?streamid=#!::r=a+b,m=request&passphrase=${PHRASE}&latency=200000").target
    assert srt_endpoint(target) == ("::1", 9000, False, "a&b=c+d %41#", "#!::r=a+b,m=request", 200000)


@pytest.mark.parametrize(
    "rest", ["?passphrase=SECRET-SECRET", ":1?passphrase=SECRET", ":1?passphrase=SECRET&SECRET", ":1?mode=SECRET"]
)
def test_a_wrong_srt_address_is_refused_without_being_repeated(rest):
    with pytest.raises(ValueError, match=r"port|SRT") as refusal:
        parse_address(f"srt://host{rest}")
    assert "SECRET" not in str(refusal.value)
