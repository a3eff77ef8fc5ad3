"""The settings that flags, YAML files and Python keywords all fill. Their descriptions are the command line's help."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainValidator, ValidationError

from lookonce.settings.addresses import DEMO, names_a_camera
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.mistakes import explained
from lookonce.settings.outputs import Broker, Hook, Port, Token
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.geometry import ResizeMode, Size
from lookonce_engines.core.settings.setting_types import (
    AnyCase,
    ClassNames,
    Device,
    Schema,
    SizeSetting,
    UserPath,
    expanded_path,
    resolve_setting_path,
    setting,
    user_path,
)
from lookonce_engines.core.settings.variables import VARIABLE
from lookonce_engines.models.contract import (
    DEFAULT_CONF,
    DEFAULT_IOU,
    DEFAULT_SCORING_CONF,
    BackendChoice,
    OutputLayout,
    PrecisionChoice,
)
from lookonce_engines.models.zoo import builtin
from lookonce_engines.training.recipe import Recipe

if TYPE_CHECKING:
    from lookonce_engines.core.settings.yaml_file import YamlFile


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | Path | Mapping) else value


def _source(value: Any) -> str | CameraSettings:
    if isinstance(value, Mapping | CameraSettings):
        return CameraSettings.model_validate(value)
    if not isinstance(value, str | int | Path) or value == "":
        raise ValueError("should be a file's name, a camera's address, or a camera's settings")
    name = _with_variables(value) if isinstance(value, str) else str(value)
    return CameraSettings.model_validate({"url": name}) if names_a_camera(name) else name


def _with_variables(source: str) -> str:
    """Fill in the variables of a file's name. A camera's address keeps its own, which it escapes and never shows."""
    if "$" not in source or os.path.exists(source):  # noqa: PTH110  # Path.exists raises for a long name
        return source
    if not names_a_camera(source):
        return expanded_path(source)
    if VARIABLE.fullmatch(source) and not names_a_camera(value := expanded_path(source)):
        return value
    return source


def _source_in(folder: Path, source: str | CameraSettings) -> str | CameraSettings:
    if isinstance(source, str):
        stays = source.startswith("~") or (source == DEMO and not (folder / source).exists())
        return source if stays else str(folder / source)
    written = source.url.get_secret_value()
    if written.isdecimal() and source.model_fields_set == {"url"} and (folder / written).exists():
        return str((folder / written).absolute())  # a folder such as 2024, and not a webcam's number
    return source.starting_from(folder)


def _layout(value: Any) -> str:
    name = str(value).strip().lower()
    return {"yolov7": "yolov5", "yolo11": "yolov8", "yolov10": "end-to-end", "yolo26": "end-to-end"}.get(name, name)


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
    @classmethod
    def combine(cls, given: Mapping[str, Any], config: Path | str | None = None, flags: bool = False) -> Self:
        """What is `given` overrides the config file. None means not given. With `flags`, errors name flags."""
        given = {key: value for key, value in given.items() if value is not None}
        file = None if config is None else _read_config(config)
        from_file = cls._own_values(file) if file else {}
        try:
            settings = cls.model_validate(from_file | given)
        except ValidationError as invalid:
            error = min(invalid.errors(), key=lambda error: error["type"] == "missing")  # a typo explains a missing key
            key, *inner = error["loc"]
            is_in_file = file and key in from_file.keys() - given.keys()
            problem = explained(error, cls, as_flag=flags and not is_in_file)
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
        """What no single setting shows."""

    def _relative_to(self, folder: Path, keys: set[str]) -> Self:
        """Paths in a config file start from that file, wherever the program was started."""
        moved: dict[str, Any] = {
            key: resolve_setting_path(key, value, folder)
            for key in keys
            if isinstance(value := getattr(self, key), Path)
        }
        if "sources" in keys:
            moved["sources"] = tuple(_source_in(folder, source) for source in self.__dict__["sources"])
        return self.model_copy(update=moved)


class ModelSettings(Settings):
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
        "auto", "auto|tensorrt|openvino|torch", "The inference runtime. `auto` takes an NVIDIA GPU if it can."
    )
    device: Device = setting("auto", "auto|cpu|cuda:N|mps", "Where the network runs. A number is that NVIDIA GPU.")
    precision: Annotated[PrecisionChoice, AnyCase] = setting(
        "auto", "auto|fp32|bf16|fp16|int8", "`auto` is fp16 on a GPU, and on a CPU the fastest that agrees with fp32."
    )
    calibrate: UserPath | None = setting(
        None, "PICTURES", "A folder to calibrate int8 on, instead of generated pictures."
    )


class LabelSettings(ModelSettings):
    hier_threshold: float = setting(
        0.5, "0..1", "For a model with a tree: give the most specific label that is at least this sure.", ge=0, le=1
    )


class ClassifySettings(LabelSettings):
    model: UserPath = setting(..., "NAME|FILE", "A zoo name such as resnet18, or a .weights or .onnx file.")


class DetectorSettings(LabelSettings):
    conf: float = setting(DEFAULT_CONF, "SCORE", "Keep detections that score more than this.", ge=0, le=1)
    iou: float = setting(
        DEFAULT_IOU, "IOU", "Of two boxes of a class that overlap by more, keep the better.", ge=0, le=1
    )
    classes: ClassNames | None = setting(None, "person,car", "Keep only these classes, by name or number.")


class EvalSettings(DetectorSettings):
    conf: float = setting(DEFAULT_SCORING_CONF, "SCORE", "Score detections down to this.", ge=0, le=1)
    map: UserPath | None = setting(None, "FILE", "The model's class number for each of the data's, one a line.")


class RunSettings(CameraOptions, DetectorSettings):
    sources: Annotated[
        tuple[Annotated[str | CameraSettings, PlainValidator(_source)], ...], BeforeValidator(_listed)
    ] = setting((), "SOURCE", "Videos, pictures, folders, webcam numbers, rtsp:// or http:// cameras, or `demo`.")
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
    track: bool = setting(False, "", "Give each object a lasting id, and draw its trail.")
    adaptive: bool = setting(False, "", "Run the network only when the picture calls for it, and track in between.")
    events: UserPath | None = setting(None, "PATH|-", "Add a line of JSON for each event. Zones go in --config.")
    clips: UserPath | None = setting(None, "FOLDER", "Keep a snapshot and an annotated clip of each event.")
    pre_roll: float = setting(5, "SECONDS", "How long before its event a clip begins.", ge=0, le=30)
    post_roll: float = setting(5, "SECONDS", "How long after its last event a clip ends.", ge=0, le=60)
    mqtt: Broker | None = setting(None, "URL", "Publish events to mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX].")
    webhook: Hook | None = setting(None, "URL", "Post each event there as JSON.")
    queue: UserPath | None = setting(
        None, "FOLDER", "Where events wait for those two. Default: the user's state folder."
    )
    web: Port | None = setting(None, "[HOST:]PORT", "Serve a live page, /metrics and /healthz. Default host: loopback.")
    web_token: Token | None = setting(None, "TOKEN", "What visitors must show. Any other host needs one.")
    jsonl: UserPath | None = setting(None, "PATH|-", "Write a line of JSON for each frame.")
    stats: UserPath | None = setting(None, "PATH", "Write the run's figures as JSON.")
    overwrite: bool = setting(False, "", "Replace outputs that exist.")
    frames: int | None = setting(None, "N", "Stop each source after so many results.", ge=1)
    duration: float | None = setting(
        None, "SECONDS", "Stop a video at this time on its own clock, and cameras after so long.", gt=0
    )

    def check(self) -> None:
        if self.web and not (self.web.is_private or self.web_token):
            raise InputError(f"Other machines can reach --web on {self.web.host}, so it needs a --web-token.")

    @property
    def publishes_events(self) -> bool:
        return any((self.events, self.clips, self.mqtt, self.webhook, self.web))

    @property
    def tracks(self) -> bool:
        areas = (self, *(source for source in self.sources if isinstance(source, CameraSettings)))
        return self.track or self.adaptive or self.publishes_events or any(each.has_areas for each in areas)


class AnchorSettings(Settings):
    size: SizeSetting = setting(Size(416, 416), "416|416x256", "The network's input.")
    resize: Annotated[Literal["stretch", "letterbox"], AnyCase] = setting(
        "stretch", "stretch|letterbox", "How a picture becomes that size."
    )


class TrainSettings(Settings, Recipe):
    pass
