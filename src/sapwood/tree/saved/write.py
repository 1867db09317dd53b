"""A model to the text of its file."""

import math
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from sapwood._collector import collector_paused
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.saved.read import parse
from sapwood.tree.saved.records import (
    FORMAT,
    PLAIN_FIELDS,
    QUANTILE_FIELDS,
    RANGE_FIELDS,
    VERSION,
    WORDS,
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
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Equation, Split
from sapwood.tree.target import ClassTarget, NumberTarget, Target
from sapwood.tree.tree import AT_LEAF, PER_NODE, Tree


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
        target=_target(schema.target),
        weight=schema.weight,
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
        FeatureRecord(column.name, Kind.IGNORED) if j in tree.private_features else _feature(column)
        for j, column in enumerate(tree.schema.columns)
    ]


def _feature(column: Column) -> FeatureRecord:
    record = FeatureRecord(**{own.name: getattr(column, own.name) for own in fields(column)})
    record.levels, record.missing_codes = tuple(map(to_json, column.levels)), tuple(map(to_json, column.missing_codes))
    return record


def _target(target: Target) -> TargetRecord:
    if isinstance(target, NumberTarget):
        return TargetRecord(target.name, exposure=target.exposure)
    assert isinstance(target, ClassTarget)
    try:
        return TargetRecord(target.name, *labels_to_json(target.classes), event=target.event)
    except TypeError as error:
        raise TypeError(f"{error}, a class of {target.name!r}. Use text, numbers or dates") from None


def _tree(tree: Tree, features: list[FeatureRecord]) -> TreeRecord:
    def split_record(split: Split, n_children: int) -> SplitRecord:
        feature = features[split.feature]
        if split.later_cuts:
            return SplitRecord(feature.name, cuts=list(map(_extended, split.cuts)))
        if split.cuts:
            return SplitRecord(feature.name, _extended(split.threshold), flipped=split.flipped)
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

    per_node = {name: _entries(tree, name) for name in PER_NODE if getattr(tree, name) is not None}
    n_children = per_node.pop("n_children")
    per_node["children"] = [list(range(i, i + n)) for i, n in zip(tree.first_child.tolist(), n_children, strict=True)]
    per_node["splits"] = [
        [split_record(split, n) for split in splits] for splits, n in zip(tree.splits.unpack(), n_children, strict=True)
    ]
    if tree.equations:
        per_node["equation"] = list(map(equation_record, tree.equations.unpack()))
    nodes = [
        NodeRecord(id=node, **dict(zip(per_node, entries, strict=True)))
        for node, entries in enumerate(zip(*per_node.values(), strict=True))
    ]
    ranges: Any = {name: tuple(map(_extended, ends)) for name in RANGE_FIELDS if (ends := getattr(tree, name))}
    return TreeRecord(
        **{name: value for name in PLAIN_FIELDS if (value := getattr(tree, name))},
        **ranges,
        costs=_listed(tree.costs),
        class_weight=_listed(tree.class_weight),
        fill=list(map(_extended, tree.equations.fill.tolist())) if tree.equations else None,
        nodes=nodes,
    )


def _entries(tree: Tree, name: str) -> list[Any]:
    """A per-node field as the file has it. None stands for NaN, and is left out."""
    array = getattr(tree, name)
    entries = array.tolist()
    if name in WORDS:
        return [WORDS[name].get(code, code) for code in entries]
    if name in QUANTILE_FIELDS:
        return [[known for known in entry if not math.isnan(known)] or None for entry in entries]
    if name not in AT_LEAF or np.isfinite(array).all():
        return entries
    return list(map(_extended, entries)) if array.ndim == 1 else [None if math.isnan(e[0]) else e for e in entries]


def _pruning(table: PruningTable) -> PruningRecord:
    losses = (map(_extended, column.tolist()) for column in (table.loss, table.loss_se))
    subtrees = map(SubtreeRecord, table.alpha.tolist(), table.leaves.tolist(), table.risk.tolist(), *losses)
    return PruningRecord(table.method, table.loss_name, to_json(table.chosen), list(subtrees))


def _sizes(columns: dict[str, np.ndarray]) -> list[SizeRecord]:
    return list(map(SizeRecord, *(columns[name].tolist() for name in SizeRecord.__struct_fields__)))


def _listed(array: np.ndarray | None) -> Any:
    return None if array is None else array.tolist()


def _extended(number: float) -> Any:
    return number if math.isfinite(number) else None if math.isnan(number) else repr(float(number))


def _laid_out(part: Any, new_line: bytes) -> bytes:
    """The outer records take a line for each field, and their lists of records a line for each item."""
    inner = new_line + b"  "
    if isinstance(part, Document | TreeRecord | PruningRecord):
        lines = [
            b'"%s": %s' % (field.name.encode(), _laid_out(value, inner))
            for field in msgspec.structs.fields(part)
            if (value := getattr(part, field.name)) not in (field.default, {}) or field.required
        ]
        return b"{" + inner + (b"," + inner).join(lines) + new_line + b"}"
    if isinstance(part, list) and part and isinstance(part[0], msgspec.Struct):
        return b"[" + inner + (b"," + inner).join(map(_line, part)) + new_line + b"]"
    return _line(part)


def _line(part: Any) -> bytes:
    return msgspec.json.format(_encode(part), indent=0)
