"""Whichever packets are held, the frames that come out are those of a plain decoder, pixel for pixel."""

import gc
import math
import random
import weakref
from unittest import mock

import av
import numpy as np
import pytest

from lookonce.media.frame_reader import FrameReader
from lookonce.media.holding import gop
from lookonce.media.holding.decoder import HoldingDecoder
from support.quiet import GOP, STRUCTURES, write_camera_video
from support.videos import scene

pytestmark = pytest.mark.quick


class Scripted:
    """Holds the packets for whose number `wanted` is true. It decodes the keyframes that `checks` alone."""

    def __init__(self, wanted, delay=0.0, checks=lambda: True):
        self._checks = checks
        self.delay = delay
        self._wanted = wanted
        self._count = 0

    def holds(self, candidate):
        self._count += 1
        if not (candidate.can_be_held and self._wanted(self._count)):
            return False
        return not (candidate.packet.is_keyframe and self._checks()) or candidate.decode_alone() is not None

    def is_unchanged(self, keyframe):
        return self._checks()

    def note_break(self):
        pass


def moving(count, width=96):
    return [np.roll(scene(width, 64), 3 * step, axis=1) for step in range(count)]


def frames_of(path, policy=None, change=lambda packets: packets, threads=1):
    """Return all frames, after the file has been closed. `change` may alter the list of packets."""
    frames = []
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        container.streams.video[0].thread_count = threads
        decoder = HoldingDecoder(container.streams.video[0], FrameReader(1).picture, policy)
        for packet in change(list(container.demux(video=0))):
            try:
                frames.extend(decoder.decode(packet))
            except av.FFmpegError:
                continue
    return frames


def assert_same(frames, expected):
    assert [(frame.pts, frame.picture.size) for frame in frames] == [(each.pts, each.picture.size) for each in expected]
    for frame, reference in zip(frames, expected, strict=True):
        for plane, expected_plane in zip(frame.picture.planes, reference.picture.planes, strict=True):
            assert np.array_equal(plane, expected_plane), frame.pts


def held_in(frames):
    return sum(frame.picture.is_held for frame in frames)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_held_and_caught_up_frames_are_exact_and_in_order(tmp_path, structure, suffix):
    video = write_camera_video(tmp_path / f"v.{suffix}", moving(6 * GOP + 3), structure)
    expected = frames_of(video)
    chance = random.Random(0)
    held = 0
    for delay in (0, 0.3, math.inf) * 4:
        wakes = chance.choice((0.03, 0.2))
        policy = Scripted(lambda _, wakes=wakes: chance.random() > wakes, delay, lambda: chance.random() < 0.5)
        frames = frames_of(video, policy, threads=chance.choice((1, 1, 4, 8)))
        held += held_in(frames)
        for frame in chance.sample(frames, 5):  # readers come in any order
            frame.picture.bgr()
        assert_same(frames, expected)
    assert held > 3 * len(expected)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_held_frames_are_exact_if_they_are_read_before_their_group_is_complete(tmp_path, structure):
    video = write_camera_video(tmp_path / "v.mp4", moving(5 * GOP), structure)
    frames = []
    with av.open(video) as container:
        decoder = HoldingDecoder(container.streams.video[0], FrameReader(1).picture, Scripted(lambda _: True))
        for packet in container.demux(video=0):
            for frame in decoder.decode(packet):
                frame.picture.bgr()
                frames.append(frame)
    assert_same(frames, frames_of(video))


def test_each_decoding_and_each_probe_takes_a_turn(tmp_path):
    turn = mock.MagicMock()
    turn.__exit__.return_value = False
    policy = Scripted(None)

    def holds(candidate):
        if not candidate.can_be_held:
            return False
        sample = candidate.decode_alone if candidate.packet.is_keyframe else candidate.probe
        sample()
        return True

    policy.holds = holds
    with av.open(write_camera_video(tmp_path / "v.mp4", moving(3 * GOP))) as container:
        decoder = HoldingDecoder(container.streams.video[0], FrameReader(1).picture, policy, turn)
        frames = [frame for packet in container.demux(video=0) if packet.size for frame in decoder.decode(packet)]
    assert held_in(frames) > GOP
    assert turn.__enter__.call_count == 3 * GOP


