"""Defines the settings that flags, YAML files and Python keywords all fill. Their descriptions are the flags' help."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from lookonce.events.receivers import RECEIVER_KEYS, ReceiverSettings
from lookonce.settings.alerts import DEFAULT_RULES, MAX_RULES, AlertRule, check_rules
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.mistakes import explain_mistake
from lookonce.settings.secrets import secret_setting
from lookonce.settings.sources import Sources, source_in
from lookonce.settings.times import StartTime
from lookonce.settings.web import Port, Token
from lookonce_engines.backends.registry import BACKEND_CHOICES, BackendChoice
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.geometry import ResizeMode, Size
from lookonce_engines.core.settings.setting_types import (
    AnyCase,
    ClassNames,
    Device,
    Schema,
    SizeSetting,
    UserPath,
    resolve_setting_path,
    setting,
    user_path,
)
from lookonce_engines.models.contract import (
    DEFAULT_IOU,
    DEFAULT_SCORING_CONF,
    OutputLayout,
    PrecisionChoice,
)
from lookonce_engines.models.zoo import builtin
from lookonce_engines.training.recipe import Recipe

if TYPE_CHECKING:
    from lookonce_engines.core.settings.yaml_file import YamlFile


_LEAST_TILE_SIDE = 32
_LAYOUT_OF_MODEL = {
    "yolov7": "yolov5",
    "yolo11": "yolov8",
    "yolov10": "end-to-end",
    "yolo26": "end-to-end",
    "d-fine": "rt-detr",
}


def _layout(value: Any) -> str:
    name = str(value).strip().lower()
    return _LAYOUT_OF_MODEL.get(name, name)


def _at_least_a_tile(size: Size) -> Size:
    if min(size) < _LEAST_TILE_SIDE:
        raise ValueError(f"is in pixels, and each side must be at least {_LEAST_TILE_SIDE}")
    return size


def _read_config(config: Path | str) -> "YamlFile":
    from lookonce_engines.core.settings.yaml_file import read_yaml  # most runs have no config, and start sooner without

    try:
        path = user_path(config)
    except ValueError as error:
        raise InputError(f"The config {error}.") from None
    return read_yaml(path, plain_keys=True)


def _is_a_template(key: str, file: "YamlFile", settings: Collection[str]) -> bool:
    """Say whether an unknown key is only there to be referred to, as `defaults: &defaults` is, and is not a typo."""
    if key.startswith("x_"):  # as in Compose files
        return True
    is_typo = did_you_mean(key, settings) and not isinstance(file.values[key], Mapping)
    return file.holds_an_anchor(key) and not is_typo


class Settings(Schema):
    """Is the base of each command's settings, which come from flags or keywords and from a config file."""

    @classmethod
    def combine(cls, given: Mapping[str, Any], config: Path | str | None = None, flags: bool = False) -> Self:
        """Return the settings of the config file, overridden by those that are `given` and not None.

        A mistake raises `InputError`, which names a flag rather than a key if `flags` is set.
        """
        given = {key: value for key, value in given.items() if value is not None}
        file = None if config is None else _read_config(config)
        from_file = cls._own_values(file) if file else {}
        try:
            settings = cls.model_validate(from_file | given)
        except ValidationError as invalid:
            errors = invalid.errors()
            # A key that is missing is often explained by another that is mistyped, so that one comes first.
            error = next((error for error in errors if error["type"] != "missing"), errors[0])
            key, *inner = error["loc"]
            is_in_file = file and key in from_file.keys() - given.keys()
            problem = explain_mistake(error, cls, as_flag=flags and not is_in_file)
            raise (file.error([key, *inner], problem) if file and is_in_file else InputError(problem)) from None
        settings.check()
        return settings._relative_to(file.path.parent, from_file.keys() - given.keys()) if file else settings

    @classmethod
    def _own_values(cls, file: "YamlFile") -> dict[str, Any]:
        """Return what the file sets for this command. One file can serve every command that runs a model."""
        known = cls.model_fields.keys() | (RunSettings.model_fields.keys() if issubclass(cls, ModelSettings) else set())
        values = {}
        for key, value in file.values.items():
            if value is None or (key in known and key not in cls.model_fields):
                continue
            if key not in known and _is_a_template(key, file, known):
                continue
            values[key] = value
        return values

    def check(self) -> None:
        """Raise `InputError` for a mistake that no single setting shows."""

    def _relative_to(self, folder: Path, keys: set[str]) -> Self:
        """Return the settings with the paths of these keys starting from the config file's folder."""
        values = {key: getattr(self, key) for key in keys}
        moved: dict[str, Any] = {
            key: resolve_setting_path(key, value, folder) for key, value in values.items() if isinstance(value, Path)
        }
        if "sources" in keys:
            moved["sources"] = tuple(source_in(folder, source) for source in values["sources"])
        return self.model_copy(update=moved)


