"""Lists the commands. Each is imported only when it is asked for, so that `--help` answers at once."""

from collections.abc import Callable
from typing import NamedTuple

Command = Callable[..., None]
Loader = Callable[[], Command]


class CommandEntry(NamedTuple):
    """Holds a command's line in `--help`, and the function that imports the command."""

    summary: str
    load: Loader


COMMANDS: dict[str, CommandEntry] = {}


def _command(name: str, summary: str) -> Callable[[Loader], Loader]:
    def register(load: Loader) -> Loader:
        COMMANDS[name] = CommandEntry(summary, load)
        return load

    return register


@_command("run", "Detect objects in videos, pictures, folders and cameras.")
def _run() -> Command:
    from lookonce.cli.commands.run import run

    return run


@_command("events", "Search a history or a log of events by camera, class, zone, type and time.")
def _events() -> Command:
    from lookonce.cli.commands.events import events

    return events


@_command("report", "Sum up a history or a log of events: counts, stays and speeds, as tables, CSV or a page.")
def _report() -> Command:
    from lookonce.cli.commands.report import report

    return report


@_command("bench", "Time the whole pipeline and each stage, and name the bottleneck, or compare models.")
def _bench() -> Command:
    from lookonce.cli.commands.bench import bench

    return bench


@_command("cluster", "Spread cameras, or a folder of videos, over the nodes of a Ray cluster.")
def _cluster() -> Command:
    from lookonce.cli.commands.cluster import cluster

    return cluster


@_command("node", "Make this machine a node for `lookonce cluster`, until it is stopped.")
def _node() -> Command:
    from lookonce.cli.commands.node import node

    return node


@_command("classify", "Name what each picture shows, with a classifier.")
def _classify() -> Command:
    from lookonce.cli.commands.classify import classify

    return classify


@_command("eval", "Score a model on labelled pictures, or compare two: precision, recall, F1 and mAP.")
def _evaluate() -> Command:
    from lookonce.cli.commands.evaluate import evaluate

    return evaluate


@_command("learn", "Teach a model from one camera's footage, without labels, to make it more accurate and faster.")
def _learn() -> Command:
    from lookonce.cli.commands.learn import learn

    return learn


@_command("train", "Train a detector on labelled pictures, or a classifier on class folders.")
def _train() -> Command:
    from lookonce.cli.commands.train import train

    return train


@_command(
    "check-data", "List every problem in a data set, and count its classes. The exit status is 2 if there are errors."
)
def _check_data() -> Command:
    from lookonce.cli.commands.check_data import check_data

    return check_data


@_command("anchors", "Cluster a data set's boxes into anchors, by IoU. `train` does this by itself.")
def _anchors() -> Command:
    from lookonce.cli.commands.anchors import anchors

    return anchors


@_command("tree", "Build a hierarchy of classes, from WordNet or from nested names, and show or save it.")
def _tree() -> Command:
    from lookonce.cli.commands.tree import tree

    return tree


@_command("build", "Write a model as one file that runs without PyTorch: ONNX for any machine, or a TensorRT engine.")
def _build() -> Command:
    from lookonce.cli.commands.build import build

    return build


@_command("models", "List the models that --model takes by name, with their size, licence and accuracy.")
def _models() -> Command:
    from lookonce.cli.commands.models import models

    return models


@_command("info", "Describe a model: its input, classes and cost.")
def _info() -> Command:
    from lookonce.cli.commands.info import info

    return info


@_command("doctor", "Report what this machine has and lacks, and check a model's boxes on each back end.")
def _doctor() -> Command:
    from lookonce.cli.commands.doctor import doctor

    return doctor
