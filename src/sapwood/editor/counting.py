"""From a tree's questions and some rows to its counts, and from the counts to what it predicts."""

from dataclasses import replace

import numpy as np

from sapwood.data.sampling import Sampling
from sapwood.editor.equations import EquationFitter
from sapwood.learn.candidates import Learner
from sapwood.learn.greedy.monotonic import clip_to_constraints, count_bands
from sapwood.learn.model.model_tree import ModelTreeSettings
from sapwood.learn.outliers import fences_of
from sapwood.learn.recount import recounted
from sapwood.learn.shrinkage import shrunk
from sapwood.tree.reach import Arrivals
from sapwood.tree.ties import TIE
from sapwood.tree.tree import PERSON, Tree


class Counting:
    """One table, and how a learner would turn it into the figures of a tree.

    A *counted* tree holds each node's plain rates or mean, so a part of it can be replaced without touching the rest.
    `finished` then applies the shrinkage and the monotonic constraints, which need no rows.
    """

    def __init__(self, sampling: Sampling, learner: Learner, threads: int) -> None:
        self.examples = examples = sampling.examples
        self.directions: np.ndarray | None = getattr(learner, "monotonic", None)
        self._draw_weight = examples.weight if sampling.weights_are == "relative" else None
        if sampling.draw is not None:
            self._draw_weight = np.bincount(sampling.draw, examples.weight)[sampling.draw]
        self._fitter = EquationFitter(examples, learner, threads) if isinstance(learner, ModelTreeSettings) else None

    def whole(self, tree: Tree) -> Tree:
        """A fitted tree, counted on all the rows. Its equations and tests are kept only if these are its own rows."""
        examples = self.examples
        if tree.capped is not None:
            tree = replace(tree, capped=fences_of(examples, examples.n_copies))
        counted = recounted(tree, examples, None, self._draw_weight)
        if _have_same_figures(counted, tree) and (self._fitter is None or tree.equations is not None):
            if counted.counts is None and counted.mean is None:  # sums in another order differ in the last digit
                counted = replace(counted, value=tree.observed)
            return replace(counted, equations=tree.equations, bounds=tree.bounds)
        counted = replace(counted, statistic=None, degrees_of_freedom=None, log_p=None)
        return self._with_equations(counted, Arrivals.of_all(examples.n_rows))

    def below(self, subtree: Tree, here: Arrivals) -> Tree:
        """A subtree, counted on the rows at its root."""
        return self._with_equations(recounted(subtree, self.examples, here, self._draw_weight), here)

    def rates(self, subtree: Tree, here: Arrivals) -> Tree:
        """The same, with only the rates or means."""
        return recounted(subtree, self.examples, here)

    def _with_equations(self, tree: Tree, here: Arrivals) -> Tree:
        return tree if self._fitter is None else self._fitter.fitted(tree, here)

    def finished(self, counted: Tree, pull: float) -> Tree:
        """The tree that predicts. It neither keeps nor states a constraint that a person's split goes against."""
        if self.directions is None:
            return shrunk(counted, pull)
        broken = counted.feature[against_constraints(counted, self.directions)]
        directions = np.where(np.isin(np.arange(len(self.directions)), broken), 0, self.directions)
        dropped = {counted.schema.names[feature] for feature in broken}
        tree = clip_to_constraints(counted, directions)
        if pull:  # which can undo a constraint
            tree = clip_to_constraints(shrunk(tree, pull), directions)
        return replace(tree, monotone={name: way for name, way in counted.monotone.items() if name not in dropped})


def against_constraints(counted: Tree, directions: np.ndarray) -> list[int]:
    """The nodes at which a person made bands whose rates or means go against their column's direction."""
    if counted.chosen_by is None:
        return []
    found, n_bands = [], count_bands(counted)
    for node in np.flatnonzero((counted.chosen_by == PERSON) & (directions[counted.feature] != 0)).tolist():
        bands = counted.first_child[node] + np.arange(n_bands[node])
        values = counted.value[bands[counted.weight[bands] > 0], -1]
        if (np.diff(values) * directions[counted.feature[node]] < -TIE * np.abs(values[1:])).any():
            found.append(node)
    return found


def _have_same_figures(one: Tree, other: Tree) -> bool:
    return all(np.allclose(getattr(one, name), getattr(other, name), TIE, 0) for name in ("weight", "observed"))
