from types import SimpleNamespace

import pytest

from lookonce.runtime import statistics

pytestmark = pytest.mark.quick


def test_the_cpu_time_of_starting_up_is_not_spread_over_the_frames(monkeypatch):
    spent = {"this thread": 5.0, "the others": 0.0}
    clocks = SimpleNamespace(
        thread_time=lambda: spent["this thread"], process_time=lambda: sum(spent.values()), perf_counter=lambda: 0
    )
    monkeypatch.setattr(statistics, "time", clocks)
    figures = statistics.RunStatistics()
    with figures.starting_up():
        spent["this thread"] += 3
        spent["the others"] += 1  # on the first frames
    spent["this thread"] += 1
    figures.frames = 100
    assert figures.summary([], dropped=0)["cpu_ms_per_frame"] == 20
