"""One packet shows where it changes the picture, however few bytes that takes."""

import av
import numpy as np
import pytest

from lookonce.media.holding.decoder_setup import DecoderSetup
from lookonce.media.holding.probe import PacketProbe
from support.quiet import STRUCTURES, noisy_rooms, write_camera_video

pytestmark = pytest.mark.quick


def changes_by_frame(video):
    """Return each frame's map of changes, or None for a keyframe. A fresh probe's first packet may be of no use."""
    with av.open(video) as container:
        stream = container.streams.video[0]
        packets = [packet for packet in container.demux(stream) if packet.size]
        probe = PacketProbe(DecoderSetup.of(stream.codec_context).at(packets[0], stream.codec_context.reorder_depth))
    maps = {packet.pts: None if packet.is_keyframe else probe.changes_in(packet) for packet in packets}
    return [maps[pts] for pts in sorted(maps)]


def places(maps):
    """Return the (n, 2) x and y in pixels of all changes in these maps."""
    return 8 * np.argwhere(np.any([each for each in maps if each is not None], axis=0))[:, ::-1]


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_noise_changes_nothing_and_a_small_figure_changes_its_place(tmp_path, structure, suffix):
    pictures = noisy_rooms(20)
    for picture in pictures[15:]:
        picture[100:140, 200:214] = 30
    maps = changes_by_frame(write_camera_video(tmp_path / f"v.{suffix}", pictures, structure))
    assert all(each is not None and not each.any() for each in maps[1:10])
    found = places(maps[11:])
    assert len(found)
    assert (np.abs(found - (207, 120)) <= 40).all()


def test_every_packet_of_a_long_group_can_be_probed(tmp_path):
    """H.264 numbers its frames from 0 to 15 here, and then from 0 again."""
    options = {"x264-params": "keyint=40:bframes=0:scenecut=0"}
    maps = changes_by_frame(write_camera_video(tmp_path / "v.mp4", noisy_rooms(36), **options))
    assert all(each is not None and not each.any() for each in maps[1:])


def test_a_figure_that_glides_without_any_residual_is_seen(tmp_path):
    figure = np.random.default_rng(0).integers(60, 160, (8, 4, 1), np.uint8).repeat(6, axis=0).repeat(6, axis=1)
    pictures = [np.full((240, 320, 3), 110, np.uint8) for _ in range(10)]
    for index, picture in enumerate(pictures):
        picture[96:144, 100 + 2 * index : 124 + 2 * index] = figure
    maps = changes_by_frame(write_camera_video(tmp_path / "v.mp4", pictures))
    assert not maps[1].any()  # once may be chance
    assert all(each.any() for each in maps[3:])
    assert (np.abs(places(maps) - (120, 120)) <= 48).all()
