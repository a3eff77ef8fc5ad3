"""The cluster, on this machine's loopback.

python benchmarks/cluster.py scaling        an archive on two one-core nodes, beside one
python benchmarks/cluster.py coordinator    its CPU time for 1000 simulated cameras on 50 real Ray actors
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
sys.path.append(str(ROOT / "tests"))
from support.command import command_line  # noqa: E402
from support.nodes import Cluster  # noqa: E402

CAMERAS, WORKERS, SECONDS_BETWEEN_EVENTS = 1000, 50, 10


def scaling(folder):
    (videos := folder / "videos").mkdir()
    for number in range(4):
        shutil.copy(DATA / "videos/highway-540p.mp4", videos / f"{number}.mp4")
    with Cluster() as cluster:

        def seconds(*more):
            settings = {"model": DATA / "models/yolov3-tiny.weights", "jsonl": folder / "logs", "overwrite": True}
            command, start = (
                command_line("cluster", videos, *more, **settings, address=cluster.address),
                time.monotonic(),
            )
            subprocess.run(command, env=cluster.environment, check=True)
            return time.monotonic() - start

        times = []
        for core in (0, 1):
            cluster.add_node(core)
            seconds("--frames", 30)  # fills the caches
            times.append(seconds())
    print("One node {:.1f} s, two {:.1f} s: {:.2f}x, with start-up counted".format(*times, times[0] / times[1]))


def coordinator(folder):
    from lookonce.cluster.nodes import connected

    with connected(None):
        from lookonce.cluster.camera_worker import Report
        from lookonce.cluster.coordinator import Coordinator
        from lookonce.cluster.fleet import Fleet
        from lookonce.cluster.placement import Cost
        from lookonce.cluster.roster import Roster
        from lookonce.cluster.worker import Kind
        from lookonce.events.event import new_event
        from lookonce.events.publisher import EventPublisher
        from lookonce.runtime.health import Health
        from lookonce.runtime.models import model_for
        from lookonce.settings.schema import RunSettings
        from lookonce.web.server import WebServer

        class Simulated:
            """It answers as often and with as much as a real worker would."""

            def kind(self):
                import importlib.metadata

                return Kind(importlib.metadata.version("lookonce"), "simulated")

            def build(self, *_):
                return {}

            def start(self):
                self.names, self.began, self.owed = [], time.monotonic(), 0.0
                return 200.0

            def poll(self, orders, _=()):
                self.names = self.names if orders is None else list(orders)
                time.sleep(seconds := min(1, 0.2 + SECONDS_BETWEEN_EVENTS / max(1, len(self.names)) * 0.7))
                self.owed += seconds * len(self.names) / SECONDS_BETWEEN_EVENTS
                facts = {"zone": "picture", "inside": 1, "track": 1, "label": "person", "box": [1.0, 2.0, 3.0, 4.0]}
                events, self.owed = (
                    [new_event("enter", n, **facts) for n in self.names[: int(self.owed)]],
                    self.owed % 1,
                )
                keys = ("results", "captured", "inferred", "damaged", "undecoded", "unrecorded", "outages", "idle")
                sources = {name: {"state": "up", **dict.fromkeys(keys, 1)} for name in self.names}
                return Report(sources, dict.fromkeys(self.names, Cost(0.02, 3)), events, [], [], False)

            def finish(self):
                return Report({}, {}, [], [], [], False)

        class Crowded(Fleet):
            def slots(self):
                return [slot._replace(name=str(n)) for slot in super().slots() for n in range(WORKERS)]

        sources = [f"rtsp://127.0.0.1:9/{number}" for number in range(CAMERAS)]
        settings = RunSettings.combine({"sources": sources, "events": folder / "events", "web": 0})
        roster, stopping = Roster(settings, (model := model_for(settings)).info, None, None), threading.Event()
        events = EventPublisher(settings, {name: order.settings for name, order in roster.orders.items()}, Health())
        head = Coordinator(
            Crowded(settings.model_copy(update={"sources": ()}), model, Simulated), roster, events, Health()
        )
        server = WebServer(settings, head, events)
        (running := threading.Thread(target=head.run, args=(stopping, None))).start()
        while len({source.get("node") for source in head.sources().values()} - {None}) < WORKERS:
            time.sleep(1)
        time.sleep(5)
        lines, start, cpu = len(settings.events.read_text().splitlines()), time.monotonic(), time.process_time()
        for _ in range(3):  # as Prometheus would
            urllib.request.urlopen(f"{server.url}metrics").read()
            time.sleep(15)
        cpu, seconds = time.process_time() - cpu, time.monotonic() - start
        up = sum(
            source["state"] == "up" for source in json.load(urllib.request.urlopen(f"{server.url}status"))["sources"]
        )
        rate = (len(settings.events.read_text().splitlines()) - lines) / seconds
        print(f"{up} cameras on {WORKERS} workers, {rate:.0f} events a second: {cpu / seconds:.1%} of a core")
        stopping.set()
        running.join()
        server.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=("scaling", "coordinator"))
    with tempfile.TemporaryDirectory() as scratch:
        globals()[parser.parse_args().trial](Path(scratch))
