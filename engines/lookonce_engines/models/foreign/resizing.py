"""Makes a network that was exported for one input size take any, so that no time is spent on padding.

Convolutions work at any size. An exporter fixes the size in two kinds of constant: the shapes in Reshape and Resize
nodes, and tables with a value for each cell of a grid, such as the cells' positions. Here both kinds are replaced by
nodes that compute them from the input's size. A runtime folds those nodes away when it builds an engine.
"""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import INPUT
from lookonce_engines.models.foreign.layouts import grid_size, strides_for
from lookonce_engines.models.foreign.network import with_shapes
from lookonce_engines.models.onnx_file import copy_for_editing, drop_unused_constants, specialised

_STRIDES = (1, 2, 4, 8, 16, 32, 64)  # the strides that a layer of a YOLO can have
_SHAPE_INPUTS = {"Reshape": 1, "Expand": 1, "Resize": 3}  # which input of each operator is the shape of its output
_READERS_OF_WEIGHTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")
_TOLERANCE = 1e-3  # in a table's own units, which are cells or pixels


class _NotResizableError(Exception):
    """Says that a table's values do not follow from the positions of its cells, as with a learned one."""


def with_free_size(model: onnx.ModelProto, size: Size, stride: int) -> onnx.ModelProto | None:
    """Return a form of a wrapped network that takes any multiples of `stride` as its sides, or None if there is none.

    `size` is the input size that it was exported for. At that size, the new form computes the same values.
    """
    if any(side % stride for side in size):
        return None
    try:
        resizable = _with_computed_constants(model, size, stride)
    except _NotResizableError:
        return None
    # A constant that was missed or misread makes two shapes clash at one of these sizes.
    trials = (Size(size.width, stride), Size(stride, size.height), Size(size.width + stride, size.height + 2 * stride))
    return resizable if all(_shapes_agree(resizable, trial) for trial in trials) else None


def _shapes_agree(model: onnx.ModelProto, size: Size) -> bool:
    """Say whether every node's inputs have shapes that fit each other at this input size."""
    try:
        network = with_shapes(specialised(model, size))
    except RuntimeError:
        return False
    if network.is_dynamic():
        return False
    # OpenVINO itself lets a Reshape to a constant shape change the number of values.
    reshapes = [node for node in network.get_ops() if node.get_type_name() == "Reshape"]
    return all(math.prod(node.input_value(0).shape) == math.prod(node.output(0).shape) for node in reshapes)


def _with_computed_constants(model: onnx.ModelProto, size: Size, stride: int) -> onnx.ModelProto:
    """Return a copy of the model in which the constants that depend on the input's size are computed from it."""
    result, nodes = copy_for_editing(model)
    writer = _NodeWriter(result.graph, size, stride)
    constants = {constant.name: constant for constant in model.graph.initializer}
    for node in nodes:
        for position, name in enumerate(node.input):
            if name not in constants or node.op_type in _READERS_OF_WEIGHTS:
                continue
            value = numpy_helper.to_array(constants[name])
            if _SHAPE_INPUTS.get(node.op_type) == position:
                node.input[position] = writer.shape(value.tolist()) or name
            elif value.dtype == np.float32:
                node.input[position] = writer.table(value) or name
        result.graph.node.append(node)
    drop_unused_constants(result.graph)
    return result


