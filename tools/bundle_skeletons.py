"""Renews the skeletons of the zoo's models, after a change to one of its networks or to the export.

python tools/bundle_skeletons.py
"""

from lookonce_engines.export.from_torch import export_onnx
from lookonce_engines.export.skeleton import skeleton_of, stamped
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.models.zoo.skeletons import SKELETONS

if __name__ == "__main__":
    for name, path in SKELETONS.items():
        graph = ZOO[name].build(len(ZOO[name].names))
        path.write_bytes(stamped(skeleton_of(export_onnx(graph, weights=None)), graph))
        print(f"Wrote {path}")
