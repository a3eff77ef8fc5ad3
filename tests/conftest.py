import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from hypothesis import settings

from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from lookonce_engines.backends.openvino.plan_bench import PlanBench
from lookonce_engines.core.concurrency import isolation
from support import networks, rig, videos
from support.disks import SmallDisk
from support.needs import need

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

_TIMEOUT = pytest.StashKey()
_REPEAT_SECONDS = 20


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    """Repeat a test's timeout. The first one leads into the test's clean-up, which may wait for the same thing."""
    item.stash[_TIMEOUT] = settings
    is_set = yield
    if settings.method == "signal":
        signal.setitimer(signal.ITIMER_REAL, settings.timeout, _REPEAT_SECONDS)
    return is_set


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """Start the timeout afresh for the fixtures' clean-up, since a failure has cancelled it."""
    if _TIMEOUT in item.stash:
        item.ihook.pytest_timeout_cancel_timer(item=item)
        item.ihook.pytest_timeout_set_timer(item=item, settings=item.stash[_TIMEOUT])


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    need(folder.is_dir(), "the test data in ../shared")
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds a program on the PATH, or skips the test."""

    def find(name):
        need(shutil.which(name), name)
        return name

    return find


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Give the run one cache, which all xdist workers share, and make builds in this process quick."""
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # each worker's folder is inside the run's
        run_folder = run_folder.parent
    cache = run_folder / "shared-cache"
    cache.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKONCE_CACHE", str(cache))
        # No test relies on which plan a real timing finds fastest.
        patch.setattr(PlanBench, "seconds_a_round", 0.01)
        patch.setattr(PlanBench, "further_rounds", 0)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        # Builds share this process, which has torch loaded already. Command-line tests use the real isolation.
        patch.setattr(isolation, "isolated", lambda function, *arguments: function(*arguments))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKONCE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def spare_folders(tmp_path, monkeypatch):
    """The temporary folder, in which this test alone makes the cache's spare folders."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("lookonce_engines.cache.spare._folders", {})
    return folder


@pytest.fixture(autouse=True)
def no_thread_left():
    before = set(threading.enumerate())
    yield
    assert [thread.name for thread in set(threading.enumerate()) - before if thread.name.startswith("lookonce")] == []


@pytest.fixture(scope="session")
def spotter(tmp_path_factory):
    """Keywords for a network that finds red and green patches."""
    return {"model": networks.write_spotter(tmp_path_factory.mktemp("spotter")), "precision": "fp32"}


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Two seconds of `videos.scene` at 10 frames a second."""
    return videos.write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", [videos.scene()] * 20)


@pytest.fixture(scope="session")
def long_clip(tmp_path_factory):
    """Long enough that no test sees its end."""
    return videos.write_looped(tmp_path_factory.mktemp("clip") / "long.mp4", seconds=3000)


@pytest.fixture(scope="session")
def eight_photos(data, tmp_path_factory):
    """The first COCO pictures with one to three objects, none of them tiny."""
    document = json.loads((data / "coco-val/instances.json").read_text())
    labels = {
        image["id"]: [a for a in document["annotations"] if a["image_id"] == image["id"]]
        for image in document["images"]
    }
    images = [
        i for i in document["images"] if 0 < len(labels[i["id"]]) < 4 and all(a["area"] > 4000 for a in labels[i["id"]])
    ][:8]
    annotations = [label for image in images for label in labels[image["id"]]]
    categories = [c for c in document["categories"] if any(a["category_id"] == c["id"] for a in annotations)]
    path = tmp_path_factory.mktemp("eight") / "eight.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    for image in images:
        shutil.copy(data / "coco-val/images" / image["file_name"], path.parent)
    assert len(images) == 8
    return path


@pytest.fixture
def short_waits(monkeypatch):
    """Makes cameras notice a freeze, and try again, in a fraction of the usual time."""
    for module in ("connection.watchdog", "connection.decoding", "stream", "protocols.http"):
        monkeypatch.setattr(f"lookonce.sources.cameras.{module}.FREEZE_SECONDS", rig.FREEZE)
    monkeypatch.setattr("lookonce.sources.cameras.stream._PAUSES", {"down": (0.02, 0.05), "refused": (30, 600)})


@pytest.fixture
def new_server(data, program, tmp_path):
    """Starts RTSP servers on loopback."""
    program("mediamtx"), program("ffmpeg")
    servers = []

    def start(**settings):
        servers.append(rig.Server(tmp_path, data.parent / "mediamtx.yml", **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Two seconds of `videos.scene` as a camera encodes it, with a keyframe twice a second."""
    return rig.camera_clip(tmp_path_factory.mktemp("footage") / "footage.mp4")


@pytest.fixture
def slow_network(monkeypatch):
    """Call it with the seconds that a frame is to take."""
    real = OpenVinoEngine.run

    def slow_down(seconds):
        monkeypatch.setattr(OpenVinoEngine, "run", lambda *arguments: time.sleep(seconds) or real(*arguments))

    return slow_down


@pytest.fixture
def certificate(program, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=camera"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return key, certificate


@pytest.fixture
def disk(program, tmp_path):
    """A file system of 4 MB."""
    program("mount")
    small = SmallDisk(tmp_path / "disk")
    need(small.is_mounted, "the right to mount a tmpfs")
    yield small
    small.close()
