import base64
import json
import os
import ssl
import threading
import time

import cv2
import pytest

from lookonce import InputError, Pipeline, RunError
from lookonce.events import queue
from support.command import command_line
from support.processes import running
from support.receivers import Broker, visits, webhook
from support.rig import Watch, wait_until
from support.videos import decoded

AWKWARD = "../<b>a</b>/+/#"
LEFT = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


@pytest.fixture
def broker(program, certificate, tmp_path):
    program("mosquitto")
    yield (broker := Broker(tmp_path, *certificate))
    broker.close()


@pytest.fixture(scope="module")
def two_visits(tmp_path_factory):
    return visits(tmp_path_factory.mktemp("visits") / "hall.mp4", 4, 3, 12, 1, 1)


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_events_get_a_line_a_snapshot_and_a_clip_that_begins_before_them(spotter, two_visits, tmp_path):
    zones, outputs = [{"name": "desk", "points": LEFT, "dwell": 2}], {"events": tmp_path / "e", "clips": tmp_path / "c"}
    results = list(Pipeline(two_visits, **spotter, **outputs, zones=zones, pre_roll=2, post_roll=4.5))
    events = logged(tmp_path / "e")
    assert [event["type"] for event in events] == ["enter", "dwell", "leave", "enter", "leave"]
    assert [event["id"] for result in results for event in result.events] == [event["id"] for event in events]
    # An object that vanishes in mid-picture may only be hidden, so its `leave` comes after the first clip has ended.
    assert events[0]["clip"] == events[1]["clip"] != events[2]["clip"] != events[3]["clip"]
    assert events[0]["position"] == pytest.approx(2)
    assert cv2.imread(tmp_path / "c" / events[0]["snapshot"]).shape == (128, 128, 3)
    clip = decoded(tmp_path / "c" / events[0]["clip"])
    assert clip[-1].time == pytest.approx(events[1]["position"] + 4.5, abs=0.15)
    before, during = (frame.to_ndarray(format="bgr24").astype(int) for frame in (clip[5], clip[25]))
    assert abs(before[68, 36] - 110).max() < 12 and during[68, 36, 2] > 180
    assert before[100, 64].min() > 200 and during[100, 64, 0] < 120  # the zone's edge: white, and then red


def test_the_log_is_added_to_but_no_other_file_is(spotter, two_visits, tmp_path):
    (log := tmp_path / "events.jsonl").write_text('{"id": "cut by a ki')
    list(Pipeline(two_visits, **spotter, events=log))
    assert [json.loads(line)["zone"] for line in log.read_text().splitlines()[1:]] == ["picture"] * 4
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a log of events"):
        list(Pipeline(two_visits, **spotter, events=notes))
    assert notes.read_text() == "mine"


def test_events_go_on_when_clips_cannot_be_written(spotter, two_visits, tmp_path):
    (tmp_path / "hall").write_text("in the way")
    with pytest.raises(RunError, match=r"`clips` lost .* snapshots"):
        list(Pipeline(two_visits, **spotter, events=tmp_path / "e", clips=tmp_path))
    assert len(logged(tmp_path / "e")) == 4


def test_a_camera_that_goes_down_is_an_event_and_empties_its_zones(spotter, new_server, footage, tmp_path):
    server = new_server()
    camera = {"url": server.publish(footage), "name": "gate", "classes": "red"}
    with Watch(Pipeline(camera, **spotter, events=tmp_path / "e", adaptive=True)):
        wait_until(lambda: any(event["type"] == "enter" for event in logged(tmp_path / "e")))
        server.unpublish()
        last = wait_until(lambda: (events := logged(tmp_path / "e"))[-1]["type"] == "camera_down" and events)
        assert (last[-2]["type"], last[-2]["inside"]) == ("leave", 0)
        server.publish(footage)
        wait_until(lambda: [e["type"] for e in logged(tmp_path / "e")[len(last) :]][:2] == ["camera_up", "enter"])


def test_old_clips_are_deleted_with_their_snapshots(spotter, tmp_path):
    camera = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": "gate"}
    settings = {**spotter, "clips": tmp_path / "clips", "frames": 8}
    list(Pipeline(camera, **settings))
    old = list((tmp_path / "clips/gate").iterdir())
    assert sorted(path.suffix for path in old) == [".jpg", ".jsonl", ".mp4"]
    for path in old:
        os.utime(path, (0, 0))
    list(Pipeline(camera, **settings, keep_days=1))
    assert not any(path.exists() and path.stat().st_mtime == 0 for path in old)


def test_a_webhook_gets_each_event_once_and_a_rejected_one_holds_up_no_other(spotter, two_visits, tmp_path, caplog):
    with webhook(lambda event: 422 if event["time"] < 5 else 200) as (url, accepted):
        url = url.replace("//", "//me:p%40ss@") + "/secret-path"
        list(Pipeline(two_visits, **spotter, webhook=url, queue=tmp_path, events=tmp_path / "e"))
    assert [event for event, _ in accepted] == logged(tmp_path / "e")[1:]
    event, request = accepted[0]
    assert (request.path, request.headers["Idempotency-Key"]) == ("/secret-path", event["id"])
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"me:p@ss"
    assert "1 events still wait" in caplog.text and "secret-path" not in caplog.text and "p%40ss" not in caplog.text


