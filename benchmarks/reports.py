"""Times `lookonce report` on a million events from 16 cameras in 30 days, as a log and as a history.

    python benchmarks/reports.py FOLDER

The first call fills the folder, which takes 1 GB. Later calls only measure.
"""

import contextlib
import json
import os
import random
import sys
import time
from pathlib import Path

from lookonce.events.event import new_event
from lookonce.history.database import HistoryFile
from lookonce.history.storing import store_events

OBJECTS = 333_334  # of three events each
CAMERAS = [f"camera{number}" for number in range(16)]
START = 1_790_000_000
SPAN = 30 * 86400
JOBS = {
    "log, tables": ["events.jsonl"],
    "log, CSV by the hour": ["events.jsonl", "--every", "1h", "--csv", "-"],
    "log, page": ["events.jsonl", "--html", "-"],
    "history, tables": ["history.sqlite"],
    "history, one day": ["history.sqlite", "--since", str(START + SPAN - 86400)],
}


def events():
    chance = random.Random(0)
    yield from (new_event("camera_up", camera, START) for camera in CAMERAS)
    for track in range(OBJECTS):
        time = track / OBJECTS * SPAN
        camera = chance.choice(CAMERAS)
        stay = round(chance.uniform(2, 30), 3)
        keys = {"track": track, "label": chance.choice(("car", "truck", "person")), "score": 0.8123}
        keys |= {"box": [500.36, 163.97, 528.59, 222.26], "size": 0.00372, "moved": True}
        crossing = {"line": "road", "direction": chance.choice(("in", "out")), "counts": {"in": 7, "out": 9}}
        yield new_event("enter", camera, START + time, time=time, zone="yard", inside=1, **keys)
        yield new_event("cross", camera, START + time + 1, time=time + 1, **crossing, **keys, speed=stay + 30)
        yield new_event("leave", camera, START + time + stay, time=time + stay, zone="yard", seconds=stay, **keys)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "history.sqlite").exists():
        with (folder / "events.jsonl").open("w") as log:
            log.writelines(f"{json.dumps(event)}\n" for event in events())
        with contextlib.closing(HistoryFile(folder / "history.sqlite")) as history, history.transaction() as database:
            store_events(database, events())
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    for name, (file, *flags) in JOBS.items():
        began = time.perf_counter()
        command = [sys.executable, "-m", "lookonce", "report", str(folder / file), *flags]
        _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=silence), 0)
        assert status == 0, command
        seconds = time.perf_counter() - began
        print(
            f"{name}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1000:.0f} MB"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
