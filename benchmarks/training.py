"""Measures the pictures a second of `lookonce train` against a plain fp32 PyTorch loop.

Both have the same network, pictures and loss. Each trains for one epoch in a process of its own, loading included, and
they take turns.
"""

import argparse
import json
import math
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from lookonce_engines.datasets.checks.inspection import inspect_datasets
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.network import Network
from lookonce_engines.training.feeding.augmentation import Augmentation, augment
from lookonce_engines.training.losses import loss_for
from lookonce_engines.training.losses.matching import Predictions, Truths
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.design import design_network
from lookonce_engines.training.starting.transfer import find_pretrained
from lookonce_engines.training.starting.weights import initial_weights

ROOT = Path(__file__).resolve().parent.parent
ENTRIES = {"lookonce, all layers": ("--freeze", "0"), "lookonce, defaults": ()}


def plain_loop(recipe: Recipe) -> tuple[float, int]:
    """Train for one epoch in the usual PyTorch way, and return the seconds and the number of pictures.

    It does less than `train`: no mosaic, clipping, weight average, plots or checkpoints.
    """
    training, _ = read_splits(recipe.data, None, None, Problems(), recipe.hold_out)
    (data,) = inspect_datasets([training], Problems(), lambda *_: None)
    model = open_model(recipe.model, download=False)
    graph = design_network(model, recipe, data)
    network = Network(graph)
    loss = loss_for(graph)
    network.load(initial_weights(graph, data.names, find_pretrained(model, None), recipe).weights)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4)
    limits = Augmentation(recipe.zoom, recipe.shift, recipe.flip, recipe.hue, recipe.colour)

    def collate(samples: list) -> tuple[torch.Tensor, torch.Tensor]:
        made = [augment([sample], graph.size, limits, np.random.default_rng()) for sample in samples]
        pictures = torch.stack([torch.from_numpy(pixels).permute(2, 0, 1).contiguous() / 255 for pixels, _ in made])
        rows = [np.insert(boxes, 0, number, axis=1) for number, (_, boxes) in enumerate(made)]
        return pictures, torch.from_numpy(np.concatenate(rows))

    start = time.perf_counter()
    for pictures, rows in torch.utils.data.DataLoader(data.samples, recipe.batch, shuffle=True, collate_fn=collate):
        found = Predictions(network.heads, network(pictures), pictures, 0)
        optimizer.zero_grad()
        sum(loss(found, Truths.from_rows(rows)).values()).backward()
        optimizer.step()
    return time.perf_counter() - start, len(data.samples)


def lookonce_seconds(recipe: Recipe, flags: tuple[str, ...]) -> float:
    """Return how long the first epoch of `lookonce train` takes, by the run's own history."""
    with tempfile.TemporaryDirectory() as out:
        settings = ("--model", recipe.model, "--data", recipe.data, "--size", recipe.size, "--loss", recipe.loss)
        command = (sys.executable, ROOT / "run.py", "train", *settings, "--epochs", 1, "--out", out, *flags)
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        return 60 * json.loads(Path(out, "history.json").read_text())[0]["minutes"]


def main() -> None:
    """Time the entries in turns, and print each one's speed against the plain loop."""
    shared = ROOT.parent / "shared/data"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=shared / "models/yolov3-tiny.weights")
    parser.add_argument("--data", default=shared / "bccd")
    parser.add_argument("--size", default="416")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    recipe = Recipe(model=given.model, data=given.data, size=given.size, loss="published", out="unused")
    rates: dict[str, list[float]] = {name: [] for name in ("plain loop", *ENTRIES)}
    for _ in range(given.rounds):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, pictures = pool.submit(plain_loop, recipe).result()
        rates["plain loop"].append(pictures / seconds)
        in_whole_batches = math.ceil(pictures / recipe.batch) * recipe.batch  # `train` fills its last batch up
        for name, flags in ENTRIES.items():
            rates[name].append(in_whole_batches / lookonce_seconds(recipe, flags))
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
    for name, measured in rates.items():
        ratio = statistics.median(ours / plain for ours, plain in zip(measured, rates["plain loop"], strict=True))
        print(f"{name:22} {ratio:.2f}x  pictures a second: {', '.join(f'{rate:.1f}' for rate in measured)}")


if __name__ == "__main__":
    main()
