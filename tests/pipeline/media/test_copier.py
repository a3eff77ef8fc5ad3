"""A camera's own packets in a file, across connections."""

import av
import numpy as np
import pytest

from lookonce.media.copier import VideoCopier
from lookonce.media.encoder import open_output_file
from lookonce.media.nal_units import parameter_sets
from support.rig import RATE, Reader, camera_clip, tcp_server, wait_until
from support.videos import decoded, scene, write_video

FRAMES = 10


def copies_of_connections(clips):
    """Return the copies of one camera that sends each clip on a connection of its own."""
    waiting = list(clips)

    def serve(client, request, closing):
        if waiting:
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + waiting.pop(0).read_bytes())

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/", copies=True) as reader:
        wait_until(lambda: reader.camera.health.failures == len(clips))
    return reader.copies


def written(path, copies):
    copier = VideoCopier(open_output_file(path), copies[0].stream_format, copies[0].time)
    for copy in copies:
        copier.write(copy)
    copier.close()
    return path


@pytest.mark.parametrize(
    ("name", "codec", "sound", "tag"),
    [("a.ts", "libx264", "aac", "avc1"), ("a.mkv", "libx265", "aac", "hvc1"), ("a.ts", "libx265", None, "hvc1")],
)
def test_a_second_connection_goes_on_in_the_same_file(tmp_path, short_waits, name, codec, sound, tag):
    clip = camera_clip(tmp_path / name, [scene()] * FRAMES, codec, b_frames=2, sound=sound)
    copies = copies_of_connections([clip, clip])
    assert len({copy.stream_format for copy in copies if copy.stream_format}) == 1
    file = written(tmp_path / "out.mp4", copies)
    frames = decoded(file)
    assert len(frames) == 2 * FRAMES
    assert max(np.abs(frame.to_ndarray(format="bgr24").astype(int) - scene()).mean() for frame in frames) < 3
    with av.open(file) as container:
        assert container.streams.video[0].codec_tag == tag
        heard = sum(frame.samples / frame.rate for frame in container.decode(audio=0)) if sound else None
    assert heard == (pytest.approx(2 * FRAMES / RATE, abs=0.2) if sound else None)


def test_anything_that_a_header_states_makes_another_format(tmp_path, short_waits):
    pictures = [scene()] * 4
    clips = [
        camera_clip(tmp_path / "usual.ts", pictures),
        camera_clip(tmp_path / "codec.ts", pictures, "libx265"),
        camera_clip(tmp_path / "size.ts", [scene(160, 120)] * 4),
        camera_clip(tmp_path / "parameters.ts", pictures, b_frames=2),
        camera_clip(tmp_path / "aac.ts", pictures, sound="aac"),
        camera_clip(tmp_path / "mp3.ts", pictures, sound="mp3"),
    ]
    assert len({copy.stream_format for copy in copies_of_connections(clips) if copy.stream_format}) == len(clips)


def test_h265_whose_picture_parameters_change_stays_whole_in_one_file(tmp_path, short_waits):
    noise = list(np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8))
    halves = []
    for offset in (0, 6):  # of the colour's quantiser, which the picture parameters state
        options = {"x265-params": f"bframes=0:cbqpoffs={offset}:log-level=none"}
        halves.append(write_video(tmp_path / "half.hevc", noise, codec="libx265", codec_options=options).read_bytes())
    clip = tmp_path / "both.hevc"
    clip.write_bytes(b"".join(halves))
    copies = copies_of_connections([clip])
    keyframes = [bytes(copy.packet) for copy in copies if copy.can_start_a_file]
    assert len({parameter_sets("hevc", keyframe) for keyframe in keyframes}) > 1
    assert len({copy.stream_format for copy in copies}) == 1
    for copied, original in zip(decoded(written(tmp_path / "out.mp4", copies)), decoded(clip), strict=True):
        assert np.array_equal(copied.to_ndarray(), original.to_ndarray())
