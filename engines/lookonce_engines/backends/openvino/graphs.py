"""Reads and extends OpenVINO's graphs, for the modules that rewrite a network before it is compiled."""

from typing import Any

import numpy as np

from lookonce_engines.backends.openvino.library import ops, ov


def fold_float_constants(model: Any) -> None:
    """Turn each float kernel into one Constant node, and leave int8 kernels as they are."""
    for node in model.get_ops():
        if node.get_type_name() == "Convert" and node.input_value(0).element_type == ov.Type.i8:
            # OpenVINO's own mark, which Python has no function for. A test counts the layers that stay in int8.
            node.get_rt_info()["DisableConstantFolding_0"] = True
    folding = ov.passes.Manager()
    folding.register_pass(ov.passes.ConstantFolding())
    folding.run_passes(model)


def readers(node: Any) -> list[Any]:
    """Return the nodes that read the output of `node`."""
    return [target.get_node() for target in node.output(0).get_target_inputs()]


def only_reader(node: Any) -> Any:
    """Return the one node that reads the output of `node`, or None if there are several or none."""
    found = readers(node)
    return found[0] if len(found) == 1 else None


def is_2x2_pool(node: Any) -> bool:
    """Say whether a node takes the maximum of 2x2 windows, with a stride of 1 or 2 and no padding at the start."""
    if node.get_type_name() != "MaxPool":
        return False
    settings = node.get_attributes()
    return (
        list(settings["kernel"]) == [2, 2]
        and list(settings["strides"]) in ([1, 1], [2, 2])
        and list(settings["pads_begin"]) == [0, 0]
        and max(settings["pads_end"]) < 2
    )


def reading(source: Any, node: Any) -> Any:
    """Return a copy of `node` whose first input is `source`. Its other inputs must be constants.

    They are copied too, since OpenVINO does not fuse a node into a convolution if it shares them with another.
    """
    other_inputs = [ops.constant(value.node.data.copy()) for value in node.input_values()[1:]]
    factory = ov.utils.node_factory.NodeFactory("opset13")
    return factory.create(node.get_type_name(), [source, *other_inputs], node.get_attributes())


def channels_first(tensor: Any) -> Any:
    """Return a node that turns (batch, height, width, channels) into (batch, channels, height, width)."""
    return ops.transpose(tensor, integers([0, 3, 1, 2]))


def channels_last(tensor: Any) -> Any:
    """Return a node that turns (batch, channels, height, width) into (batch, height, width, channels).

    That costs nothing after a convolution, whose output is stored in that order.
    """
    return ops.transpose(tensor, integers([0, 2, 3, 1]))


def reshape(tensor: Any, *shape: int) -> Any:
    """Return a node that gives the tensor another shape."""
    return ops.reshape(tensor, integers(shape), False)


def floats(values: Any) -> Any:
    """Return a constant node with these values in fp32."""
    return ops.constant(np.ascontiguousarray(values, np.float32))


def integers(values: Any) -> Any:
    """Return a constant node with these values in int32."""
    return ops.constant(np.array(values, np.int32, order="C"))
