"""A model to the text of its file."""

import math
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from sapwood._collector import collector_paused
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.saved.read import parse
from sapwood.tree.saved.records import (
    FORMAT,
    ROUTE_NAMES,
    VERSION,
    Document,
    EquationRecord,
    FeatureRecord,
    Model,
    NodeRecord,
    PruningRecord,
    SizeRecord,
    SplitRecord,
    SubtreeRecord,
    TargetRecord,
    TermRecord,
    TreeRecord,
)
from sapwood.tree.saved.values import labels_to_json, to_json
from sapwood.tree.schema import Kind, Schema
from sapwood.tree.tables import Equation, Split
from sapwood.tree.tree import Tree


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file cannot hold the {type(value).__name__} {value!r:.80}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


@collector_paused()
def write_model(model: Model) -> bytes:
    """Strict JSON in UTF-8, with one line for each feature, node and subtree."""
    schema = model.tree.schema
    features = _features(model)
    document = Document(
        format=FORMAT,
        version=VERSION,
        estimator=model.estimator,
        parameters=dict(_storable(model.parameters)),
        attributes=model.attributes,
        target=_target(schema),
        named=schema.named,
        features=features,
        tree=_tree(model.tree, features),
        pruning=_pruning(model.pruning) if model.pruning else None,
        grown=_tree(model.grown, features) if model.grown else None,
        sizes=_sizes(model.sizes) if model.sizes else None,
    )
    # Hash what a reader will see, which also proves that the records can be read.
    document.checksum = parse(_encode(document)).digest()
    return _laid_out(document, b"\n") + b"\n"


def _storable(parameters: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Leave out objects such as a splitter or a random generator: they play no part in a fitted model."""
    for name, value in parameters.items():
        if isinstance(value, pd.Series):  # directions by column name, or else a mask or a list of names
            value = value.to_dict() if name == "monotonic_cst" else value.tolist()
        elif isinstance(value, Set | range):
            value = sorted(value, key=str) if isinstance(value, Set) else list(value)
        with suppress(TypeError):
            yield name, to_json(value)


def _features(model: Model) -> list[FeatureRecord]:
    """A column of many texts that the tree never reads is set aside, so that they stay out of the file."""
    tree = model.grown or model.tree
    return [
        FeatureRecord(c.name, Kind.IGNORED)
        if j in tree.private_features
        else FeatureRecord(c.name, c.kind, tuple(map(to_json, c.levels)), bool(c.whole), c.time_zone)
        for j, c in enumerate(tree.schema.columns)
    ]


def _target(schema: Schema) -> TargetRecord:
    if schema.classes is None:
        return TargetRecord(schema.target.name)
    try:
        return TargetRecord(schema.target.name, *labels_to_json(schema.classes))
    except TypeError as error:
        raise TypeError(f"{error}, a class of {schema.target.name!r}. Use text, numbers or dates") from None


def _tree(tree: Tree, features: list[FeatureRecord]) -> TreeRecord:
    def split_record(split: Split, n_children: int) -> SplitRecord:
        feature = features[split.feature]
        if not math.isnan(split.threshold):
            return SplitRecord(feature.name, _extended(split.threshold), split.flipped)
        branches: list[list[Any]] = [[] for _ in range(n_children)]
        for level, branch in zip(split.levels, split.branches, strict=True):
            branches[branch].append(feature.levels[level])
        return SplitRecord(feature.name, branches=branches)

    def equation_record(equation: Equation) -> EquationRecord:
        terms = (
            TermRecord(features[j].name, coefficient, tuple(features[j].levels[level] for level in levels))
            for j, coefficient, levels in equation.terms
        )
        return EquationRecord(equation.intercept, tuple(terms))

    fields = (tree.first_child, tree.n_children, tree.missing, tree.missing_seen, tree.value, tree.rows)
    nodes = [
        NodeRecord(
            id=node,
            children=list(range(first, first + n_children)),
            splits=[split_record(split, n_children) for split in splits],
            missing=ROUTE_NAMES.get(missing, missing),
            missing_seen=seen,
            value=value,
            rows=rows,
            weight=weight,
            impurity=impurity,
        )
        for node, (splits, first, n_children, missing, seen, value, rows, weight, impurity) in enumerate(
            zip(tree.splits.unpack(), *map(_listed, (*fields, tree.weight, tree.impurity)), strict=True)
        )
    ]
    optional = {
        "counts": _listed(tree.counts),
        "risk": _listed(tree.risk),
        "alpha": None if tree.alpha is None else map(_extended, tree.alpha.tolist()),
        "equation": tree.equations and map(equation_record, tree.equations.unpack()),
    }
    for name, per_node in optional.items():
        for record, entry in zip(nodes, per_node or (), strict=False):
            setattr(record, name, entry)
    return TreeRecord(
        criterion=tree.criterion,  # type: ignore[arg-type]
        note=tree.note,
        costs=_listed(tree.costs),
        class_weight=_listed(tree.class_weight),
        fill=list(map(_extended, tree.equations.fill.tolist())) if tree.equations else None,
        nodes=nodes,
    )


def _pruning(table: PruningTable) -> PruningRecord:
    losses = (map(_extended, column.tolist()) for column in (table.loss, table.loss_se))
    subtrees = map(SubtreeRecord, table.alpha.tolist(), table.leaves.tolist(), table.risk.tolist(), *losses)
    return PruningRecord(table.method, table.loss_name, to_json(table.chosen), list(subtrees))


def _sizes(columns: dict[str, np.ndarray]) -> list[SizeRecord]:
    return list(map(SizeRecord, *(columns[name].tolist() for name in SizeRecord.__struct_fields__)))


def _listed(array: np.ndarray | None) -> Any:
    return None if array is None else array.tolist()


def _extended(number: float) -> Any:
    return number if math.isfinite(number) else None if math.isnan(number) else repr(number)


def _laid_out(part: Any, new_line: bytes) -> bytes:
    """The outer records take a line for each field, and their lists of records a line for each item."""
    inner = new_line + b"  "
    if isinstance(part, Document | TreeRecord | PruningRecord):
        fields = [
            b'"%s": %s' % (field.name.encode(), _laid_out(value, inner))
            for field in msgspec.structs.fields(part)
            if (value := getattr(part, field.name)) is not field.default
        ]
        return b"{" + inner + (b"," + inner).join(fields) + new_line + b"}"
    if isinstance(part, list) and part and isinstance(part[0], msgspec.Struct):
        return b"[" + inner + (b"," + inner).join(map(_line, part)) + new_line + b"]"
    return _line(part)


def _line(part: Any) -> bytes:
    return msgspec.json.format(_encode(part), indent=0)
