"""What a camera that flaps or freezes does to a whole run, with its recordings and its end."""

import json
import logging
import subprocess
import sys
import threading

import pytest

from lookonce import Pipeline
from support.processes import running
from support.rig import MULTIPART, Watch, part, tcp_server, wait_until
from support.videos import decoded

OUTAGES = 12
FRAMES_PER_CONNECTION = 3


@pytest.mark.parametrize("record_mode", ["annotated", "copy"])
def test_a_flapping_camera_makes_few_files_lines_and_events_and_loses_no_frame_uncounted(
    spotter, short_waits, tmp_path, caplog, record_mode
):
    caplog.set_level(logging.INFO, "lookonce")

    def serve(client, request, closing):
        client.sendall(MULTIPART)
        for _ in range(FRAMES_PER_CONNECTION):
            client.sendall(part())
            closing.wait(0.03)

    outputs = {"record": tmp_path / "out", "record_mode": record_mode, "events": tmp_path / "events.jsonl"}
    with tcp_server(serve) as port:
        pipeline = Pipeline({"url": f"http://127.0.0.1:{port}/", "name": "cam"}, **spotter, **outputs)
        with Watch(pipeline) as watch:
            wait_until(lambda: watch.camera("cam")["outages"] >= OUTAGES)
    counts = watch.camera("cam")

    # The first outage ends its file. Only the second shows that the camera flaps.
    videos = list(tmp_path.glob("out/cam/*.mp4"))
    assert len(videos) == 2
    assert counts["captured"] >= OUTAGES * FRAMES_PER_CONNECTION
    assert sum(len(decoded(video)) for video in videos) + counts["unrecorded"] == counts["captured"]

    logged = [line for log in tmp_path.glob("out/cam/*.jsonl") for line in log.read_text().splitlines()]
    assert len(logged) == counts["inferred"]

    assert len([message for message in caplog.messages if "cam " in message]) == 6
    kinds = [json.loads(line)["type"] for line in outputs["events"].read_text().splitlines()]
    changes = [kind for kind in kinds if kind.startswith("camera")]
    assert changes[:5] == ["camera_up", "camera_down", "camera_up", "camera_down", "camera_up"]
    assert changes[5:] in ([], ["camera_down"])  # as the camera was when the run was stopped


PROGRAM = """
import json, sys, lookonce

pipeline = lookonce.Pipeline(**json.loads(sys.argv[1]))
results = iter(pipeline)
next(results)
print("running", flush=True)
input()
if sys.argv[2] == "closed":
    pipeline.close()
"""


@pytest.mark.parametrize("ending", ["closed", "left open"])
def test_a_program_that_ends_with_a_frozen_camera_exits_cleanly_and_at_once(spotter, tmp_path, ending):
    was_hung_up_on = threading.Event()

    def serve(client, request, closing):
        """Send too few pictures for the camera to know its pace, so that it would wait 30 s for the next."""
        client.sendall(MULTIPART + part() * 2)
        client.recv(1)
        was_hung_up_on.set()

    Pipeline("lavfi:testsrc2", **spotter).close()  # the program then finds the engine in the cache
    with tcp_server(serve) as port:
        settings = {"sources": f"http://127.0.0.1:{port}/", **spotter, "record": tmp_path}
        command = [sys.executable, "-c", PROGRAM, json.dumps(settings, default=str), ending]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with running(command, **pipes, text=True) as program:
            assert program.stdout.readline() == "running\n"
            assert not was_hung_up_on.is_set()
            _, errors = program.communicate("\n", timeout=15)
    assert (program.returncode, errors) == (0, "")
    (video,) = tmp_path.glob("*/*.mp4")
    assert len(decoded(video)) == 2
