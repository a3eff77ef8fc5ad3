"""Converts a model of any kind into a lookonce ONNX file, once, in the cache."""

import importlib.util
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lookonce_engines import cache
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import INSTALL_TORCH
from lookonce_engines.models.contract import OutputLayout
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.model import Model, converted_name
from lookonce_engines.models.zoo.skeletons import skeleton_for


def onnx_path(model: Model) -> Path:
    """Return the path of the model as a lookonce ONNX file, converting it first if the cache does not have it."""
    if model.engine_file:
        raise InputError(f"{model.path} is a finished engine, and cannot be built again. Use the original model.")
    entry = converted_name(model.digest)
    if model.layout and model.weights and model.weights.suffix == ".safetensors":
        return cache.cached(entry, partial(_detr_converter, model, model.weights), f"Converting {model.path}")
    if model.layout:  # opening the model has left this entry, but it may have been pruned since
        wrap = partial(_wrap_foreign, model.weights or model.path, model.layout)
        return cache.cached(entry, lambda: wrap, f"Wrapping {model.path}")
    if model.graph:
        return cache.cached(entry, partial(_darknet_converter, model, model.graph), f"Converting {model.path}")
    return model.path


def _darknet_converter(model: Model, graph: Graph) -> Callable[[], bytes]:
    """Return the function that makes a Darknet model's ONNX file: from its skeleton if it has one, else by torch.

    A skeleton is an ONNX file without its weights.
    """
    skeleton = model.skeleton or skeleton_for(graph)
    if skeleton and model.weights:
        return partial(_fill_skeleton, skeleton, graph, model.weights)
    _require_torch(model)
    return partial(_export_with_torch, graph, model.weights)


def _detr_converter(model: Model, weights: Path) -> Callable[[], bytes]:
    """Return the function that makes the ONNX file of the zoo's DETR."""
    _require_torch(model)
    return partial(_export_detr, weights)


def _require_torch(model: Model) -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            f"Converting {model.path} needs PyTorch, once. {INSTALL_TORCH}, "
            "or use an ONNX file from `lookonce build` on a machine that has it."
        )


# These run in the child process that builds cache entries. Their imports are inside them so that no other process loads
# onnx or torch.


def _wrap_foreign(path: Path, layout: OutputLayout) -> bytes:
    from lookonce_engines.models.foreign.opening import open_onnx

    return open_onnx(path, layout).wrapped


def _fill_skeleton(skeleton: Path, graph: Graph, weights: Path) -> bytes:
    from lookonce_engines.export.skeleton import filled

    return filled(skeleton, graph, weights)


def _export_with_torch(graph: Graph, weights: Path | None) -> bytes:
    from lookonce_engines.export.from_torch import export_onnx

    return export_onnx(graph, weights)


def _export_detr(weights: Path) -> bytes:
    from lookonce_engines.export.from_torch import export_detr

    return export_detr(weights)
