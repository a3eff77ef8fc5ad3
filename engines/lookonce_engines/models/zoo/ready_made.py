"""Lists the zoo's models that are not Darknet networks. lookonce can run them, but cannot train them."""

from typing import NamedTuple

from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import DETR_CONF, ModelInfo, OutputLayout
from lookonce_engines.models.zoo.class_names import COCO_AS_PUBLISHED


class ReadyMade(NamedTuple):
    """Says where a model's one file comes from, and describes the model before that file is downloaded."""

    url: str  # of an ONNX file, or of DETR's weights as safetensors
    megabytes: int
    layout: OutputLayout
    info: ModelInfo  # once an ONNX file has been downloaded, it describes itself
    sha256: str | None = None


def _yolox(file: str, megabytes: int, side: int, bflops: float, weights: int) -> ReadyMade:
    """Describe a file of YOLOX's release, with the figures in that project's demo/ONNXRuntime/README.md."""
    url = f"https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/{file}"
    info = ModelInfo(Size(side, side), 3, 32, "letterbox", COCO_AS_PUBLISHED, bflops, weights)
    return ReadyMade(url, megabytes, "yolox", info)


# Its makers scale the shorter side to 800 and pad nothing, which makes a 4:3 picture this size. Doing the same for
# every shape of picture would take an engine of 170 MB for each shape.
_DETR_INPUT = Size(1066, 800)
_DETR = ReadyMade(
    url="https://huggingface.co/facebook/detr-resnet-50/resolve/main/model.safetensors",
    megabytes=167,
    layout="detr",
    info=ModelInfo(
        _DETR_INPUT,
        channels=3,
        stride=1,
        resize="stretch",
        names=COCO_AS_PUBLISHED,
        bflops=140.0,
        weights=41_600_000,
        needs_nms=False,
        conf=DETR_CONF,
        proven_precisions=("bf16", "fp32"),  # trying them all would take minutes, and 4 GB of memory
    ),
    sha256="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)

READY_MADE = {
    "yolox-nano": _yolox("yolox_nano.onnx", megabytes=4, side=416, bflops=1.08, weights=910_000),
    "yolox-tiny": _yolox("yolox_tiny.onnx", megabytes=20, side=416, bflops=6.45, weights=5_060_000),
    "yolox-s": _yolox("yolox_s.onnx", megabytes=36, side=640, bflops=26.8, weights=9_000_000),
    "yolox-m": _yolox("yolox_m.onnx", megabytes=101, side=640, bflops=73.8, weights=25_300_000),
    "detr-resnet50": _DETR,
}
