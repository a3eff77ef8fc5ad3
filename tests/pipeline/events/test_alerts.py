"""Alert rules, counts by class, and the events that reach a Python loop."""

import base64
import json
import urllib.request
from datetime import datetime

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError, Pipeline
from lookonce.events.alerts import Alerter
from lookonce.events.event import new_event
from lookonce.settings.alerts import DEFAULT_RULES, AlertRule
from lookonce.settings.schema import RunSettings
from support.command import lookonce_here
from support.receivers import Broker, visits, webhook
from support.rig import Watch, wait_until
from support.videos import write_video

MIDDLE = {"name": "middle", "points": [[0.5, 0], [0.5, 1]], "directions": ["west", "east"]}


def event(kind, time=0, track=1, source="gate", at=None, **details):
    place = {"line": "drive", "direction": "in"} if kind == "cross" else {"zone": "yard"}
    return new_event(
        kind,
        source,
        at,
        **{"time": time, "track": track, "label": "person", "moved": True, "size": 0.1, **place, **details},
    )


def alerts(events, *rules):
    alerter = Alerter([AlertRule(**rule) for rule in rules] or DEFAULT_RULES, set, clock=lambda: 0)
    return [(alert["cause"], alert.get("time")) for alert in alerter.alerts_for(events)]


@pytest.mark.quick
class TestRules:
    def test_a_visit_through_several_zones_and_lines_is_one_alert_and_a_later_one_another(self):
        walk = [event("cross", 0), event("enter", 1), event("enter", 4, zone="door"), event("leave", 5)]
        walk += [event("dwell", 30, zone="door"), event("leave", 60, zone="door"), event("cross", 62)]
        assert alerts([*walk, event("enter", 100), event("enter", 100, track=2)]) == [
            ("cross", 0),
            ("enter", 100),
            ("enter", 100),
        ]

    def test_something_still_alerts_only_when_it_moves(self):
        parked = [event("enter", 0, moved=False), event("dwell", 20, moved=False)]
        assert alerts([*parked, event("leave", 30, moved=False, reason="the source has ended")]) == []
        assert alerts([*parked, event("move", 50), event("leave", 55)]) == [("enter", 50)]
        assert alerts(parked, {"moving": False}) == [("enter", 0)]

    def test_someone_who_came_and_now_stands_still_is_loitering(self):
        assert alerts([event("enter"), event("dwell", 20, moved=False)], {"types": "dwell"}) == [("dwell", 20)]

    def test_something_that_was_too_small_alerts_once_it_has_come_nearer(self):
        approach = [event("enter", 0, size=0.01), event("move", 2, size=0.06), event("move", 3, size=0.2)]
        assert alerts(approach, {"types": "enter", "min_size": 0.05}) == [("enter", 2)]

    @pytest.mark.parametrize(
        ("rule", "times"),
        [
            ({"classes": "car"}, [1]),
            ({"zones": "door"}, [2]),
            ({"lines": "drive"}, [3, 4]),
            ({"directions": "out"}, [4]),
            ({"zones": "door", "lines": "drive", "directions": "in"}, [2, 3]),
            ({"sources": "shed"}, [5]),
            ({"max_size": 0.05}, [6]),
            ({"types": ["cross"]}, [3, 4]),
        ],
    )
    def test_a_rule_chooses(self, rule, times):
        events = [event("enter", 0, 0), event("enter", 1, 1, label="car"), event("enter", 2, 2, zone="door")]
        events += [event("cross", 3, 3), event("cross", 4, 4, direction="out"), event("enter", 5, 5, "shed")]
        events += [event("enter", 6, 6, size=0.01), new_event("camera_down", "gate", reason="gone")]
        assert [time for _, time in alerts(events, rule)] == times

    def test_a_cooldown_holds_for_each_camera_apart(self):
        events = [event("enter", time, time) for time in (0, 59, 60)] + [event("enter", 1, source="shed")]
        assert [time for _, time in alerts(events, {"cooldown": 60})] == [0, 60, 1]
        outages = [new_event("camera_down", "gate", reason="gone")] * 2
        assert alerts(outages, {"types": "camera_down", "cooldown": 60}) == [("camera_down", None)]

    @given(st.integers(0, 1439), st.integers(1, 1439), st.integers(0, 1439))
    def test_hours_may_pass_midnight(self, start, length, minute):
        end = (start + length) % 1440
        hours = f"{start // 60}:{start % 60:02} - {end // 60:02}:{end % 60:02}"
        at = datetime(2027, 1, 15, minute // 60, minute % 60, 30).timestamp()
        assert bool(alerts([event("enter", at=at)], {"hours": hours})) == ((minute - start) % 1440 < length)

    def test_ended_visits_are_not_kept_for_ever(self):
        alerter = Alerter(DEFAULT_RULES, set)
        assert len(alerter.alerts_for(event("cross", track, track) for track in range(5000))) == 5000
        assert len(alerter._visits) <= 1000

    @pytest.mark.parametrize(
        ("rule", "message"),
        [
            ("hours: 22:00", "line 3: `hours` of alert 1 should be two different times"),
            ("types: [arrive]", "`types` of alert 1 should be 'enter'"),
            ("zones: pictur", "names 'pictur'.*Did you mean 'picture'"),
            ("sources: [gait]", "names 'gait'"),
            ("class: person", "Did you mean 'classes'"),
        ],
    )
    def test_a_mistake_is_named(self, tmp_path, rule, message):
        (tmp_path / "c.yaml").write_text(f"sources: [{{name: gate, url: 'rtsp://a/b'}}]\nalerts:\n  - {rule}\n")
        with pytest.raises(InputError, match=message):
            RunSettings.combine({}, tmp_path / "c.yaml")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """One red object crosses the picture from left to right, and is still in it at the end."""
    pictures = np.full((8, 128, 128, 3), 110, np.uint8)
    for number, picture in enumerate(pictures):
        left = 40 + 8 * number
        picture[64:72, left : left + 8] = (0, 0, 255)
    return write_video(
        tmp_path_factory.mktemp("walk") / "walk.mp4", list(pictures), rate=3, codec_options={"bf": "0", "qp": "5"}
    )


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_videos_alerts_counts_and_last_events_reach_every_output(spotter, walk, tmp_path):
    areas = {"lines": [MIDDLE], "zones": [{"name": "all", "points": [[0, 0], [1, 0], [1, 1], [0, 1]]}]}
    outputs = {"events": tmp_path / "e", "alert_log": tmp_path / "a", "clips": tmp_path, "queue": tmp_path}
    with webhook() as (url, accepted):
        pipeline = Pipeline(walk, **spotter, **areas, **outputs, webhook=url, webhook_sends="alerts")
        results = list(pipeline)
    events = logged(tmp_path / "e")
    assert [event["type"] for event in events] == ["enter", "cross", "leave"] and len(results) == 8
    assert [event["id"] for result in results for event in result.events] == [event["id"] for event in events]
    (alert,) = logged(tmp_path / "a")
    assert [event for event, _ in accepted] == [alert] and (tmp_path / alert["snapshot"]).exists()
    assert [alert["id"] for result in results for alert in result.alerts] == [alert["id"]]
    assert [tuple(row.values())[1:] for row in pipeline.stats["counts"]] == [
        ("alert", "visit", "", "red", 1),
        ("cross", "middle", "east", "red", 1),
        ("enter", "all", "", "red", 1),
    ]


def test_counts_are_in_the_closing_summary_and_the_metrics(spotter, walk, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps({"lines": [MIDDLE]}))
    summary = lookonce_here("run", walk, **spotter, config=tmp_path / "c.yaml").stderr
    assert "Crossed middle, east (to the right): 1 red\n" in summary
    assert summary.endswith("Alerts of the rule 'visit': 1 red\n")
    pipeline = Pipeline({"url": f"replay:{walk}", "name": "gate"}, **spotter, lines=[MIDDLE], web=0)
    metric = b'lookonce_counted_total{area="middle",direction="east",label="red",source="gate",type="cross"}'
    with Watch(pipeline):
        url = wait_until(lambda: pipeline.web_url)
        wait_until(lambda: metric in urllib.request.urlopen(f"{url}metrics").read())


@pytest.mark.parametrize("ending", ["frames", "stop"])
def test_a_loop_over_a_camera_gets_every_event(spotter, tmp_path, ending):
    source = f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}"
    pipeline = Pipeline(source, **spotter, events=tmp_path / "e", frames=6 if ending == "frames" else None)
    results = []
    for result in pipeline:
        results.append(result)
        if ending == "stop" and len(results) == 6:
            pipeline.stop()
    assert [event for result in results for event in result.events] == logged(tmp_path / "e")
    assert results[-1].events[-1]["type"] == "leave"
    assert sum(not result.is_repeat for result in results) == pipeline.stats["frames"]
    assert ending == "stop" or len(results) == 6


