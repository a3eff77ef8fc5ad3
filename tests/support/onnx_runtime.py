"""ONNX Runtime as an engine, and so as an outside reference."""

import numpy as np
import onnxruntime

from lookonce_engines.backends.engine import unbatched
from lookonce_engines.backends.gpus import MAX_BATCH


class OnnxRuntimeEngine:
    """Runs an ONNX model, with as much of an engine as `Reference.compare` needs."""

    max_batch = MAX_BATCH

    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Its fused int8 kernels would saturate on a CPU without VNNI.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, pictures):
        return unbatched(*self._session.run(None, {"pixels": np.stack(pictures)}))
