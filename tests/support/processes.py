"""Starts processes that cannot outlast their test."""

import contextlib
import subprocess

_GRACE_SECONDS = 10


@contextlib.contextmanager
def running(command, asks_first=False, **options):
    """Yield a started process, and kill it at the end, where `Popen` would wait for ever.

    With `asks_first` it gets SIGTERM and some seconds before that, in which to end its own children.
    """
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if asks_first:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            process.kill()
