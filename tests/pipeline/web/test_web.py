import http.client
import json
import shutil
import socket
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from lookonce import InputError, Pipeline
from lookonce.runtime.cameras import newest_result
from lookonce.settings.schema import RunSettings
from lookonce.web import site
from support.browser import QUIET
from support.receivers import visits
from support.rig import Watch, wait_until

# Names that would do harm if the page took them for HTML.
CAMERA = '<img src=x onerror="window.hit=1">/#+'
ZONE = '<b>\\z"{a}</b>'
LABEL = "<i>red</i>"
TOKEN = "0123456789abcdef"


class Served(Watch):
    """Runs a pipeline in the background, and asks its web server."""

    def __enter__(self):
        super().__enter__()
        self.url = wait_until(lambda: self.pipeline.web_url)
        self.port = urlsplit(self.url).port
        return self

    def get(self, path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    def event_with_a_clip(self):
        return wait_until(lambda: [e for e in json.load(self.get("/status"))["events"] if "clip" in e])[0]


@pytest.fixture
def serve(spotter, tmp_path):
    (tmp_path / "names").write_text(f"{LABEL}\ngreen\n")
    zones = [{"name": ZONE, "points": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "dwell": 900}]
    cameras = [
        {"url": f"replay:{visits(tmp_path / 'v.mp4', 0, 1)}", "name": CAMERA, "zones": zones},
        {"url": "rtsp://admin:hunter2@127.0.0.1:9/"},
    ]
    settings = {**spotter, "names": tmp_path / "names", "clips": tmp_path / "clips", "post_roll": 1, "web": 0}
    return lambda **more: Served(Pipeline(cameras, **settings | more))


def test_the_page_shows_cameras_plays_clips_and_edits_zones(serve, program, tmp_path):
    with serve() as served, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(program("chromium")), args=QUIET)
        expect.set_options(timeout=30_000)
        page = browser.new_page()
        problems = []
        requests = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(served.url)
        expect(page.locator("article h2").first).to_have_text(CAMERA)
        expect(page.locator(".counts li").first).to_have_text(f"{ZONE}: 1")
        expect(page.locator(".away").last).to_have_text("No connection")
        expect(page.locator("article img").first).to_have_js_property("naturalWidth", 640)

        wait_until(lambda: len(served.results) > 20)  # the clip has ended
        page.get_by_text(f"{LABEL} #1 entered {ZONE}").click()
        expect(page.locator("video")).to_have_js_property("ended", True)
        expect(page.locator("video")).to_have_js_property("videoWidth", 128)
        page.keyboard.press("Escape")

        page.get_by_role("button", name="Zones").first.click()
        page.get_by_text("Add line").click()
        page.locator("[name=name]").fill("no: #1")
        box = page.locator("svg").bounding_box()
        for x, y in ((0.25, 0.1), (0.75, 0.5)):
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        (tmp_path / "c.yaml").write_text(f"sources:\n  - url: rtsp://a/b\n{page.locator('textarea').input_value()}")
        page.keyboard.press("Escape")

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("[document.documentElement.scrollWidth, window.hit]") == [360, None]
        assert "hunter2" not in page.content() and not problems
        assert all(url.removeprefix("blob:").startswith(served.url) for url in requests)
    (camera,) = RunSettings.combine({}, tmp_path / "c.yaml").sources
    assert (camera.zones[0].name, camera.zones[0].dwell, camera.lines[0].name) == (ZONE, 900, "no: #1")
    assert [*camera.lines[0].points[0], *camera.lines[0].points[1]] == pytest.approx([0.25, 0.1, 0.75, 0.5], abs=0.01)


def test_metrics_and_health(serve, monkeypatch):
    with serve() as served:
        served.event_with_a_clip()
        text = served.get("/metrics").read().decode()
        families = text_string_to_metric_families(text)
        samples = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
        assert samples["lookonce_inside", ZONE, CAMERA] == samples["lookonce_up", CAMERA] == 1
        assert samples["lookonce_up", "rtsp://127.0.0.1:9/"] == 0 and samples["lookonce_results_total", CAMERA] > 1
        assert json.load(served.get("/healthz")) == {"status": "ok", "sources": 2, "up": 1} and "hunter2" not in text
    monkeypatch.setattr(site, "_STALL_SECONDS", 0.3)
    with serve().pipeline as unread:  # nobody takes its results
        served.port = urlsplit(unread.web_url).port
        wait_until(lambda: served.get("/healthz").status == 503)


def test_only_clips_can_be_fetched(serve, tmp_path):
    with serve() as served:
        event = served.event_with_a_clip()
        assert served.get(f"/clips/{quote(event['snapshot'])}").read()[:2] == b"\xff\xd8"
        for private in ("secret.jpg", ".._a.jpg", "clips/a/notes.jpg", "clips/a/a_b.txt", "outside/b_c.jpg"):
            (tmp_path / private).parent.mkdir(exist_ok=True)
            (tmp_path / private).write_text("private")
        (tmp_path / "clips/a/a_link.jpg").symlink_to(tmp_path / "secret.jpg")
        (tmp_path / "clips/b").symlink_to(tmp_path / "outside")
        wanted = (
            "../secret.jpg",
            "../.._a.jpg",
            "%2e%2e/.._a.jpg",
            "a/..%2F..%2Fsecret.jpg",
            "a/notes.jpg",
            "a/a_b.txt",
        )
        for path in (*wanted, "a/a_link.jpg", "b/b_c.jpg", "a/a_%00.jpg", f"a/a_{'x' * 300}.jpg", "../../site.py"):
            assert served.get(f"/clips/{path}").status == 404, path
        assert served.get("/%2e%2e/site.py").status == 404


def test_another_host_name_needs_the_token_and_then_everything_does(serve):
    with serve() as served:
        assert [served.get("/status", Host=host).status for host in ("localhost:1", "localhost.example")] == [200, 403]
        with pytest.raises(InputError, match=r"cannot listen on port \d+ of 127.0.0.1: Address already in use"):
            list(serve(web=served.port).pipeline)
    with serve(web_token=TOKEN) as served:
        for path in (
            "/",
            "/status",
            "/metrics",
            "/healthz",
            "/previews?source=a",
            "/clips/a/a_b.jpg",
            "/?token=%C3%A9",
        ):
            assert served.get(path).status == served.get(path, Authorization="Bearer wrong").status == 401
        assert served.get("/metrics", Host="cams.example", Authorization=f"Bearer {TOKEN}").status == 200
        cookie = served.get(f"/?token={TOKEN}").headers["Set-Cookie"]
        assert served.get("/", Cookie=cookie.partition(";")[0]).status == 200 and TOKEN not in cookie


def test_previews_are_made_only_while_watched_and_a_stalled_viewer_holds_up_nobody(serve, monkeypatch):
    made = []
    monkeypatch.setattr(newest_result, "as_jpeg", lambda *_, **__: made.append(0) or bytes([len(made)]) * 2_000_000)
    path = f"/previews?source={quote(CAMERA)}"
    with serve() as served:
        served.wait_for(CAMERA, 5)
        assert not made
        with socket.create_connection(("127.0.0.1", served.port)) as stalled:
            stalled.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            with served.get(path) as stream:
                assert len(stream.read(20_000_000)) == 20_000_000 and len(made) < 16

        def makes_none_for_a_while():
            count = len(made)
            served.wait_for(CAMERA, 5)
            return len(made) == count

        wait_until(makes_none_for_a_while)  # the server has noticed that both viewers are gone
        assert makes_none_for_a_while()
        stalled = served.get(path)  # nor does one hold up the end
        stalled.read(1)
