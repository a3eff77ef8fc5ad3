import json
import socket
from urllib.parse import quote, urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lookonce import InputError, Pipeline
from lookonce.runtime.cameras import newest_result
from lookonce.web import site
from support.receivers import visits
from support.rig import wait_until
from support.web import CAMERA, LABEL, TOKEN, ZONE, Served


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
