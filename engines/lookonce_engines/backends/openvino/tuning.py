"""Finds the fastest plan (precision and convolution method) that keeps a model's accuracy on this CPU.

It runs in the child process that builds cache entries.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.backends.checks.agreement import Disagreement
from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.plan_bench import PLAIN_FP32, PlanBench
from lookonce_engines.backends.openvino.winograd.quantising import winograd_layers
from lookonce_engines.core.errors import InputError
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import ModelInfo, Ranges

# A precision must be this much faster than the next wider one to be chosen, so that a near tie is not left to chance.
# So must Winograd's method, which takes more memory.
_LEAST_SPEED_UP = 1.1
_BITS = {"fp32": 32, "bf16": 16, "fp16": 16, "int8": 8}


class TuningOutcome(NamedTuple):
    """Holds the precision and method that were chosen for a model, and what else was made while choosing them."""

    plan: Plan
    ranges: Ranges | None  # the calibration for int8, if the plan or the user's pictures called for one
    warnings: list[str]
    engine: bytes | None  # the plan's engine at the model's own size, if it was built on the way


def tune(source: Path, info: ModelInfo, plans: list[Plan], pictures: Sequence[Path], capacity: int) -> TuningOutcome:
    """Choose the fastest of the `plans` (precision and method) whose answers agree with fp32.

    `source` is the model's ONNX file. int8 is calibrated on any `pictures`. The engines that are tried return up to
    `capacity` candidates for a picture.
    """
    if info.precision == "int8":  # it was checked when it was built, and has no float network to compare with
        return TuningOutcome(plans[0], None, [], None)
    model = onnx_file.load(source)
    plans = [plan for plan in plans if plan.method == "direct" or winograd_layers(model, plan.precision)]
    with PlanBench(model, info, pictures, capacity) as bench:
        if len(plans) > 1:
            plans = rank_plans(bench.rates(plans))
        plan, warnings = _first_accurate(bench, plans, has_own_pictures=bool(pictures))
        ranges = bench.ranges if plan.precision == "int8" or pictures else None
        return TuningOutcome(plan, ranges, warnings, bench.engine(plan).to_bytes())


def rank_plans(rates: Mapping[Plan, float]) -> list[Plan]:
    """Return the plans (precision and method) from best to worst, given the rate at which each takes pictures.

    A lower precision, or Winograd's method, ranks higher only if it is clearly faster.
    """
    widths = sorted({_BITS[plan.precision] for plan in rates}, reverse=True)

    def merit(plan: Plan) -> float:
        steps_down = widths.index(_BITS[plan.precision])
        rate = rates[plan] / _LEAST_SPEED_UP**steps_down
        if plan.method != PLAIN_FP32.method:
            rate /= _LEAST_SPEED_UP
        return rate

    return sorted(rates, key=merit, reverse=True)


def _first_accurate(bench: PlanBench, plans: list[Plan], has_own_pictures: bool) -> tuple[Plan, list[str]]:
    """Return the first of the `plans` whose answers agree with fp32, and any warnings for the user.

    If none agrees, return the first with a warning, or raise `InputError` if the loss is ruinous. `has_own_pictures`
    says that the user gave pictures with --calibrate.
    """
    rejected: dict[Plan, Disagreement] = {}
    for plan in plans:
        if plan != PLAIN_FP32:
            difference = bench.disagreement(plan)
            if not difference.is_small:
                rejected[plan] = difference
                continue
        rejected_int8 = [other for other in rejected if other.precision == "int8"]
        if has_own_pictures and rejected_int8 and plan.precision != "int8":  # whoever gave pictures expects int8
            problem = _problem(rejected_int8[0], rejected[rejected_int8[0]], has_own_pictures)
            return plan, [f"{problem} It is not used."]
        return plan, []

    # fp32 is not among the plans, so the user named the precision. Only a ruinous loss is refused then.
    best = plans[0]
    problem = _problem(best, rejected[best], has_own_pictures)
    if not all(difference.is_tolerable for difference in rejected.values()):  # they share one calibration
        raise InputError(f"{problem} It would find little. Use --precision auto.")
    return best, [f"{problem} Measure the loss with `lookonce eval`."]


def _problem(plan: Plan, difference: Disagreement, has_own_pictures: bool) -> str:
    problem = f"{plan.precision} disagrees with fp32 on this model: {difference}."
    if plan.precision == "int8" and has_own_pictures:
        return f"{problem} Are the --calibrate pictures varied and well lit?"
    return problem
