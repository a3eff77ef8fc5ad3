import itertools
import json
import shutil
import signal
import time
import urllib.request
from collections import Counter

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import Pipeline
from lookonce.cluster.placement import Capacity, Cost, Placement
from support.command import command_line, lookonce
from support.nodes import Cluster, family, signal_all
from support.rig import free_port, wait_until
from support.videos import decoded, scene, write_video

PASSWORD = "hunter2-secret"


@given(st.lists(st.floats(1, 30), min_size=1, max_size=60), st.lists(st.floats(50, 2000), min_size=1, max_size=6))
def test_every_camera_gets_one_home_and_moves_never_raise_the_highest_load(rates, engines):
    costs = {str(n): Cost(0.02, rate) for n, rate in enumerate(rates)}
    capacities = {n: Capacity(4, rate) for n, rate in enumerate(engines)}
    placement = Placement(capacities, costs, dict.fromkeys(list(costs)[::2], 0))
    placement.place_the_homeless()
    before = max(placement.loads.values())
    placement.even_out(above=0)
    assert sorted(itertools.chain(*placement.cameras.values())) == sorted(costs)
    assert max(placement.loads.values()) <= before + 1e-9


def test_a_faster_node_takes_more_and_a_balanced_cluster_is_left_alone():
    costs, capacities = {str(n): Cost(0.01, 10) for n in range(44)}, {"cpu": Capacity(8, 100), "gpu": Capacity(8, 1000)}
    placement = Placement(capacities, costs, dict.fromkeys(costs, "cpu"))
    placement.even_out(above=0)
    assert Counter(placement.homes.values())["cpu"] in (4, 5)
    again = Placement(capacities, costs, placement.homes)
    again.even_out(above=0)
    assert again.homes == placement.homes


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("node", "--listen", "127.0.0.1:6379"), "Set RAY_AUTH_TOKEN"),
        (("cluster", "0"), "is a webcam"),
        (("cluster", "rtsp://127.0.0.1:9/", "--classes", "dragon"), "no class 'dragon'"),
        (("cluster", "rtsp://127.0.0.1:9/", "--jsonl", "-"), "--jsonl is not for a cluster's cameras"),
        (("cluster", "rtsp://127.0.0.1:9/", "--address", "127.0.0.1:9"), "No Ray answers"),
        (("cluster", "."), "give a folder to --jsonl"),
    ],
    ids=range(6),
)
def test_what_cannot_work_is_refused(words, message, monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    assert message in lookonce(*words, status=2).stderr


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def sources_at(port):
    try:
        return {s["name"]: s for s in json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/status"))["sources"]}
    except OSError:
        return {}


def working(port):
    """The node of each camera that gives results."""
    return {name: s["node"] for name, s in sources_at(port).items() if s["state"] == "up" and s["results"] > 2}


@pytest.mark.cluster
def test_cameras_follow_the_nodes_and_the_config(cluster, spotter, new_server, footage, tmp_path):
    server, port = new_server(readers={"admin": PASSWORD}), free_port()
    server.publish(footage)

    def configure(names):
        cameras = [{"name": name, "url": server.url(login=f"admin:{PASSWORD}@")} for name in names]
        outputs = {"record": "video", "record_mode": "copy", "events": "events.jsonl", "web": port}
        (tmp_path / "run.yaml").write_text(json.dumps({"sources": cameras, "rate": 10, "classes": "red", **outputs}))

    def until_shared():
        return wait_until(lambda: sorted(Counter((now := working(port)).values()).values()) == [2, 2] and now, 60)

    configure("abcd")
    cluster.add_node()
    with (log := tmp_path / "log").open("w") as file:
        command = command_line("cluster", **spotter, config=tmp_path / "run.yaml", address=cluster.address)
        coordinator = cluster.start(command, stderr=file)
    head = wait_until(lambda: len(now := working(port)) == 4 and now["a"], 90)

    began, second = time.time(), cluster.add_node()
    kept = [name for name, node in until_shared().items() if node == head]
    assert log.read_text().count("Finding the fastest") == 1 and "Building the" not in log.read_text()
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/previews?source=a&source=b&source=c&source=d") as stream:
        seen = set()
        wait_until(
            lambda: seen.update(line for line in stream.readlines(9999) if b"X-Source" in line) or len(seen) == 4
        )
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().count(b"lookonce_up{") == 4
    signal_all(family(second))
    killed_at = time.time()
    wait_until(lambda: working(port) == dict.fromkeys("abcd", head), 15)
    undisturbed = [(name, began, time.time()) for name in kept]
    print(f"After a kill: {time.time() - killed_at:.1f} s")

    began, third = time.time(), cluster.add_node()
    kept = [name for name, node in until_shared().items() if node == head]
    signal_all(frozen := family(third), signal.SIGSTOP)
    frozen_at = time.time()
    wait_until(lambda: working(port) == dict.fromkeys("abcd", head), 15)
    print(f"After a freeze: {time.time() - frozen_at:.1f} s")
    signal_all(frozen)

    gone = next(name for name in "abcd" if name not in kept)
    (tmp_path / "run.yaml").write_text("sources: [oops")
    wait_until(lambda: "The cameras stay as they were" in log.read_text())
    configure(names := "abcde".replace(gone, ""))
    wait_until(lambda: working(port).keys() == sources_at(port).keys() == set(names))
    undisturbed += [(name, began, time.time() - 1) for name in kept]
    coordinator.terminate()
    assert coordinator.wait(20) == 0

    for name in "abcde":
        logs = [path.read_text().splitlines() for path in sorted((tmp_path / "video" / name).glob("*.jsonl"))]
        spans = sorted([json.loads(line)["captured_at"] for line in lines] for lines in logs if lines)
        assert all(earlier[-1] < later[0] for earlier, later in itertools.pairwise(spans)), "it was on two nodes"
        for start, end in (times for camera, *times in undisturbed if camera == name):
            (span,) = (span for span in spans if span[0] < start and span[-1] > end - 1)
            assert np.diff([at for at in span if start < at < end]).max() < 2
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert {event["source"] for event in events if event["type"] == "enter"} == set("abcde")
    assert sum(event.get("reason") == "its worker is lost" for event in events) == 4
    written = [log, *(path for path in cluster.folder.glob("ray-*/ray/session_2*/**/*") if path.is_file())]
    assert len(written) > 10 and not [path for path in written if PASSWORD.encode() in path.read_bytes()]


@pytest.mark.cluster
def test_an_archive_that_is_killed_and_restarted_gives_one_machines_results(cluster, spotter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deep").mkdir(parents=True)
    videos = [write_video(tmp_path / "in/0.mp4", [np.roll(scene(), 4 * step, axis=1) for step in range(600)])]
    videos += [shutil.copy(videos[0], tmp_path / f"in/deep/{n}.mp4") for n in range(1, 8)]
    (tmp_path / "in/bad.mp4").write_text("not a video")
    cluster.add_node(), cluster.add_node()
    flags = {**spotter, "jsonl": "logs", "record": "annotated", "track": True, "address": cluster.address}
    first = cluster.start(command_line("cluster", "in", **flags))
    wait_until(
        lambda: len(list(tmp_path.glob("logs/**/[!.]*.jsonl"))) >= 2 and list(tmp_path.glob("*/**/.lookonce-*")), 90
    )
    signal_all(family(first))
    wait_until(lambda: not [p for n in cluster._started for p in family(n) if "ArchiveWo" in p.name()])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/**/[!.]*.*") if path.parts[-2] != "in"}
    assert 2 <= sum(path.suffix == ".jsonl" for path in before) < 8

    second = lookonce("cluster", "in", **flags, env=cluster.environment, status=1)
    assert "Skipped in/bad.mp4" in second.stderr and "done before; 1 skipped" in second.stderr
    assert before == {path: path.stat().st_mtime_ns for path in before} and not list(tmp_path.glob("*/**/.lookonce-*"))
    expected = [result.to_dict() for result in Pipeline("in/0.mp4", **spotter, track=True)]
    for name in (video.relative_to(tmp_path / "in") for video in videos):
        lines = [json.loads(line) for line in (tmp_path / f"logs/{name}.jsonl").read_text().splitlines()]
        assert lines == [{**line, "source": f"in/{name}"} for line in expected]
        assert len(decoded(tmp_path / "annotated" / name)) == 600
    assert len(list(tmp_path.glob("logs/**/*.jsonl"))) == 8


@pytest.mark.cluster
def test_its_own_ray_stays_on_loopback_has_no_dashboard_and_ends_with_it(cluster, spotter, footage):
    port = free_port()
    coordinator = cluster.start(command_line("cluster", f"replay:{footage}", **spotter, web=port))
    wait_until(lambda: working(port), 90)
    processes = family(coordinator)
    ends = [end for p in processes for link in p.net_connections() for end in (link.laddr, link.raddr) if end]
    assert len(ends) > 10 and {end.ip.removeprefix("::ffff:") for end in ends} == {"127.0.0.1"}
    assert not [p for p in processes if any(word.endswith("dashboard/dashboard.py") for word in p.cmdline())]
    assert {p.environ().get("RAY_USAGE_STATS_ENABLED") for p in processes if p.name() == "raylet"} == {"0"}
    coordinator.kill()
    coordinator.wait()
    try:
        wait_until(lambda: not [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE], 40)
    finally:
        signal_all(processes)
