"""Defines the scene memory, the file in which a camera's settled objects last from one run to the next."""

from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter

from lookonce.analytics.background import PATCH_LENGTH
from lookonce.settings.areas import Point
from lookonce_engines.core.geometry import Floats, Pixels

_BASE64 = TypeAdapter(Base64Bytes)
_JPEG_QUALITY = 90


def _read_patch(value: Any) -> Floats:
    if isinstance(value, np.ndarray):
        return value
    return np.frombuffer(_BASE64.validate_python(value), np.uint8).reshape(PATCH_LENGTH).astype(np.float32)


def _write_patch(patch: Floats) -> str:
    return str(_BASE64.dump_python(patch.round().astype(np.uint8).tobytes(), mode="json"))


def _read_picture(value: Any) -> Pixels:
    if isinstance(value, np.ndarray):
        return value
    content = np.frombuffer(_BASE64.validate_python(value), np.uint8)
    pixels = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE) if len(content) else None
    if pixels is None:
        raise ValueError("is no picture")
    return np.asarray(pixels, np.uint8)


def _write_picture(pixels: Pixels) -> str:
    _, content = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
    return str(_BASE64.dump_python(content.tobytes(), mode="json"))


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class RememberedVisit(_Record):
    """Describes a settled object's open visit to one zone."""

    zone: str
    points: tuple[Point, ...]  # the zone's, to tell whether it has been changed
    classes: tuple[str, ...] | None  # the zone's too, for the same purpose
    since: float  # Unix seconds
    is_public: bool  # these two are as in `zones.Visit`
    has_dwelt: bool


class RememberedObject(_Record):
    """Describes a settled object."""

    id: int = Field(gt=0, lt=2**62)
    label: str
    score: float
    box: tuple[float, float, float, float]
    has_arrived: bool
    patch: Annotated[Floats, PlainValidator(_read_patch), PlainSerializer(_write_patch)]
    visits: tuple[RememberedVisit, ...]


class SceneMemory(_Record):
    """Describes a camera's scene at one moment. Its JSON is the stored format."""

    format: Literal[1] = 1
    saved_at: float  # Unix seconds
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    next_id: int = Field(gt=0, lt=2**62)  # no event has had this id or a higher one
    objects: tuple[RememberedObject, ...]
    background: Annotated[Pixels, PlainValidator(_read_picture), PlainSerializer(_write_picture)] | None
