"""The settings that flags, YAML files and Python keywords all fill. Their descriptions are the command line's help."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator, ValidationError

from lookonce_engines.contract import BackendChoice, PrecisionChoice
from lookonce_engines.errors import InputError, did_you_mean
from lookonce_engines.geometry import ResizeMode
from lookonce_engines.setting_types import AnyCase, Schema, SizeSetting, UserPath, located, setting
from lookonce_engines.training.recipe import Recipe


def _texts(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str | int | Path) else value
    if not (hasattr(items, "__iter__") and not isinstance(items, Mapping)):
        raise ValueError("should be a name or a list of names")
    items = list(items)
    if not all(isinstance(item, str | Path) or hasattr(item, "__index__") for item in items) or "" in items:
        raise ValueError("should be a name or a list of names")
    return tuple(map(str, items))


def _class_names(value: Any) -> tuple[str, ...]:
    names = _texts([part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value)
    if not names:
        raise ValueError("should name at least one class")
    return names


def flag_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class Settings(Schema):
    @classmethod
    def combine(cls, given: Mapping[str, Any], config: Path | str | None = None, flags: bool = False) -> Self:
        """What is `given` overrides the config file. None means not given. With `flags`, errors name flags."""
        given = {key: value for key, value in given.items() if value is not None}
        file = None
        if config is not None:
            from lookonce_engines.yaml_file import read_yaml  # most runs have no config, and start sooner without

            file = read_yaml(Path(config).expanduser())
        # One file can serve every command that runs a model, each taking the keys that it knows.
        for_others = RunSettings.model_fields.keys() - cls.model_fields.keys() if issubclass(cls, ModelSettings) else ()
        from_file = {k: v for k, v in (file.values if file else {}).items() if v is not None and k not in for_others}
        try:
            settings = cls.model_validate(from_file | given)
        except ValidationError as invalid:
            error = min(invalid.errors(), key=lambda error: error["type"] == "missing")  # a typo explains a missing key
            key = str(error["loc"][0])
            if file and key in from_file.keys() - given.keys():
                raise file.error([key], cls._explain(error, f"`{key}`")) from None
            raise InputError(cls._explain(error, flag_for(key) if flags else f"`{key}`")) from None
        return settings._relative_to(file.path.parent, from_file.keys() - given.keys()) if file else settings

    @classmethod
    def _explain(cls, error: Mapping[str, Any], name: str) -> str:
        key = error["loc"][0]
        if error["type"] == "missing":
            return f"{name} is needed. {cls.model_fields[key].description}"
        if error["type"] == "extra_forbidden":
            return f"{name} is not a setting.{did_you_mean(key, cls.model_fields)}"
        problem = re.sub(r"^(Input|Value error,) |, unable to .*| for <class.*", "", error["msg"])
        return f"{name} {problem}; it is {error['input']!r:.80}."

    def _relative_to(self, folder: Path, keys: set[str]) -> Self:
        """Paths in a config file start from that file, wherever the program was started."""
        moved: dict[str, Any] = {
            key: located(key, value, folder) for key in keys if isinstance(value := getattr(self, key), Path)
        }
        if "sources" in keys:
            names = self.__dict__["sources"]
            moved["sources"] = tuple(n if re.match(r"\d+$|~|\w{2,}://", n) else str(folder / n) for n in names)
        return self.model_copy(update=moved)


class ModelSettings(Settings):
    model: UserPath = setting(..., "NAME|FILE", "A zoo name such as yolov4-tiny, or a .weights, .onnx or .cfg file.")
    cfg: UserPath | None = setting(None, "FILE", "The network of a .weights file, if it is not beside it.")
    names: UserPath | None = setting(None, "FILE", "Class names, as a .names or .data file, if not beside the model.")
    size: SizeSetting | None = setting(None, "416|416x256", "The network's input. Default: the model's own.")
    resize: Annotated[ResizeMode, AnyCase] | None = setting(
        None, "stretch|letterbox|fit", "How a picture becomes that size. Default: the model's own."
    )
    backend: Annotated[BackendChoice, AnyCase] = setting("auto", "auto|openvino", "The inference runtime.")
    precision: Annotated[PrecisionChoice, AnyCase] = setting(
        "auto", "auto|fp32|bf16|fp16|int8", "`auto` takes the fastest here that agrees with fp32."
    )
    calibrate: UserPath | None = setting(
        None, "PICTURES", "A folder to calibrate int8 on, instead of generated pictures."
    )


class DetectorSettings(ModelSettings):
    conf: float = setting(0.25, "SCORE", "Keep detections that score more than this.", ge=0, le=1)
    iou: float = setting(0.45, "IOU", "Of two boxes of a class that overlap by more, keep the better.", ge=0, le=1)
    classes: Annotated[tuple[str, ...], PlainValidator(_class_names)] | None = setting(
        None, "person,car", "Keep only these classes, by name or number."
    )


class EvalSettings(DetectorSettings):
    conf: float = setting(0.005, "SCORE", "Score detections down to this.", ge=0, le=1)


class RunSettings(DetectorSettings):
    sources: Annotated[tuple[str, ...], PlainValidator(_texts)] = setting(
        (), "SOURCE...", "Videos, pictures and folders of them."
    )
    show: bool = setting(False, "", "Show a window with the boxes. Press q to stop.")
    record: UserPath | None = setting(
        None, "PATH", "Write annotated video or pictures: to a file, or for several to a folder."
    )
    jsonl: UserPath | None = setting(None, "PATH|-", "Write a line of JSON for each frame.")
    stats: UserPath | None = setting(None, "PATH", "Write the run's figures as JSON.")
    overwrite: bool = setting(False, "", "Replace outputs that exist.")
    frames: int | None = setting(None, "N", "Stop each source after so many frames.", ge=1)
    duration: float | None = setting(None, "SECONDS", "Stop each video at this time on its own clock.", gt=0)


class TrainSettings(Settings, Recipe):
    pass
