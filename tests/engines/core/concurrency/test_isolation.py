"""Build steps run in a child process, which they may share."""

import os
import threading
import time

import psutil
import pytest

from lookonce_engines.core.concurrency.isolation import Cancelled, cancelled_by, isolated, one_child
from lookonce_engines.core.errors import RunError

pytestmark = pytest.mark.quick


def children():
    return set(psutil.Process().children())


def test_calls_in_one_block_share_a_process_that_outlives_their_errors_and_ends_with_the_block(tmp_path):
    others = children()
    with one_child():
        assert children() == others
        isolated(os.chdir, tmp_path)
        with pytest.raises(FileNotFoundError):
            isolated(os.rmdir, "absent")
        with pytest.raises(RunError, match="ValueError"):
            isolated(int, "x")
        isolated(os.mkdir, "made")
        assert len(children() - others) == 1
    assert (tmp_path / "made").is_dir() and children() <= others


def test_a_process_that_dies_is_reported_with_its_status():
    with pytest.raises(RunError, match="status 3"):
        isolated(os._exit, 3)


def test_a_cancelled_call_ends_its_process():
    others = children()
    cancelled = threading.Event()
    cancelled.set()
    with pytest.raises(Cancelled), cancelled_by(cancelled):
        isolated(time.sleep, 100)
    assert children() <= others
