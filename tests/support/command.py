"""The command line, run as a user runs it."""

import subprocess
import sys
from pathlib import Path

from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import TrainSettings
from lookonce_engines.training import run

ROOT = Path(__file__).resolve().parents[2]


def command_line(*arguments, **flags):
    words = [
        word for name, value in flags.items() for word in ([f"--{name}"] if value is True else [f"--{name}", value])
    ]
    return [sys.executable, str(ROOT / "run.py"), *map(str, (*arguments, *words))]


def lookonce(*arguments, status=0, cwd=None, env=None, **flags):
    done = subprocess.run(command_line(*arguments, **flags), capture_output=True, text=True, cwd=cwd, env=env)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def train(report=lambda *_: None, **settings):
    """`lookonce train` in this process, which has PyTorch loaded already."""
    recipe = TrainSettings.combine(settings, settings.pop("config", None))
    return run.train(recipe, lambda outputs, inputs: check_outputs(outputs, inputs, recipe.overwrite), report)
