"""The page's own requests, without a browser."""

import io
import json
from urllib.parse import quote, urlencode

import av
import cv2
import numpy as np
import pytest

from lookonce.history.footage.boxes import results_from
from support.histories import NIGHT
from support.rig import wait_until
from support.videos import scene
from support.web import CAMERA


def download(house, since, until, **more):
    return house.get(f"/api/download?{urlencode({'source': 'gate', 'since': since, 'until': until, **more})}")


def test_a_stretch_downloads_as_one_video_with_its_time_and_sound(house):
    videos = []
    for more in ({}, {"boxes": 1}):
        with av.open(io.BytesIO(download(house, NIGHT + 2, NIGHT + 21, **more).read())) as container:
            frames = list(container.decode(video=0, audio=0))
        pictures = [frame for frame in frames if isinstance(frame, av.VideoFrame)]
        assert np.diff([frame.time for frame in pictures]) == pytest.approx([0.1] * 49, abs=0.002), (
            "the gap is left out"
        )
        assert sum(frame.samples / frame.rate for frame in frames if isinstance(frame, av.AudioFrame)) > 4.5
        videos.append(np.array([frame.to_ndarray(format="bgr24") for frame in pictures], int))
    plain, boxed = videos
    assert abs(plain[:, 24:] - scene()[24:]).mean() < 3
    assert abs(plain[9, :18] - plain[0, :18]).max() < 60 < abs(plain[10, :18] - plain[9, :18]).max(), "its clock ticks"
    assert (abs(boxed - plain)[:, 70:110, 40].mean(axis=(1, 2)) > 30).all()
    assert [download(house, NIGHT + 9, NIGHT + end).status for end in (12, 1, 10**6, float("nan"))] == [
        404,
        400,
        400,
        400,
    ]


def test_the_timeline_has_recordings_gaps_activity_and_outages(house):
    (lane,) = house.api("timeline", source="gate", since=NIGHT, until=NIGHT + 60)["lanes"]
    assert np.subtract(lane["recorded"], NIGHT) == pytest.approx(np.array([[0, 6], [20, 23]]), abs=0.1)
    assert lane["activity"] == {str(4 * second): 1 for second in range(1, 31)}
    assert house.api("video", source="gate", at=NIGHT + 10)["start"] == NIGHT + 20
    down = wait_until(lambda: house.api("visits", type="camera_down")["visits"])[0]
    (lane,) = house.api("timeline", source=down["source"], since=down["at"] - 9, until=down["at"] + 9)["lanes"]
    assert len(lane["outages"]) == 1 and down["reason"] == "connection refused"


def test_a_segment_is_served_in_ranges(house):
    url = "/" + house.api("video", source="gate", at=NIGHT)["url"]
    whole = house.get(url).read()
    for wanted, part in (("4-7", b"ftyp"), ("-9", whole[-9:]), ("100-", whole[100:]), ("9-99999999", whole[9:])):
        response = house.get(url, Range=f"bytes={wanted}")
        assert (response.status, response.read()) == (206, part)
    assert house.get(url, Range=f"bytes={len(whole)}-").status == 416
    assert house.get(url.replace(".mp4", ".jsonl")).status == 404


def test_a_correction_is_the_clean_frame_with_its_event(house):
    live = wait_until(lambda: house.api("visits", source=CAMERA)["visits"])[0]
    (copied,) = house.api("visits", label="dog")["visits"]
    for card in (live, copied):
        assert house.post("corrections", {"id": card["picture"]})[0] == 200
        (picture,) = (house.folder / "corrections").glob("*/*.jpg")
        assert json.loads(picture.with_suffix(".json").read_text())["id"] == card["picture"]
        if card is live:
            assert np.ptp(cv2.imread(picture)[:50]) < 9, "nothing is drawn on it"
        else:
            assert picture.parent.name == "gate" and cv2.absdiff(cv2.imread(picture), scene()).mean() < 3
        assert house.api("visit", id=card["id"])["corrected"]
        assert house.post("corrections", {"id": card["picture"], "undo": True})[0] == 200
    unrecorded = house.api("visits", source="gate")["visits"][0]
    assert house.post("corrections", {"id": unrecorded["id"]})[0] == 409
    assert not list((house.folder / "corrections").glob("*/*"))


def test_another_site_can_neither_write_nor_ask(house):
    body = json.dumps({**house.api("areas", source=CAMERA), "areas": {}})
    path = f"/api/areas/save?source={quote(CAMERA)}"
    for headers in ({}, {"Content-Type": "text/plain"}, {"X-Lookonce": "1", "Sec-Fetch-Site": "same-site"}):
        assert house.send("POST", path, body, headers).status == 403
    assert (
        "Access-Control-Allow-Origin" not in house.send("OPTIONS", path, None, {"Origin": "http://localhost"}).headers
    )
    foreign = house.get(f"/previews?source={quote(CAMERA)}", Referer="http://localhost.example/")
    assert foreign.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    foreign.close()
    assert house.get("/api/config", **{"Sec-Fetch-Site": "cross-site"}).status == 403
    assert house.api("areas", source=CAMERA)["areas"]["zones"] and b"hunter2" not in house.get("/api/config").read()


def test_odd_requests_are_refused_or_find_nothing(house):
    assert house.get("/previews?source=nobody").status == house.get("/api/still?source=nobody").status == 404
    assert house.api("visits", label="' OR 1 --") == {"visits": [], "next": None}
    assert house.api("boxes", path="../events.jsonl", position=0)["results"] == []
    for path in ("visits?since=x", "visits?at=1e99", "timeline", "video?source=gate"):
        assert house.get(f"/api/{path}").status == 400
    assert house.send("POST", "/api/corrections", "[", {"X-Lookonce": "1"}).status == 400


@pytest.mark.quick
def test_a_long_log_is_entered_at_any_position():
    lines = (json.dumps({"position": number / 2, "width": 1, "height": 1, "detections": []}) for number in range(3000))
    log = io.BytesIO("\n".join(lines).encode() + b'\n{"cut')
    for position, first in ((0, 0), (0.7, 0.5), (777, 777), (1234.9, 1234.5), (9999, 1499.5)):
        assert [line["position"] for line in results_from(log, position)] == np.arange(first, 1500, 0.5).tolist()
