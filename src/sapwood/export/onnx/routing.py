"""Sending rows down a tree inside an ONNX graph.

The tree becomes tables of steps. A step is one cut or one look-up of a level, or the end at a node; a loop moves all
rows one step until none moves. The graph is the same size for any tree, and only the tables grow.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sapwood.export.onnx.graph import DOUBLE, INT, Graph
from sapwood.tree.conditions import split_conditions
from sapwood.tree.tables import Equations, owners, starts
from sapwood.tree.tree import BLEND, Tree


class Step(NamedTuple):
    """A question, and the step that follows each answer."""

    feature: int
    cut: Any  # NaN on a category and at an end. A comparison with NaN is false, so those go on to `otherwise`
    otherwise: int
    low: int
    high: int
    by_level: dict[int, int]


class Routing:
    def __init__(self, graph: Graph, tree: Tree, encoded: dict[int, str], rows: str) -> None:
        """``encoded`` has each used feature's numbers, and ``rows`` counts the rows from 0."""
        self.graph, self.tree, self.rows = graph, tree, rows
        self.cells = graph.Concat(*encoded.values(), axis=0)
        self.place = np.zeros(len(tree.schema.columns), np.int64)
        self.place[list(encoded)] = np.arange(len(encoded))
        self.most_levels = 1 + max(len(column.levels) for column in tree.schema.columns)
        self.splits = tree.splits.unpack()
        first_step = starts([sum(len(split.cuts) or 1 for split in own) for own in self.splits])
        self.n_questions = int(first_step[-1])
        self.end = self.n_questions + np.arange(tree.n_nodes)  # the step that ends at each node
        self.entry = np.where(tree.n_children > 0, first_step[:-1], self.end)

    def _steps(self) -> list[Step]:
        tree, entry = self.tree, self.entry.tolist()
        steps: list[Step] = []
        for node in np.flatnonzero(tree.n_children).tolist():
            children = [entry[child] for child in tree.children(node)]
            unplaced = children[tree.missing[node]] if tree.missing[node] >= 0 else self.n_questions + node
            for split in self.splits[node]:
                next_split = len(steps) + (len(split.cuts) or 1)
                otherwise = unplaced if split is self.splits[node][-1] else next_split
                conditions = list(zip(split_conditions(split, len(children)), children, strict=True))
                if not split.cuts:
                    levels = {level: child for own, child in conditions for level in own.only or ()}
                    steps.append(Step(split.feature, np.nan, otherwise, otherwise, otherwise, levels))
                band_above = {own.above: child for own, child in conditions}
                for below, cut in pairwise([None, *split.cuts]):
                    high = band_above[cut] if cut == split.cuts[-1] else len(steps) + 1
                    steps.append(Step(split.feature, cut, otherwise, band_above[below], high, {}))
        return steps + [Step(0, np.nan, end, end, end, {}) for end in self.end.tolist()]

    def _cell(self, features: np.ndarray, item: str, row: str) -> str:
        """Each row's value of the feature that its item (a step or a term) reads."""
        g = self.graph
        offsets = g.Mul(g.constant(self.place[features]), g.Size(self.rows))
        return g.take(self.cells, g.Add(g.take(offsets, item), row))

    def _by_level(self, start: np.ndarray, level: np.ndarray, found: np.ndarray, item: str, x: str) -> str:
        """``found`` where the item lists level ``x``, and otherwise -1."""
        g, width = self.graph, self.most_levels
        is_level = g.And(g.GreaterOrEqual(x, g.constant(0.0)), g.Less(x, g.constant(float(width))))
        code = g.Cast(g.Where(is_level, x, g.constant(width - 1.0)), to=INT)
        return g.look_up(owners(start) * width + level, found, -1, g.Add(g.Mul(item, g.constant(width)), code))

    def _advance(self, step: str, row: str) -> str:
        g, (features, cuts, *onward, levels) = self.graph, zip(*self._steps(), strict=True)
        x = self._cell(np.array(features), step, row)
        threshold = g.take(np.array(cuts), step)
        is_low, is_high = g.Cast(g.LessOrEqual(x, threshold), to=INT), g.Cast(g.Greater(x, threshold), to=INT)
        side = g.Add(is_low, g.Add(is_high, is_high))
        after = g.take(np.column_stack(onward).ravel(), g.Add(g.Mul(step, g.constant(3)), side))
        if not any(levels):
            return after
        level, child = np.array([pair for own in levels for pair in own.items()]).T
        by_level = self._by_level(starts(list(map(len, levels))), level, child, step, x)
        return g.Where(g.Less(by_level, g.constant(0)), after, by_level)

    def _unfinished(self, step: str) -> str:
        return self.graph.any(self.graph.Less(step, self.graph.constant(self.n_questions)))

    def nodes(self) -> str:
        """Where each row ends: a leaf, or a node that stops or blends it."""
        g = self.graph

        def body(_: str, step: str) -> tuple[str, Sequence[str]]:
            step = self._advance(step, self.rows)
            return self._unfinished(step), [step]

        [step] = g.loop({g.full_like(self.rows, 0): INT}, body)
        return g.Sub(step, g.constant(self.n_questions))

    def blended_values(self) -> str:
        """(rows, outputs). A row that ends at a blend is replaced by a part of it for each branch."""
        g, tree = self.graph, self.tree
        blends = np.append(np.zeros(self.n_questions, bool), tree.missing == BLEND)
        children = np.flatnonzero((tree.missing[tree.parent] == BLEND) & (tree.share > 0))
        children = children[children > 0]
        kept = np.flatnonzero(~blends)
        sources = np.append(kept, self.end[tree.parent[children]])
        order = np.argsort(sources, kind="stable")
        successors = np.append(kept, self.entry[children])[order]
        shares = np.append(np.ones(len(kept)), tree.share[children])[order]
        n_successors = np.bincount(sources, minlength=len(blends))

        def body(_: str, step: str, row: str, part: str) -> tuple[str, Sequence[str]]:
            step = self._advance(step, row)
            source, rank = self._repeat(g.take(n_successors, step))
            successor = g.Add(g.take(starts(n_successors), g.take(step, source)), rank)
            step = g.take(successors, successor)
            part = g.Mul(g.take(part, source), g.take(shares, successor))
            return self._unfinished(step), [step, g.take(row, source), part]

        state = {g.full_like(self.rows, 0): INT, self.rows: INT, g.full_like(self.rows, 1.0): DOUBLE}
        step, row, part = g.loop(state, body)
        values = g.Gather(g.constant(tree.value), g.Sub(step, g.constant(self.n_questions)))
        parts = g.Mul(values, g.Unsqueeze(part, g.constant([1])))
        shape = g.Concat(g.Shape(self.rows), g.constant(tree.value.shape[1:]), axis=0)
        targets = g.Expand(g.Unsqueeze(row, g.constant([1])), g.Shape(parts))
        return g.ScatterElements(g.Expand(g.constant(0.0), shape), targets, parts, reduction="add")

    def _repeat(self, counts: str) -> tuple[str, str]:
        """With item i repeated ``counts[i] >= 1`` times: each copy's item, and its rank among the copies."""
        g = self.graph
        axis = g.constant(0)
        first = g.CumSum(counts, axis, exclusive=1)
        marks = g.ScatterElements(g.Expand(axis, g.ReduceSum(counts)), first, g.full_like(first, 1))
        item = g.Sub(g.CumSum(marks, axis), g.constant(1))
        return item, g.Sub(g.positions(item), g.take(first, item))

    def evaluated(self, equations: Equations, node: str) -> str:
        """What each row's equation gives, its terms added in order."""
        g = self.graph
        intercept = g.take(equations.intercept, node)
        if not len(equations.feature):
            return intercept
        first, stop = g.take(equations.start[:-1], node), g.take(equations.start[1:], node)
        zero = g.constant(0.0)

        def body(round_: str, total: str) -> tuple[str, Sequence[str]]:
            has_term = g.Less(wanted := g.Add(first, round_), stop)
            term = g.Where(has_term, wanted, g.constant(0))
            x = self._cell(equations.feature, term, self.rows)
            x = g.Where(g.IsNaN(x), g.take(equations.fill[equations.feature], term), x)
            if len(equations.level):
                ones = np.ones(len(equations.level), np.int64)
                found = self._by_level(equations.level_start, equations.level, ones, term, x)
                member = g.Cast(g.Greater(found, g.constant(0)), to=DOUBLE)
                x = g.Where(g.take(np.diff(equations.level_start) > 0, term), member, x)
            product = g.Mul(g.take(equations.coefficient, term), x)
            return g.any(has_term), [g.Add(total, g.Where(has_term, product, zero))]

        return g.loop({intercept: DOUBLE}, body)[0]
