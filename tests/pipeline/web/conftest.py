import json

import pytest

from lookonce import Pipeline
from support.histories import NIGHT, visit, write_log, write_old_segment
from support.receivers import visits
from support.rig import wait_until
from support.web import CAMERA, LABEL, LEFT_HALF, TOKEN, ZONE, Served


@pytest.fixture(scope="module")
def house(spotter, tmp_path_factory):
    """A run with a token, a live camera, one that is down, and a night of the earlier camera `gate`.

    That night has two segments of 3 s, a gap, a third from second 20, and 30 visits, one a second. Long before them
    lies a segment in H.265.
    """
    folder = tmp_path_factory.mktemp("house")
    for start in (0, 3, 20):
        write_old_segment(folder / "video", "gate", NIGHT + start, seconds=3, sound="aac")
    hevc = {"codec": "libx265", "codec_options": {"preset": "ultrafast", "x265-params": "log-level=none"}}
    write_old_segment(folder / "video", "gate", NIGHT - 1000, seconds=2, **hevc)
    stays = [
        visit("gate", track, track, seconds=0.5, label="dog" if track == 4 else "person") for track in range(1, 31)
    ]
    write_log(folder / "events.jsonl", [event for stay in stays for event in stay])
    (folder / "names").write_text(f"{LABEL}\ngreen\n")
    (folder / "run.yaml").write_text(f"""
sources:
  - name: {json.dumps(CAMERA)} # by the door
    url: replay:{visits(folder / "v.mp4", 0, 1)}
    zones:
      - name: {json.dumps(ZONE)}
        points: {LEFT_HALF} # the left half
  - rtsp://admin:hunter2@127.0.0.1:9/
names: names
events: events.jsonl
record: video
clips: clips
post_roll: 1
""")
    with Served(Pipeline(config=folder / "run.yaml", **spotter, web=0, web_token=TOKEN)) as served:
        served.folder = folder
        served.token = TOKEN
        wait_until(lambda: not json.load(served.get("/status"))["is_catching_up"])
        served.event_with_a_clip()
        yield served