class _NodeWriter:
    """Adds nodes to a graph that compute shapes and tables from the input's size.

    `size` is the input size that the constants were made for, and `stride` the network's largest.
    """

    def __init__(self, graph: onnx.GraphProto, size: Size, stride: int) -> None:
        self._graph = graph
        self._size = size
        self._stride = stride
        self._count = 0
        self._height = self._node("Shape", INPUT, start=1, end=2)
        self._width = self._node("Shape", INPUT, start=2, end=3)

    def shape(self, lengths: list[int]) -> str | None:
        """Return the tensor that replaces a constant shape, or None if that does not depend on the input's size."""
        if found := self._grid_in(lengths):
            axis, stride = found
            before = self._constant(np.array(lengths[:axis], np.int64))
            after = self._constant(np.array(lengths[axis + 2 :], np.int64))
            down = self._cells_along(self._height, stride)
            across = self._cells_along(self._width, stride)
            return self._node("Concat", before, down, across, after, axis=0)
        # Otherwise, the cells of one grid or several may lie along one axis, which is then the longest that could.
        coarsest_cells = math.prod(grid_size(self._size, self._stride))
        counts = [length for length in lengths if length > 0 and length % coarsest_cells == 0]
        if not counts or -1 in lengths:
            return None
        axis = len(lengths) - 1 - lengths[::-1].index(max(counts))
        return self._constant(np.array([*lengths[:axis], -1, *lengths[axis + 1 :]]))

    def table(self, values: NDArray[Any]) -> str | None:
        """Return the tensor that replaces a constant with a value for each cell, or None for any other constant."""
        if found := self._grid_in(list(values.shape)):
            return self._grid_table(values, *found)
        for axis, length in enumerate(values.shape):
            if strides := strides_for(length, self._size):
                return self._table_of_all_heads(values, axis, strides)
        return None

    def _grid_in(self, lengths: list[int]) -> tuple[int, int] | None:
        """Return the axis at which a shape has a grid's height and width, and the grid's stride. None if it has none.

        The last such pair counts, since the number of classes or channels before it may equal a side.
        """
        strides = {tuple(grid_size(self._size, stride)[::-1]): stride for stride in _STRIDES if stride <= self._stride}
        for axis in reversed(range(1, len(lengths) - 1)):
            if stride := strides.get(tuple(lengths[axis : axis + 2])):
                return axis, stride
        return None

    def _table_of_all_heads(self, values: NDArray[Any], axis: int, strides: tuple[int, ...]) -> str:
        """Return the tensor for a table whose `axis` runs through the cells of the grids with these strides in turn."""
        before = values.shape[:axis]
        after = values.shape[axis + 1 :]
        grids = [grid_size(self._size, stride) for stride in strides]
        ends = np.cumsum([math.prod(grid) for grid in grids])
        flat_shape = self._constant(np.array([*before, -1, *after]))
        parts = []
        for stride, grid, part in zip(strides, grids, np.split(values, ends[:-1], axis), strict=True):
            table = self._grid_table(part.reshape(*before, grid.height, grid.width, *after), axis, stride)
            parts.append(self._node("Reshape", table, flat_shape))
        return self._node("Concat", *parts, axis=axis)

    def _grid_table(self, values: NDArray[Any], axis: int, stride: int) -> str:
        """Return the tensor for a table that has a grid's rows at `axis`, and its columns at the next.

        Its values must change by a fixed step from each row to the next, and by another from column to column.
        """
        first_cell = values.take([0], axis).take([0], axis + 1)
        table = self._constant(first_cell)
        rebuilt = first_cell
        for along, side in ((axis, self._height), (axis + 1, self._width)):
            if values.shape[along] < 2:
                raise _NotResizableError
            step = np.diff(values, axis=along).take([0], axis).take([0], axis + 1)
            as_that_axis = [-1] + [1] * (values.ndim - 1 - along)
            rebuilt = rebuilt + step * np.arange(values.shape[along]).reshape(as_that_axis)
            numbers = self._node("Reshape", self._cell_numbers(side, stride), self._constant(np.array(as_that_axis)))
            table = self._node("Add", table, self._node("Mul", self._constant(step), numbers))
        if not np.allclose(rebuilt, values, rtol=0, atol=_TOLERANCE):
            raise _NotResizableError
        return table

    def _cells_along(self, side: str, stride: int) -> str:
        return self._node("Div", side, self._constant(np.array([stride])))

    def _cell_numbers(self, side: str, stride: int) -> str:
        """Return a tensor of floats that counts the cells along one side of a grid, from 0."""
        count = self._node("Squeeze", self._cells_along(side, stride))
        numbers = self._node("Range", self._constant(np.array(0)), count, self._constant(np.array(1)))
        return self._node("Cast", numbers, to=TensorProto.FLOAT)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._new_name()
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _constant(self, value: NDArray[Any]) -> str:
        name = self._new_name()
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"any size/{self._count}"
