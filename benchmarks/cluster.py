"""Measures a cluster on this machine's loopback.

python benchmarks/cluster.py scaling        an archive on two one-core nodes, beside one
python benchmarks/cluster.py coordinator    its CPU time for 1000 simulated cameras on 50 real Ray actors
"""

import argparse
import contextlib
import importlib.metadata
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from lookonce.cluster.assignment import CameraCost
from lookonce.cluster.camera_list import CameraList
from lookonce.cluster.camera_worker import WorkerReport
from lookonce.cluster.coordinator import Coordinator
from lookonce.cluster.nodes.connection import connected
from lookonce.cluster.videos import ClusterVideos
from lookonce.cluster.worker import WorkerPlatform
from lookonce.events.event import new_event
from lookonce.runtime.base.health import Health
from lookonce.runtime.models import model_for
from lookonce.runtime.outputs.publishing import Publishing
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
sys.path.append(str(ROOT / "tests"))
from support.command import command_line  # noqa: E402
from support.nodes import Cluster  # noqa: E402

CAMERAS = 1000
WORKERS = 50
SECONDS_BETWEEN_EVENTS = 10  # of each camera
SCRAPE_SECONDS = 15  # Prometheus's usual interval
COUNTS = ("results", "captured", "inferred", "damaged", "undecoded", "unrecorded", "outages", "idle")


def scaling(folder):
    """Time an archive of four videos on one node of one core, and then on two."""
    videos = folder / "videos"
    videos.mkdir()
    for number in range(4):
        shutil.copy(DATA / "videos/highway-540p.mp4", videos / f"{number}.mp4")
    flags = {"model": DATA / "models/yolov3-tiny.weights", "jsonl": folder / "logs", "overwrite": True}
    with Cluster() as cluster:

        def timed_run(**more):
            command = command_line("cluster", videos, **flags, **more, address=cluster.address)
            start = time.monotonic()
            subprocess.run(command, env=cluster.environment, check=True)
            return time.monotonic() - start

        times = []
        for core in (0, 1):
            cluster.add_node(core)
            timed_run(frames=30)  # fills the caches
            times.append(timed_run())
    one, two = times
    print(f"One node {one:.1f} s, two {two:.1f} s: {one / two:.2f}x, with start-up counted")


class _SimulatedWorker:
    """Replies as often and with as much as a real worker would, without any camera or engine."""

    def platform(self):
        return WorkerPlatform(importlib.metadata.version("lookonce"), "simulated")

    def build(self, *_):
        return {}

    def start(self):
        self.names = []
        self.events_due = 0.0
        return 200.0

    def poll(self, cameras, _=()):
        if cameras is not None:
            self.names = list(cameras)
        # A real poll takes 0.2 s, and then ends at the first event or after a second.
        seconds = min(1, 0.2 + 0.7 * SECONDS_BETWEEN_EVENTS / max(1, len(self.names)))
        time.sleep(seconds)
        count, self.events_due = divmod(self.events_due + seconds * len(self.names) / SECONDS_BETWEEN_EVENTS, 1)
        details = {"zone": "picture", "inside": 1, "track": 1, "label": "person", "box": [1.0, 2.0, 3.0, 4.0]}
        return self.finish()._replace(
            sources={name: {"state": "up", **dict.fromkeys(COUNTS, 1)} for name in self.names},
            costs=dict.fromkeys(self.names, CameraCost(0.02, 3)),
            events=[new_event("enter", name, **details) for name in self.names[: int(count)]],
        )

    def finish(self):
        return WorkerReport({}, {}, [], [], None, [], needs_cameras=False)


def crowded_pool(settings, model):
    """Return a pool that puts all the simulated workers on this one node."""
    from lookonce.cluster.worker_pool import WorkerPool  # which imports Ray, so `connected` must come first

    class CrowdedPool(WorkerPool):
        def locations(self):
            return [location._replace(name=str(n)) for location in super().locations() for n in range(WORKERS)]

    return CrowdedPool(settings.model_copy(update={"sources": ()}), model, _SimulatedWorker)


def coordinator(folder):
    """Measure the coordinator's CPU time while its workers report, and its metrics are read."""
    sources = [f"rtsp://127.0.0.1:9/{number}" for number in range(CAMERAS)]
    settings = RunSettings.combine({"sources": sources, "events": folder / "events", "queue": folder, "web": 0})
    model = model_for(settings)
    cameras = CameraList(settings, model.info, SettingsSource({}))
    stopping = threading.Event()
    with connected(None), contextlib.ExitStack() as stack:
        pool = crowded_pool(settings, model)
        videos = ClusterVideos(settings, pool)
        publishing = Publishing(stack, settings, cameras, lambda: videos, Health())
        head = Coordinator(pool, cameras, publishing.events, videos, Health())
        url = publishing.serve(head)
        running = threading.Thread(target=head.run, args=(stopping, None))
        running.start()
        while len({source["node"] for source in head.sources().values() if "node" in source}) < WORKERS:
            time.sleep(1)
        time.sleep(5)  # for the last cameras to move
        _print_cost(url, settings.events)
        stopping.set()
        running.join()


def _print_cost(url, event_log):
    events_before = len(event_log.read_text().splitlines())
    start = time.monotonic()
    cpu_before = time.process_time()
    for _ in range(3):
        urllib.request.urlopen(f"{url}metrics").read()
        time.sleep(SCRAPE_SECONDS)
    seconds = time.monotonic() - start
    cores = (time.process_time() - cpu_before) / seconds
    event_rate = (len(event_log.read_text().splitlines()) - events_before) / seconds
    status = json.load(urllib.request.urlopen(f"{url}status"))
    up = sum(source["state"] == "up" for source in status["sources"])
    print(f"{up} cameras on {WORKERS} workers, {event_rate:.0f} events a second: {cores:.1%} of a core")


if __name__ == "__main__":
    benchmarks = {"scaling": scaling, "coordinator": coordinator}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[parser.parse_args().benchmark](Path(scratch))
