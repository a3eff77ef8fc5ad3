"""Compiles ONNX into a TensorRT engine. The network is strongly typed, so the file decides each layer's precision."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from lookonce_engines.backends.gpus import MAX_BATCH, Gpu
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.backends.tensorrt.device import open_device
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.files import write_atomically
from lookonce_engines.models.contract import INPUT

_TUNED_BATCH = MAX_BATCH // 2  # the batch for which TensorRT chooses its kernels


def build(onnx: bytes, gpu: Gpu | None, timings: Path) -> bytes:
    """Compile a serialised ONNX network for this GPU, and return the serialised engine.

    Only with TensorRT-RTX may `gpu` be None. The file `timings` keeps what a build learns about the speed of kernels,
    for the next build.
    """
    trt = library.tensorrt()
    with open_device(gpu.number).current() if gpu else nullcontext():
        builder = trt.Builder(library.logger())
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, library.logger())  # it owns the weights, so it must outlive the build
        if not parser.parse(onnx):
            raise RunError(f"{library.version()} cannot read this network: {parser.get_error(0)}")
        config = builder.create_builder_config()
        config.clear_flag(trt.BuilderFlag.TF32)  # or "fp32" would have the digits of fp16
        config.add_optimization_profile(_batch_profile(builder, network))
        if gpu and library.is_rtx():
            config.num_compute_capabilities = 1  # left alone, it builds for Ampere and later only
            config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
        timing_cache = _attach_timing_cache(config, timings)
        serialised = builder.build_serialized_network(network, config)
        if serialised is None:
            raise RunError(f"{library.version()} could not build the engine; its reason is above. Try --device cpu.")
        if timing_cache is not None:
            with suppress(OSError):  # without the timings, the next build is only slower
                write_atomically(timings, bytes(timing_cache.serialize()))
        return bytes(serialised)


def _batch_profile(builder: Any, network: Any) -> Any:
    """Return an optimisation profile for batches from 1 to `MAX_BATCH`."""
    picture = tuple(network.get_input(0).shape)[1:]
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT, (1, *picture), (_TUNED_BATCH, *picture), (MAX_BATCH, *picture))
    return profile


def _attach_timing_cache(config: Any, path: Path) -> Any:
    """Give the builder's `config` the kernel timings stored at `path`, or empty ones if those are missing or damaged.

    Return TensorRT's timing cache, or None if this TensorRT uses none or refuses it.
    """
    if library.is_rtx():  # TensorRT-RTX times no kernels: it compiles them when the engine first runs
        return None
    stored = b""
    with suppress(OSError):
        stored = path.read_bytes()
    for content in (stored, b""):
        timing_cache = config.create_timing_cache(content)
        if timing_cache is not None and config.set_timing_cache(timing_cache, ignore_mismatch=False):
            return timing_cache
    return None
