"""A run's length, and the learning rates of the recipe files."""

from pathlib import Path

import pytest

from lookonce.settings.schema import TrainSettings
from lookonce_engines.core.geometry import Size
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.schedule import Schedule
from support.command import ROOT

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("settings", "epochs", "minutes", "progress"),
    [
        ({"epochs": 8}, 2, 99, 0.25),
        ({"minutes": 10}, 500, 5, 0.5),
        ({"epochs": 8, "minutes": 10}, 2, 5, 0.5),
        ({}, 5, 60, 0.5),
        ({}, 30, 6, 0.5),
        ({}, 50, 1, 0.5),
    ],
)
def test_a_runs_length(settings, epochs, minutes, progress):
    assert Schedule(Recipe(out="x", **settings), Size(32, 32), 10).progress(10 * epochs, 60 * minutes) == progress


@pytest.mark.parametrize(
    ("name", "epoch", "rate", "side"),
    [
        *[("yolov1", epoch, rate, 32) for epoch, rate in ((0, 0.001), (74, 0.01), (75, 0.001), (134, 0.0001))],
        *[("yolov2", epoch, rate, 32) for epoch, rate in ((59, 0.001), (60, 0.0001), (90, 0.00001))],
        ("darknet19", 80, 0.1 / 16, 32),
        ("darknet19", 160, 0.001, 64),
        ("yolov3", 250, 0.00001, 32),
    ],
)
def test_the_recipe_files_follow_the_papers(name, epoch, rate, side):
    recipe = TrainSettings.combine({"out": "x"}, ROOT / f"configs/train/{name}.yaml")
    schedule = Schedule(recipe, Size(32, 32), 10)
    settings = schedule.at(10 * epoch, schedule.progress(10 * epoch, 0))
    assert (settings.rate, settings.size.width) == (pytest.approx(rate), side)
    assert recipe.model.parent == Path()
