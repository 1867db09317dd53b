"""A tree as a table of rules, and the rule that applies to each row."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sapwood._collector import collector_paused
from sapwood.data.encode import encoded_missing_codes
from sapwood.explain import spelling
from sapwood.explain.notes import notes
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.conditions import Condition, Missing
from sapwood.tree.schema import Kind
from sapwood.tree.ties import TIE
from sapwood.tree.tree import QUANTILE_LEVELS, Tree

Path = Mapping[int, Condition]

QUANTILES = {"median": 0.5, "min": 0.0, "max": 1.0}


class RuleWriter:
    """The rules of one tree: what is asked on the way to a node, as one condition for each feature."""

    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self._clauses: dict[Condition, str] = {}  # a condition recurs in most of the rules below it
        self._takes_missing: dict[tuple[tuple[int, Missing], ...], str] = {}

    def paths(self, nodes: Collection[int]) -> Iterator[tuple[int, Path]]:
        """These nodes in reading order, each with its path."""
        if 0 in nodes:
            yield 0, {}
        parent, above = self.wording.tree.parent.tolist(), {-1}
        for node in nodes:
            while (node := parent[node]) not in above:
                above.add(node)
        yield from ((branch.node, branch.path) for branch in self.wording.walk(above) if branch.node in nodes)

    def rule(self, path: Path) -> str:
        return _all_of(self.wording, map(self._clause, path.values()))

    def _clause(self, condition: Condition) -> str:
        if (clause := self._clauses.get(condition)) is None:
            clause = self.wording.phrase(condition)
            if condition.feature in self.wording.with_missing:
                or_missing = self.wording.phrase(condition, missing=True)
                clause = clause if or_missing == clause else self.wording.say("({})", or_missing)
            self._clauses[condition] = clause = _all_of(self.wording, [clause, *self._but_missing_codes(condition)])
        return clause

    def _but_missing_codes(self, condition: Condition) -> list[str]:
        """Clauses that keep out the codes for a missing number, such as -999, which lie within the condition."""
        column, name = self.wording.columns[condition.feature], self.wording.names[condition.feature]
        if column.kind is not Kind.NUMBER or not column.missing_codes or condition.missing is not Missing.NONE:
            return []
        codes = np.array(encoded_missing_codes(column), float)
        return [f"{name} != {spelling.exact(code)}" for code in codes[condition.holds(codes)]]

    def stopped(self, node: int, path: Path) -> str:
        """The rule for the rows that end at a question because no branch takes them."""
        feature = self.wording.tree.feature[node]
        clauses = [self._clause(condition) for condition in path.values() if condition.feature != feature]
        return _all_of(self.wording, [*clauses, self.wording.lacking(feature)])

    def ending(self, node: int, path: Path) -> str:
        """The rule for the rows that a node answers for."""
        return self.stopped(node, path) if self.wording.tree.n_children[node] else self.rule(path)

    def takes_missing(self, path: Path) -> str:
        """The features whose missing values and new levels meet a rule too, whether or not it says so."""
        key = tuple(sorted([(j, condition.missing) for j, condition in path.items() if condition.missing]))
        if key not in self._takes_missing:
            names, say = self.wording.names, self.wording.say
            listed = [names[j] if missing is Missing.ALL else say("{} (in part)", names[j]) for j, missing in key]
            self._takes_missing[key] = say.listed(listed)
        return self._takes_missing[key]


def rule_texts(wording: Wording, nodes: Iterable[int]) -> dict[int, str]:
    """The rule of each node that answers for rows, in reading order."""
    writer = RuleWriter(wording)
    return {node: writer.ending(node, path) for node, path in writer.paths({int(node) for node in nodes})}


@collector_paused()
def rules(
    tree: Tree,
    X: np.ndarray | None = None,
    y: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    lang: str = "en",
    weights_are_rows: bool = False,
) -> pd.DataFrame:
    """A row for each leaf, counted on the training rows or on these ones."""
    wording = Wording(tree, lang, X=X)
    wording.flags.clear()  # a rule may be copied out of the table, and so must hold without the notes
    writer, leaf = RuleWriter(wording), tree.n_children == 0
    figures = _training_figures(wording) if X is None else _counted_figures(tree, X, y, weight)
    if weights_are_rows and "weight" in figures:
        figures["rows"] = figures.pop("weight")
    listed = np.flatnonzero(leaf if X is None else leaf | (figures["rows"] > 0))
    paths = dict(writer.paths(set(listed.tolist())))
    nodes, texts = np.array(list(paths)), [writer.ending(node, path) for node, path in paths.items()]
    missing = [writer.takes_missing(path) for path in paths.values()]
    columns = {name: values[nodes] for name, values in figures.items()}
    for name in columns.keys() & {"rows", "events"}:
        if np.array_equal(whole := columns[name].round(), columns[name].round(6)) and whole.max() < 2**53:
            columns[name] = whole.astype(np.int64)
    sizes: dict[str, Any] = {
        name: columns.pop(name) for name in ("rows", "weight", "exposure", "share") if name in columns
    }
    front: dict[str, Any] = {"leaf": nodes, "rule": texts, **sizes, **_predictions(wording, nodes)}
    table = pd.DataFrame(front | columns).assign(takes_missing=missing)
    table.attrs["notes"] = notes(wording, ~leaf, training_figures=X is None)
    if wording.event is not None:
        table.attrs["event"] = wording.labels[wording.event]
    return table


def _predictions(wording: Wording, nodes: np.ndarray) -> dict[str, Any]:
    """Each node's answer; and its probability, if the tree's are not its training rates."""
    tree = wording.tree
    if tree.equations is not None:
        return {"prediction": [wording.answer(node) for node in nodes]}
    columns = {"prediction": tree.schema.target.predictions(tree.value[nodes], tree.costs)}
    if wording.classes and not np.allclose(tree.value, tree.observed, atol=0):
        columns["probability"] = tree.value[nodes, _rated_class(tree)[nodes]]
    return columns


def _rated_class(tree: Tree) -> np.ndarray:
    """Per node, the class that ``rate`` and ``lift`` speak of: the event, or else the node's answer."""
    event = tree.schema.target.ranked_output
    return tree.decision if event is None else np.full(tree.n_nodes, event)


