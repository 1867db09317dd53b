"""The text of a model file to a model. Whatever is wrong with the text is a ValueError that says where."""

import codecs
from collections import Counter
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from sapwood._collector import collector_paused
from sapwood.tree.checks import check_tree
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.saved.records import (
    FORMAT,
    ROUTE_NAMES,
    VERSION,
    Document,
    EquationRecord,
    FeatureRecord,
    Heading,
    Model,
    NodeRecord,
    PruningRecord,
    SizeRecord,
    SplitRecord,
    TreeRecord,
)
from sapwood.tree.saved.values import from_json, labels_from_json
from sapwood.tree.schema import Column, Kind, Schema
from sapwood.tree.tables import Equation, Equations, Split, Splits, Term
from sapwood.tree.target import Target
from sapwood.tree.tree import Tree

_ROUTES = {name: route for route, name in ROUTE_NAMES.items()}


@collector_paused()
def read_model(text: bytes) -> Model:
    try:
        document = parse(text.removeprefix(codecs.BOM_UTF8))
        parameters = {name: from_json(value) for name, value in document.parameters.items()}
        schema = _schema(document)
    except RecursionError:
        raise ValueError("it is nested too deeply to be a model file") from None
    tree = _tree(document.tree, schema)
    grown = _tree(document.grown, schema) if document.grown else None
    pruning = _pruning(document.pruning) if document.pruning else None
    sizes = _sizes(document.sizes) if document.sizes else None
    if document.checksum not in (None, document.digest()):
        raise ValueError('it was changed after it was saved. If that was meant, delete its "checksum" line')
    return Model(document.estimator, parameters, tree, grown, pruning, document.attributes, sizes)


def parse(text: bytes) -> Document:
    """The records, each field with the right type."""
    try:
        heading = msgspec.json.decode(text, type=Heading)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"it is not a whole sapwood model file ({error})") from None
    if heading.format != FORMAT:
        raise ValueError(f'it is not a sapwood model file: it lacks "format": "{FORMAT}"')
    if type(heading.version) is not int or heading.version < 1:
        raise ValueError(f"its version is {heading.version!r:.40}, not a whole number from 1")
    if heading.version > VERSION:
        raise ValueError(
            f"it has format version {heading.version}, which is newer than this release reads ({VERSION}). "
            "Upgrade sapwood"
        )
    try:
        return msgspec.json.decode(text, type=Document)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"a field is wrong: {error}") from None


def _schema(document: Document) -> Schema:
    [(name, count)] = Counter(feature.name for feature in document.features).most_common(1)
    if count > 1:
        raise ValueError(f"{count} features are named {name!r}")
    target = document.target
    classes = None if target.classes is None else labels_from_json(target.classes, target.dtype or "")
    return Schema(tuple(map(_column, document.features)), document.named, Target.of(target.name, classes))


def _column(feature: FeatureRecord) -> Column:
    levels = tuple(map(from_json, feature.levels))
    if levels and feature.kind not in (Kind.CATEGORY, Kind.ORDERED):
        raise ValueError(f"the {feature.kind} feature {feature.name!r} has levels")
    if len(set(levels)) < len(levels):
        raise ValueError(f"the feature {feature.name!r} lists a level twice")
    if feature.time_zone is not None:
        try:
            pd.Timestamp(0, tz=feature.time_zone)
        except (KeyError, ValueError, OSError, IndexError):
            raise ValueError(f"the time zone {feature.time_zone!r} of {feature.name!r} is unknown") from None
    return Column(feature.name, feature.kind, levels, feature.whole, feature.time_zone)


class _Positions:
    """Turns the names of features and levels, which the file has, into the positions that a Tree has."""

    def __init__(self, schema: Schema) -> None:
        self.features = {name: j for j, name in enumerate(schema.names)}
        self.codes = [{level: code for code, level in enumerate(c.levels)} for c in schema.columns]

    def splits(self, node: NodeRecord) -> list[Split]:
        return [self._split(record) for record in node.splits]

    def _split(self, record: SplitRecord) -> Split:
        j = self.features[record.feature]
        if record.threshold is not None and record.branches is None:
            return Split(j, float(record.threshold), (), (), record.flipped)
        if record.threshold is not None or record.branches is None:
            raise ValueError(f"a split on {record.feature!r} needs either a threshold or branches")
        pairs = sorted((code, b) for b, own in enumerate(record.branches) for code in self._codes(j, own))
        return Split(j, np.nan, [code for code, _ in pairs], [b for _, b in pairs], record.flipped)

    def equation(self, record: EquationRecord) -> Equation:
        terms = [
            Term(j := self.features[term.feature], term.coefficient, self._codes(j, term.levels))
            for term in record.terms
        ]
        return Equation(record.intercept, terms)

    def _codes(self, feature: int, levels: Any) -> list[int]:
        codes = self.codes[feature]
        return sorted(codes[from_json(level)] for level in levels)


