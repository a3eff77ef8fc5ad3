"""Frames in any orientation, pixel format and colour space are detected and recorded as a player shows them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange
from PIL import Image

from lookonce import Pipeline
from support.videos import assert_scene, decoded, scene, write_video


def assert_scene_found_and_recorded(spotter, source, size, recorded_size=None):
    target = source.with_name("recorded.mp4")
    for result in Pipeline(source, **spotter, record=target):
        assert (result.width, result.height) == size
        assert_scene(result.detections, *size)
    frame = decoded(target)[-1]
    assert (frame.width, frame.height, frame.rotation, frame.format.name[-4:]) == (*(recorded_size or size), 0, "420p")
    plain = result.image.astype(int)
    annotated = result.annotated().astype(int)
    recorded = frame.to_ndarray(format="bgr24")[: size[1], : size[0]]
    assert np.median(np.abs(recorded - annotated)) <= 3
    assert np.abs(recorded - annotated).mean() < np.abs(recorded - plain).mean() / 2
    return target


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_phone_video_is_detected_and_recorded_upright(spotter, tmp_path, degrees, mirrored):
    stored = np.rot90(scene()[:, :: -1 if mirrored else 1], -degrees // 90)
    source = write_video(
        tmp_path / "phone.mp4", [stored] * 3, prepare=lambda s: s.set_display_rotation(degrees, mirrored)
    )
    assert_scene_found_and_recorded(spotter, source, (320, 240))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("ten-bit.mp4", "libx264", "yuv420p10le"),
        ("full-range.mp4", "libx264", "yuvj420p"),
        ("webcam.avi", "mjpeg", "yuvj422p"),
        ("packed.avi", "rawvideo", "yuyv422"),
        ("alpha.mov", "png", "rgba"),
        ("web.webm", "libvpx-vp9", "yuv420p"),
    ],
)
def test_pixel_formats(spotter, tmp_path, name, codec, pix_fmt):
    source = write_video(tmp_path / name, [scene()] * 3, codec=codec, pix_fmt=pix_fmt)
    assert_scene_found_and_recorded(spotter, source, (320, 240))


def test_an_animated_gif(spotter, tmp_path):
    Image.fromarray(scene()[..., ::-1]).save(tmp_path / "palette.gif")
    assert_scene_found_and_recorded(spotter, tmp_path / "palette.gif", (320, 240))


def test_odd_sizes(spotter, tmp_path):
    source = write_video(tmp_path / "odd.mkv", [scene(321, 241)] * 3, codec="ffv1")
    assert_scene_found_and_recorded(spotter, source, (321, 241), recorded_size=(322, 242))


@pytest.mark.parametrize(
    ("size", "pix_fmt", "matrix", "tag", "levels"),
    [
        ((320, 240), "yuv420p", "ITU601", 2, "MPEG"),
        ((320, 240), "yuv420p", "ITU709", 1, "MPEG"),
        ((320, 240), "yuv420p", "ITU709", 1, "JPEG"),
        ((320, 240), "yuv420p10le", "BT2020", 9, "JPEG"),
        ((1280, 720), "yuv420p", "ITU601", 6, "MPEG"),
        ((1280, 720), "yuv420p", "ITU709", 2, "MPEG"),
    ],
)
def test_colours_follow_the_tags_or_the_size(spotter, tmp_path, size, pix_fmt, matrix, tag, levels):
    def prepare(stream):
        stream.codec_context.colorspace = tag
        stream.codec_context.color_range = ColorRange[levels]

    colour = (30, 210, 220)
    pictures = [np.full((size[1], size[0], 3), colour, np.uint8)]
    conversion = {"dst_colorspace": matrix, "dst_color_range": levels}
    source = write_video(tmp_path / "in.mp4", pictures, pix_fmt=pix_fmt, prepare=prepare, **conversion)
    (result,) = Pipeline(source, **spotter, record=tmp_path / "out.mp4")
    assert result.image[50, 50].tolist() == pytest.approx(colour, abs=3)
    assert decoded(tmp_path / "out.mp4")[0].to_ndarray(format="bgr24")[50, 50].tolist() == pytest.approx(colour, abs=4)


def test_non_square_pixels_keep_their_shape(spotter, tmp_path):
    source = write_video(
        tmp_path / "wide.mp4",
        [scene()] * 3,
        prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2)),
    )
    with av.open(assert_scene_found_and_recorded(spotter, source, (320, 240))) as recording:
        assert recording.streams.video[0].display_aspect_ratio == 2
    assert Pipeline(source, **spotter, resize="fit").stats["input"] == [128, 64]