def _training_figures(wording: Wording) -> dict[str, np.ndarray]:
    """The columns of the table, for every node."""
    tree = wording.tree
    figures = _sizes(tree, tree.rows, tree.weight, tree.weight[0])
    if tree.counts is not None:
        return figures | _class_figures(tree, tree.counts, tree.weight, tree.counts[0] / tree.weight[0])
    observed = np.where(tree.rows > 0, tree.observed[:, 0], np.nan)
    if wording.exposure is not None:
        figures["events"] = tree.observed[:, 0] * tree.weight
    figures |= {wording.average_name: observed, "lift": _ratio(observed, observed[0])}
    if tree.quantiles is not None:
        figures |= {name: tree.quantiles[:, QUANTILE_LEVELS.index(level)] for name, level in QUANTILES.items()}
    return figures


def _counted_figures(
    tree: Tree, X: np.ndarray, y: np.ndarray | None, weight: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The columns of the table for new rows, each counted at the one node that answers for it."""
    reached = predict.apply(tree, X)
    total = np.bincount(reached, weight, tree.n_nodes)
    figures = _sizes(tree, np.bincount(reached, minlength=tree.n_nodes), total, float(total.sum()))
    if y is None:
        return figures
    weight = np.ones(len(X)) if weight is None else weight
    if tree.counts is not None:
        known = y >= 0
        counts = tree.schema.target.sums(reached[known], tree.n_nodes, y[known], weight[known])
        return figures | _class_figures(tree, counts, total, counts.sum(axis=0) / total.sum())
    sums = np.bincount(reached, weight * y, tree.n_nodes)
    if "exposure" in figures:
        figures["events"] = sums
    mean = _ratio(sums, total)
    errors = np.bincount(reached, weight * (y - predict.predict(tree, X)) ** 2, tree.n_nodes)
    figures |= {"mean": mean, "lift": _ratio(mean, sums.sum() / total.sum()), "rmse": _ratio(errors, total) ** 0.5}
    return figures | _median_and_range(reached, tree.n_nodes, y, weight)


def _median_and_range(node: np.ndarray, n_nodes: int, y: np.ndarray, weight: np.ndarray) -> dict[str, np.ndarray]:
    """Per node, given each row's. Where exactly half the weight lies on each side, the median is midway."""
    by_node = pd.Series(y).groupby(node)
    if (weight == weight[0]).all():
        median = by_node.median()
    else:
        rows = pd.DataFrame({"node": node, "y": y, "weight": weight}).sort_values("y")
        weights = rows.weight.groupby(rows.node)
        share = weights.cumsum() / weights.transform("sum")
        lower, upper = (rows[share > 0.5 + side * TIE].groupby("node").y.first() for side in (-1, 1))
        median = lower / 2 + upper / 2
    figures = {"median": median, "min": by_node.min(), "max": by_node.max()}
    return {name: values.reindex(range(n_nodes)).to_numpy() for name, values in figures.items()}


def _sizes(tree: Tree, rows: np.ndarray, weight: np.ndarray, whole: float) -> dict[str, np.ndarray]:
    sizes = {"rows": rows, "share": _ratio(weight, whole)}
    if tree.schema.target.exposure is not None:
        sizes["exposure"] = weight
    elif not np.allclose(weight, rows):
        sizes["weight"] = weight
    return sizes


def _class_figures(tree: Tree, counts: np.ndarray, total: np.ndarray, overall: np.ndarray) -> dict[str, np.ndarray]:
    target, rated, rates = tree.schema.target, _rated_class(tree), _ratio(counts, total[:, None])
    assert target.classes is not None
    rate = rates[np.arange(tree.n_nodes), rated]
    events = {} if target.ranked_output is None else {"events": counts[:, target.ranked_output]}
    per_class = {f"rate_{label}": rates[:, k] for k, label in enumerate(target.classes)}
    return {**events, "rate": rate, "lift": _ratio(rate, overall[rated]), **per_class}


def _ratio(part: np.ndarray, whole: Any) -> np.ndarray:
    """NaN where the whole is not positive."""
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=np.asarray(whole) > 0)


