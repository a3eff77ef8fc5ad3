"""The `lookonce` command. Each command imports its libraries only when it runs, so that the others start sooner."""

import importlib.metadata
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from lookonce.cli import anchors, bench, build, check_data, classify, cluster, doctor, evaluate, info, run, train, tree
from lookonce.cli.console import MessageHandler
from lookonce_engines.errors import InputError, LookonceError

log = logging.getLogger(__name__)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("run")(run.run)
app.command("bench")(bench.bench)
app.command("cluster")(cluster.cluster)
app.command("node")(cluster.node)
app.command("classify")(classify.classify)
app.command("eval")(evaluate.evaluate)
app.command("train")(train.train)
app.command("check-data")(check_data.check_data)
app.command("anchors")(anchors.anchors)
app.command("tree")(tree.tree)
app.command("build")(build.build)
app.command("info")(info.info)
app.command("doctor")(doctor.doctor)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lookonce {importlib.metadata.version('lookonce')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Real-time object detection in video, with the YOLO family."""


def main() -> None:
    for package in ("lookonce", "lookonce_engines"):
        logging.getLogger(package).addHandler(MessageHandler())
        logging.getLogger(package).setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name that the locale cannot spell must not end a report
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a build under way is ended too
    try:
        app(prog_name="lookonce")
    except (LookonceError, OSError) as error:
        log.error(error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except ImportError as error:
        if "libGL" not in str(error) and "libgthread" not in str(error):
            raise
        log.error(f"OpenCV cannot load: {error}. On Debian or Ubuntu, run `apt-get install libgl1 libglib2.0-0`.")
        sys.exit(2)
