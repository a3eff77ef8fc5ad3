"""Compares several models and input sizes for `lookonce bench`: their speed on the same frames, and their accuracy."""

import logging
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lookonce.cli.console import progress_bar
from lookonce.events.receivers import RECEIVER_KEYS
from lookonce.pipeline import Pipeline
from lookonce.runtime.models import make_detector
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import LookonceError
from lookonce_engines.core.pictures import PICTURE_SUFFIXES
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.models.contract import DEFAULT_SCORING_CONF

if TYPE_CHECKING:
    from lookonce_engines.datasets.dataset import Dataset

log = logging.getLogger(__name__)

DEFAULT_FRAMES = 300  # of each source in each round
_WARM_UP_FRAMES = 5
_OUTPUTS = ("record", "jsonl", "stats", "events", "alert_log", "clips", "history", "web", "show", *RECEIVER_KEYS)
_OF_OUTPUTS = ("record_mode", "segment", "keep_days", "keep_gb", "keep_clips_days", "keep_clips_gb")
_ENGINE_KEYS = ("input", "backend", "device", "precision", "method", "frames", "found", "bottleneck")


@dataclass
class ComparedModel:
    """Holds one model at one input size, and what has been measured of it so far."""

    settings: RunSettings
    rounds: list[dict[str, Any]] = field(default_factory=list)  # the figures of each timed run
    accuracy: dict[str, Any] | None = None  # as `eval --json` has it
    error: LookonceError | OSError | None = None

    def figures(self) -> dict[str, Any]:
        """Return the entry of `bench --json`. Speeds are medians over the rounds."""
        entry: dict[str, Any] = {"model": str(self.settings.model), "size": self.settings.size}
        if self.rounds:
            entry |= {key: self.rounds[-1][key] for key in _ENGINE_KEYS}
            for key in ("fps", "cpu_ms_per_frame"):
                entry[key] = round(statistics.median(stats[key] for stats in self.rounds), 2)
            entry["fps_by_round"] = [stats["fps"] for stats in self.rounds]
        if self.accuracy:
            entry["accuracy"] = self.accuracy
        if self.error:
            entry["error"] = str(self.error)
        return entry


def compare_models(variants: Sequence[RunSettings], rounds: int, dataset: "Dataset | None") -> list[ComparedModel]:
    """Time a run with each of the settings, and score each on the data set if there is one.

    All engines are built first. The runs then take turns, each round in another order, so that a machine which warms
    up or gets busy slows all alike. One that fails keeps its error, and the others go on.
    """
    if unused := [flag_for(key) for key in _OUTPUTS if getattr(variants[0], key)]:
        log.warning(f"A comparison has no outputs, so it leaves out {', '.join(unused)}.")
    models = [ComparedModel(_for_timing(settings)) for settings in variants]
    with progress_bar() as bar:
        task = bar.add_task("", total=len(models) * (1 + rounds + bool(dataset)))

        def begin(step: str, model: ComparedModel) -> None:
            bar.update(task, advance=1, description=f"{step} {model.settings.model.name}")

        for model in models:
            begin("preparing", model)
            with _keeping_error(model):
                _run(_for_warming_up(model.settings))
        for number in range(rounds):
            first = number % len(models)
            for model in models[first:] + models[:first]:
                begin("timing", model)
                if not model.error:
                    with _keeping_error(model):
                        model.rounds.append(_run(model.settings))
        if dataset:
            _score([model for model in models if not model.error], dataset, begin)
    return models


def _for_timing(settings: RunSettings) -> RunSettings:
    """Return the settings without outputs, and with a limit on frames. Tracking stays on if an output implied it."""
    defaults = {key: RunSettings.model_fields[key].default for key in (*_OUTPUTS, *_OF_OUTPUTS)}
    frames = settings.frames or (None if settings.duration else DEFAULT_FRAMES)
    return settings.model_copy(update={**defaults, "track": settings.tracks, "frames": frames})


def _for_warming_up(settings: RunSettings) -> RunSettings:
    """Return the settings of a warm-up run that builds every engine.

    A few frames do for videos. Pictures are all run, since any of them may have a shape that needs another engine.
    """
    files = [Path(source) for source in settings.sources if isinstance(source, str) and source != "demo"]
    if all(file.is_file() and file.suffix.lower() not in PICTURE_SUFFIXES for file in files):
        return settings.model_copy(update={"frames": _WARM_UP_FRAMES})
    return settings


def _run(settings: RunSettings) -> dict[str, Any]:
    with Pipeline(settings) as pipeline:
        for _ in pipeline:
            pass
    return pipeline.stats


def _score(models: list[ComparedModel], dataset: "Dataset", begin: Callable[[str, ComparedModel], None]) -> None:
    """Give each model its accuracy as `eval` measures it, on the classes that all of them have."""
    from lookonce_engines.evaluation.evaluate import detect_in, warn_of_unscored_classes
    from lookonce_engines.evaluation.scores import score
    from lookonce_engines.evaluation.sheets import Contender
    from lookonce_engines.evaluation.summary import summarise

    warn_of_unscored_classes(dataset)
    findings = []
    for model in models:
        begin("scoring", model)
        with _keeping_error(model):
            detector = make_detector(model.settings.model_copy(update={"conf": DEFAULT_SCORING_CONF}), False)
            conf = detector.engines.model.info.conf if model.settings.conf is None else model.settings.conf
            findings.append((model, conf, detect_in(detector, dataset)))
    shared = set(range(len(dataset.names))).intersection(*(found.classes for _, _, found in findings))
    for model, conf, found in findings:
        with _keeping_error(model):
            contender = Contender(str(model.settings.model), [one.only(shared) for one in found.pictures], conf)
            scores = score(contender.pictures, dataset.names)
            model.accuracy = summarise(contender, scores, dataset.names, DEFAULT_SCORING_CONF)


@contextmanager
def _keeping_error(model: ComparedModel) -> Iterator[None]:
    try:
        yield
    except (LookonceError, OSError) as error:
        model.error = error
