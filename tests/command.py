"""The command line, run as a user runs it."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def command_line(*arguments, **flags):
    words = [
        word for name, value in flags.items() for word in ([f"--{name}"] if value is True else [f"--{name}", value])
    ]
    return [sys.executable, str(ROOT / "run.py"), *map(str, (*arguments, *words))]


def lookonce(*arguments, status=0, cwd=None, **flags):
    done = subprocess.run(command_line(*arguments, **flags), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
