"""The model's inputs and outputs."""

import json

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from sapwood import __version__
from sapwood.data.values import encoded_missing_codes
from sapwood.export.literals import UNITS, plain_labels
from sapwood.export.onnx.graph import DOUBLE, IR_VERSION, OPSETS, STRING, Graph, vector
from sapwood.export.onnx.routing import Routing
from sapwood.tree.schema import Column, Kind
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

LARGEST_EXACT_WHOLE = 2**53  # a double cannot tell larger codes apart, so they are given as text


def to_onnx(tree: Tree, missing_text: str = "") -> ModelProto:
    """A model with an input for each feature; see ``ExportMixin.to_onnx``."""
    columns = {j: column for j, column in enumerate(tree.schema.columns) if column.kind is not Kind.IGNORED}
    if not columns:
        raise ValueError("every column was set aside, so an ONNX model would have no input to count rows by")
    inputs = [_input(column, missing_text) for column in columns.values()]
    graph = Graph({column.name.casefold() for column in columns.values()})
    names = graph.name("prediction"), graph.name("probabilities")
    used = np.union1d(tree.splits.feature, tree.equations.feature if tree.equations else []).astype(int).tolist()
    encoded = {j: _encoded(graph, columns[j]) for j in used or [min(columns)]}
    routing = Routing(graph, tree, encoded, graph.positions(next(iter(encoded.values()))))
    metadata = {"target": tree.schema.target.name, "missing_text": missing_text}
    if tree.schema.classes is None:
        outputs = {_numbers(routing): vector(names[0], DOUBLE)}
    else:
        labels = _labels(tree.schema.classes)
        decision, probabilities = _classes(routing)
        outputs = {
            graph.take(labels, decision): vector(names[0], helper.np_dtype_to_tensor_dtype(labels.dtype)),
            probabilities: helper.make_tensor_value_info(names[1], DOUBLE, ["rows", len(labels)]),
        }
        metadata["classes"] = json.dumps(labels.tolist(), ensure_ascii=False)
    model = helper.make_model(
        graph.finished(inputs, outputs),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        producer_name="sapwood",
        producer_version=__version__,
    )
    helper.set_model_props(model, metadata)
    return model


def _is_text(column: Column) -> bool:
    return any(
        isinstance(level, str) or (isinstance(level, int) and abs(level) > LARGEST_EXACT_WHOLE)
        for level in column.levels
    )


def _input(column: Column, missing_text: str) -> ValueInfoProto:
    if not column.name:
        raise ValueError("an ONNX input needs a name, but one column's name is empty. Rename it")
    if not _is_text(column):
        unit = UNITS.get(column.kind, "a number") + " UTC" * (column.time_zone is not None)
        return vector(column.name, DOUBLE, f"{unit}; NaN if missing")
    if missing_text in column.codes:
        raise ValueError(
            f"column {column.name!r} has the level {missing_text!r}, which cannot also stand for a "
            "missing value. Choose another with missing_text="
        )
    return vector(column.name, STRING, f"text; {missing_text!r} if missing")


def _encoded(graph: Graph, column: Column) -> str:
    """Text for a missing value is no level, so it becomes NaN as any unseen level does."""
    if not column.levels:
        number = column.name if column.kind is Kind.NUMBER else graph.Floor(column.name)
        for code in map(graph.constant, encoded_missing_codes(column)):
            number = graph.Where(graph.Equal(number, code), graph.constant(np.nan), number)
        return number
    is_text = _is_text(column)
    codes = {key: code for key, code in column.codes.items() if isinstance(key, str) == is_text}
    keys = np.array(list(codes), object if is_text else np.float64)
    code = graph.look_up(keys, np.array(list(codes.values())), -1, column.name)
    return graph.Where(graph.Less(code, graph.constant(0)), graph.constant(np.nan), graph.Cast(code, to=DOUBLE))


def _labels(classes: np.ndarray) -> np.ndarray:
    """Booleans, int64 or doubles if they can be; otherwise text."""
    labels = plain_labels(classes)
    if all(isinstance(label, int | float) for label in labels):
        return np.array(labels)
    texts = [label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label) for label in labels]
    return np.array(texts, object)


def _numbers(routing: Routing) -> str:
    graph, tree = routing.graph, routing.tree
    if tree.equations is not None:
        number = routing.evaluated(tree.equations, routing.nodes())
        for operator, bound in zip((graph.Max, graph.Min), tree.bounds or (), strict=False):
            number = operator(number, graph.constant(bound, np.float64))
        return number
    if tree.blends:
        return graph.Squeeze(routing.blended_values(), graph.constant([1]))
    return graph.take(tree.value[:, 0], routing.nodes())


def _classes(routing: Routing) -> tuple[str, str]:
    """Each row's class, by position, and its probabilities. A blend follows `sapwood.tree.target.decide`."""
    g, tree = routing.graph, routing.tree
    if not tree.blends:
        node = routing.nodes()
        return g.take(tree.decision, node), g.Gather(g.constant(tree.value), node)
    probabilities, across = routing.blended_values(), g.constant([1])
    if tree.costs is None:
        good = g.GreaterOrEqual(probabilities, g.Sub(g.ReduceMax(probabilities, across), g.constant(TIE)))
    else:
        expected = g.MatMul(probabilities, g.constant(tree.costs, np.float64))
        good = g.LessOrEqual(expected, g.Mul(g.ReduceMin(expected, across), g.constant(1 + TIE)))
    return g.ArgMax(g.Cast(good, to=DOUBLE), axis=1, keepdims=0), probabilities
