"""Under --adaptive, a quiet scene is neither decoded nor examined, and nothing is lost by that."""

import os

import av
import numpy as np
import pytest

from lookonce import Pipeline
from lookonce.analytics import expiry, quiet_spells, stillness, tracker
from lookonce.analytics.quiet_spells import QuietSpells
from lookonce.media.holding.policy import QuietPolicy
from support.quiet import RATE, empty_room, noisy_rooms, quiet_video, write_camera_video
from support.videos import decoded, scene, write_video


def run(video, spotter, **settings):
    """Return the results, and which of them had been held."""
    results = []
    held = []
    for result in Pipeline(video, **spotter, adaptive=True, **settings):
        results.append(result)
        held.append(result._picture.is_held)
    return results, np.array(held)


def story(results):
    return [(event["type"], event["label"], event["time"]) for result in results for event in result.events]


@pytest.fixture
def without_rest(monkeypatch):
    """Makes later runs decode every frame, and examine one at least each second."""
    return lambda: monkeypatch.setattr(QuietSpells, "has_settled", lambda spells, time: False)


@pytest.mark.parametrize("structure", ["h264", "h265 open GOP"])
def test_a_visit_between_two_keyframes_gives_the_same_events_and_pixels(spotter, tmp_path, without_rest, structure):
    video = quiet_video(tmp_path / "v.mp4", 24, [(9.1, 9.9)], structure)
    results, held = run(video, spotter)
    assert [result.frame for result in results] == list(range(24 * RATE))
    assert held[70:80].sum() >= 9
    assert held[200:220].sum() >= 18
    assert next(result.frame for result in results if len(result.detections)) == 91
    without_rest()
    expected, none_held = run(video, spotter)
    assert not none_held.any()
    assert [result.time for result in results] == [result.time for result in expected]
    assert sum(result.measured for result in results) < sum(result.measured for result in expected) - 4
    assert story(results) == story(expected)
    assert all(np.array_equal(results[index].image, expected[index].image) for index in range(65, 240, 7))


