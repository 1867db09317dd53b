"""The table that a student works out at a node: every feature's best split, and why one wins."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.explain.candidates import (
    ALL_MISSING,
    CONSTANT,
    NOT_ALLOWED,
    PURE,
    SET_ASIDE,
    Candidate,
    branch_stats,
    branches_of,
    cart_candidates,
    gain_of,
    one_feature,
)
from sapwood.explain.conditions import split_conditions
from sapwood.explain.reach import Arrivals, arrivals
from sapwood.explain.wording import LONG_LIST, Wording
from sapwood.learn.cart.grow import Settings
from sapwood.learn.criteria import SUMS, WEIGHT
from sapwood.learn.tally import class_impurity
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split

TIED = 1e-9  # scores within this share of the best are equal

CLASS_FIGURES = ("gain", "split_information", "gain_ratio", "gini", "gini_two_way")
NUMBER_FIGURES = ("error_reduction", "error_reduction_two_way")


class Learner(NamedTuple):
    """How the tree's own learner sees a node."""

    candidates: Callable[[Examples, Examples], list[Candidate]]  # given the whole table, and the node's rows
    score_name: str


class Worksheets:
    """The worksheets of one tree on one table."""

    def __init__(self, wording: Wording, examples: Examples, learner: Learner) -> None:
        self.tree = tree = wording.tree
        self.wording, self.learner = wording, learner
        if examples.n_classes and examples.y.min() < 0:  # a class that the model does not know has no sum
            examples = examples.take(np.flatnonzero(examples.y >= 0))
        self.examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs)

    def of(self, node: int) -> pd.DataFrame:
        tree = self.tree
        if not isinstance(node, int | np.integer) or not 0 <= node < tree.n_nodes:
            raise ValueError(f"node must be a whole number from 0 to {tree.n_nodes - 1}, not {node!r}")
        on_path, above = np.zeros(tree.n_nodes, bool), node
        while above >= 0:
            on_path[above], above = True, tree.parent[above]
        here = next(rows for at, rows in arrivals(tree, self.examples.X, on_path) if at == node)
        if not len(here.rows):
            raise ValueError(f"none of these rows reaches node {node}")
        return self.on(node, here)

    def on(self, node: int, arrived: Arrivals) -> pd.DataFrame:
        """The worksheet of a node, given the rows that reach it."""
        here = self.examples.take(arrived.rows)
        here = replace(here, weight=arrived.part if here.weight is None else arrived.part * here.weight)
        candidates = self.learner.candidates(self.examples, here)
        plain = replace(here, class_weight=None, costs=None)
        features = range(len(candidates))
        sheet = pd.DataFrame(
            [_figures(plain, feature) for feature in features],
            pd.Index(self.tree.schema.names, name="feature"),
            ["known", *(CLASS_FIGURES if here.n_classes else NUMBER_FIGURES)],
        )
        sheet.insert(0, "split", [self._split(candidate.split) for candidate in candidates])
        sheet["score"] = [candidate.score for candidate in candidates]
        sheet["chosen"] = np.equal(features, self.tree.feature[node])
        sheet["tied"], sheet["note"] = zip(*self._verdicts(node, here, candidates), strict=True)
        sheet.attrs = {"node": int(node), "rows": float(arrived.part.sum()), "score": self.learner.score_name}
        sheet.attrs |= _impurities(plain)
        return sheet

    def _split(self, split: Split | None) -> str:
        if split is None:
            return ""
        n_branches = max(split.branches, default=1) + 1
        if n_branches > LONG_LIST:
            return self.wording.say("{:,} branches", n_branches)
        if split.threshold == np.inf:
            return f"{self.wording.say('not missing')} | {self.wording.say('missing')}"
        return " | ".join(self.wording.phrase(c, named=False) for c in split_conditions(split, n_branches))

    def _verdicts(self, node: int, here: Examples, candidates: list[Candidate]) -> list[tuple[bool, str]]:
        """Per feature, whether it ties for the best score, and what became of it."""
        say, chosen = self.wording.say, self.tree.feature[node]
        objections = [_objection(here, feature, candidate) for feature, candidate in enumerate(candidates)]
        scores = np.where(list(map(bool, objections)), -np.inf, [candidate.score for candidate in candidates])
        best = np.isfinite(scores) & np.isclose(scores, scores.max(), TIED, 0)
        tied = best & (best.sum() > 1)

        def note(feature: int) -> str:
            if feature == chosen and not best[feature]:
                return say("chosen, though not the best single split of these rows")
            if feature == chosen:
                return say("chosen: the first of equals") if tied.any() and best.argmax() == feature else say("chosen")
            if objections[feature]:
                return say("ruled out: {}", say(objections[feature]))
            if not best[feature]:
                return ""
            if chosen < 0:
                return say("the best, but the tree ends here")
            return say("ties with {}", self.wording.names[chosen]) if best[chosen] else say("the best on these rows")

        return [(tie, note(feature)) for feature, tie in enumerate(tied.tolist())]


