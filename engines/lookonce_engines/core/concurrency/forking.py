"""Refuses to run a network in a forked child of a process that has run one.

OpenVINO, PyTorch and CUDA keep threads of their own. A child inherits their state but not the threads, and would wait
for them for ever.
"""

import ctypes
import os
import weakref

from lookonce_engines.core.errors import RunError

_owner: int | None = None  # the id of the process that started a runtime
_with_threads: weakref.WeakSet[object] = weakref.WeakSet()


def claim_runtimes() -> None:
    """Note that this process uses an inference runtime. Raise `RunError` if it was forked from one that did."""
    global _owner
    if _owner is None:
        _owner = os.getpid()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_keep_for_ever)
    if is_forked_child():
        raise RunError(
            "This process was forked from one that had made a Detector or a Pipeline, and no network can run after "
            'that. Start processes with multiprocessing.get_context("spawn"), or make the first one after the fork.'
        )


def is_forked_child() -> bool:
    """Say whether this process was forked from one that had started an inference runtime."""
    return _owner is not None and _owner != os.getpid()


def never_free_in_a_child(owner_of_threads: object) -> None:
    """Keep a forked child from freeing this object, whose destructor would wait for threads that the child lacks."""
    _with_threads.add(owner_of_threads)


def _keep_for_ever() -> None:
    """Leak a reference to each object given to `never_free_in_a_child`. This runs in the child, after a fork.

    Python has no other way to keep an object from being freed at the interpreter's exit.
    """
    for each in _with_threads:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
