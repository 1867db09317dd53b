"""Building an ONNX graph by calling its operators: ``graph.Add(a, graph.constant(1))``."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from sapwood.export.literals import unused_name

ML = "ai.onnx.ml"
OPSETS = {"": 18, ML: 4}
IR_VERSION = 9
INT, DOUBLE, BOOL, STRING = TensorProto.INT64, TensorProto.DOUBLE, TensorProto.BOOL, TensorProto.STRING


def vector(name: str, element: int, about: str = "") -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element, ["rows"], about)


class Graph:
    """A value is its name. Unless an operator says otherwise, it is a vector."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def name(self, hint: str) -> str:
        return unused_name(hint, self.taken)

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def call(*inputs: str, **attributes: Any) -> str:
            self.nodes.append(helper.make_node(operator, inputs, [output := self.name(operator)], **attributes))
            return output

        return call

    def constant(self, value: Any, dtype: Any = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name := self.name("constant")))
        return name

    def take(self, table: np.ndarray | str, places: str) -> str:
        """``table[places]``; for vectors, onnxruntime does GatherElements much faster than Gather."""
        return self.GatherElements(table if isinstance(table, str) else self.constant(table), places)

    def look_up(self, keys: np.ndarray, values: np.ndarray, default: Any, wanted: str) -> str:
        """The value of each wanted key, by a hash table."""
        tensors = keys, values, np.array([default], values.dtype)
        names = "keys_tensor", "values_tensor", "default_tensor"
        return self.LabelEncoder(
            wanted, domain=ML, **dict(zip(names, map(numpy_helper.from_array, tensors), strict=True))
        )

    def full_like(self, other: str, value: int | float) -> str:
        return self.Expand(self.constant(value), self.Shape(other))

    def positions(self, other: str) -> str:
        """0, 1, ... for each entry of a vector."""
        return self.Range(self.constant(0), self.Size(other), self.constant(1))

    def any(self, flags: str) -> str:
        return self.Greater(self.ReduceSum(self.Cast(flags, to=INT), keepdims=0), self.constant(0))

    def loop(self, state: Mapping[str, int], body: Callable[..., tuple[str, Sequence[str]]]) -> list[str]:
        """Run ``body`` once, and again while its first result is true.

        ``state`` has the vectors' first values and their types. The body gets the round's number and the
        vectors, and its second result is their next values.
        """
        outer, self.nodes = self.nodes, []
        names = [self.name(hint) for hint in ("round", "going", *["state"] * len(state))]
        going, results = body(names[0], *names[2:])
        results = [self.Identity(result) for result in results]

        def described(scalars: dict[str, int], vectors: Sequence[str]) -> list[ValueInfoProto]:
            shapes: list[list[None]] = [[]] * len(scalars) + [[None]] * len(vectors)
            return list(
                map(helper.make_tensor_value_info, [*scalars, *vectors], [*scalars.values(), *state.values()], shapes)
            )

        inputs, outputs = (described({names[0]: INT, names[1]: BOOL}, names[2:]), described({going: BOOL}, results))
        inner, self.nodes = helper.make_graph(self.nodes, self.name("body"), inputs, outputs), outer
        finals = [self.name("final") for _ in state]
        self.nodes.append(helper.make_node("Loop", ["", self.constant(True), *state], finals, body=inner))
        return finals

    def finished(self, inputs: list[ValueInfoProto], outputs: dict[str, ValueInfoProto]) -> GraphProto:
        self.nodes += [helper.make_node("Identity", [value], [output.name]) for value, output in outputs.items()]
        return helper.make_graph(self.nodes, "tree", inputs, list(outputs.values()), self.constants)
