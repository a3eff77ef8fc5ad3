"""Runs the command line as a user does."""

import gc
import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from unittest import mock

from lookonce.cli import console, main
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import TrainSettings

ROOT = Path(__file__).resolve().parents[2]


def command_line(*arguments, **flags):
    """Return the words that start the command. A keyword becomes a flag, and True makes it one without a value."""
    return [sys.executable, str(ROOT / "run.py"), *_words(arguments, flags)]


def lookonce(*arguments, status=0, cwd=None, env=None, **flags):
    """Run the command in a process of its own, check its exit status, and return the `CompletedProcess`."""
    done = subprocess.run(command_line(*arguments, **flags), capture_output=True, text=True, cwd=cwd, env=env)
    return _checked(done, status)


def lookonce_here(*arguments, status=0, cwd=None, env=None, **flags):
    """Do as `lookonce` does, but in this process, which saves a second or more of imports.

    Use `lookonce` for what belongs to a process: signals, closed or full streams, what is imported, variables that are
    read on import, isolated builds, and passwords in usage errors.
    """
    words = _words(arguments, flags)
    with ExitStack() as stack:
        stack.enter_context(_restoring_process_state())
        stack.enter_context(chdir(cwd or "."))
        stack.enter_context(mock.patch.dict(os.environ, dict(os.environ if env is None else env), clear=True))
        stdout = stack.enter_context(_capturing("stdout", 1))
        stderr = stack.enter_context(_capturing("stderr", 2))
        console.show_log_messages()
        try:
            main.run_app(main.make_app(words), words)
        except SystemExit as ending:
            code = ending.code or 0
        done = subprocess.CompletedProcess(words, code, stdout(), stderr())
    return _checked(done, status)


def _words(arguments, flags):
    words = list(arguments)
    for name, value in flags.items():
        words.append(f"--{name}")
        if value is not True:
            words.append(value)
    return [str(word) for word in words]


def _checked(done, status):
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def _capturing(name, descriptor):
    """Send a standard stream and its descriptor to a file, and yield a function that returns the text so far."""
    saved = os.dup(descriptor)
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), descriptor)
        try:
            with (
                open(descriptor, "w", encoding="utf-8", errors="backslashreplace", closefd=False) as stream,
                mock.patch.object(sys, name, stream),
            ):

                def text():
                    stream.flush()
                    file.seek(0)
                    return file.read().decode()

                yield text
        finally:
            os.dup2(saved, descriptor)
            os.close(saved)


@contextmanager
def _restoring_process_state():
    """Undo what a command may change for the whole process: signal handlers, loggers and the collector."""
    with ExitStack() as stack:
        stack.callback(gc.enable)
        stack.callback(gc.unfreeze)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        for name in ("lookonce", "lookonce_engines", "lookonce.runtime.base.health"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            stack.enter_context(mock.patch.object(logger, "handlers", list(logger.handlers)))
        yield


def train(report=lambda *_: None, **settings):
    """Train as `lookonce train` does, in this process, and return the final state."""
    from lookonce_engines.training import run  # which loads PyTorch

    recipe = TrainSettings.combine(settings, settings.pop("config", None))
    return run.train(recipe, lambda outputs, inputs: check_outputs(outputs, inputs, recipe.overwrite), report)