class ModelSettings(Settings):
    """Says which model to use, and how to run it."""

    model: UserPath = setting(
        Path(builtin.NAME), "NAME|FILE", "A zoo name such as yolov4-tiny, or a .weights, .onnx, .engine or .cfg file."
    )
    cfg: UserPath | None = setting(None, "FILE", "The network of a .weights file, if it is not beside it.")
    names: UserPath | None = setting(None, "FILE", "Class names, as a .names or .data file, if not beside the model.")
    layout: Annotated[OutputLayout, BeforeValidator(_layout)] | None = setting(
        None,
        "NAME",
        "Of another tool's ONNX file, where it cannot be told: yolox, yolov5, yolov8, end-to-end and others.",
    )
    size: SizeSetting | None = setting(None, "416|416x256", "The network's input. Default: the model's own.")
    resize: Annotated[ResizeMode, AnyCase] | None = setting(
        None, "stretch|letterbox|fit", "How a picture becomes that size. Default: the model's own."
    )
    backend: Annotated[BackendChoice, AnyCase] = setting(
        "auto", "|".join(BACKEND_CHOICES), "The inference runtime. `auto` takes an NVIDIA GPU if it can."
    )
    device: Device = setting("auto", "auto|cpu|cuda:N|mps", "Where the network runs. A number is that NVIDIA GPU.")
    precision: Annotated[PrecisionChoice, AnyCase] = setting(
        "auto", "auto|fp32|bf16|fp16|int8", "`auto` is fp16 on a GPU, and on a CPU the fastest that agrees with fp32."
    )
    calibrate: UserPath | None = setting(
        None, "PICTURES", "A folder to calibrate int8 on, instead of generated pictures."
    )


class LabelSettings(ModelSettings):
    """Adds how specific a hierarchy's labels are."""

    hier_threshold: float = setting(
        0.5, "0..1", "For a model with a tree: give the most specific label that is at least this sure.", ge=0, le=1
    )


class ClassifySettings(LabelSettings):
    """Holds the settings of `classify` and `Classifier`, which have no default model."""

    model: UserPath = setting(..., "NAME|FILE", "A zoo name such as resnet18, or a .weights or .onnx file.")
    top: int = setting(5, "N", "How many classes to list.", ge=1, le=100)


class DetectorSettings(LabelSettings):
    """Adds which detections are kept. These are the keywords of `Detector`."""

    conf: float | None = setting(
        None, "SCORE", "Keep detections that score more than this. Default: the model's own, usually 0.25.", ge=0, le=1
    )
    iou: float = setting(
        DEFAULT_IOU, "IOU", "Of two boxes of a class that overlap by more, keep the better.", ge=0, le=1
    )
    classes: ClassNames | None = setting(None, "person,car", "Keep only these classes, by name or number.")
    tiles: bool = setting(False, "", "Also run the network on overlapping tiles, to find small objects. It is slower.")
    tile_size: Annotated[SizeSetting, AfterValidator(_at_least_a_tile)] | None = setting(
        None, "640|640x480", "The tiles' size in the picture's pixels. Turns --tiles on. Default: the network's input."
    )
    tile_overlap: float = setting(0.2, "SHARE", "How much of a tile's side its neighbour shares.", ge=0, le=0.9)


class EvalSettings(DetectorSettings):
    """Holds the settings of `eval`."""

    conf: float = setting(DEFAULT_SCORING_CONF, "SCORE", "Score detections down to this.", ge=0, le=1)
    map: UserPath | None = setting(None, "FILE", "The model's class number for each of the data's, one a line.")


