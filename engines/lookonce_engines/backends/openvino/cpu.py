"""Describes this machine's CPU, as OpenVINO sees it."""

import os

import numpy as np

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.library import core, ov
from lookonce_engines.models.contract import Precision, PrecisionChoice


def cpu_name() -> str:
    """Return the name that the CPU's maker gave it."""
    return str(core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


def cpu_identity() -> str:
    """Return a text with everything about the CPU and OpenVINO that a built engine depends on."""
    # Cloud CPUs of several generations share one name, so the instruction sets count too.
    instructions = np.show_config(mode="dicts")["SIMD Extensions"].get("found")
    return repr((ov.__version__, cpu_name(), _capabilities(), instructions, os.environ.get("ONEDNN_MAX_CPU_ISA")))


def cpu_plans() -> list[Plan]:
    """Return each pair of precision and convolution method that this CPU can run, with plain fp32 first."""
    reduced = (Plan("bf16"), Plan("fp16"), Plan("int8"), Plan("int8", "winograd"))
    supported = [plan for plan in reduced if plan.precision.upper() in _capabilities()]
    return [Plan("fp32"), Plan("fp32", "winograd"), *supported]


def plans_to_try(precision: PrecisionChoice) -> list[Plan]:
    """Return the pairs of precision and convolution method that may be the fastest here for this `--precision`."""
    plans = [plan for plan in cpu_plans() if precision in ("auto", plan.precision)]
    # A CPU with bf16 also has VNNI. Both multiply so fast that Winograd's transforms cost about what they save, and its
    # engines take the longest to build.
    if Plan("bf16") in cpu_plans() and precision != "fp32":
        return [plan for plan in plans if plan.method == "direct"]
    return plans


def cpu_precisions() -> list[Precision]:
    """Return the precisions in which this CPU can compute, with fp32 first."""
    return list(dict.fromkeys(plan.precision for plan in cpu_plans()))


def _capabilities() -> list[str]:
    return list(core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"))
