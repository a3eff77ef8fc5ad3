"""Downloads of published weights, from a server on loopback."""

import hashlib
import http.server
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from lookonce import Detector, InputError, Pipeline
from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo.catalogue import ZOO, ZooEntry
from support.networks import SPOTTER_CFG
from support.videos import assert_scene, scene


@pytest.fixture
def publish(monkeypatch, empty_cache):
    """Adds `spotter` to the zoo, with its weights at a port on loopback."""

    def at(port):
        graph = parse_cfg(SPOTTER_CFG, "spotter")
        url = f"http://127.0.0.1:{port}/spotter.weights"
        monkeypatch.setitem(ZOO, "spotter", ZooEntry(lambda classes: graph, ("red", "green"), (url,)))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return at


@pytest.fixture
def asked():
    """The path and the Range header of each request that the server got."""
    return []


@pytest.fixture
def replies(publish, asked):
    """The server answers each request with the next of these: a status, a body, and perhaps the length it promises."""
    waiting = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Range"]))
            status, body, *promised = waiting.pop(0)
            self.send_response(status)
            if promised:
                self.send_header("Content-Length", *promised)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        publish(server.server_port)
        yield waiting
        server.shutdown()


def test_only_a_whole_download_is_kept_and_it_is_fetched_once(spotter, replies, empty_cache):
    good = spotter["model"].read_bytes()
    failures = {
        "404": (404, b""),
        "cut short": (200, good[:-9]),
        "web page": (200, b"<html>"),
        "another": (200, good * 2),
    }
    replies += [*failures.values(), (200, good)]
    for cause in failures:
        with pytest.raises(InputError, match=cause):
            Detector("spotter")
        assert [path for path in (empty_cache / "weights").iterdir() if path.suffix != ".lock"] == []
    for _ in range(2):
        assert_scene(Detector("spotter", precision="fp32")(scene()), 320, 240)


def test_the_second_host_serves_when_the_first_gives_a_page_or_other_weights(spotter, replies, empty_cache):
    good = spotter["model"].read_bytes()
    ZOO["spotter"] = ZOO["spotter"]._replace(urls=ZOO["spotter"].urls * 2, sha256=hashlib.sha256(good).hexdigest())
    page = b"\n<!DOCTYPE html>".ljust(len(good))
    altered = good[:-4] + bytes([good[-4] ^ 1]) + good[-3:]
    replies += [(200, page), (200, altered), (403, b""), (200, good)]
    with pytest.raises(InputError, match=r"web page.*SHA-256"):
        open_model(Path("spotter"))
    assert open_model(Path("spotter")).weights.read_bytes() == good


def test_a_broken_download_goes_on_at_once_and_again_in_the_next_run(spotter, replies, asked):
    good = spotter["model"].read_bytes()
    replies += [(200, good[:10], len(good)), (206, good[10:30], len(good) - 10), (503, b""), (206, good[30:])]
    with pytest.raises(InputError, match=r"503.*goes on from where"):
        open_model(Path("spotter"))
    assert open_model(Path("spotter")).weights.read_bytes() == good
    assert [wanted for _, wanted in asked] == [None, "bytes=10-", "bytes=30-", "bytes=30-"]


@pytest.mark.parametrize("first_answer", [[], [(416, b"")], [(206, b"does not fit")]], ids=["all", "none", "misfit"])
def test_a_part_that_cannot_be_continued_is_replaced(spotter, replies, empty_cache, first_answer):
    good = spotter["model"].read_bytes()
    (empty_cache / "weights").mkdir(parents=True)
    (empty_cache / "weights/spotter.weights.part").write_bytes(b"of another file")
    replies += [*first_answer, (200, good)]
    assert open_model(Path("spotter")).weights.read_bytes() == good


def test_a_mirror_is_asked_instead_and_its_password_is_not_shown(spotter, replies, asked, monkeypatch):
    server = ZOO["spotter"].urls[0].removesuffix("/spotter.weights")
    monkeypatch.setenv("LOOKONCE_MIRROR", server.replace("//", "//me:secret@"))
    with pytest.raises(InputError, match="LOOKONCE_MIRROR") as caught:
        open_model(Path("spotter"))
    assert "secret" not in str(caught.value)
    monkeypatch.setenv("LOOKONCE_MIRROR", f"{server}/models/")
    replies.append((404, b""))
    with pytest.raises(InputError, match="404"):
        open_model(Path("spotter"))
    assert asked == [("/models/spotter.weights", None)]


def test_redmons_weights_have_both_hosts_and_known_checksums_are_those_of_real_files(data):
    for entry in ZOO.values():
        hosts = [urlsplit(url).hostname for url in entry.urls]
        assert hosts in ([], ["github.com"], ["data.pjreddie.com", "pjreddie.com"])
    for name in ("yolov3-tiny", "yolov4-tiny"):
        assert ZOO[name].sha256 == hashlib.sha256((data / f"models/{name}.weights").read_bytes()).hexdigest()


def test_a_download_does_without_the_cache(spotter, replies, empty_cache, spare_folders):
    empty_cache.touch()
    replies.append((200, spotter["model"].read_bytes()))
    for _ in range(2):
        assert open_model(Path("spotter")).weights.read_bytes() == spotter["model"].read_bytes()


def test_a_tree_and_its_names_are_fetched_with_the_weights(spotter, replies):
    ZOO["spotter"] = ZOO["spotter"]._replace(tree=ZOO["spotter"].urls[0].replace(".weights", ".tree"))
    files = (b"n1 -1\n", b"n1 -1\nn2 -1\n", b"ripe\nraw\n", spotter["model"].read_bytes())
    replies += [(200, content) for content in files]
    with pytest.raises(InputError, match="does not have 2 lines"):
        Detector("spotter")
    for _ in range(2):
        assert set(Detector("spotter", precision="fp32")(scene()).paths) == {("ripe",), ("raw",)}


def test_offline_it_says_which_file_to_put_where(spotter, publish, empty_cache):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        publish(refusing.getsockname()[1])
        with pytest.raises(InputError, match=r"Get http://127\.0\.0\.1:\d+/spotter\.weights") as caught:
            Detector("spotter")
        Path(str(caught.value).partition("save it as ")[2]).write_bytes(spotter["model"].read_bytes())
        assert_scene(Detector("spotter", precision="fp32")(scene()), 320, 240)


def test_downloaded_weights_count_as_an_input(spotter, clip, replies, empty_cache):
    replies.append((200, spotter["model"].read_bytes()))
    with pytest.raises(InputError, match="is an input"):
        Pipeline(clip, model="spotter", jsonl=empty_cache / "weights/spotter.weights", overwrite=True)
