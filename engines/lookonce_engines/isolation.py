"""Runs a build step in a process of its own.

Exporting and compiling take several times the memory of running, and torch can never be unloaded. A process that
watches cameras for months should not carry either.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lookonce_engines.errors import LookonceError, RunError


def isolated(function: Callable[..., object], *arguments: Any) -> None:
    # Not multiprocessing: it would run the caller's script again, or fork a process that has threads.
    search_path = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((function, arguments)),
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path)},
    )
    if child.returncode:
        raise RunError(f"Building the engine ended with status {child.returncode}. Is there enough memory?")
    if error := pickle.loads(child.stdout):
        raise error


def _serve() -> None:
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the reply
    outcome: Exception | None = None
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        function(*arguments)
    except (LookonceError, OSError) as error:
        outcome = error
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        outcome = RunError(f"Building the engine failed:\n{traceback.format_exc()}")
    with reply:
        pickle.dump(outcome, reply)


if __name__ == "__main__":
    _serve()
