"""Makes a network that was exported for one batch size take any."""

import numpy as np
import onnx
from onnx import numpy_helper

from lookonce_engines.models.foreign.network import ForeignNetwork
from lookonce_engines.models.onnx_file import copy_for_editing, drop_unused_constants

_MIN_SHARE_ALIKE = 0.95  # of the output's values; rounding can change which rows an end-to-end network keeps


def with_free_batch(network: ForeignNetwork) -> onnx.ModelProto | None:
    """Return a form of the network that takes any batch size, or None if none was found that gives the same output."""
    batch = network.input_shape[0]
    if not batch:
        return network.model
    model = _with_free_reshapes(network.model, batch)
    return model if _answers_alike(network, model) else None


def _with_free_reshapes(model: onnx.ModelProto, batch: int) -> onnx.ModelProto:
    """Return a copy in which each Reshape that names the batch size has 0 instead, which keeps its input's size."""
    result, nodes = copy_for_editing(model)
    constants = {constant.name: constant for constant in result.graph.initializer}
    from_pixels = {result.graph.input[0].name}
    for node in nodes:
        if node.op_type == "Reshape" and node.input[0] in from_pixels and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]])
            if len(shape) > 1 and shape[0] == batch:
                node.input[1] = f"{node.output[0]}/any batch"
                result.graph.initializer.append(numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # its only attribute, `allowzero`, would give 0 its plain meaning
        if node.op_type != "Shape" and from_pixels.intersection(node.input):
            from_pixels.update(node.output)
        result.graph.node.append(node)
    drop_unused_constants(result.graph)
    return result


def _answers_alike(network: ForeignNetwork, model: onnx.ModelProto) -> bool:
    """Say whether `model` gives, for a batch of a new size, the outputs that `network` gives for each picture."""
    order = [0, 1, 1] if network.input_shape[0] == 2 else [0, 1]
    try:
        run = network.compiled(model, len(order))
        together = run(network.pictures[order])[0][:2]
        alone = np.stack(network.answers)
        # Sorted, since rounding reorders an end-to-end network's rows.
        alike = np.isclose(np.sort(together, axis=1), np.sort(alone, axis=1), rtol=0.01, atol=0.01)
    except (RuntimeError, ValueError):
        return False
    return bool(alike.mean() > _MIN_SHARE_ALIKE)
