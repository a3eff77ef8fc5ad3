"""Measures a model's speed and accuracy on this CPU in each plan, which is a precision and a convolution method.

It runs in the child process that builds cache entries.
"""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import onnx

from lookonce_engines.backends.checks.agreement import Disagreement, disagreement
from lookonce_engines.backends.engine import Candidates, Engine, Plan, pictures_a_second
from lookonce_engines.backends.openvino.building import build_engine
from lookonce_engines.backends.openvino.calibration import ranges_for
from lookonce_engines.backends.openvino.engine import OpenVinoEngine
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.models.contract import ModelInfo, Ranges
from lookonce_engines.models.generated_pictures import CHECK_SEEDS, generated_inputs

PLAIN_FP32 = Plan("fp32")

_BUILDS_AT_ONCE = 2  # each holds several copies of the weights
_CONTENDER_MARGIN = 1.3  # a plan within this factor of the fastest is timed again
_PICTURES_TO_CHECK_FP32 = 2  # Winograd's method in fp32 only rounds differently, which any picture shows


class PlanBench:
    """Builds a model's engine in each plan (precision and method), to time the engines and compare their answers.

    int8 is calibrated on any `pictures`. Each engine returns up to `capacity` candidates for a picture. The engines are
    closed when the `with` block ends.
    """

    seconds_a_round = 0.15
    further_rounds = 2

    def __init__(self, model: onnx.ModelProto, info: ModelInfo, pictures: Sequence[Path], capacity: int) -> None:
        self._model = model
        self._info = info
        self._pictures = pictures
        self._capacity = capacity
        self._builders = ThreadPoolExecutor(_BUILDS_AT_ONCE)
        self._builds: dict[Plan, Future[OpenVinoEngine]] = {}
        self._known_answers: list[Candidates] = []  # of plain fp32, to the first of the pictures that check a plan

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._builders.shutdown()
        for build in self._builds.values():
            if build.exception() is None:
                build.result().close()

    @cached_property
    def ranges(self) -> Ranges:
        """Return the calibrated range of each tensor, which all the int8 engines share."""
        return ranges_for(self._model, self._info, self._pictures)

    def engine(self, plan: Plan) -> OpenVinoEngine:
        """Return the engine with this precision and method, which is built only once."""
        self._start_building(plan)
        return self._builds[plan].result()

    def rates(self, plans: list[Plan]) -> dict[Plan, float]:
        """Time an engine for each of the `plans`, and return its pictures for each second of CPU time.

        A plan that does not compile is left out, unless it is the first. Plans near the fastest are timed for several
        rounds and keep their best rate, since other work on the machine only ever slows an engine down.
        """
        self._start_building(*plans)
        example = self._check_inputs[0]
        self._fp32_answers(plans[-1])  # the check will need them, and a core is idle while the last engine is built
        engines = {plans[0]: self.engine(plans[0])}  # if even the plainest fails, that error is the user's to see
        for plan in plans[1:]:
            with suppress(RuntimeError):  # a plan that the runtime cannot compile is not a choice
                engines[plan] = self.engine(plan)
        for engine in engines.values():
            _answers(engine, [example] * engine.concurrency)  # an engine's first call allocates memory

        def time_once(plan: Plan) -> float:
            return _pictures_a_cpu_second(engines[plan], example, self.seconds_a_round)

        rates = {plan: time_once(plan) for plan in engines}
        for _ in range(self.further_rounds):
            fastest = max(rates.values())
            contenders = [plan for plan, rate in rates.items() if _CONTENDER_MARGIN * rate > fastest]
            if len(contenders) > 1:
                for plan in contenders:
                    rates[plan] = max(rates[plan], time_once(plan))
        return rates

    def disagreement(self, plan: Plan) -> Disagreement:
        """Return how far the answers of the engine with this precision and method are from those of plain fp32."""
        self._start_building(PLAIN_FP32, plan)
        expected = self._fp32_answers(plan)
        return disagreement(expected, _answers(self.engine(plan), self._check_inputs[: len(expected)]))

    def _fp32_answers(self, checked: Plan) -> list[Candidates]:
        """Return plain fp32's answers to the pictures on which the plan `checked` is compared with it."""
        count = _PICTURES_TO_CHECK_FP32 if checked.precision == "fp32" else len(CHECK_SEEDS)
        self._known_answers += _answers(self.engine(PLAIN_FP32), self._check_inputs[len(self._known_answers) : count])
        return self._known_answers[:count]

    def _start_building(self, *plans: Plan) -> None:
        for plan in plans:
            if plan not in self._builds:
                ranges = self.ranges if plan.precision == "int8" else None
                self._builds[plan] = self._builders.submit(
                    build_engine, self._model, plan, ranges, self._info.size, self._capacity
                )

    @cached_property
    def _check_inputs(self) -> list[Pixels]:
        # Always generated pictures: ranges taken from dark frames would pass a check on those same frames.
        return generated_inputs(self._info.size, self._info.channels, CHECK_SEEDS)


def _pictures_a_cpu_second(engine: Engine, example: Pixels, seconds: float) -> float:
    """Return a busy engine's rate for each core that it got. Other programs on the machine hardly change that."""
    began = time.perf_counter()
    cpu_before = time.process_time()
    rate = pictures_a_second(engine, example, seconds)
    cores = (time.process_time() - cpu_before) / (time.perf_counter() - began)
    return rate / cores


def _answers(engine: Engine, inputs: Sequence[Pixels]) -> list[Candidates]:
    with ThreadPoolExecutor(engine.concurrency) as pool:
        return list(pool.map(lambda pixels: engine.run([pixels])[0], inputs))
