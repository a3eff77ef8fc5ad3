"""Defines the inputs, outputs and metadata of every lookonce ONNX file, whichever network is inside.

    pixels      uint8    (batch, height, width, channels)   RGB or grey; sides are multiples of the stride
    candidates  float32  (batch, k, 6)                      x1, y1, x2, y2 in input pixels, score, class; best first
    cutoff      float32  (batch,)                           no candidate that was left out scores more than this

A classifier's candidates are its classes, each with the whole input as its box. With a tree, the score is objectness
times the node's absolute probability, and three columns follow: objectness; that probability if always taking the
likeliest child leads to the node, or else 0; and the absolute probability of the node's likeliest child.
The constant `capacity` bounds k. The metadata entry `lookonce` is a `ModelInfo` as JSON.
"""

import json
import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import ResizeMode, Size
from lookonce_engines.core.tree import Tree

FORMAT = 2  # the newest version of this contract
_ADDED_IN_FORMAT_2 = ("conf", "proven_precisions")  # fields of `ModelInfo`
INPUT = "pixels"
OUTPUTS = ("candidates", "cutoff")
CAPACITY = "capacity"
METADATA_KEY = "lookonce"
MAX_SIDE = 4096  # of the network's input, in pixels
OPSET = 18
CAPACITY_IN_FILE = 1024  # for other runtimes; lookonce's engines set their own
PADDING = 128  # the grey around a letterboxed picture; Darknet pads with 0.5
# ImageNet's red, green and blue, by which many networks expect a picture from 0 to 1 to be normalised.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
# The thresholds of Darknet's own commands.
DEFAULT_CONF = 0.25
DEFAULT_SCORING_CONF = 0.005  # mAP also counts the unlikely boxes
DEFAULT_IOU = 0.45
DETR_CONF = 0.9  # the threshold in DETR's model card; its softmax gives high scores even to doubtful boxes

# The layouts of other tools' files.
YoloLayout = Literal["yolox", "yolox-decoded", "yolov5", "yolov8", "end-to-end"]
DetrLayout = Literal["detr", "rt-detr", "rf-detr"]
OutputLayout = Literal[YoloLayout, DetrLayout]
Precision = Literal["fp32", "bf16", "fp16", "int8"]
PrecisionChoice = Literal["auto", "fp32", "bf16", "fp16", "int8"]
# The least and greatest value of each tensor that int8 quantises and, for some, the gain of each channel.
Ranges = dict[str, tuple[float, ...]]
GAINS = "/gains"  # follows the tensor's name


@dataclass(frozen=True)
class ModelInfo:
    """Describes how to feed a model and how to read its output. It is stored in ONNX and .engine files."""

    size: Size
    channels: int
    stride: int  # the input's sides must be multiples of this
    resize: ResizeMode
    names: tuple[str, ...]
    bflops: float  # billions of operations for one picture of `size`
    weights: int  # their number
    task: Literal["detect", "classify"] = "detect"
    fixed_size: bool = False
    precision: PrecisionChoice = "auto"  # what `--precision auto` means for this file; int8 files hold no floats
    calibration: Ranges | None = None
    tree: Tree | None = None
    fixed_batch: bool = False  # it takes only one picture at a time
    padding: int = PADDING  # the grey around a letterboxed picture
    centred: bool = True  # a letterboxed picture lies in the middle, and otherwise at the top left
    needs_nms: bool = True
    conf: float = DEFAULT_CONF  # the score that a detection must exceed, unless the user names another
    # Precisions that are known to keep the model's accuracy, the fastest first. A CPU uses them without any trial.
    proven_precisions: tuple[Precision, ...] = ()

    @property
    def iou(self) -> float:
        """The overlap above which NMS drops a box, unless the user names another. 1 drops none."""
        return DEFAULT_IOU if self.needs_nms else 1

    def at_size(self, size: Size) -> Self:
        """Return the description for another input size, or raise `InputError` if the model cannot take it."""
        if min(size) < 1 or max(size) > MAX_SIDE:
            raise InputError(f"The network's input cannot be {size}: each side must be from 1 to {MAX_SIDE}.")
        if size != self.size and self.fixed_size:
            raise InputError(f"This model takes only an input of {self.size}. Leave out --size.")
        if size != self.size and any(side % self.stride for side in size):
            nearest = Size(*(max(1, round(side / self.stride)) * self.stride for side in size))
            raise InputError(f"This network needs sides that are multiples of {self.stride}. Try {nearest} for {size}.")
        return replace(self, size=size, bflops=self.bflops * (math.prod(size) / math.prod(self.size)))

    def to_json(self) -> str:
        """Return the description as it is stored, with the oldest version of the contract that can hold it."""
        tree = {"ids": self.tree.ids, "parents": self.tree.parents} if self.tree else None
        fields = {**vars(self), "tree": tree}
        for name in _ADDED_IN_FORMAT_2:
            if fields[name] == getattr(ModelInfo, name):  # left out at its default, so that 0.1.0 opens the file
                del fields[name]
        version = 2 if fields.keys() & _ADDED_IN_FORMAT_2 else 1
        return json.dumps({"format": version, **fields})

    @classmethod
    def from_json(cls, text: str, origin: object) -> Self:
        """Read what `to_json` wrote. `origin` names the file in errors."""
        try:
            fields = json.loads(text)
            version = fields.pop("format")
            if version in range(1, FORMAT + 1):
                if not 0 <= fields.get("conf", DEFAULT_CONF) <= 1:
                    raise ValueError("the threshold is not a score")
                fields["proven_precisions"] = tuple(fields.get("proven_precisions", ()))
                if tree := fields.get("tree"):
                    fields["tree"] = Tree(tuple(tree["ids"]), tuple(tree["parents"]))
                return cls(**{**fields, "size": Size(*fields["size"]), "names": tuple(fields["names"])})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(f"The metadata in {origin} is damaged. Build the file again.") from None
        raise InputError(f"{origin} has format {version}, and this lookonce reads format {FORMAT}. Upgrade lookonce.")
