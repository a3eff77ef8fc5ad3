"""Finds out what this machine has, what it lacks, and whether each back end on it gives the right boxes."""

import platform
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from lookonce.media.hardware import nvenc_takes, working_decoders
from lookonce.runtime.base.machine import CORES
from lookonce.sources.cameras.protocols.webcam import webcams
from lookonce_engines.backends import gpus, registry
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.backends.openvino.cpu import cpu_name, cpu_precisions
from lookonce_engines.backends.plugin import installed_version
from lookonce_engines.core.errors import LookonceError, summary_of
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.model import Model

_TYPICAL_RECORDING = Size(1280, 720)


class BackendCheck(NamedTuple):
    """Holds the outcome of comparing one back end with the reference. The fields are the keys of `doctor --json`."""

    backend: str
    device: str = ""
    precision: str = ""
    boxes: float | None = None  # the differences from the reference, from 0 to 1
    scores: float | None = None
    problem: str | None = None


def facts() -> dict[str, str]:
    """Return a line on each part of the machine and each package, under the heading that `doctor` prints."""
    driver = gpus.driver()
    versions = {name: version for plugin in registry.PLUGINS for name, version in plugin.versions().items()}
    return {
        "System": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "CPU": f"{cpu_name()}, {CORES} cores; computes in {', '.join(cpu_precisions())}",
        "Memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "GPU": "; ".join(map(_describe, driver.gpus)) or f"none: {driver.problem}",
        "Driver": f"NVIDIA, for CUDA up to {driver.cuda_major}.{driver.cuda_minor}" if driver.cuda_major else "none",
        **versions,
        "PyAV": installed_version("av"),
        "Decoders": ", ".join([*working_decoders(), "cpu"]),
        "Encoders": "NVENC, x264" if nvenc_takes(_TYPICAL_RECORDING) else "x264",
        "Webcams": ", ".join(webcams()) or "none",
    }


def advice() -> Iterator[str]:
    """Yield a sentence or two on each thing that is worth installing or mending."""
    if not gpus.driver().gpus:
        yield "If this machine has an NVIDIA GPU, install or mend its driver. `nvidia-smi` must list it."
    for plugin in registry.PLUGINS:
        yield from plugin.advice()


def trials(model: Model, preferences: Preferences) -> Iterator[BackendCheck]:
    """Check the back end that was named, or else each that can run here. Each is loaded as `lookonce run` would."""
    for choice in _choices_to_check(model, preferences):
        try:
            yield _check(model, choice)
        except Exception as error:  # a broken runtime raises what it likes, and the others must still be tried
            problem = str(error) if isinstance(error, LookonceError) else summary_of(error)
            yield BackendCheck(choice.backend, problem=problem)


def _choices_to_check(model: Model, preferences: Preferences) -> Iterator[Preferences]:
    if required := registry.required_plugin(model, preferences):
        yield preferences._replace(backend=required.name)
        return
    for plugin in registry.PLUGINS:
        if device := plugin.device_to_check(model, preferences):
            yield preferences._replace(backend=plugin.name, device=device)


def _check(model: Model, preferences: Preferences) -> BackendCheck:
    backend = registry.open_backend(model, preferences)
    reference = reference_for(model, model.info.size)
    with backend.load(model.info.size, backend.capacities[0]) as engine:
        difference = reference.compare(engine)
    precision = backend.plan.precision
    agrees = difference.suits("fp32") if precision == "fp32" else difference.is_tolerable
    problem = None if agrees else f"It disagrees with the reference: {difference}."
    return BackendCheck(backend.name, backend.device, precision, difference.boxes, difference.scores, problem)


def _describe(gpu: Gpu) -> str:
    return f"{gpu.device} {gpu.name}, {gpu.megabytes} MB, compute capability {gpu.capability}"
