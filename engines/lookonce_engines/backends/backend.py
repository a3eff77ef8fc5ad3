"""What every back end offers for a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import Engine, Plan, Shape
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import find_files
from lookonce_engines.models.contract import BackendChoice, Precision, PrecisionChoice
from lookonce_engines.models.model import Model

_MAX_CALIBRATION_PICTURES = 100


class Preferences(NamedTuple):
    backend: BackendChoice = "auto"
    device: str = "auto"
    precision: PrecisionChoice = "auto"
    calibrate: Path | None = None
    low_latency: bool = False  # spend the whole device on one picture at a time


class Backend(ABC):
    """Creating one loads the runtime and checks the preferences. What is slow waits for `plan` or `load`."""

    name: str
    device: str
    capacities: Sequence[int] = (256, 2048, 16384)  # sorting more on every frame would cost more than rare crowds do

    def __init__(self, model: Model, preferences: Preferences, offered: Sequence[Precision]) -> None:
        self.model, self.preferences = model, preferences
        self.precision = model.precision_for(preferences.precision)
        if self.precision not in ("auto", *offered):
            raise InputError(
                f"{self.name} cannot compute in {self.precision} on this device. Use {' or '.join(offered)}."
            )

    @property
    @abstractmethod
    def plan(self) -> Plan: ...

    @abstractmethod
    def load(self, size: Size, capacity: int) -> Engine: ...

    def abandon(self, backend: str, error: Exception) -> bool:
        """Say whether later engines come from another back end, now that an engine of this one has failed to run."""
        return False

    def new_input(self, size: Size) -> Pixels:
        """Memory for one picture, of the kind that its engines read soonest."""
        return np.empty(self._shape(size), np.uint8)

    def _shape(self, size: Size) -> Shape:
        return size.height, size.width, self.model.info.channels

    def _calibration_pictures(self) -> list[Path]:
        folder = self.preferences.calibrate
        if folder is None:
            return []
        if self.model.info.precision == "int8":
            raise InputError(f"{self.model.path} is already int8, so --calibrate cannot change it. Build it again.")
        pictures = find_files(folder) if folder.is_dir() else [folder]
        if not pictures or not folder.exists():
            raise InputError(f"--calibrate found no pictures at {folder}.")
        return pictures[:: -(-len(pictures) // _MAX_CALIBRATION_PICTURES)]
