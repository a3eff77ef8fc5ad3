"""Defines the losses. Each takes `Predictions` and `Truths`, and returns named terms whose sum is the loss.

The losses of YOLOv1 to v3 are means over the pictures. Their squared errors are halved, so that the gradients are
Darknet's and its learning rates carry over.
"""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Detection, Region, Yolo
from lookonce_engines.training.losses.classifier import classifier_loss
from lookonce_engines.training.losses.matching import Loss
from lookonce_engines.training.losses.modern import modern_loss
from lookonce_engines.training.losses.v1 import v1_loss
from lookonce_engines.training.losses.v2 import v2_loss
from lookonce_engines.training.losses.v3 import v3_loss


def loss_for(graph: Graph) -> Loss:
    """Return the loss that suits the network's last head."""
    match graph.layers[-1]:
        case Detection():
            return v1_loss
        case Region():
            return v2_loss
        case Yolo(new_coords=new_coords):
            return modern_loss if new_coords else v3_loss
    return classifier_loss
