"""Defines a classifier's loss."""

from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths


def classifier_loss(found: Predictions, truths: Truths) -> dict[str, Tensor]:
    """Return the mean cross-entropy over the batch's pictures, each of which is labelled with one class."""
    return {"class": found.class_loss(found.rows[truths.pictures, 0, 5:], truths.classes).mean()}
