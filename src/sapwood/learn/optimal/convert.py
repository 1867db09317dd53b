"""From the greedy `Tree` to a plan, and from the best plan to a `Tree`."""

from collections import deque

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.optimal.objective import leaf_cost
from sapwood.learn.optimal.plans import Plan, Question, Solution
from sapwood.learn.optimal.table import Table
from sapwood.learn.tally import Shape, tally_rows
from sapwood.learn.thresholds import midpoint
from sapwood.tree.tables import Split, Splits
from sapwood.tree.tree import STOP, Tree


def cost_of(table: Table, plan: Plan, rows: np.ndarray) -> float:
    """Infinite if a leaf has too few rows."""
    if table.objective.n_rows(rows.view(np.uint64)) < table.objective.min_rows:
        return np.inf
    if plan is None:
        return leaf_cost(table.objective, rows.view(np.uint64))
    left = table.ranks(plan.column)[rows] <= plan.cut
    return cost_of(table, plan.left, rows[left]) + cost_of(table, plan.right, rows[~left])


def goes_right(tree: Tree, node: int, x: np.ndarray) -> np.ndarray:
    """Which of these values of a node's feature take its second branch, in a tree with two-way splits."""
    lacking, splits = np.isnan(x), tree.splits
    if not np.isnan(tree.threshold[node]):
        return np.where(lacking, tree.missing[node] == 1, x > tree.threshold[node])
    listed = slice(*splits.level_start[splits.start[node] :][:2])
    branch = np.full(tree.schema.n_levels[tree.feature[node]] + 1, tree.missing[node])
    branch[splits.level[listed]] = splits.branch[listed]
    return branch[np.where(lacking, -1, x).astype(np.int64)] == 1


def solution_of(table: Table, tree: Tree, node: int = 0, rows: np.ndarray | None = None) -> Solution:
    """A tree that was grown on the table's rows, less the splits that save nothing."""
    rows = np.arange(table.examples.n_rows) if rows is None else rows
    leaf = Solution(cost_of(table, None, rows), None)
    if not tree.n_children[node]:
        return leaf
    right = goes_right(tree, node, table.examples.X[rows, tree.feature[node]])
    sides = [rows[~right], rows[right]]
    below = [solution_of(table, tree, child, side) for child, side in zip(tree.children(node), sides, strict=True)]
    if (cost := below[0].cost + below[1].cost) >= leaf.cost:
        return leaf
    for column in np.flatnonzero(table.feature == tree.feature[node]).tolist():
        ranks = [table.ranks(column)[side] for side in sides]
        for first, second in ((0, 1), (1, 0)):
            if (cut := int(ranks[first].max())) < ranks[second].min():
                return Solution(cost, Question(column, cut, below[first].plan, below[second].plan))
    raise AssertionError("the table has no column for one of the tree's splits")


def tree_of(table: Table, plan: Plan) -> Tree:
    examples = table.examples
    reached = np.empty(examples.n_rows, np.int64)
    nodes: list[tuple[int, list[Split], int, bool]] = []
    waiting = deque([(plan, np.arange(examples.n_rows))])
    while waiting:
        plan, rows = waiting.popleft()
        if plan is None:
            reached[rows] = len(nodes)
            nodes.append((0, [], STOP, False))
            continue
        feature, right = int(table.feature[plan.column]), table.ranks(plan.column)[rows] > plan.cut
        x, children = examples.X[rows, feature], (plan.left, plan.right)
        if right[_anchor(x)]:
            right, children = ~right, children[::-1]
        lacking = np.isnan(x)
        missing = right[lacking.argmax()] if lacking.any() else STOP
        nodes.append((2, [_split(examples, feature, x[~lacking], right[~lacking])], int(missing), bool(lacking.any())))
        waiting += zip(children, (rows[~right], rows[right]), strict=True)
    n_children, splits, missings, seen = zip(*nodes, strict=True)
    shape = Shape(np.array(n_children, np.int32), Splits.pack(splits), np.array(missings), np.array(seen))
    criterion = examples.schema.target.usual_criterion
    return CartSettings(criterion).tree(examples, shape, tally_rows(shape, reached, examples, None, criterion))


def _anchor(x: np.ndarray) -> int:
    """A row that belongs in the first branch: one with the lowest known value."""
    return int(np.argmax(x == np.fmin.reduce(x)))


def _split(examples: Examples, feature: int, known: np.ndarray, right: np.ndarray) -> Split:
    if examples.schema.n_levels[feature]:
        levels, first = np.unique(known, return_index=True)
        return Split(feature, levels=levels.astype(int).tolist(), branches=right[first].astype(int).tolist())
    return Split(feature, midpoint(known[~right].max(), known[right].min()) if right.any() else np.inf)
