"""Moves a fine-tuned model part of the way back to the weights that it started from (Wortsman et al., 2022).

python tools/builtin/blend.py first.weights runs/builtin/best.weights OUT.weights
"""

import argparse
import shutil
from pathlib import Path

from lookonce_engines.models.darknet.weights import read_weights, weights_file
from lookonce_engines.models.model import open_model
from lookonce_engines.training.starting.transfer import find_pretrained, transfer_weights

START_SHARE = 0.15  # more gains little AP on the held-out pictures, and adds false boxes


def blend(start: Path, trained: Path, out: Path, share: float) -> None:
    """Write the weighted mean of two models. The layers before the heads have grown, and stay as trained."""
    model = open_model(trained)
    first = find_pretrained(model, start)
    assert model.graph and first
    tuned = read_weights(trained, model.graph)
    before, _ = transfer_weights(first, model.graph, model.info.names, tuned)
    for feeder in model.graph.feeders.values():
        before[feeder] = tuned[feeder]
    mean = [
        {name: share * old[name] + (1 - share) * new[name] for name in new}
        for old, new in zip(before, tuned, strict=True)
    ]
    out.write_bytes(weights_file(model.graph, mean))
    for suffix in (".cfg", ".names"):
        shutil.copyfile(trained.with_suffix(suffix), out.with_suffix(suffix))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("start", "trained", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--share", type=float, default=START_SHARE, help="of the starting weights")
    blend(**vars(parser.parse_args()))
