"""Defines the base class of all back ends, and the user's preferences with which one is opened."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import Engine, InputShape, Plan
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import find_files
from lookonce_engines.models.contract import Precision, PrecisionChoice
from lookonce_engines.models.model import Model

_MAX_CALIBRATION_PICTURES = 100


class Preferences(NamedTuple):
    """Says how the user wants a model to run. Each field but `low_latency` holds the flag of the same name."""

    backend: str = "auto"
    device: str = "auto"
    precision: PrecisionChoice = "auto"
    calibrate: Path | None = None
    low_latency: bool = False  # spend the whole device on one picture at a time


class Backend(ABC):
    """Builds and loads the engines of one model, with one runtime on one device.

    Creating a back end imports the runtime and checks the preferences. Slow work, such as timing and building engines,
    is put off until `plan` is read or `load` is called.
    """

    name: str
    device: str
    # An engine's capacity is the most candidates that it returns for a picture. Larger ones are built only for
    # crowds, since sorting more on every frame would cost more than those rare builds do.
    capacities: Sequence[int] = (256, 2048, 16384)

    def __init__(self, model: Model, preferences: Preferences, offered: Sequence[Precision]) -> None:
        """Keep the model and the preferences, and work out the precision that they ask for.

        `offered` lists the precisions that this back end has on its device. Asking for another raises `InputError`.
        """
        self.model = model
        self.preferences = preferences
        self.precision = model.precision_for(preferences.precision)
        if self.precision not in ("auto", *offered):
            raise InputError(
                f"{self.name} cannot compute in {self.precision} on this device. Use {' or '.join(offered)}."
            )

    @property
    @abstractmethod
    def plan(self) -> Plan:
        """Return the precision and the convolution method with which this back end's engines run."""

    @abstractmethod
    def load(self, size: Size, capacity: int) -> Engine:
        """Return a new engine for this input size, building it first unless it is cached.

        `capacity` is the most candidates that the engine returns for one picture.
        """

    def fall_back(self, failed_backend: str, error: Exception) -> bool:
        """Handle the `error` of a running engine, and say whether later engines come from another back end.

        `failed_backend` names the back end that made the engine. Only `FallbackBackend` has another to move on to.
        """
        return False

    def new_input(self, size: Size) -> Pixels:
        """Return an uninitialised array for one input picture, in the kind of memory that the engines read fastest."""
        return np.empty(self._shape(size), np.uint8)

    def _shape(self, size: Size) -> InputShape:
        return size.height, size.width, self.model.info.channels

    def _calibration_pictures(self) -> list[Path]:
        """Return the pictures that `--calibrate` names, evenly thinned out if there are too many."""
        folder = self.preferences.calibrate
        if folder is None:
            return []
        if self.model.info.precision == "int8":
            raise InputError(f"{self.model.path} is already int8, so --calibrate cannot change it. Build it again.")
        pictures = find_files(folder) if folder.is_dir() else [folder]
        if not pictures or not folder.exists():
            raise InputError(f"--calibrate found no pictures at {folder}.")
        step = math.ceil(len(pictures) / _MAX_CALIBRATION_PICTURES)
        return pictures[::step]
