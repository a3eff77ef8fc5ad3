"""Starts the `lookonce` command: sets the process up, runs what is asked for, and turns errors into exit statuses."""

import atexit
import gc
import logging
import signal
import sys
from typing import Annotated

import typer

from lookonce.cli.registry import COMMANDS
from lookonce.cli.streams import flush_results, guard_standard_streams
from lookonce.cli.strict_command import StrictCommand
from lookonce_engines.core.errors import InputError, LookonceError

log = logging.getLogger(__name__)


def main() -> None:
    """Run the command that the process's arguments name, and exit with its status."""
    words = sys.argv[1:]
    standard_error = guard_standard_streams()
    # Modules are never garbage, and searching them for it would be a sixth of a short run.
    gc.disable()
    app = make_app(words)
    if _command_in(words):
        from lookonce.cli import console

        console.messages.file = standard_error
        console.show_log_messages()
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a build under way is ended too
    run_app(app, words)


def make_app(words: list[str]) -> typer.Typer:
    """Return an app that lists every command, but has imported only the one that `words` ask for."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Real-time object detection in video, with the YOLO family.")(_options)
    asked = _command_in(words)
    for name, entry in COMMANDS.items():
        command = entry.load() if name == asked else _not_loaded
        app.command(name, cls=StrictCommand, help=entry.summary, short_help=entry.summary)(command)
    return app


def run_app(app: typer.Typer, words: list[str]) -> None:
    """Run the app, and raise `SystemExit`: 0 for success, 1 for a failure, and 2 for a mistake in the input."""
    try:
        try:
            # On Windows, Typer would put ${VARIABLE} into a camera's address without escaping it.
            app(words, prog_name="lookonce", windows_expand_args=False)
        finally:
            flush_results()
    except (LookonceError, OSError) as error:
        log.error(error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except ImportError as error:
        if "libGL" not in str(error) and "libgthread" not in str(error):
            raise
        log.error(f"OpenCV cannot load: {error}. On Debian or Ubuntu, run `apt-get install libgl1 libglib2.0-0`.")
        sys.exit(2)


def _command_in(words: list[str]) -> str | None:
    first_word = next((word for word in words if not word.startswith("-")), None)
    return first_word if first_word in COMMANDS else None


def _not_loaded() -> None:
    """Stand in for a command that is only listed."""


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print(f"lookonce {importlib.metadata.version('lookonce')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Declare the flags that come before a command."""