class RunSettings(ReceiverSettings, CameraOptions, DetectorSettings):
    """Holds every setting of `run`, `bench`, `cluster` and `Pipeline`."""

    # A typing mistake can put a password anywhere in a source, so no message repeats one.
    sources: Sources = secret_setting(
        "SOURCE", "Videos, pictures, folders, webcam numbers, cameras' URLs, or `demo`.", ()
    )
    show: bool = setting(False, "", "Show a window with the boxes. Press q to stop.")
    record: UserPath | None = setting(
        None, "PATH", "Write annotated video or pictures: to a file, or for several to a folder."
    )
    record_mode: Annotated[Literal["annotated", "copy"], AnyCase] = setting(
        "annotated", "annotated|copy", "`copy` keeps a camera's own video and sound, at almost no cost."
    )
    encoder: Annotated[Literal["auto", "cpu"], AnyCase] = setting(
        "auto", "auto|cpu", "What encodes annotated video. `auto` takes NVENC if there is one."
    )
    segment: float = setting(300, "SECONDS", "The length of a camera's files in a --record folder.", ge=1, le=86400)
    keep_days: float | None = setting(
        None, "N", "Delete the cameras' segments and clips at this age. Default: never.", gt=0
    )
    keep_gb: float | None = setting(None, "N", "Delete the oldest of them past this total. Default: never.", gt=0)
    keep_clips_days: float | None = setting(
        None, "N", "Delete clips and snapshots at this age instead, and after segments when space is short.", gt=0
    )
    keep_clips_gb: float | None = setting(None, "N", "The most that clips may take. They then go after segments.", gt=0)
    start_time: StartTime | None = setting(
        None, "TIME|name", "When the videos began, for their events. `name` reads that from each file's name."
    )
    track: bool = setting(False, "", "Give each object a lasting id, and draw its trail.")
    adaptive: bool = setting(False, "", "Run the network only when the picture calls for it, and track in between.")
    events: UserPath | None = setting(None, "PATH|-", "Add a line of JSON for each event.")
    clips: UserPath | None = setting(None, "FOLDER", "Keep a snapshot and an annotated clip of each event.")
    pre_roll: float = setting(5, "SECONDS", "How long before its event a clip begins.", ge=0, le=30)
    post_roll: float = setting(5, "SECONDS", "How long after its last event a clip ends.", ge=0, le=60)
    alerts: tuple[AlertRule, ...] = Field(DEFAULT_RULES, max_length=MAX_RULES)
    alert_log: UserPath | None = setting(None, "PATH|-", "Add a line of JSON for each alert. Rules go in --config.")
    queue: UserPath | None = setting(
        None, "FOLDER", "Where events wait for their receivers. Default: the user's state folder."
    )
    history: UserPath | None = setting(
        None, "FILE", "Keep events and videos searchable, in SQLite. Default with --web: in the state folder."
    )
    web: Port | None = setting(None, "[HOST:]PORT", "Serve the page, /metrics and /healthz. Default host: loopback.")
    web_token: Token | None = secret_setting("TOKEN", "What visitors must show. Any other host needs one.")
    corrections: UserPath | None = setting(
        None, "FOLDER", "Where the page keeps frames that are marked as wrong. Default: `corrections`."
    )
    jsonl: UserPath | None = setting(None, "PATH|-", "Write a line of JSON for each frame.")
    stats: UserPath | None = setting(None, "PATH|-", "Write the run's figures as JSON.")
    overwrite: bool = setting(False, "", "Replace outputs that exist.")
    frames: int | None = setting(None, "N", "Stop each source after so many results.", ge=1)
    duration: float | None = setting(
        None, "SECONDS", "Stop a video at this time on its own clock, and cameras after so long.", gt=0
    )
    step: Callable[..., Any] | None = None  # a Python program's own work on each frame

    def check(self) -> None:
        """Refuse a web view that is open to all, a copy that would not be blurred, and alert rules that cannot work."""
        if self.web and not (self.web.is_private or self.web_token):
            raise InputError(f"Other machines can reach --web on {self.web.host}, so it needs a --web-token.")
        watched = [camera.with_defaults(self) for camera in self.cameras]
        if self.record and self.record_mode == "copy" and any(camera.blur for camera in watched):
            raise InputError(
                "--record-mode copy keeps the camera's own video, which --blur cannot change. "
                "Leave --record-mode out, and the recording is blurred and encoded again."
            )
        has_only_named_cameras = len(watched) == len(self.sources) and all(camera.name for camera in watched)
        names = [camera.name or "" for camera in watched] if has_only_named_cameras else None
        check_rules(self.alerts, [*watched, self], names)

    @property
    def cameras(self) -> list[CameraSettings]:
        """Return the sources that are cameras."""
        return [source for source in self.sources if isinstance(source, CameraSettings)]

    @property
    def options_in_use(self) -> list[CameraOptions]:
        """Return each camera's options with the top level's filled in, and the top level's own if a file has them."""
        of_cameras = [camera.with_defaults(self) for camera in self.cameras]
        return [self, *of_cameras] if len(of_cameras) < len(self.sources) else [*of_cameras]

    @property
    def models(self) -> list[Path]:
        """Return each model that a source uses, or the run's if there is no source."""
        named = [source.model if isinstance(source, CameraSettings) else None for source in self.sources]
        return list(dict.fromkeys(model or self.model for model in named or [None]))

    @property
    def publishes_events(self) -> bool:
        """Say whether any output takes events."""
        return any(getattr(self, key) for key in ("events", "alert_log", "clips", "history", "web", *RECEIVER_KEYS))

    @property
    def tracks(self) -> bool:
        """Say whether anything that is asked for needs objects to be tracked."""
        has_areas = any(owner.has_areas or owner.ground for owner in (self, *self.cameras))
        has_own_rules = bool(self.alerts) and "alerts" in self.model_fields_set
        return self.track or self.adaptive or self.publishes_events or has_areas or has_own_rules


class AnchorSettings(Settings):
    """Holds the settings of `anchors`."""

    size: SizeSetting = setting(Size(416, 416), "416|416x256", "The network's input.")
    resize: Annotated[Literal["stretch", "letterbox"], AnyCase] = setting(
        "stretch", "stretch|letterbox", "How a picture becomes that size."
    )


class TrainSettings(Settings, Recipe):
    """Holds the settings of `train`."""
