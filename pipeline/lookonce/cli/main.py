"""The `lookonce` command. Only the command that is asked for is imported, so that `--help` answers at once."""

import atexit
import gc
import logging
import pkgutil
import signal
import sys
from typing import Annotated, TextIO

import typer

from lookonce.cli.streams import flush_results, guard_standard_streams
from lookonce.cli.strict_command import StrictCommand
from lookonce_engines.core.errors import InputError, LookonceError

log = logging.getLogger(__name__)

_COMMANDS = {
    "run": ("run:run", "Detect objects in videos, pictures, folders and cameras."),
    "bench": ("bench:bench", "Time the whole pipeline and each stage, and name the bottleneck."),
    "cluster": ("cluster:cluster", "Spread cameras, or a folder of videos, over the nodes of a Ray cluster."),
    "node": ("cluster:node", "Make this machine a node for `lookonce cluster`, until it is stopped."),
    "classify": ("classify:classify", "Name what each picture shows, with a classifier."),
    "eval": ("evaluate:evaluate", "Score the deployed engine by the COCO and VOC 2007 rules."),
    "train": ("train:train", "Train a detector on labelled pictures, or a classifier on class folders."),
    "check-data": (
        "check_data:check_data",
        "List every problem in a data set, and count its classes. The exit status is 2 if there are errors.",
    ),
    "anchors": ("anchors:anchors", "Cluster a data set's boxes into anchors, by IoU. `train` does this by itself."),
    "tree": ("tree:tree", "Build a hierarchy of classes, from WordNet or from nested names, and show or save it."),
    "build": (
        "build:build",
        "Write a model as one file that runs without PyTorch: ONNX for any machine, or a TensorRT engine.",
    ),
    "info": ("info:info", "Describe a model: its input, classes and cost."),
    "doctor": ("doctor:doctor", "Report what this machine has and lacks, and check a model's boxes on each back end."),
}

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print(f"lookonce {importlib.metadata.version('lookonce')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Real-time object detection in video, with the YOLO family."""


def _add_commands(words: list[str], standard_error: TextIO) -> None:
    asked = next((word for word in words if not word.startswith("-")), None)
    for name, (place, summary) in _COMMANDS.items():
        app.command(name, cls=StrictCommand, help=summary, short_help=summary)(
            pkgutil.resolve_name(f"lookonce.cli.commands.{place}") if name == asked else lambda: None
        )
    if asked in _COMMANDS:
        from lookonce.cli.console import MessageHandler, messages

        messages.file = standard_error
        for package in ("lookonce", "lookonce_engines"):
            logging.getLogger(package).addHandler(MessageHandler())
            logging.getLogger(package).setLevel(logging.INFO)


def main() -> None:
    """Run the command that the arguments name, and exit with its status."""
    standard_error = guard_standard_streams()
    # Modules are never garbage, and searching them for it would be a sixth of a short run.
    gc.disable()
    _add_commands(sys.argv[1:], standard_error)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a build under way is ended too
    try:
        try:
            # On Windows, Typer would put ${VARIABLE} into a camera's address without escaping it.
            app(prog_name="lookonce", windows_expand_args=False)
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
