"""Makes events, histories and recordings without a run."""

import itertools
import json
from datetime import datetime
from pathlib import Path

from lookonce.events.event import new_event
from lookonce.history.database import HistoryFile
from lookonce.history.storing import store_events
from support.videos import scene, write_video

NIGHT = datetime(2026, 3, 1, 22).timestamp()  # local time


def visit(source, track, time, seconds=2, label="person", zone="door", began=NIGHT):
    """Return the `enter` and the `leave` of a stay that begins so many seconds after its run `began`."""
    keys = {"zone": zone, "track": track, "label": label, "score": 0.9, "box": [40, 60, 120, 120]}
    return [
        new_event("enter", source, began + time, time=time, inside=1, **keys),
        new_event("leave", source, began + time + seconds, time=time + seconds, inside=0, seconds=seconds, **keys),
    ]


def write_history(path, events):
    history = HistoryFile(path)
    with history.transaction() as database:
        store_events(database, events)
    history.close()
    return path


def write_log(path, events):
    path.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return path


def write_old_segment(root, source, start, seconds=4, **more):
    """Write a copied segment of the scene and its log as release 0.1.0 did, and return the segment's path."""
    path = Path(root, source, f"{source}_{datetime.fromtimestamp(start).astimezone():%Y-%m-%d_%H-%M-%S%z}.mp4")
    path.parent.mkdir(parents=True, exist_ok=True)

    def mark(stream):
        stream.container.metadata["comment"] = f"lookonce segment <{path.name}>"

    options = {"codec_options": {"bf": "0", "g": "10", "preset": "ultrafast"}, "options": {"movflags": "faststart"}}
    write_video(path, [scene()] * 10 * seconds, prepare=mark, **options | more)
    found = [{"class": 2, "label": "red", "score": 0.9, "box": [40, 60, 120, 120], "track": 1}]
    lines = (
        {"source": source, "time": start - NIGHT + position, "captured_at": start + position, "position": position}
        | {"width": 320, "height": 240, "detections": found}
        for position in itertools.takewhile(lambda position: position < seconds, itertools.count(0, 0.5))
    )
    write_log(path.with_suffix(".jsonl"), lines)
    return path
