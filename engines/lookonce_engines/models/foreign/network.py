"""Reads another tool's ONNX file, converts it to fp32 and lookonce's opset, and runs it on test pictures."""

import ast
import contextlib
import copy
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper, version_converter

from lookonce_engines.backends.openvino.library import core
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.models.contract import MAX_SIDE, OPSET
from lookonce_engines.models.foreign.detr_ends import EXTRA_INPUTS, JoinedRows, detr_outputs, join_ends
from lookonce_engines.models.generated_pictures import CHECK_SEEDS, generated_inputs

# The defaults of all these exporters, for a file that does not state its own.
_USUAL_SIZE = 640
_USUAL_STRIDE = 32
_MAX_BATCH = 64
_MAX_METADATA = 1_000_000  # characters in one entry
_NMS_OPERATIONS = {"NonMaxSuppression", "EfficientNMS_TRT", "BatchedNMSDynamic_TRT"}
_QUANTISED_OPERATIONS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinearConv"}


@dataclass(frozen=True)
class ForeignNetwork:
    """Holds another tool's network, and gives its metadata, input size, cost, and outputs for test pictures."""

    path: Path
    model: onnx.ModelProto  # in fp32, with its constants as initializers
    joined: JoinedRows | None = None  # what the first output holds, if it was joined from those of a DETR

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Return the file's metadata. Values that are Python literals, as Ultralytics writes them, are parsed."""
        values: dict[str, Any] = {entry.key: entry.value for entry in self.model.metadata_props}
        for key, text in values.items():
            with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                values[key] = ast.literal_eval(text) if len(text) <= _MAX_METADATA else None
        return values

    @property
    def names(self) -> tuple[str, ...] | None:
        """Return the class names in the metadata, if it has any."""
        names = self.metadata.get("names")
        if isinstance(names, dict):
            by_number = {str(key): name for key, name in names.items()}
            names = [by_number.get(str(number), number) for number in range(len(names))]
        return tuple(map(str, names)) if isinstance(names, list) and names else None

    @property
    def input_shape(self) -> list[int]:
        """Return the input's batch, channels, height and width, with 0 for each that the file leaves dynamic."""
        return [max(0, side.dim_value) for side in self.model.graph.input[0].type.tensor_type.shape.dim]

    @property
    def channels(self) -> int:
        """Return the number of colour channels in the input."""
        return self.input_shape[1]

    @property
    def size(self) -> Size:
        """Return the input size. A dynamic side takes its length from the metadata, or else is 640."""
        _, _, height, width = self.input_shape
        match self.metadata.get("imgsz"):
            case [int(usual_height), int(usual_width)]:
                return Size(width or usual_width, height or usual_height)
        return Size(width or _USUAL_SIZE, height or _USUAL_SIZE)

    @property
    def stride(self) -> int:
        """Return the number that the input's sides must be multiples of."""
        stride = self.metadata.get("stride")
        return stride if isinstance(stride, int) and stride > 0 else _USUAL_STRIDE

    @property
    def weights(self) -> int:
        """Return the number of weights."""
        return sum(math.prod(c.dims) for c in self.model.graph.initializer if c.data_type == TensorProto.FLOAT)

    @property
    def bflops(self) -> float:
        """Return the billions of operations for one picture, counting only convolutions as Darknet does."""
        batch = self.input_shape[0] or 1
        operations = with_shapes(self._at_size(self.model, batch)).get_ordered_ops()
        convolutions = [node for node in operations if node.get_type_name() in ("Convolution", "GroupConvolution")]
        total = 0.0
        for node in convolutions:
            weights = math.prod(node.input_value(1).shape)
            positions = math.prod(list(node.output(0).shape)[2:])
            total += 2e-9 * (weights * positions)
        return total

    def has_operation(self, name: str) -> bool:
        """Say whether any node is of this type."""
        return any(node.op_type == name for node in self.model.graph.node)

    @cached_property
    def pixels(self) -> Pixels:
        """Return two generated test pictures, as (2, height, width, channels) bytes."""
        return np.stack(generated_inputs(self.size, self.channels, CHECK_SEEDS[:2]))

    @cached_property
    def pictures(self) -> Floats:
        """Return the test pictures as (2, channels, height, width) from 0 to 1."""
        return np.ascontiguousarray(self.pixels.transpose(0, 3, 1, 2) / np.float32(255))

    @cached_property
    def answers(self) -> list[Floats]:
        """Return the network's first output for each of the `pictures`, without the batch axis."""
        batch = self.input_shape[0] or 1
        try:
            run = self.compiled(self.model, batch)
            return [run(np.stack([picture] * batch))[0][0] for picture in self.pictures]
        except (RuntimeError, IndexError) as error:
            reason = [line for line in str(error).splitlines() if line.strip()][-1].strip(" -.")
            raise InputError(f"{self.path} cannot be run: {reason:.300}.") from None

    def compiled(self, model: onnx.ModelProto, batch: int) -> Any:
        """Compile this network's `model`, or an edited copy, to run batches of this size in fp32."""
        return compiled_in_fp32(self._at_size(model, batch))

    def _at_size(self, model: onnx.ModelProto, batch: int) -> onnx.ModelProto:
        sized = copy.deepcopy(model)
        shape = (batch, self.channels, self.size.height, self.size.width)
        sized.graph.input[0].CopyFrom(
            helper.make_tensor_value_info(sized.graph.input[0].name, TensorProto.FLOAT, shape)
        )
        return sized


