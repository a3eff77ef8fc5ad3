"""Frees the batch size of a network that was exported for one."""

import contextlib

import numpy as np
import onnx
from onnx import numpy_helper

from lookonce_engines.export.onnx_file import drop_unused_constants, edited_copy
from lookonce_engines.models.foreign.network import ForeignNetwork


def with_free_batch(network: ForeignNetwork) -> onnx.ModelProto | None:
    """Exporters write the size into each Reshape, where 0 would mean "as it is". None if that is not enough."""
    batch = network.input_shape[0]
    if not batch:
        return network.model
    result, nodes = edited_copy(network.model)
    constants = {constant.name: constant for constant in result.graph.initializer}
    from_pixels = {result.graph.input[0].name}
    for node in nodes:
        if node.op_type == "Reshape" and node.input[0] in from_pixels and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]])
            if len(shape) > 1 and shape[0] == batch:
                node.input[1] = f"{node.output[0]}/any batch"
                result.graph.initializer.append(numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # `allowzero`
        if node.op_type != "Shape" and from_pixels.intersection(node.input):
            from_pixels.update(node.output)
        result.graph.node.append(node)
    drop_unused_constants(result.graph)
    with contextlib.suppress(RuntimeError, ValueError):
        order = [0, 1, 1] if batch == 2 else [0, 1]
        together, alone = network.compiled(result, len(order))(network.pictures[order])[0], np.stack(network.answers)
        # Sorted, since rounding reorders an end-to-end network's rows.
        if np.isclose(np.sort(together[:2], axis=1), np.sort(alone, axis=1), rtol=0.01, atol=0.01).mean() > 0.95:
            return result
    return None
