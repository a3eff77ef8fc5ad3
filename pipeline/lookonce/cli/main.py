"""Starts the `lookonce` command: sets the process up, runs what is asked for, and turns errors into exit statuses."""

import atexit
import gc
import logging
import signal
import sys
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperGroup

from lookonce.cli.registry import COMMANDS
from lookonce.cli.start_up import importing, let_blas_threads_sleep, skip_unused_imports
from lookonce.cli.streams import flush_results, guard_standard_streams
from lookonce.cli.strict_command import StrictCommand
from lookonce_engines.core.errors import InputError, LookonceError

log = logging.getLogger(__name__)

_SUMMARY = "Real-time object detection in video, with the YOLO family."


def main() -> None:
    """Run the command that the process's arguments name, and exit with its status."""
    words = sys.argv[1:]
    standard_error = guard_standard_streams()
    skip_unused_imports()
    let_blas_threads_sleep()
    with importing():
        app = make_app(words)
        if _command_in(words) and not _asks_only_for_help(words):
            from lookonce.cli import console

            console.messages.file = standard_error
            console.show_log_messages()
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a build under way is ended too
    run_app(app, words)


def make_app(words: list[str]) -> typer.Typer:
    """Return an app that lists every command, but has imported only the one that `words` ask for."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    is_for_help = _asks_only_for_help(words)
    # The app's own --help is left out where it is not needed, since Typer imports pydantic to find that it is absent.
    app.callback(help=_SUMMARY, add_help_option=not is_for_help)(_options)
    asked = None if is_for_help else _command_in(words)
    kind = _HelpOnlyCommand if is_for_help else StrictCommand
    for name, entry in COMMANDS.items():
        command = entry.load() if name == asked else _not_loaded
        app.command(name, cls=kind, help=entry.summary, short_help=entry.summary)(command)
    return app


class _HelpOnlyCommand(TyperCommand):
    """Stands in for a command whose help is asked for, and imports it only if the cache does not have that."""

    def get_help(self, ctx: Any) -> str:
        from lookonce.cli.cached_help import cached_help

        def write_help() -> str:
            group = cast(TyperGroup, typer.main.get_command(make_app([ctx.info_name])))
            return group.commands[ctx.info_name].get_help(ctx)

        return cached_help(ctx.info_name, write_help)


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


def _asks_only_for_help(words: list[str]) -> bool:
    return words == [_command_in(words), "--help"]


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
