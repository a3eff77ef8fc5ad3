"""A component logs each change once, damps a flood of them, and counts what it has lost."""

import logging

import pytest

from lookonce.runtime.base.health import BEHIND, FAILING, OK, Component, Health

pytestmark = pytest.mark.quick


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(caplog):
    caplog.set_level(logging.INFO)
    return Clock()


def test_each_new_reason_and_each_later_failure_is_logged(clock, caplog):
    component = Component("output", "--jsonl", clock=clock)
    for reason in ("full", "full", "read-only"):
        component.fail(reason)
    component.recover()
    component.recover()
    component.fail("full")
    assert caplog.messages == [
        "`jsonl` is failing: full.",
        "`jsonl` is failing: read-only.",
        "`jsonl` works again.",
        "`jsonl` is failing: full.",
    ]
    assert component.failures == 2


def test_a_component_that_flaps_gets_a_line_a_minute_and_the_last_is_true(clock, caplog):
    component = Component("receiver", "--mqtt", clock=clock)
    for clock.now in range(600):
        if clock.now < 300:
            component.fail("it does not answer")
            component.recover()
        component.log_held_changes()
    assert len(caplog.messages) == 6 + 5
    assert caplog.messages[-1].startswith("`mqtt` works again. It changed ")
    assert component.failures == 300


def test_a_new_reason_is_logged_at_once_even_while_it_flaps(clock, caplog):
    component = Component("receiver", "--webhook", clock=clock)
    for _ in range(10):
        component.fail("it answers with status 422")
        component.recover()
    component.fail("it does not answer")
    assert caplog.messages[6:] == ["`webhook` is failing: it does not answer."]


def test_being_behind_lasts_until_it_has_kept_up_and_never_hides_a_failure(clock):
    component = Component("output", "--jsonl", clock=clock)
    component.fall_behind("slow")
    component.recover()
    assert component.state == BEHIND
    clock.now = 6
    component.recover()
    assert component.state == OK
    component.fail("full")
    component.fall_behind("slow")
    assert (component.state, component.reason) == (FAILING, "full")


def test_only_a_loss_of_output_makes_a_run_incomplete():
    health = Health()
    camera, recorder = Component("camera", "gate"), Component("output", "--record")
    health.add(camera)
    health.add(recorder)
    camera.lose("damaged frames", 3)
    recorder.fall_behind("slow")
    recorder.lose("frames")
    assert health.shortfall() is None
    recorder.fail("full")
    recorder.lose("frames")
    assert health.shortfall() == "--record lost 2 frames: full."