def _objection(here: Examples, feature: int, candidate: Candidate) -> str:
    """The plainest reason that a feature cannot win, if there is one."""
    if here.schema.columns[feature].kind is Kind.IGNORED:
        return SET_ASIDE
    if here.y.min() == here.y.max():
        return PURE
    if candidate.split is not None and not candidate.objection:
        return ""
    x = here.X[:, feature]
    if np.isnan(x).all():
        return ALL_MISSING
    return CONSTANT if np.nanmin(x) == np.nanmax(x) else candidate.objection or NOT_ALLOWED


def _figures(here: Examples, feature: int) -> list[float]:
    """The textbook's figures. They are worked out on the rows that have a value; as in C4.5, a gain is then
    scaled by their share, and the other rows count as one more branch in the split information."""
    known = one_feature(here, feature, known_only=True)
    if not known.n_rows:
        share = np.nan if here.schema.columns[feature].kind is Kind.IGNORED else 0.0  # which is not read
        return [share] + [np.nan] * len(CLASS_FIGURES if here.n_classes else NUMBER_FIGURES)
    assert here.weight is not None and known.weight is not None
    whole, share = here.weight.sum(), known.weight.sum() / here.weight.sum()
    criterion = "gini" if here.n_classes else "squared_error"
    two_way = multiway = _best_two_way(known, criterion)
    if by_level := known.schema.n_levels[0] > 0:
        multiway = branch_stats(known, np.unique(known.X[:, 0], return_inverse=True)[1], criterion)
    if not here.n_classes:
        return [share, gain_of(criterion, multiway) / whole, gain_of(criterion, two_way) / whole]
    by_entropy = multiway if by_level else _best_two_way(known, "entropy")
    gain = gain_of("entropy", by_entropy) / whole
    information = _impurity(np.append(by_entropy[:, WEIGHT], max(1 - share, 0) * whole), "entropy")
    before = _impurity(two_way[:, SUMS:].sum(axis=0), "gini")
    after = [max(before - gain_of("gini", stats) / (share * whole), 0.0) for stats in (multiway, two_way)]
    return [share, gain, information, gain / information if information > 0 else np.nan, *after]


def _best_two_way(known: Examples, criterion: str) -> np.ndarray:
    """The stats of the branches of the best split of a one-column table; one branch if it has none."""
    split = cart_candidates(known, Settings(criterion))[0].split
    branch = np.zeros(known.n_rows, np.int64) if split is None else branches_of(split, known.X[:, 0])
    return branch_stats(known, branch, criterion)


def _impurity(weights: np.ndarray, criterion: str) -> float:
    return float(class_impurity(weights[None, :] / weights.sum(), criterion)[0])


def _impurities(here: Examples) -> dict[str, float]:
    if here.n_classes:
        return {name: _impurity(np.bincount(here.y, here.weight), name) for name in ("entropy", "gini")}
    spread = here.y - np.average(here.y, weights=here.weight)
    return {"variance": float(np.average(spread**2, weights=here.weight))}
