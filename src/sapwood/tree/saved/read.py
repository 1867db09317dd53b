"""The text of a model file to a model. Whatever is wrong with the text is a ValueError that says where."""

import codecs
from collections import Counter
from dataclasses import fields, replace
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
    PLAIN_FIELDS,
    QUANTILE_FIELDS,
    RANGE_FIELDS,
    VERSION,
    WORDS,
    Document,
    EquationRecord,
    FeatureRecord,
    Heading,
    Model,
    NodeRecord,
    PruningRecord,
    SizeRecord,
    SplitRecord,
    TargetRecord,
    TreeRecord,
)
from sapwood.tree.saved.values import from_json, labels_from_json
from sapwood.tree.schema import Column, Kind, Schema
from sapwood.tree.tables import Equation, Equations, Split, Splits, Term
from sapwood.tree.target import ClassTarget, NumberTarget, Target, default_event
from sapwood.tree.tree import AT_LEAF, MEDIAN_AND_RANGE, PER_NODE, QUANTILE_LEVELS, Tree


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
    return Model(document.estimator, parameters, tree, grown, pruning, document.attributes, sizes, document.version)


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
    target = _target(document.target)
    root = document.tree.nodes[0]
    if document.version == 1 and isinstance(target, ClassTarget) and len(counts := root.counts or root.value) == 2:
        target = replace(target, event=default_event(target.classes, np.array(counts)))
    return Schema(tuple(map(_column, document.features)), document.named, target, document.weight)


def _target(record: TargetRecord) -> Target:
    if record.event is not None and record.event >= len(record.classes or ()):
        raise ValueError(f"the event is class {record.event}, which the target does not have")
    if record.classes is None:
        return NumberTarget(record.name, record.exposure)
    return ClassTarget(record.name, labels_from_json(record.classes, record.dtype or ""), record.event)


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
    if len(feature.level_rows) not in (0, len(levels)) or sorted(feature.declared) not in ([], [*range(len(levels))]):
        raise ValueError(f"the level_rows or the declared order of {feature.name!r} do not match its levels")
    column = Column(**{own.name: getattr(feature, own.name) for own in fields(Column)})
    return replace(column, levels=levels, missing_codes=tuple(map(from_json, feature.missing_codes)))


class _Positions:
    """Turns the names of features and levels, which the file has, into the positions that a Tree has."""

    def __init__(self, schema: Schema) -> None:
        self.features = {name: j for j, name in enumerate(schema.names)}
        self.codes = [{level: code for code, level in enumerate(c.levels)} for c in schema.columns]

    def splits(self, node: NodeRecord) -> list[Split]:
        return [self._split(record) for record in node.splits]

    def _split(self, record: SplitRecord) -> Split:
        j = self.features[record.feature]
        if [record.threshold, record.cuts, record.branches].count(None) != 2:
            raise ValueError(f"a split on {record.feature!r} needs exactly one of threshold, cuts and branches")
        if record.branches is None:
            cuts: list[Any] = [record.threshold] if record.cuts is None else record.cuts
            threshold, *later_cuts = map(float, cuts)
            return Split(j, threshold, (), (), record.flipped, later_cuts)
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
    ranges: Any = {name: tuple(map(float, ends)) for name in RANGE_FIELDS if (ends := getattr(record, name))}
    tree = Tree(
        schema=schema,
        n_children=np.array([len(node.children) for node in nodes]),
        splits=splits,
        costs=_array(record.costs, "costs"),
        class_weight=_array(record.class_weight, "class_weight"),
        equations=equations,
        **ranges,
        **{name: value for name in PLAIN_FIELDS if (value := getattr(record, name))},
        **{name: _array(_per_node(nodes, name), name) for name in PER_NODE if name != "n_children"},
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
    """Every node's entry of a field, or None if none has it. Only a figure that can be NaN may be left out."""
    entries = list(map(attrgetter(name), nodes))
    lacking = [entry is None for entry in entries]
    if all(lacking):
        return None
    if name in QUANTILE_FIELDS:
        return _quantiles(entries, name)
    if any(lacking):
        if not np.isnan(AT_LEAF.get(name, 0)):
            raise ValueError(f"node {lacking.index(True)} lacks the {name} that other nodes have")
        blank = np.full(np.shape(entries[lacking.index(False)]), np.nan)
        return [blank if entry is None else entry for entry in entries]
    if name in WORDS:
        codes = {word: code for code, word in WORDS[name].items()}
        return [codes.get(entry, entry) for entry in entries]
    return entries


def _quantiles(entries: list[list[float] | None], name: str) -> np.ndarray:
    quantiles = np.full((len(entries), len(QUANTILE_LEVELS)), np.nan)
    for node, entry in enumerate(entries):
        if entry is None and node:
            continue
        if entry is None or len(entry) not in (len(MEDIAN_AND_RANGE), len(QUANTILE_LEVELS)) or entry != sorted(entry):
            raise ValueError(f"the {name} of node {node} are not 3 or {len(QUANTILE_LEVELS)} ascending numbers")
        quantiles[node, slice(None) if len(entry) == len(QUANTILE_LEVELS) else MEDIAN_AND_RANGE] = entry
    return quantiles


def _array(entries: Any, name: str) -> Any:
    try:
        return None if entries is None else np.array(entries, np.float64)
    except ValueError:
        raise ValueError(f"the lists of {name} differ in length") from None


def _pruning(record: PruningRecord) -> PruningTable:
    alpha, leaves, risk, loss, loss_se = np.array(list(map(msgspec.structs.astuple, record.subtrees)), float).T
    if (np.diff(alpha) < 0).any() or (np.diff(leaves) > 0).any():
        raise ValueError("the pruning table does not run from the largest subtree to the smallest")
    if record.chosen is not None and record.chosen >= len(alpha):
        raise ValueError(f"the pruning table has no subtree {record.chosen} to choose")
    columns = alpha, leaves.astype(np.int64), risk, loss, loss_se
    return PruningTable(*columns, record.chosen, record.loss_name, record.method)


def _sizes(records: list[SizeRecord]) -> dict[str, np.ndarray]:
    if sum(record.chosen for record in records) != 1:
        raise ValueError("exactly one of the sizes must be chosen")
    return {name: np.array(list(map(attrgetter(name), records))) for name in SizeRecord.__struct_fields__}
