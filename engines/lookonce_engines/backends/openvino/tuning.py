"""Finds the fastest plan for a model on this CPU that keeps its accuracy. Runs in the building process."""

import contextlib
import json
import operator
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from lookonce_engines.backends import cache
from lookonce_engines.backends.checks.agreement import Disagreement, disagreement
from lookonce_engines.backends.engine import Candidates, Plan, pictures_a_second
from lookonce_engines.backends.openvino.building import build_engine
from lookonce_engines.backends.openvino.calibration import ranges_for
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from lookonce_engines.backends.openvino.without_vnni import winograd_layers
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.export import onnx_file
from lookonce_engines.export.generated_pictures import CHECK_SEEDS, generated_inputs
from lookonce_engines.models.contract import ModelInfo, Ranges

_FP32 = Plan("fp32")
_BUILDS_AT_ONCE = 2  # each holds several copies of the weights
_FURTHER_ROUNDS, _SECONDS_A_ROUND, _CLOSE = 2, 0.15, 1.3
_WORTH_IT = 1.1  # a lower precision must be this much faster, and so must Winograd's method, which takes more memory


def tune(
    source: Path,
    info: ModelInfo,
    plans: list[Plan],
    pictures: Sequence[Path],
    capacity: int,
    name_for: Callable[[Plan, Ranges | None], str],
) -> bytes:
    """JSON with the `plan`, the int8 `ranges` if any were needed, and `warnings`. The plan's engine is cached too."""
    if info.precision == "int8":  # checked when it was built, and there is no float network left to compare with
        return json.dumps({"plan": plans[0], "ranges": None, "warnings": []}).encode()
    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        trials = Trials(source, info, pictures, capacity, pool)
        plans = [plan for plan in plans if plan.method == "direct" or winograd_layers(trials.model, plan)]
        plan, warnings = _choose(trials, plans)
        ranges = trials.ranges if plan.precision == "int8" or pictures else None
        cache.offer(name_for(plan, ranges), trials.engine(plan).result().to_bytes())
    return json.dumps({"plan": plan, "ranges": ranges, "warnings": warnings}).encode()


def _choose(trials: "Trials", plans: list[Plan]) -> tuple[Plan, list[str]]:
    """If fp32 is not among the plans, the user named the precision, and only a ruinous loss is refused."""
    if len(plans) > 1:
        rates = trials.pictures_a_second(plans)
        plans = sorted(rates, key=lambda plan: -rates[plan] / _WORTH_IT ** sum(map(operator.ne, plan, _FP32)))
    passed_over: dict[Plan, Disagreement] = {}
    for plan in plans:
        if plan == _FP32 or (difference := trials.disagreement(plan)).is_small:
            in_int8 = [other for other in passed_over if other.precision == "int8" != plan.precision]
            unused = in_int8[:1] if trials.pictures else []
            return plan, [f"{_problem(other, passed_over[other], trials)} It is not used." for other in unused]
        passed_over[plan] = difference
    plan = next(iter(passed_over))
    problem = _problem(plan, passed_over[plan], trials)
    if not all(difference.is_tolerable for difference in passed_over.values()):  # they share one calibration
        raise InputError(f"{problem} It would find little. Use --precision auto.")
    return plan, [f"{problem} Measure the loss with `lookonce eval`."]


def _problem(plan: Plan, difference: Disagreement, trials: "Trials") -> str:
    hint = " Are the --calibrate pictures varied and well lit?" if plan.precision == "int8" and trials.pictures else ""
    return f"{plan.precision} disagrees with fp32 on this model: {difference}.{hint}"


class Trials:
    """Builds a model's plans side by side, to time them and compare their answers."""

    def __init__(
        self, source: Path, info: ModelInfo, pictures: Sequence[Path], capacity: int, pool: ThreadPoolExecutor
    ) -> None:
        self.model, self.pictures = onnx_file.load(source), pictures
        self._info, self._capacity, self._pool = info, capacity, pool
        self._engines: dict[Plan, Future[OpenVinoEngine]] = {}

    @cached_property
    def ranges(self) -> Ranges:
        return ranges_for(self.model, self._info, self.pictures)

    def engine(self, plan: Plan) -> Future[OpenVinoEngine]:
        if plan not in self._engines:
            ranges = self.ranges if plan.precision == "int8" else None
            arguments = self.model, plan, ranges, self._info.size, self._capacity
            self._engines[plan] = self._pool.submit(build_engine, *arguments)
        return self._engines[plan]

    def pictures_a_second(self, plans: list[Plan]) -> dict[Plan, float]:
        """Those near the top get the best of several rounds, since other work only ever slows one down."""
        builds = [*map(self.engine, plans)]
        example, engines = self._check_inputs[0], {plans[0]: builds[0].result()}
        for plan, build in zip(plans, builds, strict=True):
            with contextlib.suppress(RuntimeError):  # a plan that the runtime cannot compile is not a choice
                engines[plan] = build.result()

        def timed(plan: Plan) -> float:
            return pictures_a_second(engines[plan], example, _SECONDS_A_ROUND)

        for engine in engines.values():
            _answers(engine, [example] * engine.concurrency)  # a first call sets its memory up
        rates = {plan: timed(plan) for plan in engines}
        for _ in range(_FURTHER_ROUNDS):
            if len(close := [plan for plan in rates if _CLOSE * rates[plan] > max(rates.values())]) > 1:
                rates |= {plan: max(rates[plan], timed(plan)) for plan in close}
        return rates

    def disagreement(self, plan: Plan) -> Disagreement:
        # Always on generated pictures: ranges taken from dark frames would pass a check on those same frames.
        builds = self.engine(_FP32), self.engine(plan)
        inputs = self._check_inputs[: 2 if plan.precision == "fp32" else None]
        return disagreement(*(_answers(build.result(), inputs) for build in builds))

    @cached_property
    def _check_inputs(self) -> list[Pixels]:
        return generated_inputs(self._info.size, self._info.channels, CHECK_SEEDS)


def _answers(engine: OpenVinoEngine, inputs: Sequence[Pixels]) -> list[Candidates]:
    with ThreadPoolExecutor(engine.concurrency) as pool:
        return list(pool.map(lambda pixels: engine.run([pixels])[0], inputs))
