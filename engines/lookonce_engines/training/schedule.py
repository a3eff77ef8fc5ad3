"""How far a run has come, by steps and by the clock, and what follows from that."""

from dataclasses import dataclass
from typing import NamedTuple

from lookonce_engines.core.geometry import Size
from lookonce_engines.training.recipe import Recipe

# With no length given, a large data set gets the least, and a small one what fits a coffee break.
_LEAST_EPOCHS, _MOST_EPOCHS, _DEFAULT_MINUTES = 10, 100, 12
_MOSAIC_UNTIL = 0.85  # the end of a run sees pictures as they really come
_GROWN_BY = 0.8
_HIGH_RESOLUTION_RATE = 0.01  # YOLOv2's classifier goes from 0.1 to 0.001


class StepSettings(NamedTuple):
    rate: float
    size: Size
    mosaic: bool


def final_size(recipe: Recipe, size: Size) -> Size:
    """Return the input size of the finished model."""
    return Size(2 * size.width, 2 * size.height) if recipe.high_resolution else size


@dataclass(frozen=True)
class Schedule:
    recipe: Recipe
    size: Size
    steps_per_epoch: int
    stride: int = 32
    gentle_steps: int = 0  # the rate rises for at least so many

    def progress(self, step: int, seconds: float) -> float:
        """The run ends at 1."""
        recipe, epochs = self.recipe, step / self.steps_per_epoch
        if recipe.epochs is None and recipe.minutes is None:
            least, most = (count + recipe.high_resolution for count in (_LEAST_EPOCHS, _MOST_EPOCHS))
            return min(epochs / least, max(epochs / most, seconds / 60 / _DEFAULT_MINUTES))
        by_epochs = epochs / (recipe.epochs + recipe.high_resolution) if recipe.epochs else 0
        return max(by_epochs, seconds / 60 / recipe.minutes if recipe.minutes else 0)

    def at(self, step: int, progress: float) -> StepSettings:
        recipe = self.recipe
        epochs = recipe.epochs or _LEAST_EPOCHS
        main_share = epochs / (epochs + recipe.high_resolution)
        if progress >= main_share:
            rate = recipe.learning_rate * _HIGH_RESOLUTION_RATE * ((1 - progress) / (1 - main_share)) ** recipe.power
            return StepSettings(rate, final_size(recipe, self.size), mosaic=False)
        progress /= main_share
        rising = min(1, 0.1 + 0.9 * progress / recipe.warmup) if recipe.warmup else 1
        if step < self.gentle_steps:
            rising = min(rising, (step + 1) / self.gentle_steps)
        drops = sum(step / self.steps_per_epoch >= epoch for epoch in recipe.drops)
        rate = recipe.learning_rate * rising * (1 - progress) ** recipe.power / 10**drops
        is_last = self.progress(step + 1, 0) >= 1  # in a run of a few steps, none comes after the growth
        return StepSettings(rate, self.size if is_last else self._grown(progress), mosaic=progress < _MOSAIC_UNTIL)

    def _grown(self, progress: float) -> Size:
        """Slowly at first: most steps are taken at the cheap sizes."""
        start, share = self.recipe.start_size, (progress / _GROWN_BY) ** 2
        if start is None or share >= 1:
            return self.size
        sides = (first + share * (last - first) for first, last in zip(start, self.size, strict=True))
        return Size(*(self.stride * max(1, round(side / self.stride)) for side in sides))
