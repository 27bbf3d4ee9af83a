"""A builder of ONNX graphs. A value is the name of a tensor in the graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

FLOAT = onnx.TensorProto.FLOAT
INT64 = onnx.TensorProto.INT64
# The oldest versions with LayerNormalization, so that older runtimes load the file.
_OPSET_VERSION = 17
_IR_VERSION = 8
_BATCH_DIMENSION = "batch"

type Value = str


class GraphBuilder:
    """The first dimension of every input and output is the batch."""

    def __init__(self, name: str) -> None:
        self.model = helper.make_model(
            helper.make_graph([], name, [], []),
            opset_imports=[helper.make_opsetid("", _OPSET_VERSION)],
            ir_version=_IR_VERSION,
            producer_name="rnn-tui",
        )
        self._graph = self.model.graph

    def add_input(self, name: str, element_type: int, shape: Sequence[int] = ()) -> Value:
        self._graph.input.append(_describe_tensor(name, element_type, shape))
        return name

    def add_output(self, name: str, value: Value, size: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_describe_tensor(name, FLOAT, [size]))

    def add_initializer(self, name: str, array: NDArray[Any]) -> Value:
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def add_floats(self, values: ArrayLike) -> Value:
        return self._add_constant(np.array(values, np.float32))

    def add_integers(self, values: ArrayLike) -> Value:
        return self._add_constant(np.array(values, np.int64))

    def apply(self, operator: str, *inputs: Value, **attributes: Any) -> Value:
        output = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def cast(self, value: Value, element_type: int) -> Value:
        return self.apply("Cast", value, to=element_type)

    def slice_columns(self, value: Value, start: int, stop: int) -> Value:
        bounds_and_axis = (self.add_integers([number]) for number in (start, stop, 1))
        return self.apply("Slice", value, *bounds_and_axis)

    def split_columns(self, value: Value, count: int, size: int) -> list[Value]:
        return [self.slice_columns(value, i * size, (i + 1) * size) for i in range(count)]

    def unsqueeze(self, value: Value, axis: int) -> Value:
        return self.apply("Unsqueeze", value, self.add_integers([axis]))

    def reduce_sum(self, value: Value, axis: int) -> Value:
        return self.apply("ReduceSum", value, self.add_integers([axis]), keepdims=0)

    def _add_constant(self, array: NDArray[Any]) -> Value:
        return self.add_initializer(f"constant_{len(self._graph.initializer)}", array)


def _describe_tensor(name: str, element_type: int, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, [_BATCH_DIMENSION, *shape])
