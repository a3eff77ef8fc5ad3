"""Converts a timm classifier from Hugging Face into a Darknet weights file."""

import errno
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from lookonce_engines import cache
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import write_atomically
from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.models.contract import IMAGENET_DEVIATION, IMAGENET_MEAN
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import Weights, weights_file

log = logger_with_keywords(__name__)

_LABELS_REPOSITORY = "microsoft/resnet-50"  # timm's repositories do not list the classes, whose order is the same
_NAMES_FILE = "imagenet.names"
_CANNOT_WRITE = (errno.EACCES, errno.EDQUOT, errno.ENOSPC, errno.ENOTDIR, errno.EROFS)
_MEAN = np.array(IMAGENET_MEAN, np.float32)[:, None, None]
_DEVIATION = np.array(IMAGENET_DEVIATION, np.float32)[:, None, None]
# Darknet's name and PyTorch's for each array of a batch norm.
_NORM_ARRAYS = {"bias": "bias", "scale": "weight", "mean": "running_mean", "variance": "running_var"}
# The order in which timm runs the modules of a ResNet or a MobileNetV3. Its files list them by name.
_MODULES = (
    *("conv_stem", "conv", "conv1", "conv_pw", "bn1", "conv2", "conv_dw", "bn2", "downsample"),
    *("se", "conv_reduce", "conv_expand", "conv_pwl", "bn3"),
    *("blocks", "layer1", "layer2", "layer3", "layer4", "conv_head", "classifier", "fc"),
)
# MobileNetV3's first block has no expansion, so its names stand for later steps than they do in the other blocks.
_FIRST_BLOCK = tuple({"conv_pw": "conv_dw", "conv_dw": "conv_pw"}.get(name, name) for name in _MODULES)


def convert_timm(repository: str, graph: Graph, path: Path) -> None:
    """Save the repository's network at `path`. Raise `OSError` only if that folder cannot be written."""
    if path.exists():  # another process made it meanwhile
        return
    by_hand = cache.downloads_folder() / path.with_suffix(".safetensors").name
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        source = by_hand if os.path.exists(by_hand) else _download_weights(repository, by_hand, scratch)  # noqa: PTH110
        try:
            weights = _in_darknet_order(load_file(source), graph)
        except (SafetensorError, LookupError, StopIteration, ValueError) as error:
            raise InputError(f"{source} does not hold the weights of {repository}: {error}") from None
    write_atomically(path, weights_file(graph, weights), sync=True)


def imagenet_names() -> Path | None:
    """Return a file with the names of timm's ImageNet classes, fetching them once. Return None if that fails."""

    def write_into(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            labels = json.loads(_download(_LABELS_REPOSITORY, "config.json", scratch).read_bytes())["id2label"]
        names = [labels[str(number)].partition(",")[0] for number in range(len(labels))]  # synonyms follow a comma
        write_atomically(folder / _NAMES_FILE, "\n".join(names).encode())

    try:
        return cache.downloaded([_NAMES_FILE], write_into) / _NAMES_FILE
    except (ValueError, LookupError) as error:
        log.warning(f"The classes keep their numbers. {error}. Give a file of ImageNet's names as --names.")
        return None


def _download_weights(repository: str, by_hand: Path, scratch: str) -> Path:
    try:
        return _download(repository, "model.safetensors", scratch)
    except InputError as error:
        raise InputError(
            f"{error}. Get https://huggingface.co/{repository}/resolve/main/model.safetensors another way and save it "
            f"as {by_hand}"
        ) from None


def _download(repository: str, file_name: str, scratch: str) -> Path:
    """Fetch the file into Hugging Face's own cache, or into `scratch` if that cannot be written."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read on import
    from huggingface_hub import hf_hub_download

    def fetch(folder: str | None = None, token: bool | None = None) -> Path:
        try:
            return Path(hf_hub_download(repository, file_name, cache_dir=folder, token=token))
        except Exception as error:  # its HTTP library's errors come through, and that library varies by version
            if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
                raise
            raise InputError(f"The download failed: {str(error).partition('. ')[0]}") from None

    log.info(f"Fetching {file_name} of {repository} from Hugging Face")
    try:
        return fetch()
    except OSError:
        return fetch(scratch, token=False)  # the token is kept beside that cache, and these models need none


def _running_order(module: str) -> list[int]:
    """Return a sort key that puts timm's modules in the order in which they run."""
    order = _FIRST_BLOCK if module.startswith("blocks.0.") else _MODULES
    return [int(part) if part.isdigit() else order.index(part) for part in module.split(".")]


def _in_darknet_order(tensors: dict[str, Floats], graph: Graph) -> Weights:
    """Return timm's tensors as the arrays of the graph's layers."""
    # A batch norm belongs to the convolution before it; no other module of these networks has weights.
    layers: list[dict[str, Floats]] = []
    for module in sorted({name.rpartition(".")[0] for name in tensors}, key=_running_order):
        if f"{module}.running_mean" in tensors:
            layers[-1] |= {ours: tensors[f"{module}.{theirs}"] for ours, theirs in _NORM_ARRAYS.items()}
        else:
            kernel = tensors[f"{module}.weight"]
            layers.append({"kernel": kernel if kernel.ndim == 4 else kernel[..., None, None]})
            if f"{module}.bias" in tensors:
                layers[-1]["bias"] = tensors[f"{module}.bias"]
    # The first layer takes over the normalisation. Only its padding differs: black, where timm's is the mean colour.
    layers[0]["kernel"] = layers[0]["kernel"] / _DEVIATION
    layers[0]["mean"] = layers[0]["mean"] + (layers[0]["kernel"] * _MEAN).sum(axis=(1, 2, 3))
    remaining = iter(layers)
    weights = [next(remaining) if shapes else {} for shapes in graph.arrays]
    if [{name: array.shape for name, array in arrays.items()} for arrays in weights] != graph.arrays:
        raise ValueError("its layers have other shapes")
    return weights
