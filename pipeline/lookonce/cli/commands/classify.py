"""Implements `lookonce classify`."""

import json
import logging
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.addresses import names_a_camera
from lookonce.settings.schema import ClassifySettings
from lookonce_engines.core.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from lookonce.media.frames import Origin
    from lookonce_engines.inference.classifier import Classification

log = logging.getLogger(__name__)


@with_settings(ClassifySettings, leave_out=["resize"])
def classify(
    settings: ClassifySettings,
    pictures: Annotated[list[str], typer.Argument(metavar="PICTURE", help="Pictures, and folders of them.")],
    as_json: JsonFlag = False,
) -> None:
    """Print the likeliest classes of each picture. Exit with 1 if some cannot be read, and with 2 if none can."""
    from lookonce.runtime.models import classifier_engines
    from lookonce_engines.backends.engine import feeding_threads
    from lookonce_engines.core.concurrency.parallel import submit_ahead
    from lookonce_engines.core.pictures import read_picture
    from lookonce_engines.inference import classifier

    origins = _find_pictures(pictures)
    with classifier_engines(settings, low_latency=len(origins) == 1) as engines:
        outcomes = submit_ahead(
            lambda origin: classifier.classify(
                engines, read_picture(origin.path), settings.top, settings.hier_threshold
            ),
            origins,
            threads=feeding_threads(engines.load(engines.size)),
        )
        with closing(outcomes):  # its threads must end before their engine is closed
            failures = _print_outcomes(origins, outcomes, as_json)
    if failures == len(origins):
        raise typer.Exit(2)
    raise typer.Exit(1 if failures else 0)


def _find_pictures(names: list[str]) -> list["Origin"]:
    """Return the pictures in these files and folders. A video is skipped in a folder, and refused if it is named."""
    from lookonce.sources.files.finding import find_sources

    if any(map(names_a_camera, names)):
        raise InputError("`classify` takes only pictures, and no cameras.")
    origins = [origin for source in find_sources(names) for origin in source.origins]
    videos = [origin.name for origin in origins if origin.is_video]
    pictures = [origin for origin in origins if not origin.is_video]
    for video in videos:
        if video in names or not pictures:
            raise InputError(f"{video} is not a picture, and `classify` takes only pictures.")
    if videos:
        log.warning(f"Skipped {len(videos)} that `classify` cannot take, since they are videos, such as {videos[0]}.")
    return pictures


def _print_outcomes(origins: list["Origin"], outcomes: Iterable["Future[Classification]"], as_json: bool) -> int:
    """Print each picture's classes, or log why it could not be read. Return the number that could not."""
    print_result = _print_json if as_json else _print_line
    failures = 0
    for origin, outcome in zip(origins, outcomes, strict=True):
        try:
            print_result(origin.name, outcome.result())
        except InputError as error:
            failures += 1
            log.error(error)
    return failures


def _print_json(source: str, classification: "Classification") -> None:
    entries = {
        key: [{"class": index, "label": label, "score": round(score, 6)} for index, label, score in classes]
        for key, classes in classification._asdict().items()
        if classes
    }
    print(json.dumps({"source": source, **entries}))


def _print_line(source: str, classification: "Classification") -> None:
    """Print the path down the model's tree of classes if it has one, and otherwise the top classes."""
    separator = " > " if classification.path else ", "
    classes = [f"{entry.label} {entry.score:.1%}" for entry in classification.path or classification.top]
    results.print(f"{source}: {separator.join(classes)}")
