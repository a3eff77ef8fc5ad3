import json
import logging
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.addresses import names_a_camera
from lookonce.settings.schema import ClassifySettings
from lookonce_engines.core.errors import InputError

if TYPE_CHECKING:
    from lookonce_engines.inference.classifier import Classification

log = logging.getLogger(__name__)


@with_settings(ClassifySettings, leave_out=["resize"])
def classify(
    settings: ClassifySettings,
    pictures: Annotated[list[str], typer.Argument(metavar="PICTURE", help="Pictures, and folders of them.")],
    top: Annotated[int, typer.Option(metavar="N", min=1, max=100, help="How many classes to list.")] = 5,
    as_json: JsonFlag = False,
) -> None:
    from lookonce.runtime.models import model_for, preferences_in
    from lookonce.sources.files.finding import find_sources
    from lookonce_engines.backends.engine import feeding_threads
    from lookonce_engines.backends.registry import open_backend
    from lookonce_engines.core.concurrency.parallel import submit_ahead
    from lookonce_engines.core.pictures import read_picture
    from lookonce_engines.inference import classifier
    from lookonce_engines.inference.pool import EnginePool

    if any(map(names_a_camera, pictures)):
        raise InputError("`classify` takes only pictures, and no cameras.")
    origins = [origin for source in find_sources(pictures) for origin in source.origins]
    videos = [origin.name for origin in origins if origin.is_video]
    origins = [origin for origin in origins if not origin.is_video]
    if refused := [name for name in videos if name in pictures or not origins]:
        raise InputError(f"{refused[0]} is not a picture, and `classify` takes only pictures.")
    if videos:
        log.warning(f"Skipped {len(videos)} that `classify` cannot take, since they are videos, such as {videos[0]}.")
    model = model_for(settings)
    if model.info.task != "classify":
        raise InputError(f"{model.path} is a detector. Use `lookonce run`.")
    # No score passes a threshold of 1, so the engine never grows: it always has room for `top`.
    engines = EnginePool(open_backend(model, preferences_in(settings, low_latency=len(origins) == 1)), threshold=1)
    failures = 0
    outcomes = submit_ahead(
        lambda origin: classifier.classify(engines, read_picture(origin.path), top, settings.hier_threshold),
        origins,
        threads=feeding_threads(engines.load(engines.size)),
    )
    for origin, outcome in zip(origins, outcomes, strict=True):
        try:
            _print(origin.name, outcome.result(), as_json)
        except InputError as error:
            failures += 1
            log.error(error)
    raise typer.Exit(2 if failures == len(origins) else min(failures, 1))


def _print(source: str, verdict: "Classification", as_json: bool) -> None:
    parts = {key: guesses for key, guesses in verdict._asdict().items() if guesses}
    if as_json:
        entries = {
            key: [{"class": index, "label": label, "score": round(score, 6)} for index, label, score in guesses]
            for key, guesses in parts.items()
        }
        print(json.dumps({"source": source, **entries}))
    else:
        guesses, separator = (verdict.path, " > ") if verdict.path else (verdict.top, ", ")
        results.print(f"{source}: {separator.join(f'{guess.label} {guess.score:.1%}' for guess in guesses)}")
