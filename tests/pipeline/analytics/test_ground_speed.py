"""Speeds in km/h, on a road whose geometry is known."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError, Pipeline
from lookonce.analytics.ground_speed.meter import SpeedMeter
from lookonce.settings.schema import RunSettings
from support.command import lookonce_here
from support.scripted_objects import detections_of
from support.traffic import RECTANGLE, RoadCamera, Trip, road_frames, trip_at, write_red_finder
from support.videos import write_video

CAMERA = RoadCamera()
COMING = Trip((2, 45), (2, 12), 50)
SQUARE = "0.1,0.1,0.9,0.1,0.9,0.9,0.1,0.9"


def speeds_of(trip, camera=CAMERA, ground=None, times=None, spoil=lambda box, time: box):
    """Return the speed that a meter gives one object in each frame of a trip."""
    meter = SpeedMeter(ground or camera.ground)
    speeds = []
    for time in np.arange(0, trip.seconds, 0.04) if times is None else times:
        box = spoil(camera.box(*trip.place(time)), time).clip(0, camera.size * 2)
        found = replace(detections_of([(*box, 0.9, 1)]), tracks=np.array([7]))
        speeds.append(meter.update(found, time, camera.size).speeds[0])
    return np.array(speeds)


def assert_known_and_right(speeds, kmh, share_known=0.5, tolerance=0.05):
    known = speeds[~np.isnan(speeds)]
    assert len(known) >= share_known * len(speeds)
    np.testing.assert_allclose(known, kmh, rtol=tolerance)


@pytest.mark.quick
@given(st.floats(6, 15), st.floats(15, 25), st.floats(-8, 8), st.floats(0, 2 * math.pi), st.floats(15, 40))
def test_any_view_and_direction_gives_the_true_speed(height, tilt, turn, heading, kmh):
    camera = RoadCamera(height=height, tilt=tilt, turn=turn, focal=0.45)
    step = 8 * np.array((math.cos(heading), math.sin(heading)))
    trip = Trip(np.subtract((0, 24), step), np.add((0, 24), step), kmh)
    assert_known_and_right(speeds_of(trip, camera, times=np.arange(0, trip.seconds, 0.1))[-1:], kmh, 1, 0.001)


@pytest.mark.quick
def test_each_way_of_giving_the_metres_means_the_same():
    places = [(-4, 40), (6, 36), (3, 15), (-5, 18)]
    distances = [math.dist(places[first], places[second]) for first, second in ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2))]
    points = CAMERA.fractions(*places)
    surveyed = np.add(places, (500_000, 5_400_000))

    def flag(points, metres):
        return f"{','.join(map(str, np.ravel(points)))}:{','.join(map(str, np.ravel(metres)))}"

    grounds = [
        {"points": points, "distances": distances},
        {"points": points, "positions": surveyed.tolist()},
        {"points": points[::-1], "positions": places[::-1]},
        flag(points, distances),
        flag(points, surveyed),
        flag(CAMERA.fractions(*RECTANGLE), "8x25"),
    ]
    for ground in grounds:
        assert_known_and_right(speeds_of(COMING, ground=ground), 50, tolerance=0.001)


@pytest.mark.quick
def test_jitter_lost_frames_and_half_hidden_boxes_change_little():
    random = np.random.default_rng(0)
    times = np.sort(random.choice(np.arange(0, COMING.seconds, 0.04), 35, replace=False))

    def spoil(box, time):
        height = box[3] - box[1]
        hidden = 0.5 * height if time in times[[15, 25]] else 0
        return box + random.normal(0, 0.03 * height, 4) - (0, 0, 0, hidden)

    assert_known_and_right(speeds_of(COMING, times=times, spoil=spoil), 50)


@pytest.mark.quick
@pytest.mark.parametrize(
    "trip", [Trip((0, 9.5), (0, 30), 30), Trip((-14, 22), (14, 22), 30), Trip((0, 30), (0, 9.5), 15)]
)
def test_a_box_that_the_edge_cuts_is_not_measured(trip):
    assert_known_and_right(speeds_of(trip), trip.kmh, tolerance=0.001)


@pytest.mark.quick
def test_a_horizon_exactly_at_the_pictures_top_does_no_harm():
    meter = SpeedMeter("0.375,0.25,0.625,0.25,0.875,0.75,0.125,0.75:8x20")
    for time in np.arange(0, 1, 0.1):
        foot = 1000 * 7.5 / (25 - 10 * time)  # the near side is 10 m from the camera, and the far side 30
        found = replace(detections_of([(480, foot - 40, 520, foot, 0.9, 1)]), tracks=np.array([1]))
        meter.update(found, time, (1000, 1000))
    assert meter.speed_at(1, 0.5) == 36


@pytest.mark.quick
def test_what_is_too_far_or_above_the_horizon_has_no_speed():
    level = RoadCamera(tilt=12, focal=0.7)
    assert np.isnan(speeds_of(Trip((0, 300), (0, 200), 100), level)).all()
    assert np.isnan(
        speeds_of(COMING, level, spoil=lambda box, time: np.array((300 * time + 50, 30, 300 * time + 90, 60)))
    ).all()


@pytest.mark.quick
def test_an_object_that_takes_over_an_id_does_not_get_the_others_speed():
    leaving = Trip((0, 20), (0, 48), 100)

    def swaps(box, time):
        return CAMERA.box(*(leaving.place(time) if time < 1 else COMING.place(time - 2.5)))

    times = [*np.arange(0, 1, 0.04), *np.arange(2.5, 4.5, 0.04)]
    assert_known_and_right(speeds_of(COMING, times=times, spoil=swaps)[25:], 50)


@pytest.mark.quick
def test_objects_that_come_and_go_get_the_same_speeds_together_as_alone():
    random = np.random.default_rng(0)
    trips = {track: Trip((0, 45), (0, 12), 4 * track + 5) for track in range(1, 16)}
    together = SpeedMeter(CAMERA.ground)
    alone = {track: SpeedMeter(CAMERA.ground) for track in trips}
    known = 0
    for time in np.arange(0, 30, 0.2):
        ages = {track: time - 1.5 * track for track in trips if random.random() > 0.2}
        tracks = [track for track, age in ages.items() if 0 <= age < trips[track].seconds]
        boxes = [CAMERA.box(*trips[track].place(ages[track])) + random.normal(0, 0.5, 4) for track in tracks]
        found = replace(detections_of([(*box, 0.9, 1) for box in boxes]), tracks=np.array(tracks, int))
        speeds = [alone[track].update(found[[row]], time, CAMERA.size).speeds[0] for row, track in enumerate(tracks)]
        np.testing.assert_allclose(together.update(found, time, CAMERA.size).speeds, speeds, rtol=1e-5)
        known += np.isfinite(speeds).sum()
    assert known > 150


@pytest.mark.quick
def test_a_speed_follows_braking_and_a_parked_car_stands():
    def parks(box, time):
        return CAMERA.box(*COMING.place(min(time, 1.5)))

    speeds = speeds_of(COMING, times=np.arange(0, 7, 0.04), spoil=parks)
    assert speeds[35] == pytest.approx(50, rel=0.01) and speeds[-1] < 0.5
    assert not (speeds[65:] > 5).any()  # a second after it has stopped


@pytest.mark.quick
@pytest.mark.parametrize(
    ("ground", "words"),
    [
        ("0.1,0.1,0.9,0.1,0.1,0.9,0.9,0.9:7x30", "their sides cross"),
        ("0.1,0.1,0.5,0.5,0.9,0.9,0.1,0.9:7x30", "three of them are in a line"),
        ("0.1,0.1,0.1,0.1,0.9,0.9,0.1,0.9:7x30", "two are the same"),
        ("0.1,0.1,0.9,0.1,0.4,0.4,0.1,0.9:7x30", "one lies between"),
        ("0.1,0.1,0.9,0.1,0.9,0.9:7x30", "should be four"),
        ("100,100,900,100,900,900,100,900:7x30", "divide pixels"),
        (SQUARE, "a rectangle's metres"),
        (f"{SQUARE}:7x0", "`length` of the ground should be greater than 0"),
        (f"{SQUARE}:7xnan", "finite"),
        (f"{SQUARE}:3,4,3,4,9", "make no triangle"),
        (f"{SQUARE}:0,0,7,0,0,30,7,30", "in metres that should go round in order"),
        (f"{SQUARE}:52.5,13.4,52.5,13.401,52.501,13.401,52.501,13.4", "Degrees will not do"),
        ({"points": CAMERA.ground["points"], "width": 7}, "one of three ways"),
        ({**CAMERA.ground, "lenght": 7}, "Did you mean"),
        ([1, 2], "a rectangle's metres"),
    ],
)
def test_ground_that_cannot_be_right_is_refused(ground, words):
    with pytest.raises(InputError, match=words):
        SpeedMeter(ground)


@pytest.mark.quick
def test_a_camera_has_its_own_ground_which_turns_tracking_on():
    settings = RunSettings.combine({"sources": [{"url": "rtsp://gate.local/", "ground": CAMERA.ground}]})
    assert settings.tracks and settings.ground is None and settings.cameras[0].with_defaults(settings).ground.width == 8


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_whole_run_times_each_crossing(adaptive, tmp_path):
    camera = RoadCamera(size=(384, 256), tilt=20)
    trips = [Trip((2, 45), (2, 13), 90), Trip((-2, 13), (-2, 40), 55), Trip((-8, 19), (8, 31), 30)]
    frames = list(road_frames(camera, trips, np.full((30, 40, 3), (0, 0, 255), np.uint8), rate=20))
    video = write_video(tmp_path / "road.mp4", frames, rate=20, codec_options={"preset": "ultrafast"})
    line = camera.fractions((-10, 25), (10, 25))
    outputs = {"events": tmp_path / "events.jsonl", "jsonl": tmp_path / "results.jsonl"}
    model = write_red_finder(tmp_path / "red.onnx", camera.size)
    results = list(Pipeline(video, **model, **outputs, ground=camera.ground, lines=[line], adaptive=adaptive))

    crossings = [event for result in results for event in result.events]
    np.testing.assert_allclose([event["speed"] for event in crossings], [90, 55, 30], rtol=0.05)
    lines = map(json.loads, outputs["jsonl"].read_text().splitlines())
    shares = [
        one["speed"] / trip_at(trips, line["time"]).kmh for line in lines for one in line["detections"] if one["speed"]
    ]
    assert len(shares) > 40
    np.testing.assert_allclose(shares, 1, rtol=0.05)
    timed = next(result for result in results if (result.detections.speeds > 0).any())
    labelled = timed.annotated()
    timed.detections = replace(timed.detections, speeds=None)
    assert (labelled != timed.annotated()).any()
    assert f"{crossings[0]['speed']:.1f} km/h" in lookonce_here("report", outputs["events"]).stdout