def reasons(tree: Tree, X: np.ndarray, lang: str = "en") -> np.ndarray:
    """For each encoded row, the rule of the node that answers for it, in words that are true of that row.

    A condition that the row got past without a value to meet it becomes "... is missing or new".
    """
    wording = Wording(tree, lang, X=X)
    reached = predict.apply(tree, X)
    groups = pd.Series(reached).groupby(reached).indices
    texts = np.empty(len(X), object)
    for node, path in RuleWriter(wording).paths(groups):
        rows, conditions = groups[node], dict(path)
        if tree.n_children[node]:
            conditions[tree.feature[node]] = Condition(tree.feature[node], only=frozenset())
        met = np.array([c.holds(X[rows, j]) for j, c in conditions.items()], bool).reshape(-1, len(rows)).T
        patterns, which = (met[:1], 0) if met.all() else np.unique(met, axis=0, return_inverse=True)
        worded = [_reason(wording, conditions.values(), pattern) for pattern in patterns]
        texts[rows] = np.array(worded, object)[np.ravel(which)]
    return texts


def _reason(wording: Wording, conditions: Collection[Condition], met: np.ndarray) -> str:
    clauses = [
        wording.phrase(condition) if holds else wording.lacking(condition.feature)
        for condition, holds in zip(conditions, met, strict=True)
    ]
    return _all_of(wording, clauses)


def _all_of(wording: Wording, clauses: Iterable[str]) -> str:
    return wording.say.joined(" and ", clauses) or wording.say("every row")
