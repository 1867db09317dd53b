"""What a step does that the estimator's own parameters would not allow."""

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sapwood.editor.counting import against_constraints
from sapwood.explain import spelling
from sapwood.explain.language import Say
from sapwood.learn.candidates import Learner
from sapwood.learn.greedy.c45 import C45Settings
from sapwood.learn.shrinkage import shrunk
from sapwood.learn.thresholds import count_steps, multiple
from sapwood.tree.ties import TIE
from sapwood.tree.tree import FORCED, Tree

if TYPE_CHECKING:
    from sapwood.estimators.base import TreeEstimator


class LimitWarning(UserWarning):
    """A step of the editor was made, although it breaks a limit or a constraint, or did less than was asked."""


class Remark(NamedTuple):
    """One such warning, before it is put in a language."""

    template: str
    values: tuple[object, ...] = ()
    reason: str = ""  # fixed words too, which are the last value

    def text(self, say: Say) -> str:
        return say(self.template, *self.values, *([say(self.reason)] if self.reason else []))


class Refusal(ValueError):
    """A step that cannot be made, in fixed words that the page can translate: a template, and then its values."""

    def text(self, say: Say) -> str:
        return say(*self.args)

    def __str__(self) -> str:
        return self.text(Say())


def on_size(estimator: "TreeEstimator", before: Tree, after: Tree, depth: int) -> Iterator[Remark]:
    """``depth`` is that of the deepest new leaf."""
    if (most := getattr(estimator, "max_depth", None)) is not None and depth > most:
        yield Remark("The new leaves are at depth {}, beyond max_depth ({}).", (depth, most))
    if (most := getattr(estimator, "max_leaf_nodes", None)) is not None and after.n_leaves > max(most, before.n_leaves):
        yield Remark("The tree has {:,} leaves, more than max_leaf_nodes ({:,}).", (after.n_leaves, most))


def on_split(learner: Learner, tree: Tree, node: int) -> Iterator[Remark]:
    """The limits on nodes and on cuts that the split at this node breaks."""
    children, name = tree.children(node), tree.schema.names[tree.feature[node]]
    rows, weight = tree.rows[children], tree.weight[children]
    if (rows == 0).any():
        yield Remark("No row takes branch {}, so it answers as its parent does.", (int(np.argmin(rows)),))
    if tree.rows[node] < (least := getattr(learner, "min_samples_split", 0)):
        yield Remark("The node has fewer rows ({}) than min_samples_split ({}).", _counts(tree.rows[node], least))
    smallest = np.sort(rows)[-2] if isinstance(learner, C45Settings) else rows[rows > 0].min()  # C4.5 asks it of two
    if smallest * (1 + TIE) < (least := getattr(learner, "min_samples_leaf", 0)):
        yield Remark("A branch has fewer rows ({}) than min_samples_leaf ({}).", _counts(smallest, least))
    share = weight[rows > 0].min() / tree.weight[0]
    if share * (1 + TIE) < (least := getattr(learner, "min_weight_fraction_leaf", 0)):
        shares = spelling.rate(share), spelling.rate(least)
        yield Remark("A branch has less of the weight ({}) than min_weight_fraction_leaf ({}).", shares)
    total = tree.impurity * tree.split_weight() / (tree.split_weight()[0] or 1)
    if (gain := max(total[node] - total[children].sum(), 0) * (1 + TIE)) < (
        least := getattr(learner, "min_impurity_decrease", 0)
    ):
        figures = spelling.rounded(gain), spelling.rounded(least)
        yield Remark("The split removes less impurity ({}) than min_impurity_decrease ({}).", figures)
    if step := tree.round_to.get(name):
        cuts = np.array(tree.splits.at_node(node)[0].cuts)
        if len(odd := cuts[multiple(count_steps(cuts, step), step) != cuts]):
            values = spelling.exact(odd[0]), spelling.literal(name), spelling.exact(step)
            yield Remark("The cut {0} of {1} is not a multiple of {2}, as round_to asks.", values)


def _counts(*rows: float) -> tuple[str, ...]:
    return tuple(map(spelling.count, rows))


def on_forced_splits(forced: list[tuple[int, float | None]], before: Tree, after: Tree, node: int) -> Iterator[Remark]:
    """``forced`` is ``first_splits``, by depth."""
    depth = int(after.depth[node])
    if depth < len(forced) and after.n_children[node]:
        feature, cut = forced[depth]
        if after.feature[node] != feature or cut not in (None, *after.splits.at_node(node)[0].cuts):
            name = spelling.literal(after.schema.names[feature])
            yield Remark("At this depth, first_splits asks for another split, on {}.", (name,))
            return
    if _count_forced(after) < _count_forced(before):
        yield Remark("This removes a split that first_splits asks for.")


def _count_forced(tree: Tree) -> int:
    return 0 if tree.chosen_by is None else int(np.count_nonzero(tree.chosen_by == FORCED))


def on_constraints(directions: np.ndarray | None, counted: Tree, tree: Tree, node: int | None) -> Iterator[Remark]:
    """The monotonic constraints that the split at a node breaks, or (None) that any person's split does."""
    if directions is None:
        return
    for broken in against_constraints(counted, directions):
        if node in (None, broken):
            yield Remark(
                "The split at node {0} goes against the monotonic constraint on {1}, which no longer holds.",
                (broken, spelling.literal(tree.schema.names[tree.feature[broken]])),
            )
            return
    if node is not None and tree.monotone:
        children, free = tree.children(node), shrunk(counted, tree.shrinkage)
        steps = [own.value[children, -1] - own.value[node, -1] for own in (tree, free)]
        if not np.allclose(*(step[tree.weight[children] > 0] for step in steps)):
            yield Remark("To keep the tree monotonic, a new branch predicts another value than its rows have.")


def on_folds(estimator: "TreeEstimator") -> Iterator[Remark]:
    if getattr(estimator, "_tests_sizes", False) and not isinstance(getattr(estimator, "cv", 0), Integral | str):
        yield Remark("The size was chosen on shuffled folds: the editor does not use those that cv gives.")
