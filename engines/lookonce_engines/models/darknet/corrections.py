"""Corrects published cfgs that do not match their published weights."""

import logging
from dataclasses import replace

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Yolo

log = logging.getLogger(__name__)

YOLOV3_TINY_SHA256 = "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c"


def corrected(graph: Graph, weights_sha256: str) -> Graph:
    """Return the graph that the weights with this SHA-256 were trained with, and warn if it is not the given one.

    Only the official yolov3-tiny weights need a correction.
    """
    last = graph.layers[-1]
    if weights_sha256 == YOLOV3_TINY_SHA256 and isinstance(last, Yolo) and last.mask == (0, 1, 2):
        log.warning(
            "These are the official yolov3-tiny weights, which were trained with mask=1,2,3 in the last head. "
            f"Using that, not the mask=0,1,2 in {graph.origin}, which would shrink the boxes."
        )
        return replace(graph, layers=(*graph.layers[:-1], replace(last, mask=(1, 2, 3))))
    return graph