def test_home_assistant_gets_counts_and_the_snapshot_and_loses_removed_lines(spotter, walk, program, tmp_path):
    program("mosquitto")
    broker = Broker(tmp_path)
    settings = {**spotter, "mqtt": broker.url, "queue": tmp_path}
    camera = {"url": f"replay:{walk}", "name": "gate"}
    count_topic = "lookonce/cameras/gate/lines/middle/east/red"
    try:
        with Watch(Pipeline(camera, **settings, lines=[MIDDLE])):
            wait_until(lambda: {"lookonce/alerts", count_topic} <= dict(broker.messages).keys())
        topics = [topic for topic, _ in broker.messages]
        assert topics.index("lookonce/cameras/gate/snapshot") < topics.index("lookonce/alerts")
        latest = dict(broker.messages)
        (config,) = (json.loads(latest[topic]) for topic in latest if topic.startswith("homeassistant/image/"))
        jpeg = np.frombuffer(base64.b64decode(latest[config["image_topic"]]), np.uint8)
        assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape == (128, 128, 3)
        assert "alert" not in {event["type"] for event in broker.events}

        def mentions_of_the_line():
            return [
                topic for topic, payload in dict(broker.messages).items() if payload and "/middle/" in topic + payload
            ]

        assert mentions_of_the_line()
        with Watch(Pipeline(camera, **settings)):
            wait_until(lambda: not mentions_of_the_line())
    finally:
        broker.close()
