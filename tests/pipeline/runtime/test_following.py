"""A run follows edits of its config. Untouched cameras never notice, and a mistake changes nothing."""

import json

import pytest

from lookonce import Pipeline
from support.receivers import visits
from support.rig import wait_until
from support.web import LEFT_HALF, Served

PORCH = {"name": "porch", "points": LEFT_HALF}


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("lookonce.runtime.run.REFRESH_SECONDS", 0.05)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return f"replay:{visits(tmp_path_factory.mktemp('gate') / 'gate.mp4', 0, 1)}"


def status_of(served):
    return json.load(served.get("/status"))


def events_of(served, name):
    return [
        (event["type"], event.get("zone"))
        for result in served.results
        for event in result.events
        if event["source"] == name
    ]


def test_cameras_come_go_and_get_zones(spotter, url, tmp_path):
    config = tmp_path / "run.yaml"

    def configure(cameras, **more):
        sources = [{"name": name, "url": url, **settings} for name, settings in cameras.items()]
        config.write_text(json.dumps({"sources": sources, "record": "video", "web": 0, **more}))

    configure({"a": {}, "b": {}, "gone": {}})
    with Served(Pipeline(config=config, **spotter)) as served:
        wait_until(lambda: ("enter", "picture") in events_of(served, "b"))
        configure({"a": {}, "b": {"zones": [{**PORCH, "classes": ["people"]}]}})
        assert "has no class 'people'" in wait_until(lambda: status_of(served)["config_problem"])
        assert served.post("areas/save", {"areas": {}, **served.api("areas", source="a")}, source="a")[0] == 409
        served.wait_for("gone")

        configure({"a": {}, "b": {"zones": [PORCH]}, "new": {}}, segment=9)
        served.wait_for("new")
        wait_until(
            lambda: [each["zones"] for each in status_of(served)["sources"]][1:] == [{"porch": 1}, {"picture": 1}]
        )
        assert status_of(served)["config_problem"] == "A change to `segment` needs a restart."
    # An object that has had time to settle outlasts the run, and so gets no `leave` at its end.
    assert [kind for kind, _ in events_of(served, "a")] in (["camera_up", "enter"], ["camera_up", "enter", "leave"])
    assert events_of(served, "b").count(("camera_up", None)) == 1
    assert [len(list((tmp_path / "video" / name).glob("*.mp4"))) for name in "ab"] == [1, 1]


def test_the_page_can_change_only_areas_that_would_start(spotter, url, tmp_path):
    config = tmp_path / "run.yaml"
    text = (
        f"sources:\n  - name: a # mine\n    url: {url}\n    zones: [{json.dumps(PORCH)}]\nalerts: [{{zones: porch}}]\n"
    )
    config.write_text(text)
    with Served(Pipeline(config=config, **spotter, web=0)) as served:
        version = served.api("areas", source="a")["version"]
        mistakes = [
            ({"zones": [{**PORCH, "classes": ["all"]}]}, "leave the classes empty"),
            ({"zones": [{**PORCH, "classes": ["redd"]}]}, "Did you mean 'red'"),
            ({"zones": [PORCH, PORCH]}, "two that are named"),
            ({"zones": [{**PORCH, "name": "a\nrecord: /tmp"}]}, "on one line"),
            ({"zones": [{**PORCH, "url": "x"}]}, "is not a setting"),
            ({"zones": []}, "of alert 1 names 'porch'"),
            ({"zones": [PORCH], "record": "elsewhere"}, "only zones, lines and masks"),
        ]
        for areas, advice in mistakes:
            assert advice in served.post("areas/check", {"areas": areas}, source="a")[1]["problem"]
            assert served.post("areas/save", {"areas": areas, "version": version}, source="a")[0] == 409
        assert config.read_text() == text
        change = {"areas": {"zones": [{**PORCH, "dwell": 0.1}]}, "version": version}
        assert served.post("areas/save", change, source="a")[0] == 200
        wait_until(lambda: ("dwell", "porch") in events_of(served, "a"))
        assert "changed elsewhere" in served.post("areas/save", change, source="a")[1]
    assert "# mine" in config.read_text() and "dwell: 0.1" in config.read_text()


def test_a_run_from_flags_takes_zones_and_is_offered_a_config(spotter, url, tmp_path):
    with Served(Pipeline(url, **spotter, web=0, history=tmp_path / "history")) as served:
        state = served.api("areas", source=url)
        assert state["saved_in"] is None
        assert served.post("areas/save", {**state, "areas": {"zones": [PORCH]}}, source=url)[0] == 200
        wait_until(lambda: status_of(served)["sources"][0]["zones"] == {"porch": 1})
        (tmp_path / "lookonce.yaml").write_bytes(served.get("/api/config").read())
    with Served(Pipeline(config=tmp_path / "lookonce.yaml")) as served:
        state = served.api("areas", source=url)
    assert (state["areas"]["zones"], state["saved_in"]) == ([PORCH], "lookonce.yaml")


def test_blur_that_is_added_to_a_config_says_that_it_misses_the_videos(spotter, url, tmp_path):
    config = tmp_path / "run.yaml"
    settings = {"sources": [url, url.removeprefix("replay:")], "web": 0}
    config.write_text(json.dumps(settings))
    with Served(Pipeline(config=config, **spotter)) as served:
        config.write_text(json.dumps({**settings, "blur": "red"}))
        assert "`blur` reaches only the cameras" in wait_until(lambda: status_of(served)["config_problem"])
