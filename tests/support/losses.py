"""Runs a loss on made-up values and labels."""

import torch

from lookonce_engines.nn.heads import HEADS
from lookonce_engines.training.losses.matching import Predictions, Truths


def losses(loss, layers, features, truths, seen=10**6):
    """Return the parts of a loss on 64x64 pictures. A truth is (picture, class, x1, y1, x2, y2)."""
    heads = [HEADS[type(layer)](layer) for layer in layers]
    pictures = torch.zeros(len(features[0]), 3, 64, 64)
    truths = Truths.from_rows(torch.tensor(truths, dtype=torch.float32).reshape(-1, 6))
    return loss(Predictions(heads, features, pictures, seen), truths)
