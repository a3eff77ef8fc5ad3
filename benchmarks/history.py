"""Times the page's requests and a run's start, with a million events and 30 days of segments from 16 cameras.

    python benchmarks/history.py FOLDER

The first call fills the folder, which takes a minute and 1 GB. Later calls only measure.
"""

import json
import random
import statistics
import subprocess
import sys
import time
import urllib.request
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

from lookonce import Pipeline
from lookonce.events.event import new_event
from lookonce.history.database import HistoryFile
from lookonce.history.storing import store_events
from lookonce.history.videos.description import Video

CAMERAS = [f"camera{number}" for number in range(16)]
VISITS = 500_000  # of two events each
DAY = 86400
SPAN = 30 * DAY
SEGMENT_SECONDS = 300
LABELS = {"person": 600, "car": 350, "bicycle": 40, "dog": 9, "horse": 1}  # with their weights
ZONES = ("door", "path", "lawn", "road")
SOURCE = "lavfi:color=gray:size=320x240:rate=5,realtime"
REPEATS = 5


def fill(folder):
    """Write the history, and an empty file for each segment and its log. A run only lists those."""
    start = time.time() - SPAN
    chance = random.Random(0)
    history = HistoryFile(folder / "full.sqlite")
    with history.transaction() as database:
        for camera in CAMERAS:
            (folder / "video" / camera).mkdir(parents=True)
            for offset in range(0, SPAN, SEGMENT_SECONDS):
                at = start + offset
                name = f"{camera}_{datetime.fromtimestamp(at).astimezone():%Y-%m-%d_%H-%M-%S%z}.mp4"
                (folder / "video" / camera / name).touch()
                (folder / "video" / camera / name).with_suffix(".jsonl").touch()
                facts = (at, at + SEGMENT_SECONDS, offset, 10**8, False, False)
                row = Video("record", camera, name, str(folder / "video"), camera, *facts)
                database.execute(f"INSERT INTO videos VALUES ({', '.join('?' * len(row))})", row)
        for track in range(VISITS):
            store_events(database, _visit(chance, track, start, SPAN * track / VISITS))
    history.close()


def _visit(chance, track, start, seconds):
    (label,) = chance.choices(list(LABELS), list(LABELS.values()))
    camera = chance.choice(CAMERAS)
    keys = {"zone": chance.choice(ZONES), "track": track, "label": label, "score": 0.8, "box": [10, 20, 90, 220]}
    yield new_event("enter", camera, start + seconds, time=seconds, inside=1, **keys)
    yield new_event("leave", camera, start + seconds + 9, time=seconds + 9, inside=0, seconds=8, **keys)


def time_requests(folder):
    now = time.time()
    night = {"since": now - 20 * DAY, "until": now - 19.6 * DAY}
    requests = {
        "The newest visits": ("visits", {}),
        "One camera, class and zone": ("visits", {"source": CAMERAS[3], "label": "car", "area": "door"}),
        "A rare class": ("visits", {"label": "horse"}),
        "One night, 20 days ago": ("visits", {"label": "person", **night}),
        "A filter that nothing meets": ("visits", {"type": "cross"}),
        "The filters' choices": ("choices", {}),
        "16 timelines of a day": ("timeline", {"source": CAMERAS, "since": now - DAY, "until": now}),
        "16 timelines of a week": ("timeline", {"source": CAMERAS, "since": now - 7 * DAY, "until": now}),
        "The video at a time": ("video", {"source": CAMERAS[3], "at": night["since"]}),
        "Free space and days left": ("storage", {}),
    }
    outputs = {"history": folder / "full.sqlite", "record": folder / "video", "queue": folder / "state"}
    with Pipeline(SOURCE, **outputs, web=0) as pipeline:
        for title, (path, query) in requests.items():
            seconds = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                json.load(urllib.request.urlopen(f"{pipeline.web_url}api/{path}?{urlencode(query, doseq=True)}"))
                seconds.append(time.perf_counter() - began)
            print(f"{title}: median {1000 * statistics.median(seconds):.0f} ms, slowest {1000 * max(seconds):.0f} ms")


def time_starts(folder):
    """Time the command up to its first result, with a new history and with the full one in turns."""
    seconds = {"new": [], "full": []}
    for repeat in range(REPEATS):
        for kind, (history, video) in {"new": (f"{repeat}.sqlite", "none"), "full": ("full.sqlite", "video")}.items():
            flags = {"history": folder / history, "record": folder / video, "queue": folder / "state", "web": 0}
            words = [f"--{name}={value}" for name, value in flags.items()]
            command = [sys.executable, "-m", "lookonce", "run", SOURCE, "--frames=1", "--jsonl=-", *words]
            began = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
                assert run.stdout.readline()
                seconds[kind].append(time.perf_counter() - began)
        (folder / f"{repeat}.sqlite").unlink()
    for kind, each in seconds.items():
        print(f"The first result with a {kind} history: median {statistics.median(each):.2f} s")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    if not (folder / "full.sqlite").exists():
        fill(folder)
    time_requests(folder)
    time_starts(folder)