def test_a_change_that_the_sizes_miss_is_found_from_its_first_frame(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr("lookonce.media.holding.packet_sizes.PacketSizes.judge", lambda *_: "usual")
    results, held = run(quiet_video(tmp_path / "v.mp4", 24, [(9.3, 24)]), spotter)
    assert held[81:90].all()
    assert next(result.frame for result in results if len(result.detections)) == 93
    assert not held[91:].any()  # they are no longer trusted


@pytest.mark.parametrize(("structure", "is_masked"), [("h264", False), ("h265", False), ("h264", True)])
def test_a_small_visitor_whom_the_sizes_only_doubt_is_found(spotter, tmp_path, monkeypatch, structure, is_masked):
    monkeypatch.setattr("lookonce.media.holding.packet_sizes._LEAST_EXCESS", 100_000)  # no size is a sign by itself
    monkeypatch.setattr("lookonce.media.holding.packet_sizes._PERSON_BYTES", 20)
    pictures = 11 * noisy_rooms(10)
    for index in range(92, 98):
        pictures[index] = pictures[index].copy()
        pictures[index][100:140, 200:214] = 30
    masks = [{"points": [[0.5, 0.2], [0.8, 0.2], [0.8, 0.8], [0.5, 0.8]]}] if is_masked else []
    video = write_camera_video(tmp_path / "v.mp4", pictures, structure, crf="28")
    results, held = run(video, spotter, masks=masks)
    assert held[81:90].all()
    assert held[92:98].all() == is_masked
    assert results[92].measured != is_masked


def test_a_parked_object_keeps_its_visit_and_its_dwell_is_on_time(spotter, tmp_path):
    zone = {"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]], "dwell": 25}
    results, held = run(quiet_video(tmp_path / "v.mp4", 60, [(2, 60)]), spotter, zones=[zone], classes="green")
    events = [event for result in results for event in result.events]
    times = {kind: {event["time"] for event in events if event["type"] == kind} for kind in ("enter", "dwell", "leave")}
    (entered,) = times["enter"]
    assert entered + 25 <= min(times["dwell"]) <= max(times["dwell"]) <= entered + 26
    assert times["leave"] == {59.9}
    assert events[-1]["seconds"] == pytest.approx(59.9 - entered, abs=1.05)
    assert held.mean() > 0.6


@pytest.mark.parametrize("kind", ["constant bit rate", "distant keyframes", "recorded"])
def test_everything_is_decoded_where_holding_would_not_be_safe_or_of_use(spotter, tmp_path, kind):
    options = {
        "constant bit rate": "keyint=10:bframes=0:nal-hrd=cbr:bitrate=10:vbv-maxrate=10:vbv-bufsize=10",
        "distant keyframes": "keyint=45:bframes=0",
        "recorded": "keyint=10:bframes=0",
    }
    video = quiet_video(tmp_path / "v.mp4", 20, **{"x264-params": options[kind]})
    outputs = {"record": tmp_path / "out.mp4"} if kind == "recorded" else {}
    results, held = run(video, spotter, **outputs)
    assert len(results) == 20 * RATE
    assert not held.any()


def test_no_frame_is_lost_when_more_lie_between_two_keyframes_than_can_be_kept(spotter, tmp_path):
    options = {"preset": "ultrafast", "x264-params": "keyint=520:scenecut=0"}
    video = write_video(tmp_path / "v.mp4", [empty_room(96, 64)] * 2075, rate=150, codec_options=options)
    results, _ = run(video, spotter)
    assert len(results) == 2075


def test_a_clip_s_pre_roll_shows_the_frames_that_were_held(spotter, tmp_path, monkeypatch):
    # Each frame is a little brighter than the one before, in a ramp of three, which is too faint to be a change.
    visited = scene().clip(max=249)
    pictures = [(visited if index >= 124 else empty_room()) + 3 * (index % 3) for index in range(140)]
    video = write_camera_video(tmp_path / "v.mp4", pictures, qp="12")
    _, held = run(video, spotter)
    assert held[81:90].all()
    clips = []
    for name in ("held", "decoded"):
        run(video, spotter, clips=tmp_path / name)
        (clip,) = (tmp_path / name).glob("*/*.mp4")
        clips.append(np.array([frame.to_ndarray() for frame in decoded(clip)]))
        monkeypatch.setattr(QuietPolicy, "holds", lambda *_: False)
    assert len(np.unique(clips[0][:10, 200, 20])) > 1
    assert np.array_equal(*clips)


def test_a_camera_s_held_frames_get_results_in_order_and_a_visitor_is_examined_at_once(spotter, tmp_path, monkeypatch):
    monkeypatch.setattr(quiet_spells, "_MAX_TRACKING_SECONDS", 0.5)
    # It is replayed four times as fast as it was made.
    slow = quiet_video(tmp_path / "slow.mp4", 10, [(8.3, 8.9)], "h264 B-frames")
    with av.open(slow) as source, av.open(tmp_path / "v.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                packet.time_base /= 4
                target.mux(packet)
    camera = {"url": f"replay:{tmp_path}/v.mp4", "name": "gate"}
    pipeline = Pipeline(camera, **spotter, adaptive=True, frames=95, record=tmp_path / "out", record_mode="copy")
    results = [result for result in pipeline if not result.is_repeat]
    assert [result.frame for result in results] == list(range(95))
    assert np.diff([result.time for result in results]) == pytest.approx(0.025, abs=1e-3)
    assert pipeline.stats["cameras"]["gate"]["held"] >= 20
    assert 83 <= next(result.frame for result in results if len(result.detections)) <= 87
    (segment,) = tmp_path.glob("out/gate/*.mp4")
    recorded = decoded(segment)
    assert len(recorded) >= 95
    assert all(np.array_equal(recorded[n].to_ndarray()[:240], results[n]._picture.planes[0]) for n in range(40, 95))


@pytest.mark.skipif(not hasattr(os, "SCHED_BATCH"), reason="needs Linux")
def test_only_a_camera_s_own_thread_wakes_without_preempting(spotter, tmp_path):
    with Pipeline(f"replay:{quiet_video(tmp_path / 'v.mp4', 2)}", **spotter, adaptive=True) as pipeline:
        results = iter(pipeline)
        next(results)
        (reader,) = pipeline._run.cameras.readers
        assert os.sched_getscheduler(reader.thread.native_id) == os.SCHED_BATCH
        assert os.sched_getscheduler(0) == os.SCHED_OTHER


@pytest.mark.quick
def test_a_printed_clock_is_no_change_but_the_same_ticking_elsewhere_is():
    for row, is_clock in ((2, True), (27, False)):
        spells = QuietSpells(dwells=[])
        for second in range(20):
            changed = np.zeros((54, 96), bool)
            changed[row : row + 2, 87 if second == 15 else 90] = True
            spells.note_frame(changed, second)
        assert spells.is_quiet(20) == is_clock


@pytest.mark.quick
def test_the_longest_wait_for_the_tracker_covers_its_own_times():
    longest = max(expiry._HIDDEN_SECONDS, stillness.SETTLE_SECONDS, tracker._OPENING_SECONDS)
    assert longest + 1 <= quiet_spells._MAX_TRACKING_SECONDS