def with_shapes(model: onnx.ModelProto) -> Any:
    """Return a network as an OpenVINO model, which has worked out the shape of every tensor."""
    return core().read_model(model.SerializeToString())


def compiled_in_fp32(model: onnx.ModelProto) -> Any:
    """Compile a network whose input has a fixed shape, to run it a few times in fp32."""
    # The precision is stated because OpenVINO would otherwise take bf16 wherever it can.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    return core().compile_model(with_shapes(model), "CPU", settings)


def read_network(path: Path, model: onnx.ModelProto) -> ForeignNetwork:
    """Check the model that was loaded from `path`, and bring it to fp32 and lookonce's opset. `model` is changed."""
    graph = model.graph
    operations = {node.op_type for node in graph.node}
    if operations & _NMS_OPERATIONS:
        raise InputError(f"{path} has NMS built in. Export it without, since lookonce does that itself.")
    if operations & _QUANTISED_OPERATIONS:
        raise InputError(f"{path} is quantised already. Give its float export, and --precision int8 if you wish.")
    _load_external_weights(path, model)
    constants = {constant.name for constant in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]  # old exporters list their weights too
    del graph.input[:], graph.value_info[:]
    graph.input.extend(sorted(inputs, key=lambda each: each.name in EXTRA_INPUTS))
    is_detr = bool(detr_outputs(graph))
    if is_detr:
        _fix_free_channels(graph)
    _check_input(ForeignNetwork(path, model), EXTRA_INPUTS if is_detr else ())
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 0)
    if opset < OPSET:
        try:
            model = version_converter.convert_version(model, OPSET)
        except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError):
            raise InputError(f"{path} is damaged, or too old to be read. Export it again, at opset {OPSET}.") from None
    joined = join_ends(model.graph) if is_detr else None
    _make_plain(model.graph)
    return ForeignNetwork(path, model, joined)


def _fix_free_channels(graph: onnx.GraphProto) -> None:
    """State that the picture is RGB if the file leaves its channels dynamic, as Hugging Face's exporter does."""
    for picture in graph.input[:1]:
        for channels in picture.type.tensor_type.shape.dim[1:2]:
            channels.dim_value = channels.dim_value or 3


def _load_external_weights(path: Path, model: onnx.ModelProto) -> None:
    """Load any weights kept outside the file. They must be in NAME.onnx.data, which the model's cache key covers."""
    beside = path.with_name(f"{path.name}.data")
    for constant in filter(external_data_helper.uses_external_data, model.graph.initializer):
        if external_data_helper.ExternalDataInfo(constant).location != beside.name:
            raise InputError(f"{path} keeps its weights in a file other than {beside.name}. Export it as one file.")
        require_file(beside)
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (ValueError, onnx.checker.ValidationError):
        raise InputError(f"{beside} does not hold the weights of {path}, or is a link.") from None


def _check_input(network: ForeignNetwork, extras: tuple[str, ...]) -> None:
    inputs = [each for each in network.model.graph.input if each.name not in extras]
    if not (
        len(inputs) == 1
        and network.model.graph.output
        and inputs[0].type.tensor_type.elem_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
        and len(network.input_shape) == 4
        and network.channels in (1, 3)
    ):
        raise InputError(f"{network.path} does not take one float picture with channels first, as every --layout does.")
    if not 0 < min(network.size) <= max(network.size) <= MAX_SIDE or network.input_shape[0] > _MAX_BATCH:
        raise InputError(
            f"{network.path} takes more than the limit of {_MAX_BATCH} pictures, or of {MAX_SIDE} pixels a side."
        )


def _make_plain(graph: onnx.GraphProto) -> None:
    """Give the graph the form of lookonce's own exports, which conversion to fp16 and int8 relies on.

    Constants become initializers, each convolution states its `group`, and half-precision values become fp32.
    """
    nodes = list(graph.node)
    del graph.node[:], graph.value_info[:]
    for node in nodes:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            continue
        if node.op_type == "Conv" and all(attribute.name != "group" for attribute in node.attribute):
            node.attribute.append(helper.make_attribute("group", 1))
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
            _widen(attribute.t)
        graph.node.append(node)
    for constant in graph.initializer:
        _widen(constant)
    for end in (*graph.input, *graph.output):
        end.type.tensor_type.elem_type = TensorProto.FLOAT
    for output in graph.output:  # exporters get these shapes wrong, and the batch is about to change
        output.type.tensor_type.ClearField("shape")


def _widen(tensor: onnx.TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT16:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
