"""How `learn` shares out --minutes, on a clock that the tests move."""

import pytest

from lookonce.learning.time_limit import TimeLimit


@pytest.fixture
def now():
    return [100.0]


def test_shares_leave_the_reserve_and_a_pause_does_not_count(now):
    limit = TimeLimit(2, reserve=20, clock=lambda: now[0])
    assert limit.share(0.5) == 50
    with limit.paused():
        now[0] += 500
    now[0] += 60
    assert limit.share(1) == 40
    now[0] += 60
    assert limit.share(1) == 0


def test_work_that_will_not_fit_is_announced_beforehand_and_once(now, caplog):
    limit = TimeLimit(1, reserve=20, clock=lambda: now[0])
    limit.expect(40)
    assert not caplog.messages
    limit.expect(70)
    limit.expect(90)
    (message,) = caplog.messages
    assert "--minutes 1 is too short" in message and "about 1.5" in message
