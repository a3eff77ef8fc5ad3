"""What the rest of lookonce needs from an inference runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from lookonce_engines.contract import Precision
from lookonce_engines.geometry import Floats, Pixels


class Plan(NamedTuple):
    """One way to run a network. `method` tells a back end's ways apart within one precision."""

    precision: Precision
    method: str = "direct"


class Candidates(NamedTuple):
    """The network's answer for one picture, as `contract` defines it."""

    rows: Floats
    cutoff: float


class Engine(Protocol):
    """A network compiled for one input size. Any thread may use it, and any thread may drop the last reference."""

    @property
    def concurrency(self) -> int:
        """How many calls to `run` at once keep the device busy."""

    @property
    def max_batch(self) -> int: ...

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        """The caller owns the arrays on both sides, before and after."""


class Backend(Protocol):
    """Holds settings only: it is pickled into the process that builds."""

    @property
    def name(self) -> str: ...

    @property
    def max_capacity(self) -> int:
        """The most candidates that an engine can return for a picture."""

    def identity(self) -> str:
        """Everything about the runtime and the device that a built engine depends on."""

    def plans(self) -> list[Plan]:
        """What this device can run, plain fp32 first."""

    def build(self, onnx: bytes, plan: Plan) -> bytes: ...

    def load(self, built: Path, plan: Plan, low_latency: bool) -> Engine:
        """`low_latency` spends the whole device on one picture at a time."""
