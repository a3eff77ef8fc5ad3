"""A GPU machine without a GPU: real pycuda, over a double of the driver, under a stand-in for TensorRT."""

import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
INSTALLED = HERE.parents[2] / ".venv-cuda"


def link(target, *sources, wanted_by=None, prefix=""):
    """Compile a shared library. Symbols that `wanted_by` needs and the sources lack return "not supported"."""
    if wanted_by:
        listing = subprocess.check_output(["nm", "-Du", wanted_by], text=True)
        names = re.findall(rf" U ((?:{prefix})\w*)$", listing, re.MULTILINE)
        sources += (target.with_suffix(".c"),)
        sources[-1].write_text("".join(f"__attribute__((weak)) int {name}() {{ return 801; }}\n" for name in names))
    subprocess.run(["gcc", "-shared", "-fPIC", f"-Wl,-soname,{target.name}", "-o", target, *sources], check=True)
    return target


def write_machine(folder):
    """Write the driver, and a folder for PYTHONPATH with each kind of TensorRT."""
    (pycuda,) = INSTALLED.glob("pycuda/pycuda/_driver*.so")
    link(folder / "libcuda.so.1", HERE / "driver.c", wanted_by=pycuda, prefix="cu[A-Z]")
    for name in ("tensorrt", "tensorrt_rtx"):
        (folder / name).mkdir()
        shutil.copy(HERE / "stand_in.py", folder / name / f"{name}.py")
    return folder
