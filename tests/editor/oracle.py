"""A tree as a dict from each path to its question, counted by pandas."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood.tree.tree import BLEND, STOP


class Question(NamedTuple):
    column: str
    cuts: list  # in the column's own values
    groups: list  # of levels
    missing: int  # a branch, STOP or BLEND
    n_branches: int

    def branches(self, X):
        x = X[self.column]
        if self.groups:
            branch = x.map({level: k for k, group in enumerate(self.groups) for level in group})
        else:
            branch = sum((x > cut for cut in self.cuts), pd.Series(0, X.index)).where(x.notna())
        return branch.astype(float).fillna(self.missing).astype(int)


def learned_question(tree, node):
    """What a learner asked, read from the tree's arrays."""
    split = tree.splits.at_node(node)[0]
    column, cuts = tree.schema.columns[split.feature], [cut for cut in split.cuts if cut < np.inf]
    if column.kind == "ordered":
        cuts = [column.levels[int(cut)] for cut in cuts]
    elif column.kind == "date":
        cuts = [pd.Timestamp(int(cut), unit="D") for cut in cuts]
    groups = [
        [column.levels[level] for level, own in zip(split.levels, split.branches, strict=True) if own == branch]
        for branch in range(max(split.branches, default=-1) + 1)
    ]
    return Question(column.name, cuts, groups, int(tree.missing[node]), int(tree.n_children[node]))


def paths_of(tree):
    paths = [()]
    for node in range(tree.n_nodes):
        paths += [(*paths[node], branch) for branch in range(tree.n_children[node])]
    return paths


def questions_of(tree):
    return {path: learned_question(tree, node) for node, path in enumerate(paths_of(tree)) if tree.n_children[node]}


def parts_at_nodes(questions, X, weight):
    """For each path, breadth first, how much of each row gets there."""
    parts, waiting = {(): pd.Series(1.0, X.index)}, [()]
    for path in waiting:
        if path not in questions:
            continue
        branch, here = questions[path].branches(X), parts[path]
        placed = (here * weight)[branch >= 0].groupby(branch).sum()
        for k in range(questions[path].n_branches):
            share = placed.get(k, 0) / (placed.sum() or 1)
            parts[*path, k] = here * ((branch == k) + (branch == BLEND) * share)
            waiting.append((*path, k))
    return parts


def figures(questions, X, y, weight=None):
    """A row for each node: its rows, its weight, and the mean of y or the rate of "bad", or its parent's if empty."""
    weight = pd.Series(1.0 if weight is None else np.asarray(weight, float), X.index)
    y = pd.Series(np.asarray(y if pd.api.types.is_numeric_dtype(y) else y == "bad", float), X.index)
    table = {}
    for path, part in parts_at_nodes(questions, X, weight).items():
        own = part * weight
        value = (own * y).sum() / own.sum() if own.sum() else table[path[:-1]]["value"]
        table[path] = {"path": path, "rows": part[weight > 0].sum(), "weight": own.sum(), "value": value}
    return pd.DataFrame(table.values())


def assert_counted(tree, questions, X, y, weight=None):
    expected = figures(questions, X, y, weight)
    assert paths_of(tree) == expected.path.tolist()
    np.testing.assert_allclose(tree.rows, expected.rows, atol=1e-9)
    np.testing.assert_allclose(tree.weight, expected.weight, atol=1e-9)
    np.testing.assert_allclose(tree.observed[tree.rows > 0, 0], expected.value[tree.rows > 0], atol=1e-9)


def answers(questions, values, X):
    """Each row's prediction, given each path's. No question may blend."""
    found = pd.Series(np.nan, X.index)
    for path, part in parts_at_nodes(questions, X, 1.0).items():
        stops = questions[path].branches(X) == STOP if path in questions else True
        found[(part > 0) & stops] = values[path]
    return found.to_numpy()