def _tree(record: TreeRecord, schema: Schema) -> Tree:
    nodes = record.nodes
    _check_numbering(nodes)
    per_equation = _per_node(nodes, "equation")
    if (per_equation is None) != (record.fill is None):
        raise ValueError("a tree must have both equations and their fill values, or neither")
    positions = _Positions(schema)
    try:
        splits = Splits.pack(list(map(positions.splits, nodes)))
        equations = per_equation and Equations.pack(
            list(map(positions.equation, per_equation)), np.array(record.fill, np.float64)
        )
    except KeyError as error:
        raise ValueError(f"a node names {error}, which is not among the features or their levels") from None
    tree = Tree(
        schema=schema,
        criterion=record.criterion,
        n_children=np.array([len(node.children) for node in nodes]),
        splits=splits,
        missing=np.array([_ROUTES.get(node.missing, node.missing) for node in nodes]),
        costs=_array(record.costs, "costs"),
        class_weight=_array(record.class_weight, "class_weight"),
        equations=equations,
        note=record.note,
        **{
            name: _array(_per_node(nodes, name), name)
            for name in ("missing_seen", "rows", "weight", "value", "impurity", "counts", "risk", "alpha")
        },
    )
    check_tree(tree)
    return tree


def _check_numbering(nodes: list[NodeRecord]) -> None:
    """Breadth-first numbering leaves no room for a cycle, a shared child or a node without a parent."""
    reached = 1
    for place, node in enumerate(nodes):
        if node.id != place:
            raise ValueError(f"node {node.id} stands where node {place} should")
        if place >= reached:
            raise ValueError(f"node {place} is not the child of an earlier node")
        if node.children:
            if node.children != list(range(reached, reached + len(node.children))):
                raise ValueError(
                    f"node {place} has the children {node.children!r:.40}, but in a tree without cycles, "
                    f"numbered breadth first, they count up from {reached}"
                )
            reached += len(node.children)
    if reached > len(nodes):
        raise ValueError(f"node {len(nodes)} is named as a child, but is not there")


def _per_node(nodes: list[NodeRecord], name: str) -> Any:
    """A field that every node has, or None if none has it."""
    entries = list(map(attrgetter(name), nodes))
    lacking = [entry is None for entry in entries]
    if all(lacking):
        return None
    if any(lacking):
        raise ValueError(f"node {lacking.index(True)} lacks the {name} that other nodes have")
    return entries


def _array(entries: Any, name: str) -> Any:
    try:
        return None if entries is None else np.array(entries, np.float64)
    except ValueError:
        raise ValueError(f"the lists of {name} differ in length") from None


def _pruning(record: PruningRecord) -> PruningTable:
    alpha, leaves, risk, loss, loss_se = np.array(list(map(msgspec.structs.astuple, record.subtrees)), float).T
    if (np.diff(alpha) < 0).any() or (np.diff(leaves) > 0).any() or leaves[-1] != 1:
        raise ValueError("the pruning table does not run from the largest subtree to the root alone")
    if record.chosen is not None and record.chosen >= len(alpha):
        raise ValueError(f"the pruning table has no subtree {record.chosen} to choose")
    columns = alpha, leaves.astype(np.int64), risk, loss, loss_se
    return PruningTable(*columns, record.chosen, record.loss_name, record.method)


def _sizes(records: list[SizeRecord]) -> dict[str, np.ndarray]:
    if sum(record.chosen for record in records) != 1:
        raise ValueError("exactly one of the sizes must be chosen")
    return {name: np.array(list(map(attrgetter(name), records))) for name in SizeRecord.__struct_fields__}
