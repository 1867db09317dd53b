"""Linear equations for a model tree whose shape is given."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.model.design import Design
from sapwood.learn.model.equations import Reach, users_equations
from sapwood.learn.model.model_tree import ROWS_PER_TERM, ModelTreeSettings, answer_bounds, capped_design, smooth
from sapwood.learn.model.node_models import fit_models
from sapwood.learn.tally import tally
from sapwood.tree.reach import Arrivals, arrivals
from sapwood.tree.tree import Tree


class EquationFitter:
    """Fits each node by least squares, drops the terms that do not pay, and smooths if the settings say so.

    M5 offers a node the terms that its own subtree tests, but an edited node may have no subtree. So a node is offered
    one term for each `ROWS_PER_TERM` of its rows, those first that correlate most with the target in the whole table.
    """

    def __init__(self, examples: Examples, settings: ModelTreeSettings, threads: int) -> None:
        self.examples, self.settings, self.threads = examples, settings, threads

    @cached_property
    def _design(self) -> Design:
        return capped_design(self.examples, self.settings)

    @cached_property
    def _offered_from(self) -> np.ndarray:
        """Per term, the weight from which a node may use it."""
        design, strength = self._design, []
        weight = design.weight if len(design.weight) else np.ones(len(design.y))
        for feature, rank in zip(design.term_feature, design.term_rank, strict=True):
            x = design.X[:, feature] >= rank if rank else design.X[:, feature] * design.scale[feature]
            x = x - np.average(x, weights=weight)
            strength.append(abs((weight * x) @ design.y) / (np.sqrt(weight @ x**2) or np.inf))
        place = np.argsort(np.negative(strength), kind="stable").argsort()
        return ROWS_PER_TERM * (place + 1.0)

    def fitted(self, tree: Tree, start: Arrivals) -> Tree:
        """The tree with equations for the rows in ``start``. A node without rows has its parent's."""
        design, n_terms = self._design, len(self._design.term_feature)
        matrix, weight, error = np.zeros((tree.n_nodes, n_terms + 1)), np.ones(tree.n_nodes), np.ones(tree.n_nodes)
        for node, here in arrivals(tree, self.examples.X, np.ones(tree.n_nodes, bool), start):
            if len(here.rows):
                weight[node], error[node] = self._fit_node(here.rows, matrix[node])
            else:
                matrix[node] = matrix[tree.parent[node]]
        if self.settings.smoothing:
            smooth(tree, matrix, weight, np.maximum(error, np.finfo(float).tiny))
        low = np.zeros((tree.n_nodes, design.X.shape[1]), np.int64)
        every_rank = Reach(low, low + np.diff(design.term_start))
        equations = users_equations(np.arange(n_terms), matrix, design, tree.schema, every_rank)
        extrapolation = self.settings.extrapolation
        bounds = None if extrapolation is None else answer_bounds(design.y / design.y_scale, extrapolation)
        return replace(tree, equations=equations, bounds=bounds)

    def _fit_node(self, rows: np.ndarray, equation: np.ndarray) -> tuple[float, float]:
        """Fill in each term's coefficient and then the intercept. Returns the rows' weight and squared error."""
        design = self._design
        weight = design.weight[rows] if len(design.weight) else design.weight
        design = design._replace(X=design.X[rows], y=design.y[rows], weight=weight)
        leaf, reached = np.zeros(1, np.int32), np.zeros(len(rows), np.int64)
        counted = tally(leaf, reached, design.y, weight, 0, "squared_error")
        stats, untested = np.column_stack(counted), np.full(1, -1)
        model = fit_models(design, leaf, stats, untested, reached, self._offered_from, self.threads)
        np.add.at(equation, model.term, model.coefficient)
        equation[-1] = model.intercept[0]
        return counted.weight[0], model.error[0]
