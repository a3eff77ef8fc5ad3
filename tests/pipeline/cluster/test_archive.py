import json
import shutil

import numpy as np
import pytest

from lookonce import Pipeline
from support.command import command_line, lookonce
from support.nodes import family, signal_all
from support.rig import wait_until
from support.videos import decoded, scene, write_video

pytestmark = pytest.mark.cluster

FRAMES = 200
NAMES = ["0.mp4", *(f"deep/{number}.mp4" for number in range(1, 8))]


def write_archive(folder):
    """Write copies of one video under all the `NAMES`, and a file that is no video."""
    (folder / "deep").mkdir(parents=True)
    first = write_video(folder / NAMES[0], [np.roll(scene(), 4 * step, axis=1) for step in range(FRAMES)])
    for name in NAMES[1:]:
        shutil.copy(first, folder / name)
    (folder / "bad.mp4").write_text("not a video")


def has_archive_workers(cluster):
    return any("ArchiveWo" in process.name() for node in cluster.processes for process in family(node))


def test_an_archive_that_is_killed_and_restarted_gives_one_machines_results(
    cluster, built_spotter, tmp_path, monkeypatch
):
    def finished_logs():
        return list(tmp_path.glob("logs/**/[!.]*.jsonl"))

    def drafts():
        return list(tmp_path.glob("*/**/.lookonce-*"))

    monkeypatch.chdir(tmp_path)
    write_archive(tmp_path / "in")
    cluster.add_node()
    cluster.add_node()
    flags = {**built_spotter, "jsonl": "logs", "record": "annotated", "track": True, "address": cluster.address}
    first = cluster.start(command_line("cluster", "in", **flags))
    wait_until(lambda: len(finished_logs()) >= 2 and drafts(), 120)
    signal_all(family(first))
    wait_until(lambda: not has_archive_workers(cluster), 60)
    assert 2 <= len(finished_logs()) < len(NAMES)
    finished = [*finished_logs(), *tmp_path.glob("annotated/**/[!.]*.mp4")]
    times_before = [path.stat().st_mtime_ns for path in finished]

    second = lookonce("cluster", "in", **flags, env=cluster.environment, status=1)
    assert "Skipped in/bad.mp4" in second.stderr
    assert "done before; 1 skipped" in second.stderr
    assert [path.stat().st_mtime_ns for path in finished] == times_before
    assert not drafts()
    assert len(finished_logs()) == len(NAMES)
    expected = [result.to_dict() for result in Pipeline("in/0.mp4", **built_spotter, track=True)]
    for name in NAMES:
        lines = [json.loads(line) for line in (tmp_path / f"logs/{name}.jsonl").read_text().splitlines()]
        assert lines == [{**line, "source": f"in/{name}"} for line in expected]
        assert len(decoded(tmp_path / "annotated" / name)) == FRAMES
