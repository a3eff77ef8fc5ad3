"""Finds the devices on which PyTorch can compute on this machine."""

import logging
import warnings

import torch

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import torch_for_this_gpu

log = logging.getLogger(__name__)


def devices() -> list[str]:
    """Return the devices that work, the fastest first."""
    return [device for device in _listed() if not obstacle_on(device)]


def chosen_device(name: str, own_gpu: int = 0) -> str:
    """Return the PyTorch device for a value of `--device`. `own_gpu` is the number of the default GPU.

    If a GPU does not work, `auto` logs why and takes the CPU, while naming that GPU raises `InputError`.
    """
    listed = _listed()
    kind = listed[0].partition(":")[0] if name == "auto" else name
    chosen = f"cuda:{own_gpu}" if kind == "cuda" else kind
    if chosen not in listed:
        advice = f" {torch_for_this_gpu()}" if chosen.startswith("cuda") and not torch.cuda.device_count() else ""
        raise InputError(f"PyTorch finds no device '{chosen}' here. It has: {', '.join(listed)}.{advice}")
    if obstacle := obstacle_on(chosen):
        if name != "auto":
            raise InputError(obstacle)
        log.warning(f"Running on the CPU. {obstacle}")
        return "cpu"
    return chosen


def obstacle_on(device: str) -> str | None:
    """Return why PyTorch cannot compute on a device that it lists, or None if it can.

    PyTorch lists GPUs that are too old for it, or whose driver is, so only running a layer tells.
    """
    if device == "cpu":
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # its own account of an old card takes a dozen lines
            ones = torch.ones(1, 8, 8, 8, device=device)
            torch.nn.functional.conv2d(ones, ones).item()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        is_about_the_build = device.startswith("cuda") and "out of memory" not in reason
        advice = f" {torch_for_this_gpu()}" if is_about_the_build else ""
        return f"PyTorch {torch.__version__} cannot use {device}: {reason}.{advice}"
    return None


def _listed() -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    apple_gpus = ["mps"] if torch.backends.mps.is_available() else []
    return [*gpus, *apple_gpus, "cpu"]
