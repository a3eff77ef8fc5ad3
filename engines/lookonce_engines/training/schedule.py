"""Measures how far a run has come, and derives each step's learning rate and input size from that."""

from dataclasses import dataclass
from typing import NamedTuple

from lookonce_engines.core.geometry import Size
from lookonce_engines.training.recipe import Recipe

# Without --epochs or --minutes, a run takes `_DEFAULT_MINUTES`, but within these limits on its epochs.
_LEAST_EPOCHS = 10
_MOST_EPOCHS = 100
_DEFAULT_MINUTES = 12
_MOSAIC_UNTIL = 0.85  # the end of a run sees pictures as they really come
_GROWN_BY = 0.8  # the share of the run in which the input grows from --start-size to --size
_HIGH_RESOLUTION_RATE = 0.01  # YOLOv2's classifier goes from 0.1 to 0.001


class StepSettings(NamedTuple):
    """Holds a step's learning rate and input size, and whether it may have mosaics (pictures joined from four)."""

    rate: float
    size: Size
    mosaic: bool


def final_size(recipe: Recipe, size: Size) -> Size:
    """Return the input size of the finished model: `size`, or twice that with --high-resolution."""
    return Size(2 * size.width, 2 * size.height) if recipe.high_resolution else size


@dataclass(frozen=True)
class Schedule:
    """Fits the learning rate's warm-up and decay, and the growth of the input size, into a run's epochs or minutes."""

    recipe: Recipe
    size: Size
    steps_per_epoch: int
    stride: int = 32
    min_warmup_steps: int = 0

    def progress(self, step: int, seconds: float) -> float:
        """Return the share of the run that is done after so many steps and seconds. The run ends at 1."""
        recipe = self.recipe
        epochs = step / self.steps_per_epoch
        minutes = seconds / 60
        if recipe.epochs is None and recipe.minutes is None:
            least = _LEAST_EPOCHS + recipe.high_resolution
            most = _MOST_EPOCHS + recipe.high_resolution
            return min(epochs / least, max(epochs / most, minutes / _DEFAULT_MINUTES))
        by_epochs = epochs / (recipe.epochs + recipe.high_resolution) if recipe.epochs else 0
        by_minutes = minutes / recipe.minutes if recipe.minutes else 0
        return max(by_epochs, by_minutes)

    def at(self, step: int, progress: float) -> StepSettings:
        """Return the learning rate, input size and use of mosaics for a step.

        `progress` is the share of the run done.
        """
        recipe = self.recipe
        epochs = recipe.epochs or _LEAST_EPOCHS
        main_share = epochs / (epochs + recipe.high_resolution)
        if progress >= main_share:
            rate = recipe.learning_rate * _HIGH_RESOLUTION_RATE * ((1 - progress) / (1 - main_share)) ** recipe.power
            return StepSettings(rate, final_size(recipe, self.size), mosaic=False)
        progress /= main_share
        rising = min(1, 0.1 + 0.9 * progress / recipe.warmup) if recipe.warmup else 1
        if step < self.min_warmup_steps:
            rising = min(rising, (step + 1) / self.min_warmup_steps)
        drops = len([epoch for epoch in recipe.drops if epoch <= step / self.steps_per_epoch])
        rate = recipe.learning_rate * rising * (1 - progress) ** recipe.power / 10**drops
        is_last = self.progress(step + 1, 0) >= 1  # in a run of a few steps, none comes after the growth
        return StepSettings(rate, self.size if is_last else self._grown(progress), mosaic=progress < _MOSAIC_UNTIL)

    def _grown(self, progress: float) -> Size:
        """Return the input size at this share of the run, on its way from --start-size to --size.

        It grows slowly at first, so that most steps are taken at the cheap sizes.
        """
        start = self.recipe.start_size
        share = (progress / _GROWN_BY) ** 2
        if start is None or share >= 1:
            return self.size
        sides = (first + share * (last - first) for first, last in zip(start, self.size, strict=True))
        return Size(*(self.stride * max(1, round(side / self.stride)) for side in sides))
