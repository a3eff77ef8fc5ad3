"""Locates the zoo's ONNX files without weights, with which its Darknet models need no PyTorch.

tools/bundle_skeletons.py writes them.
"""

from pathlib import Path

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.zoo.catalogue import ZOO

# A tree's shape is a part of the exported network, so a model that downloads its tree can have no skeleton.
SKELETONS = {
    name: Path(__file__).with_name(f"{name}.skeleton")
    for name, entry in ZOO.items()
    if (entry.urls or entry.timm) and not entry.tree
}


def skeleton_for(graph: Graph) -> Path | None:
    """Return the skeleton of the zoo's network that is the same as this one, as when its cfg is the published one."""
    for name, skeleton in SKELETONS.items():
        known = ZOO[name].build(len(ZOO[name].names))
        takes_the_input = known.channels == graph.channels and (known.size == graph.size or not known.has_fixed_size)
        if takes_the_input and known.layers == graph.layers:
            return skeleton
    return None
