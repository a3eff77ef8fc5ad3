"""Locates the zoo's ONNX files without weights, with which its Darknet models need no PyTorch.

tools/bundle_skeletons.py writes them.
"""

from pathlib import Path

from lookonce_engines.models.zoo.catalogue import ZOO

# A tree's shape is a part of the exported network, so a model that downloads its tree can have no skeleton.
SKELETONS = {
    name: Path(__file__).with_name(f"{name}.skeleton")
    for name, entry in ZOO.items()
    if (entry.urls or entry.timm) and not entry.tree
}
