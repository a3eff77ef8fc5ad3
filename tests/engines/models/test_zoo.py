"""The named networks, and their downloads from a server on loopback."""

import hashlib
import http.server
import socket
import threading
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from lookonce import Detector, InputError, Pipeline
from lookonce.settings.schema import ModelSettings
from lookonce_engines.models.darknet.cfg import parse_cfg, read_cfg
from lookonce_engines.models.darknet.editing import with_tree
from lookonce_engines.models.darknet.names import read_names
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo import class_names
from lookonce_engines.models.zoo.catalogue import ZOO, ZooEntry
from support.networks import SPOTTER_CFG
from support.videos import assert_scene, scene


def graph_of(name):
    return open_model(Path(name), download=False).graph


@pytest.mark.parametrize("name", [name for name, entry in ZOO.items() if entry.urls])
def test_a_network_with_published_weights_is_upstreams(data, name):
    upstream = read_cfg(data / "darknet" / f"{name}.cfg")
    if name == "yolov3-tiny":
        upstream = replace(upstream, layers=(*upstream.layers[:-1], replace(upstream.layers[-1], mask=(1, 2, 3))))
    assert (with_tree(graph_of(name), upstream.tree) if ZOO[name].tree else graph_of(name)) == upstream


def test_class_names_are_upstreams(data):
    assert read_names(data / "darknet/voc.names") == class_names.VOC
    assert read_names(data / "darknet/coco.names") == class_names.COCO


@pytest.mark.quick
def test_the_papers_own_forms():
    def count(graph, kind):
        return sum(layer.kind == kind for layer in graph.layers)

    v1, fast, v2 = map(graph_of, ("yolov1-paper", "fast-yolo", "yolov2-paper"))
    assert (count(v1, "convolutional"), count(v1, "connected"), count(fast, "convolutional")) == (24, 2, 9)
    assert v1.shapes[len(v1.layers) - 1].channels == fast.shapes[len(fast.layers) - 1].channels == 7 * 7 * 30
    assert (3072, 13, 13) in v2.shapes.values()


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.quick
def test_any_class_count(name):
    assert ZOO[name].build(3).classes == 3


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'yolov4-tiny'"):
        open_model(Path("yolov4tiny"))


def test_a_name_in_a_config_stays_a_name(tmp_path):
    (tmp_path / "run.yaml").write_text("model: yolov3")
    assert ModelSettings.combine({}, tmp_path / "run.yaml").model == Path("yolov3")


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
def replies(publish):
    """The server answers each request with the next of these: a status and a body."""
    waiting = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = waiting.pop(0)
            self.send_response(status)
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
