"""A classifier's loss. Each picture has one truth."""

from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths


def classifier_loss(found: Predictions, truths: Truths) -> dict[str, Tensor]:
    return {"class": found.class_loss(found.rows[truths.pictures, 0, 5:], truths.classes).mean()}