def test_detection_does_not_wait_for_a_receiver_and_the_queue_is_bounded(spotter, two_visits, tmp_path, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 2)
    is_back = threading.Event()
    with webhook(lambda _: 200 if is_back.is_set() else is_back.wait() and 503) as (url, accepted):
        pipeline = Pipeline(two_visits, **spotter, webhook=url, queue=tmp_path, events=tmp_path / "e")
        with pytest.raises(RunError, match="The queue of `webhook` lost 2 events"), pipeline:
            for result in pipeline:
                if result.frame == 209:
                    wait_until(lambda: len(logged(tmp_path / "e")) == 4)
                    assert not accepted
                    is_back.set()
        list(Pipeline(two_visits, **spotter, webhook=url, queue=tmp_path, frames=1))
    assert [event for event, _ in accepted] == logged(tmp_path / "e")[2:]


def test_mqtt_topics_and_discovery_keep_names_as_text(spotter, broker, tmp_path):
    areas = {"zones": [{"name": AWKWARD, "points": LEFT}], "lines": [{"name": "$x", "points": LEFT[1:3]}]}
    camera = {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": AWKWARD, **areas}
    outputs = {"mqtt": f"{broker.url}/home/cams", "queue": tmp_path, "clips": tmp_path / "clips"}
    word = "..%2F<b>a<%2Fb>%2F%2B%2F%23"
    with Watch(Pipeline(camera, **spotter, **outputs)):
        wait_until(lambda: dict(broker.messages).get(f"home/cams/cameras/{word}/zones/{word}") == "1")
        wait_until(lambda: dict(broker.messages).get(f"home/cams/cameras/{word}/zones/{word}/red") == "1")
        latest = dict(broker.messages)
    assert (latest["home/cams/status"], latest[f"home/cams/cameras/{word}/state"]) == ("online", "up")
    found = {
        config["name"]: config
        for t, p in latest.items()
        if t.startswith("homeassistant/")
        for config in [json.loads(p)]
    }
    assert found.keys() == {"Connection", AWKWARD, f"{AWKWARD} count", f"{AWKWARD} red entries", "$x in", "$x out"}
    assert all(config["state_topic"] in latest and config["device"]["name"] == AWKWARD for config in found.values())
    wait_until(lambda: dict(broker.messages)["home/cams/status"] == "offline")
    assert dict(broker.messages)[f"home/cams/cameras/{word}/state"] == "down"
    assert [event["type"] for event in broker.events] == ["camera_up", "enter", "leave"]
    assert (tmp_path / "clips" / broker.events[1]["clip"]).resolve().parent.parent == tmp_path / "clips"


def test_a_wrong_password_is_named_and_not_repeated(spotter, broker, two_visits, tmp_path, caplog):
    list(Pipeline(two_visits, **spotter, mqtt=f"mqtt://me:hunter2@127.0.0.1:{broker.port}", queue=tmp_path))
    assert "not authorized" in caplog.text and "4 events still wait" in caplog.text and "hunter2" not in caplog.text


def test_events_wait_until_a_receivers_certificate_is_trusted(
    spotter, broker, certificate, two_visits, tmp_path, monkeypatch
):
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*reversed(certificate))
    mqtts = broker.url.replace("mqtt:", "mqtts:").replace(str(broker.port), str(broker.secure_port))
    with webhook(tls=tls) as (url, accepted):
        settings = {**spotter, "mqtt": mqtts, "webhook": url, "queue": tmp_path}
        list(Pipeline(two_visits, **settings))
        assert not accepted and not broker.messages
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[1]))
        list(Pipeline(two_visits, **settings, frames=1))
    wait_until(lambda: len(accepted) == len(broker.events) == 4)


def test_no_event_is_lost_to_30_seconds_without_the_broker_and_a_kill_meanwhile(spotter, broker, tmp_path):
    source, log = f"replay:{visits(tmp_path / 'v.mp4', 0.5, 0.5, 5.8)}", tmp_path / "events.jsonl"
    command = command_line("run", source, **spotter, mqtt=broker.url, queue=tmp_path / "queue", events=log)
    with running(command) as first:
        wait_until(lambda: len(broker.events) >= 2, 60)
        broker.stop()
        back_at, before = time.monotonic() + 30, len(logged(log))
        wait_until(lambda: len(logged(log)) >= before + 2)
        first.kill()
    with running(command) as second:
        time.sleep(max(0, back_at - time.monotonic()))
        broker.start()
        wait_until(lambda: len(broker.events) >= len(logged(log)) >= 10)
        second.terminate()
        second.wait(60)
    wait_until(lambda: {event["id"] for event in broker.events} >= {event["id"] for event in logged(log)})
    arrived = {event["id"]: event for event in broker.events}
    assert all(event == arrived[event["id"]] for event in broker.events + logged(log)) and second.returncode == 0
