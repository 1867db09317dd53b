"""A tree as a table of rules, and the rule that applies to each row."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sapwood.explain.conditions import Condition, Gaps
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.tree import Tree

Path = Mapping[int, Condition]


class RuleBook:
    """The rules of one tree: what is asked on the way to a node, as one condition for each feature."""

    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self._and = wording.say(" and ")
        self._clauses: dict[Condition, str] = {}  # a condition recurs in most of the rules below it
        self._also: dict[tuple[tuple[int, Gaps], ...], str] = {}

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
        return self._and.join(map(self._clause, path.values())) if path else self.wording.say("every row")

    def _clause(self, condition: Condition) -> str:
        if (clause := self._clauses.get(condition)) is None:
            clause = self.wording.phrase(condition)
            if condition.feature in self.wording.gappy:
                with_gaps = self.wording.phrase(condition, gaps=True)
                clause = clause if with_gaps == clause else f"({with_gaps})"
            self._clauses[condition] = clause
        return clause

    def stopped(self, node: int, path: Path) -> str:
        """The rule for the rows that end at a question because no branch takes them."""
        feature = self.wording.tree.feature[node]
        clauses = [self._clause(condition) for condition in path.values() if condition.feature != feature]
        return self._and.join([*clauses, self.wording.lacking(feature)])

    def also(self, path: Path) -> str:
        """The features whose gaps and new levels meet a rule too, whether or not it says so."""
        key = tuple(sorted([(j, condition.gaps) for j, condition in path.items() if condition.gaps]))
        if key not in self._also:
            names, say = self.wording.names, self.wording.say
            listed = [names[j] if gaps is Gaps.ALL else say("{} (in part)", names[j]) for j, gaps in key]
            self._also[key] = ", ".join(listed)
        return self._also[key]


def rules(
    tree: Tree,
    X: np.ndarray | None = None,
    y: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    lang: str = "en",
    most: int | None = None,
) -> pd.DataFrame:
    """A row for each leaf, or the ``most`` largest, counted on the training rows or on these ones."""
    book = RuleBook(Wording(tree, lang, X=X))
    ends = tree.n_children == 0
    figures = training_figures(tree) if X is None else counted_figures(tree, X, y, weight)
    listed = np.flatnonzero(ends if X is None else ends | (figures["rows"] > 0))
    listed = listed[np.argsort(-figures["rows"][listed], kind="stable")[:most]]
    worded = [
        (node, book.rule(path) if ends[node] else book.stopped(node, path), book.also(path))
        for node, path in book.paths(set(listed.tolist()))
    ]
    leaves, texts, also = zip(*worded, strict=True)
    nodes = np.array(leaves)
    table = {name: values[nodes] for name, values in figures.items()}
    if not (table["rows"] % 1).any():
        table["rows"] = table["rows"].astype(np.int64)
    front = {"leaf": nodes, "rule": texts, "rows": table.pop("rows"), "share": table.pop("share")}
    front["prediction"] = _predictions(book.wording, nodes)
    return pd.DataFrame(front | table | {"takes_missing": also})


def _predictions(wording: Wording, nodes: np.ndarray) -> Any:
    tree = wording.tree
    if tree.schema.classes is not None:
        return tree.schema.classes[tree.decision[nodes]]
    return tree.value[nodes, 0] if tree.equations is None else [wording.answer(node) for node in nodes]


def training_figures(tree: Tree) -> dict[str, np.ndarray]:
    """The columns of the table, for every node."""
    sizes = {"rows": tree.rows, "share": tree.rows / tree.rows[0]}
    if tree.counts is not None:
        return sizes | _class_figures(tree, tree.counts, tree.weight, tree.counts[0] / tree.weight[0])
    average = np.where(tree.rows > 0, tree.value[:, 0], np.nan)
    name = "median" if tree.criterion == "absolute_error" else "mean"
    return sizes | {name: average, "lift": _ratio(average, average[0])}


def counted_figures(
    tree: Tree, X: np.ndarray, y: np.ndarray | None, weight: np.ndarray | None
) -> dict[str, np.ndarray]:
    """The columns of the table for new rows, each counted at the one node that answers for it."""
    reached = predict.apply(tree, X)
    rows = np.bincount(reached, minlength=tree.n_nodes)
    sizes = {"rows": rows, "share": _ratio(rows, len(X))}
    if y is None:
        return sizes
    weight = np.ones(len(X)) if weight is None else weight
    total = np.bincount(reached, weight, tree.n_nodes)
    if tree.counts is not None:
        counts = np.zeros(tree.counts.shape)
        np.add.at(counts, (reached[y >= 0], y[y >= 0]), weight[y >= 0])
        return sizes | _class_figures(tree, counts, total, counts.sum(axis=0) / total.sum())
    mean = _ratio(np.bincount(reached, weight * y, tree.n_nodes), total)
    errors = np.bincount(reached, weight * (y - predict.predict(tree, X)) ** 2, tree.n_nodes)
    return sizes | {
        "mean": mean,
        "lift": _ratio(mean, np.average(y, weights=weight)),
        "rmse": _ratio(errors, total) ** 0.5,
    }


def _class_figures(tree: Tree, counts: np.ndarray, total: np.ndarray, overall: np.ndarray) -> dict[str, np.ndarray]:
    assert tree.schema.classes is not None
    rates = _ratio(counts, total[:, None])
    rate = rates[np.arange(tree.n_nodes), tree.decision]
    per_class = {f"rate_{label}": rates[:, k] for k, label in enumerate(tree.schema.classes)}
    return {"rate": rate, "lift": _ratio(rate, overall[tree.decision]), **per_class}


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
    for node, path in RuleBook(wording).paths(groups):
        rows, conditions = groups[node], dict(path)
        if tree.n_children[node]:
            conditions[tree.feature[node]] = Condition(tree.feature[node], only=frozenset())
        met = np.array([c.holds(X[rows, j]) for j, c in conditions.items()], bool).reshape(-1, len(rows)).T
        patterns, which = (met[:1], 0) if met.all() else np.unique(met, axis=0, return_inverse=True)
        worded = [_reason(wording, conditions.values(), pattern) for pattern in patterns]
        texts[rows] = np.array(worded, object)[which]
    return texts


def _reason(wording: Wording, conditions: Collection[Condition], met: np.ndarray) -> str:
    clauses = [
        wording.phrase(condition) if holds else wording.lacking(condition.feature)
        for condition, holds in zip(conditions, met, strict=True)
    ]
    return wording.say(" and ").join(clauses) or wording.say("every row")
