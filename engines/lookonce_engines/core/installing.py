"""Words the advice on installing optional packages, to suit this machine."""

import shutil
from pathlib import Path

INSTALL_TORCH = 'Run `pip install "lookonce[torch]"`'

_JETSON_MARK = Path("/etc/nv_tegra_release")


def is_jetson() -> bool:
    """Say whether this machine is an NVIDIA Jetson."""
    return _JETSON_MARK.exists()


def install_tensorrt(driver_cuda: int, suggests_rtx: bool = True) -> str:
    """Return how to install TensorRT. `driver_cuda` is the driver's major CUDA version, or 0 without a driver."""
    if is_jetson():
        return "On a Jetson, TensorRT comes with JetPack and not from pip: see docs/gpu.md. Run `pip install pycuda`."
    if driver_cuda == 12:
        return 'Run `pip install "lookonce[tensorrt-cu12]"`, which suits this driver.'
    if suggests_rtx:
        return 'Run `pip install "lookonce[tensorrt]"`, or "lookonce[tensorrt-rtx]" for a GeForce or RTX card.'
    return 'Run `pip install "lookonce[tensorrt]"`.'


def toolkit_for_pycuda() -> str:
    """Return a sentence to append to advice on installing pycuda if CUDA's compiler is missing, and otherwise ""."""
    if shutil.which("nvcc"):
        return ""
    return " First put the CUDA toolkit's nvcc on the PATH: pip needs it and a C++ compiler to build pycuda."


def torch_for_this_gpu() -> str:
    """Return advice for a PyTorch whose build does not suit the GPU or its driver."""
    if is_jetson():
        return "Install NVIDIA's build of PyTorch for this JetPack."
    return "Install a build that suits the card and its driver from pytorch.org; those for CUDA 12 take older ones."
