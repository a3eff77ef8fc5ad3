"""Finds the fastest plan for a model on this CPU that keeps its accuracy. Runs in the building process."""

import contextlib
import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from lookonce_engines.agreement import Disagreement, disagreement
from lookonce_engines.backends.base import Candidates, Engine, Plan, pictures_a_second
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.cache import cache_folder
from lookonce_engines.contract import ModelInfo, PrecisionChoice, Ranges
from lookonce_engines.errors import InputError
from lookonce_engines.export import onnx_file
from lookonce_engines.export.building import build_engine
from lookonce_engines.export.calibration import calibrate, ranges_for
from lookonce_engines.export.generated_pictures import CHECK_SEEDS, generated_inputs
from lookonce_engines.geometry import Pixels

_CAPACITY = 256
_TIMING_ROUNDS = 3
_SECONDS_A_ROUND = 0.15
_WORTH_ROUNDING = 1.1  # a lower precision must be this much faster than fp32


def tune(
    source: Path, info: ModelInfo, backend: OpenVinoBackend, precision: PrecisionChoice, pictures: Sequence[Path]
) -> bytes:
    """JSON with the `plan`, the int8 `ranges` if any were needed, and `warnings` for the user."""
    plans = [plan for plan in backend.plans() if precision in ("auto", plan.precision)]
    if info.precision == "int8":  # checked when it was built, and there is no float network left to compare with
        return json.dumps({"plan": plans[0], "ranges": None, "warnings": []}).encode()
    with tempfile.TemporaryDirectory(dir=cache_folder(), ignore_cleanup_errors=True) as folder:
        trials = Trials(source, info, backend, pictures, Path(folder))
        plan, warnings = choose(trials, plans, insist=precision != "auto")
        ranges = trials.ranges if plan.precision == "int8" or pictures else None
    return json.dumps({"plan": plan, "ranges": ranges, "warnings": warnings}).encode()


def choose(trials: "Trials", plans: list[Plan], insist: bool) -> tuple[Plan, list[str]]:
    """With `insist` the user named the precision, so only a ruinous loss is refused."""
    if len(plans) > 1:
        rates = trials.pictures_a_second(plans)
        plans = sorted(rates, key=lambda plan: -rates[plan] / (1 if plan.precision == "fp32" else _WORTH_ROUNDING))
    warnings: list[str] = []
    for plan in plans:
        if plan == Plan("fp32") or (difference := trials.disagreement(plan)).is_small:
            return plan, warnings
        problem = f"{plan.precision} disagrees with fp32 on this model: {difference}."
        if plan.precision == "int8" and trials.pictures:
            problem += " Are the --calibrate pictures varied and well lit?"
            warnings.append(f"{problem} It is not used.")
        if insist and plan == plans[-1]:
            if not difference.is_tolerable:
                raise InputError(f"{problem} It would find little. Use --precision auto.")
            return plan, [f"{problem} Measure the loss with `lookonce eval`."]
    raise AssertionError("plain fp32 is among the plans unless one precision is insisted on")


class Trials:
    """Builds a model's plans side by side, to time them and compare their answers."""

    def __init__(
        self, source: Path, info: ModelInfo, backend: OpenVinoBackend, pictures: Sequence[Path], folder: Path
    ) -> None:
        self.model = onnx_file.load(source)
        self.info, self.backend, self.size, self.pictures, self.folder = info, backend, info.size, pictures, folder
        self._engines: dict[Plan, Engine] = {}

    @cached_property
    def ranges(self) -> Ranges:
        return ranges_for(self.model, self.info, self.pictures)

    def pictures_a_second(self, plans: list[Plan]) -> dict[Plan, float]:
        """The best of several interleaved rounds, since other work on the machine only ever slows one down."""
        example = self._check_inputs[0]
        engines = {plans[0]: self._engine(plans[0])}
        for plan in plans[1:]:
            with contextlib.suppress(RuntimeError):  # a plan that the runtime cannot compile is not a choice
                if plan.precision == "int8":
                    # Any ranges give its speed, and a real calibration is wasted where int8 is slow.
                    engines[plan] = self._build(plan, calibrate(self.model, [example], generated=True))
                else:
                    engines[plan] = self._engine(plan)
        rounds = [
            {plan: pictures_a_second(engine, example, _SECONDS_A_ROUND) for plan, engine in engines.items()}
            for _ in range(_TIMING_ROUNDS)
        ]
        return {plan: max(rates[plan] for rates in rounds) for plan in engines}

    def disagreement(self, plan: Plan) -> Disagreement:
        # Always on generated pictures: ranges taken from dark frames would pass a check on those same frames.
        inputs = self._check_inputs[: 2 if plan.precision == "fp32" else None]
        return disagreement(_answers(self._engine(Plan("fp32")), inputs), _answers(self._engine(plan), inputs))

    @cached_property
    def _check_inputs(self) -> list[Pixels]:
        return generated_inputs(self.size, self.info.channels, CHECK_SEEDS)

    def _engine(self, plan: Plan) -> Engine:
        if plan not in self._engines:
            self._engines[plan] = self._build(plan, self.ranges if plan.precision == "int8" else None)
        return self._engines[plan]

    def _build(self, plan: Plan, ranges: Ranges | None) -> Engine:
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            file.write(build_engine(self.model, self.backend, plan, ranges, self.size, _CAPACITY))
        return self.backend.load(Path(file.name), plan, low_latency=False)


def _answers(engine: Engine, inputs: Sequence[Pixels]) -> list[Candidates]:
    with ThreadPoolExecutor(engine.concurrency) as pool:
        return list(pool.map(lambda pixels: engine.run([pixels])[0], inputs))
