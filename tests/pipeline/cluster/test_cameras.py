import itertools
import json
import signal
import time
import urllib.request

import numpy as np
import pytest

from lookonce.history.filters import EventFilter
from lookonce.history.searching import find_events
from support.command import command_line
from support.nodes import family, signal_all, sources_at, working_cameras
from support.own_model import write_own_model
from support.rig import free_port, wait_until

pytestmark = pytest.mark.cluster

PASSWORD = "hunter2-secret"


def wait_for_two_nodes(port, head):
    """Wait until all four cameras work, some on another node than the head, and return the names of those.

    How many move depends on the engines' measured speeds, and so on this machine's load. test_coordinator.py has that.
    """

    def moved():
        nodes = working_cameras(port)
        return len(nodes) == 4 and {name for name, node in nodes.items() if node != head}

    return wait_until(moved, 120)


def wait_for_previews(port, names):
    query = "&".join(f"source={name}" for name in names)
    seen = set()
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/previews?{query}", timeout=60) as stream:
        while len(seen) < len(names):
            line = stream.readline()
            assert line, "the stream has ended"
            if line.startswith(b"X-Source"):
                seen.add(line)


def fetch(port, path):
    return urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", timeout=60).read()


def capture_times(folder):
    """Return the capture times of the results in each of a camera's segments, in order."""
    logs = [path.read_text().splitlines() for path in folder.glob("*.jsonl")]
    return sorted([json.loads(line)["captured_at"] for line in lines] for lines in logs if lines)


def test_cameras_follow_the_nodes_and_the_config(cluster, spotter, new_server, footage, tmp_path):
    server = new_server(readers={"admin": PASSWORD})
    server.publish(footage)
    port = free_port()
    config = tmp_path / "run.yaml"
    log = tmp_path / "log"

    def configure(names):
        cameras = [{"name": name, "url": server.url(login=f"admin:{PASSWORD}@")} for name in names]
        if "e" in names:
            cameras[-1] |= {"model": str(write_own_model(spotter, tmp_path)), "classes": "rust"}
        outputs = {
            "record": "video",
            "record_mode": "copy",
            "events": "events.jsonl",
            "web": port,
            "history": "history",
        }
        config.write_text(json.dumps({"sources": cameras, "rate": 10, "classes": "red", **outputs}))

    def wait_until_all_are_on_the_head(fault):
        """Also print how long that took, which docs/figures.md quotes."""
        start = time.monotonic()
        wait_until(lambda: working_cameras(port) == dict.fromkeys("abcd", head), 40)
        print(f"After a {fault}: {time.monotonic() - start:.1f} s")

    configure("abcd")
    cluster.add_node()
    with log.open("w") as file:
        command = command_line("cluster", **spotter, config=config, address=cluster.address)
        coordinator = cluster.start(command, stderr=file)
    wait_until(lambda: len(working_cameras(port)) == 4, 120)
    head = working_cameras(port)["a"]

    # A node joins, is given the engine and some cameras, and is killed.
    began = time.time()
    second = cluster.add_node()
    on_second = wait_for_two_nodes(port, head)
    assert log.read_text().count("Finding the fastest") == 1
    assert "Building the" not in log.read_text()
    wait_for_previews(port, "abcd")
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().count(b"lookonce_up{") == 4
    moved = min(on_second)
    assert fetch(port, f"api/still?source={moved}")[:2] == b"\xff\xd8"
    segment = wait_until(lambda: json.loads(fetch(port, f"api/video?source={moved}&at={time.time() - 1}")))
    assert fetch(port, segment["url"])[4:8] == b"ftyp"
    assert b"moof" in fetch(port, f"api/download?source={moved}&since={began - 2}&until={began}")
    signal_all(family(second))
    wait_until_all_are_on_the_head("kill")
    undisturbed = [(name, began, time.time()) for name in set("abcd") - on_second]

    # Another joins, and freezes.
    began = time.time()
    third = cluster.add_node()
    on_third = wait_for_two_nodes(port, head)
    frozen = family(third)
    signal_all(frozen, signal.SIGSTOP)
    wait_until_all_are_on_the_head("freeze")
    signal_all(frozen)

    # The config gets a mistake, and then one camera, with its own model, in place of another.
    config.write_text("sources: [oops")
    wait_until(lambda: "The cameras stay as they were" in log.read_text())
    names = set("abcde") - {min(on_third)}
    configure(sorted(names))
    wait_until(lambda: working_cameras(port).keys() == sources_at(port).keys() == names, 40)
    undisturbed += [(name, began, time.time() - 1) for name in set("abcd") - on_third]
    coordinator.terminate()
    assert coordinator.wait(40) == 0

    segments = {name: capture_times(tmp_path / "video" / name) for name in "abcde"}
    for times in segments.values():
        assert all(earlier[-1] < later[0] for earlier, later in itertools.pairwise(times)), "it was on two nodes"
    for name, start, end in undisturbed:
        (times,) = (times for times in segments[name] if times[0] < start and times[-1] > end - 1)
        assert np.diff([at for at in times if start < at < end]).max() < 2
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert {event["source"] for event in events if event["type"] == "enter"} == set("abcde")
    assert {event["source"] for event in events if event.get("label") == "rust"} == {"e"}
    assert {hit["id"] for hit in find_events(tmp_path / "history", EventFilter())} == {event["id"] for event in events}
    lost = [event for event in events if event.get("reason") == "its worker is lost"]
    down = [event["source"] for event in lost if event["type"] == "camera_down"]
    assert sorted(down) == sorted([*on_second, *on_third])
    assert {event["source"] for event in lost if event["type"] == "leave"} == on_second | on_third
    assert log.read_text().count("is lost: ") == 2, "each loss of a worker is reported once"
    written = [log, *(path for path in cluster.folder.glob("ray-*/ray/session_2*/**/*") if path.is_file())]
    assert len(written) > 10
    assert not [path for path in written if PASSWORD.encode() in path.read_bytes()]
