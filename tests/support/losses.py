"""Runs a loss on made-up values and labels."""

import torch

from lookonce_engines.nn.heads import HEADS
from lookonce_engines.training.losses.matching import Predictions, Truths


def losses(loss, layers, features, truths, seen=10**6, ignored=()):
    """Return a loss's terms on 64x64 pictures. A truth or an ignored region is (picture, class, x1, y1, x2, y2)."""
    heads = [HEADS[type(layer)](layer) for layer in layers]
    pictures = torch.zeros(len(features[0]), 3, 64, 64)
    found = Predictions(heads, features, pictures, seen)
    found.ignore(_as_truths(ignored))
    return loss(found, _as_truths(truths))


def _as_truths(rows):
    return Truths.from_rows(torch.tensor(rows, dtype=torch.float32).reshape(-1, 6))
