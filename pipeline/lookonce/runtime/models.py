"""Turns settings into a model and a detector."""

from pathlib import Path

from lookonce.settings.schema import DetectorSettings, ModelSettings, RunSettings
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection, class_numbers
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.tiles import TileGrid
from lookonce_engines.models.model import Model, open_model, zoo_entry

# These describe the run's model, and say nothing about a camera's own. Its classes are chosen when a camera starts.
_OF_THE_RUNS_MODEL = ("cfg", "names", "layout", "size", "resize", "calibrate", "classes")


def model_for(settings: ModelSettings, download: bool = True) -> Model:
    """Open the model that the settings name, with their input size and resize mode."""
    model = open_model(settings.model, settings.cfg, settings.names, download, settings.layout)
    return model.with_input(settings.size, settings.resize)


def settings_for_model(settings: RunSettings, model: Path) -> RunSettings:
    """Return the run's settings for a camera's own `model`, which keeps its input size and its way of resizing."""
    return settings.model_copy(update={**dict.fromkeys(_OF_THE_RUNS_MODEL), "model": model})


def preferences_in(settings: ModelSettings, low_latency: bool = False) -> Preferences:
    """Return the settings' choice of back end, device and precision, in the form that the engines take."""
    return Preferences(settings.backend, settings.device, settings.precision, settings.calibrate, low_latency)


def require_detector(model: Model) -> None:
    """Raise `InputError` if the model is a classifier."""
    if model.info.task != "detect":
        raise InputError(f"{model.path} is a classifier and finds no boxes. Use `lookonce classify`.")


def classifier_engines(settings: ModelSettings, low_latency: bool) -> EnginePool:
    """Open the classifier that the settings name, and return its engines, of which none is loaded yet."""
    entry = zoo_entry(settings.model)
    if entry and entry.timm and not settings.names:
        from lookonce_engines.models.zoo.timm import imagenet_names  # slow to load, and most runs need no classifier

        settings = settings.model_copy(update={"names": imagenet_names()})
    model = model_for(settings)
    if model.info.task != "classify":
        raise InputError(f"{model.path} is a detector. Use `lookonce run`.")
    # No score passes a threshold of 1, so the engine never grows: it always has room for the top classes.
    return EnginePool(open_backend(model, preferences_in(settings, low_latency)), threshold=1)


def make_detector(
    settings: DetectorSettings,
    low_latency: bool,
    model: Model | None = None,
    lowest_conf: float = 1,
    waits_for_builds: bool = True,
) -> PictureDetector:
    """Make the detector that the settings describe, for `model` if that is already open.

    Its engines keep candidates down to `lowest_conf` if that is below the settings' threshold, for cameras with a
    threshold of their own. A run with cameras passes `waits_for_builds=False`, so that engines for new input sizes are
    built in the background, and must call `engines.close()` at its end.
    """
    model = model or model_for(settings)
    require_detector(model)
    names = model.info.names
    tree = model.info.tree
    classes = class_numbers(settings.classes, names, tree) if settings.classes else None
    backend = open_backend(model, preferences_in(settings, low_latency))
    conf = model.info.conf if settings.conf is None else settings.conf
    engines = EnginePool(backend, min(conf, lowest_conf), waits_for_builds)
    iou = settings.iou if "iou" in settings.model_fields_set else model.info.iou
    selection = Selection(names, conf, iou, classes, tree, settings.hier_threshold)
    has_tiles = settings.tiles or (settings.tile_size is not None and "tiles" not in settings.model_fields_set)
    tiles = TileGrid(settings.tile_size or model.info.size, settings.tile_overlap) if has_tiles else None
    return PictureDetector(engines, selection, tiles)
