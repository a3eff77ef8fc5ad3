"""Stands in for TensorRT, or for TensorRT-RTX if imported under that name, and computes through ONNX Runtime.

It has only what the product uses, and no attribute can be added. A test looks for every name here in the real bindings.
STAND_IN_FAULT spoils it: `parse`, `batches`, or a type of tensor, such as FLOAT16, whose networks come out wrong.
"""

import ctypes
import enum
import os
import sys

import numpy as np
import onnx
import onnxruntime

onnxruntime.disable_telemetry_events()
_RTX = "rtx" in __name__
__version__ = os.environ.get("STAND_IN_VERSION", "1.7.1" if _RTX else "10.3.0")
_FAULT = os.environ.get("STAND_IN_FAULT")
_HEADER = f"{__name__} {__version__}\n".encode()
_driver = ctypes.CDLL(None)

NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 0 if _RTX else 1})
BuilderFlag = enum.Enum("BuilderFlag", ["TF32"])


def _in_context():
    assert _driver.double_has_context(), "no context is current"


class Logger:
    __slots__ = ()
    ERROR = 1

    def __init__(self, severity):
        pass


class ITensor:
    __slots__ = ("shape",)


class INetworkDefinition:
    __slots__ = ("_model",)

    def get_input(self, index):
        tensor = ITensor()
        tensor.shape = [side.dim_value or -1 for side in self._model.graph.input[index].type.tensor_type.shape.dim]
        return tensor


class OnnxParser:
    __slots__ = ("_network",)

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._model = onnx.load_from_string(model)
        return _FAULT != "parse"

    def get_error(self, index):
        return "planted"


class IOptimizationProfile:
    __slots__ = ("_largest",)

    def set_shape(self, input, min, opt, max):
        assert min <= opt <= max
        self._largest = max[0]


class ITimingCache:
    __slots__ = ("_builds",)

    def serialize(self):
        return b"x" * self._builds


class IBuilderConfig:
    __slots__ = ("_profile", "_timings", *(["num_compute_capabilities"] if _RTX else []))

    def clear_flag(self, flag):
        pass

    def add_optimization_profile(self, profile):
        self._profile = profile

    def create_timing_cache(self, serialized_timing_cache):
        timings = ITimingCache()
        timings._builds = len(serialized_timing_cache)
        return None if serialized_timing_cache.strip(b"x") else timings

    def set_timing_cache(self, cache, ignore_mismatch):
        self._timings = cache
        return True


class Builder:
    __slots__ = ()

    def __init__(self, logger):
        _in_context()

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        if not _RTX:
            config._timings._builds += 1
        return _HEADER + bytes([config._profile._largest]) + network._model.SerializeToString()


class Runtime:
    __slots__ = ()

    def __init__(self, logger):
        _in_context()

    def deserialize_cuda_engine(self, serialized_engine):
        if not serialized_engine.startswith(_HEADER):
            return None
        engine = ICudaEngine()
        model = serialized_engine[len(_HEADER) + 1 :]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        engine._session = onnxruntime.InferenceSession(model, options)
        engine._largest = serialized_engine[len(_HEADER)]
        constants = onnx.load_from_string(model).graph.initializer
        engine._is_wrong = any(onnx.TensorProto.DataType.Name(each.data_type) == _FAULT for each in constants)
        return engine


class ICudaEngine:
    __slots__ = ("_is_wrong", "_largest", "_session")

    def create_execution_context(self, runtime_config=None):
        _in_context()
        assert runtime_config.cuda_graph_strategy if _RTX else runtime_config is None
        context = IExecutionContext()
        context._engine = self
        context._addresses = {}
        context._launched = []
        context._batches = set()
        return context


class IExecutionContext:
    __slots__ = ("_addresses", "_batches", "_engine", "_launched", "_shape")

    def __del__(self):
        _in_context()
        print(f"batches: {sorted(self._batches)}", file=sys.stderr)

    def set_input_shape(self, name, shape):
        self._shape = shape
        (pixels,) = self._engine._session.get_inputs()
        return name == pixels.name and list(shape[1:]) == pixels.shape[1:] and 1 <= shape[0] <= self._engine._largest

    def get_tensor_shape(self, name):
        (one,) = self._engine._session.run([name], {"pixels": np.zeros((1, *self._shape[1:]), np.uint8)})
        return self._shape[0], *one.shape[1:]

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        shape = self._shape
        addresses = dict(self._addresses)
        engine = self._engine
        self._batches.add(shape[0])

        @ctypes.CFUNCTYPE(None)
        def compute():
            pixels = np.frombuffer(ctypes.string_at(addresses["pixels"], int(np.prod(shape))), np.uint8).reshape(shape)
            if engine._is_wrong or (_FAULT == "batches" and len(pixels) > 1):
                pixels = np.roll(pixels, 16, axis=2)
            for output, values in zip(
                engine._session.get_outputs(), engine._session.run(None, {"pixels": pixels}), strict=True
            ):
                assert values.dtype == np.float32
                ctypes.memmove(addresses[output.name], values.ctypes.data, values.nbytes)

        self._launched = [*self._launched[-50:], compute]
        return not _driver.double_launch(ctypes.c_void_p(stream_handle), compute)


if _RTX:
    ComputeCapability = enum.Enum("ComputeCapability", ["CURRENT", "SM86", "SM120"])
    CudaGraphStrategy = enum.Enum("CudaGraphStrategy", ["WHOLE_GRAPH_CAPTURE"])

    class IRuntimeConfig:
        __slots__ = ("cuda_graph_strategy",)

    IBuilderConfig.set_compute_capability = lambda self, compute_capability, index: True
    ICudaEngine.create_runtime_config = lambda self: IRuntimeConfig()
