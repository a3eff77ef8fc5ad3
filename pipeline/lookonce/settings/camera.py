"""Defines the settings of one camera. Flags and a config's top level give their defaults for all cameras."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from lookonce.settings.addresses import Address, parse_address
from lookonce.settings.areas import Areas
from lookonce.settings.ground import GroundSetting
from lookonce.settings.names import Name
from lookonce_engines.core.settings.setting_types import (
    AnyCase,
    ClassNames,
    SizeSetting,
    UserPath,
    resolve_setting_path,
    setting,
)

_Url = Annotated[SecretStr, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Decoder = Literal["cpu", "auto", "cuda", "videotoolbox", "d3d11va"]
_WITHDRAWN_DECODERS = {
    "vaapi": "PyAV's wheels are built without VAAPI",
    "qsv": "PyAV cannot give a stream to Quick Sync's own decoders",
}


def _not_withdrawn(decoder: object) -> object:
    if isinstance(decoder, str) and decoder in _WITHDRAWN_DECODERS:
        raise ValueError(f"cannot be {decoder}: {_WITHDRAWN_DECODERS[decoder]}. Use auto or cpu")
    return decoder


class CameraOptions(Areas):
    """Holds the settings that one camera can have, and that the top level can give to all."""

    blur: ClassNames | None = setting(
        None, "person,car", "Blur these classes in every picture and video that is put out."
    )
    rate: float | None = setting(None, "N", "The most detections a second for each camera. Default: no limit.", gt=0)
    look_closer: bool = setting(
        True, "", "In large video, also run the network on crops where something small moves. Default: on."
    )
    ground: GroundSetting | None = setting(
        None, "X,Y,...:WxL", "Measure km/h: four corners of a rectangle on the ground, and its sides in metres."
    )
    transport: Annotated[Literal["tcp", "udp"], AnyCase] = setting("tcp", "tcp|udp", "How RTSP video travels.")
    verify: bool = setting(True, "", "Check the certificates of rtsps, rtmps and https cameras. Default: on.")
    capture_size: SizeSetting | None = setting(None, "1280x720", "The size to ask a webcam for.")
    capture_rate: float = setting(30, "FPS", "The rate to ask a webcam for.", gt=0, le=1000)
    decoder: Annotated[Decoder, BeforeValidator(_not_withdrawn), AnyCase] = setting(
        "cpu", "cpu|auto|cuda|...", "What decodes video. `auto` takes hardware if there is some."
    )


class CameraSettings(CameraOptions):
    """Describes one entry of `sources` that is a camera."""

    url: _Url = setting(..., "URL", "An rtsp://, http://, rtmp:// or srt:// address, or a webcam's number or path.")
    detect_url: _Url | None = None  # its sub-stream
    name: Name | None = None
    user: SecretStr | None = None
    password: SecretStr | None = None
    model: UserPath | None = None  # instead of the run's
    conf: float | None = Field(None, ge=0, le=1)
    iou: float | None = Field(None, ge=0, le=1)
    classes: ClassNames | None = None
    start: float = Field(0, ge=0)  # seconds into a replay

    @cached_property
    def address(self) -> Address:
        """Return where the camera is, with its login filled in."""
        return self._parsed(self.url)

    @cached_property
    def detect_address(self) -> Address | None:
        """Return where the camera's sub-stream is, with the same `user` and `password`, if it has one."""
        return None if self.detect_url is None else self._parsed(self.detect_url)

    @property
    def sub_stream(self) -> Self | None:
        """Return the settings for connecting to the sub-stream, if there is one."""
        if self.detect_url is None:
            return None
        # A copy would keep the cached address of the main stream.
        return self.model_copy(update={"url": self.detect_url, "address": self.detect_address})

    def _parsed(self, url: SecretStr) -> Address:
        user = None if self.user is None else self.user.get_secret_value()
        password = None if self.password is None else self.password.get_secret_value()
        return parse_address(url.get_secret_value(), user, password)

    def starting_from(self, folder: Path) -> Self:
        """Return the settings with the relative paths of the model and of a replay starting from this folder."""
        model = self.model and resolve_setting_path("model", self.model, folder)
        return self._replaying_from(folder).model_copy(update={"model": model} if model else {})

    def _replaying_from(self, folder: Path) -> Self:
        addresses = {"url": self.address, "detect_url": self.detect_address}
        replays = {
            key: f"replay:{folder / Path(address.target).expanduser()}"
            for key, address in addresses.items()
            if address and address.kind == "replay"
        }
        if not replays:
            return self
        given = {key: getattr(self, key) for key in self.model_fields_set}
        switched_off = {key: False for key, value in given.items() if value is None}  # None would mean not given
        return type(self).model_validate({**given, **switched_off, **replays})

    def with_defaults(self, shared: CameraOptions) -> Self:
        """Return the settings with the shared value of each option that this camera does not set."""
        unset = CameraOptions.model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: getattr(shared, key) for key in unset})

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "password" in values and values["password"] is None:  # to YAML, #abc is a comment and &abc a label
            raise ValueError("has an empty `password`. Put it in single quotes")
        return {key: value for key, value in values.items() if value is not None}

    @model_validator(mode="after")
    def _has_a_valid_address(self) -> Self:
        assert self.address
        try:
            has_two_streams = self.detect_address and self.detect_address.target != self.address.target
        except ValueError as error:
            raise ValueError(f"has a `detect_url` that {error}") from None
        if self.detect_url is not None and not has_two_streams:
            raise ValueError("has a `detect_url` that is its `url` again. Give the camera's smaller stream, or none")
        return self