@pytest.mark.parametrize("is_unchanged", [True, False])
def test_frames_wait_for_a_checked_keyframe_and_are_decoded_only_if_it_has_changed(tmp_path, is_unchanged):
    video = write_camera_video(tmp_path / "v.mp4", moving(5 * GOP))
    policy = Scripted(lambda number: number < 4 * GOP + 5, math.inf, checks=lambda: False)
    policy.is_unchanged = lambda keyframe: is_unchanged
    frames = frames_of(video, policy)
    assert held_in(frames[GOP : 4 * GOP]) == 3 * GOP * is_unchanged
    assert not held_in(frames[4 * GOP :])
    assert_same(frames, frames_of(video))


def test_a_change_of_size_and_of_timestamps_loses_nothing(tmp_path):
    parts = [
        write_camera_video(tmp_path / f"{width}.ts", moving(25, width), "h264 B-frames") for width in (96, 128, 96)
    ]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = frames_of(joined, Scripted(lambda _: True))
    assert {frame.picture.size.width for frame in frames if frame.picture.is_held} == {96, 128}
    assert_same(frames, frames_of(joined))


def test_parameter_sets_that_only_the_first_keyframe_had_are_remembered(tmp_path):
    video = write_camera_video(tmp_path / "v.ts", moving(4 * GOP))
    with av.open(video) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
        container.streams.video[0].codec_context.extradata = None
        decoder = HoldingDecoder(container.streams.video[0], FrameReader(1).picture, Scripted(lambda _: True))
        for packet in packets[GOP::GOP]:
            content = bytes(packet)
            start = content.index(b"\x00\x00\x01\x65")
            packet.update(bytes(start) + content[start:])
        frames = [frame for packet in packets for frame in decoder.decode(packet)]
    assert held_in(frames) > 3 * GOP
    assert_same(frames, frames_of(video))


@pytest.mark.parametrize("structure", ["h264", "h265 open GOP"])
@pytest.mark.parametrize("fault", ["lost", "flagged", "lost keyframe"])
def test_after_a_damaged_packet_every_frame_has_a_picture_and_later_groups_are_exact(tmp_path, structure, fault):
    video = write_camera_video(tmp_path / "v.mp4", moving(6 * GOP), structure)

    def damage(packets):
        place = [index for index, packet in enumerate(packets) if packet.is_keyframe][2]
        if fault == "flagged":
            packets[place + 4].is_corrupt = True
        else:
            del packets[place if fault == "lost keyframe" else place + 4]
        return packets

    frames = frames_of(video, Scripted(lambda _: True), damage)
    assert held_in(frames[-GOP:])
    assert {frame.pts for frame in frames} >= {frame.pts for frame in frames_of(video, change=damage)}
    assert all(frame.picture.bgr().shape == (64, 96, 3) for frame in frames)
    assert_same(frames[-2 * GOP :], frames_of(video)[-2 * GOP :])


def test_a_stream_that_refreshes_in_waves_is_exact_too(tmp_path):
    options = {"x264-params": f"keyint={GOP}:intra-refresh=1:bframes=0:scenecut=0"}
    video = write_camera_video(tmp_path / "v.ts", moving(5 * GOP), **options)
    assert_same(frames_of(video, Scripted(lambda _: True)), frames_of(video))


def test_a_group_keeps_a_bounded_number_of_packets(tmp_path, monkeypatch):
    monkeypatch.setattr(gop, "MAX_PACKETS", 7)
    video = write_camera_video(tmp_path / "v.mp4", moving(3 * GOP))
    frames = frames_of(video, Scripted(lambda _: True))
    assert [frame.picture.decode() for frame in frames[GOP + 1 : 2 * GOP]] == [True] * 6 + [False] * 3


def test_a_group_is_freed_with_its_last_picture_and_without_the_collector(tmp_path):
    frames = frames_of(write_camera_video(tmp_path / "v.mp4", moving(3 * GOP)), Scripted(lambda _: True))
    group = weakref.ref(frames[GOP + 5].picture._gop)
    gc.disable()
    try:
        frames[GOP + 2].picture.bgr()
        assert group()
        del frames[: 2 * GOP]
        assert not group()
    finally:
        gc.enable()
