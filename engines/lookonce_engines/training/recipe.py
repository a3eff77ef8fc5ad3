"""Defines the settings of a training run. Checkpoints store them, so their names are part of that format."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeFloat

from lookonce_engines.core.settings.setting_types import AnyCase, Device, Schema, SizeSetting, UserPath, setting
from lookonce_engines.models.zoo import builtin

_Numbers = BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value)
DATA_HELP = "A folder with VOC, COCO or YOLO labels, or its .json, .data or data.yaml file."


def _parse_ratio(value: Any) -> Any:
    """Turn "1:4" into 4. Any other value is left to be read as a number."""
    match = re.fullmatch(r"\s*([1-9][0-9]*)\s*:\s*([0-9]+)\s*", str(value))
    return int(match[2]) / int(match[1]) if match else value


_Ratio = BeforeValidator(_parse_ratio)


def _share(default: float | None, description: str) -> Any:
    return setting(default, "0..1", description, ge=0, le=1)


class Recipe(Schema):
    """Holds every setting of a training run. Each is a flag of `lookonce train` and a key of its config file."""

    model: UserPath = setting(Path(builtin.NAME), "NAME|FILE", "The network: a zoo name, or a .cfg or .weights file.")
    cfg: UserPath | None = setting(None, "FILE", "The network of a .weights file, if it is not beside it.")
    data: UserPath | None = setting(None, "PATH", f"{DATA_HELP} For a classifier, a folder of class folders.")
    out: UserPath = setting(..., "FOLDER", "Where the model, the checkpoint and the plots go.")
    split: str | None = setting(None, "NAME", "The split to train on. Default: train, else trainval, else all.")
    val: UserPath | None = setting(None, "NAME|PATH", "A split or data set to validate on. Default: val, else a tenth.")
    hold_out: int = setting(500, "N", "The most pictures that such a tenth may take.", ge=1)
    difficult: bool = setting(False, "", "Also train on the objects that VOC marks as difficult. Default: off.")
    tree: UserPath | None = setting(
        None, "FILE|none", "The classes' hierarchy: nested names in YAML, or a .tree file. Default: the model's own."
    )
    map: UserPath | None = setting(None, "FILE", "The tree's node for each class of --data. Default: by name.")
    classified: UserPath | None = setting(
        None, "FOLDER", "Also train a detector on these pictures without boxes, in one folder for each class."
    )
    ratio: Annotated[float, _Ratio] = setting(
        4, "1:4|N", "So many --classified pictures for each one with boxes.", gt=0, le=100
    )
    init: UserPath | None = setting(
        None, "NAME|FILE|none", "Weights to start from, wherever their layers match. Default: the model's own."
    )
    resume: bool = setting(False, "", "Go on from the checkpoint in --out, with its settings.")
    overwrite: bool = setting(False, "", "Replace an earlier run in --out.")

    epochs: int | None = setting(
        None, "N", "Passes over the data. Default: 10, and up to 100 while under 12 minutes.", ge=1, le=100_000
    )
    minutes: float | None = setting(None, "N", "A time budget. The whole schedule is fitted into it.", gt=0)
    batch: int = setting(8, "N", "Pictures in a step, over all processes.", ge=2, le=4096)
    subdivisions: int = setting(1, "N", "Work through a batch in so many parts, to save memory.", ge=1)
    size: SizeSetting | None = setting(None, "416|416x256", "The network's input. Default: the model's own.")
    start_size: SizeSetting | None = setting(
        None, "256|256x192", "Begin at this size, which is quicker, and grow to --size."
    )
    resize: Annotated[Literal["stretch", "letterbox"], AnyCase] | None = setting(
        None, "stretch|letterbox", "How a picture becomes that size. Default: the model's own."
    )
    loss: Annotated[Literal["auto", "published", "modern"], AnyCase] = setting(
        "auto", "auto|published|modern", "`auto` is the modern loss for [yolo] heads, and the paper's for the others."
    )

    batch_norm: bool | None = setting(
        None, "", "Batch norm after every convolution, or none. Default: as the model has."
    )
    high_resolution: int = setting(
        0, "EPOCHS", "For a classifier: further epochs at twice the size and a hundredth of the rate.", ge=0
    )
    anchors: Annotated[Literal["auto", "kmeans", "model", "hand", "none"], AnyCase] = setting(
        "auto",
        "auto|kmeans|model|hand|none",
        "Fitted to the data, the model's own, hand-picked, or YOLOv1's head instead. "
        "`auto` keeps those of the starting weights if they fit, and else fits new ones.",
    )
    direct_location: bool = setting(True, "", "Keep a box's centre in its cell. Default: on.")
    passthrough: bool = setting(True, "", "Keep YOLOv2's passthrough layer. Default: on.")
    multi_scale: bool = setting(False, "", "Take a new input size every 10 batches. Default: off.")

    optimizer: Annotated[Literal["adamw", "sgd"], AnyCase] = setting("adamw", "adamw|sgd", "SGD has momentum 0.9.")
    learning_rate: float = setting(0.004, "RATE", "Its highest value. AdamW lowers it for pretrained layers.", gt=0)
    decay: float = setting(0.05, "N", "Weight decay, of kernels only.", ge=0)
    warmup: float = _share(0.03, "The share of the run in which the rate rises.")
    power: float = setting(1, "N", "The rate falls as the share of the run that is left, to this power.", ge=0)
    drops: Annotated[tuple[NonNegativeFloat, ...], _Numbers] = setting(
        (), "60,90", "Epochs after which the rate is divided by ten."
    )
    clip_norm: float = setting(10, "NORM", "Scale longer gradients down to this. 0 is off.", ge=0)
    freeze: int = setting(4, "STRIDE", "Keep the first pretrained layers fixed, up to this stride. 0 trains all.", ge=0)
    average: bool = setting(True, "", "Validate and keep a moving average of the weights. Default: on.")

    mosaic: float = _share(0.5, "The chance that four pictures are joined into one, but for the end of the run.")
    zoom: float = setting(1.4, "FACTOR", "Pictures grow or shrink by up to this.", ge=1, le=10)
    shift: float = _share(0.15, "Pictures move by up to this share of their size.")
    flip: float = _share(0.5, "The chance of a mirror image. Use 0 where left and right differ, as in text.")
    hue: float = _share(0.015, "Hues turn by up to this share of the circle.")
    colour: float = setting(1.4, "FACTOR", "Saturation and exposure change by up to this.", ge=1, le=10)
    camera: float = _share(0, "The chance of a surveillance camera's look: small, blurred, compressed, grey or dark.")

    device: Device = setting("auto", "auto|cpu|cuda:N|mps", "Where to train. A number is that NVIDIA GPU.")
    precision: Annotated[Literal["auto", "fp32", "bf16", "fp16"], AnyCase] = setting(
        "auto", "auto|fp32|bf16|fp16", "`auto` takes mixed precision where it is faster."
    )
    seed: int = setting(0, "N", "For new weights, the pictures' order and augmentation.", ge=0, lt=2**32)
