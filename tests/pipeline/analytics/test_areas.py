"""Tracks, zones and lines, on boxes that are placed by hand."""

from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from lookonce import InputError
from lookonce.analytics.pairing import cheapest_pairs, near_pairs
from lookonce.settings.names import for_a_file, for_a_topic
from lookonce.settings.schema import RunSettings
from support.scripted_objects import DOWNWARDS, RIGHT_HALF, followed, thing


def walk(*stops, y=500):
    """At 100 pixels a second."""
    xs = [x for start, end in pairwise(stops) for x in range(start, end, 10 * np.sign(end - start))]
    return [[thing(x, y)] for x in xs]


@given(st.lists(st.integers(1, 12), min_size=12, max_size=12))
def test_two_who_pass_each_other_keep_their_ids_whichever_frames_are_dropped(gaps):
    times = (np.cumsum([0, 1, 1, 1, *gaps]) / 20).tolist()
    frames, _ = followed([[thing(100 + 100 * t), thing(600 - 70 * t, 520)] for t in times], times)
    assert {tuple(frame.detections.tracks) for frame in frames[1:]} == {(1, 2)}


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 999))
def test_pairing_agrees_with_a_table_of_all_against_all(count, others, seed):
    chance = np.random.default_rng(seed)
    points, reaches, found = chance.random((count, 2)), chance.random(count) / 4, chance.random((others, 2))
    distances = np.abs(points[:, None] - found).max(axis=2)
    rows, columns = near_pairs(points, reaches, found)
    assert sorted(zip(rows, columns, strict=True)) == [*map(tuple, np.argwhere(distances <= reaches[:, None]))]
    savings = np.where(distances <= reaches[:, None], 0.3 - distances, 0)
    chosen = cheapest_pairs(rows, columns, distances[rows, columns], unpaired=0.3)
    assert savings[chosen].sum() == pytest.approx(savings[linear_sum_assignment(-savings)].sum())


def test_an_id_outlasts_a_short_absence_but_not_a_long_one():
    frames, _ = followed([[thing(300)]] * 5 + [[]] * 20 + [[thing(300)]] + [[]] * 40 + [[thing(300)]] * 2)
    assert [frames[n].detections.tracks.tolist() for n in (0, 4, 25, -1)] == [[-1], [1], [1], [2]]


def test_a_weak_box_gets_an_id_only_if_it_travels_and_a_twin_gets_none():
    scenes = [
        [thing(800, 300, 1), thing(801, 300, 2, 0.8), thing(50, score=0.4), thing(200 + 10 * n, score=0.4)]
        for n in range(20)
    ]
    assert followed(scenes)[0][-1].detections.tracks.tolist() == [1, -1, -1, 2]


def test_a_fair_box_that_stays_gets_an_id():
    assert followed([[thing(50, score=0.65), thing(500, score=0.5)]] * 3)[0][-1].detections.tracks.tolist() == [1, -1]


def test_a_visit_is_one_enter_one_dwell_and_one_leave():
    _, events = followed(walk(400, 700, 200), zones=[{**RIGHT_HALF, "dwell": 2}])
    assert [(e["type"], e["time"], e["inside"], e.get("seconds")) for e in events] == [
        ("enter", 1.0, 1, None),
        ("dwell", 3.0, 1, 2.0),
        ("leave", 6.1, 0, 4.1),
    ]
    assert {(e["zone"], e["track"], e["label"], e["source"]) for e in events} == {("yard", 1, "person", "cam")}


@given(st.lists(st.none() | st.integers(-9, 9), min_size=20, max_size=60), st.sampled_from([300, 700]))
def test_a_box_that_flickers_on_a_border_gives_one_event(jitter, then):
    jitter = [(offset or 0) if n % 5 == 0 else offset for n, offset in enumerate(jitter)]
    lingering = [[] if offset is None else [thing(500 + offset)] for offset in jitter]
    _, events = followed(walk(400, 510) + lingering + walk(500, then), zones=[RIGHT_HALF], lines=[DOWNWARDS])
    assert sorted(event["type"] for event in events) == ["cross"] * (then == 700) + ["enter", "leave"]


def test_crossings_are_counted_by_direction_and_only_between_the_ends():
    scenes = [a + b for a, b in zip(walk(400, 600, 400, 600), walk(400, 600, 400, 600, y=950), strict=True)]
    _, events = followed(scenes, lines=[DOWNWARDS])
    assert [event["direction"] for event in events] == ["east", "west", "east"]
    assert events[-1]["counts"] == {"west": 1, "east": 2}


def test_a_crossing_just_before_the_track_ends_counts():
    assert [event["type"] for event in followed(walk(400, 530), lines=[DOWNWARDS])[1]] == ["cross"]


def test_classes_and_masks_choose_what_counts():
    scene = [thing(900, 1000), thing(700, label=1), thing(100), thing(200, label=1)]
    mask = {"points": [[0, 0], [0.4, 0], [0.4, 1], [0, 1]], "classes": "person"}
    frames, events = followed([scene] * 3, zones=[{**RIGHT_HALF, "classes": "Person"}], masks=[mask])
    assert frames[-1].detections.labels == ["person", "car", "car"]
    assert [(event["type"], event["box"][3]) for event in events] == [("enter", 1000), ("leave", 1000)]
    with pytest.raises(InputError, match="no class 'persn'"):
        followed([], zones=[{**RIGHT_HALF, "classes": "persn"}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zones:\n- name: a\n  points: [[0, 0], [640, 0], [0, 9]]", "line 3: `points` of zone 1 should lie between 0"),
        ("zones:\n- name: a\n  points: [0, 0, 1, 1]", "line 3: `points` of zone 1 should be a list of .x, y. pairs"),
        ("zones:\n- name: a\n  points: [[0, 0], [.5, .5], [1, 1]]", "enclose something"),
        ("zones:\n- points: [[0, 0], [1, 0], [1, 1]]", "line 2: `name` of zone 1 is needed"),
        ("zones:\n  gate: {points: []}", "line 1: `zones` should be a list"),
        ("lines:\n- &a {name: a, points: [[0, 0], [1, 1]]}\n- *a", "two that are named 'a'"),
        ("lines: [{name: a, points: [[0, 0], [1, 1]], directions: [up]}]", "`directions` of line 1 is too short"),
        (
            "sources:\n- url: rtsp://a/b\n  zones:\n  - {name: a, points: [[0, 0], [1, 0], [1, 1]], dwel: 2}",
            "line 4: `dwel` of zone 1 of source 1 is not a setting. Did you mean 'dwell'",
        ),
        ("web: 0.0.0.0:8080", "needs a --web-token"),
        ("web: 80\nweb_token: hunter2", r"`web_token` should be 16 or more [^;]*$"),
        ("mqtt: mqt://me:hunter2@broker", r"`mqtt` should be an address that begins with mqtt:// or mqtts://.$"),
    ],
    ids=range(11),
)
def test_mistakes_are_explained(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        RunSettings.combine({}, tmp_path / "run.yaml")


@given(st.text(min_size=1, max_size=50) | st.text("./%2F+#", min_size=1))
def test_any_name_is_one_word_in_a_path_or_a_topic_and_can_be_read_back(name):
    assert unquote(file := for_a_file(name)) == unquote(topic := for_a_topic(name)) == name
    assert Path("clips", file).name == file and not file.startswith(".") and not set(topic) & set("/+#\0")
