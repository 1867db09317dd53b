"""The table that a student works out at a node: every feature's best split, and why one wins."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.explain.phrases import LONG_LIST
from sapwood.explain.wording import Wording
from sapwood.learn.binning import Binned, binned_features
from sapwood.learn.candidates import (
    ALL_MISSING,
    CONSTANT,
    NOT_ALLOWED,
    PURE,
    SET_ASIDE,
    Candidate,
    Learner,
    candidates,
    two_way_splits,
)
from sapwood.learn.engine.table import Table
from sapwood.learn.tally import class_impurity
from sapwood.tree.conditions import Condition, Missing, split_conditions
from sapwood.tree.reach import Arrivals, arrivals
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split
from sapwood.tree.target import Target
from sapwood.tree.tree import FORCED, STOP, split_weights

TIED = 1e-9  # scores within this share of the best are equal

# The figures of a threshold or, as in the textbooks, of a category's branch for each level.
CLASS_FIGURES = ("gain", "split_information", "gain_ratio", "gini")
NUMBER_FIGURES = ("error_reduction",)
TWO_WAY_FIGURES = ("gini", "error_reduction")
TEST_FIGURES = ("statistic", "df", "df_within", "adjusted_p")


class Worksheets:
    """The worksheets of one tree on some examples, whose ``table`` may be prepared already."""

    def __init__(self, wording: Wording, examples: Examples, learner: Learner, table: Table | None = None) -> None:
        self.tree = tree = wording.tree
        self.wording, self.learner = wording, learner
        if examples.n_classes and examples.y.min() < 0:  # a class that the model does not know has no sum
            examples = examples.take(np.flatnonzero(examples.y >= 0))
        if tree.capped is not None and table is None:  # as the learner saw them
            examples = replace(examples, y=examples.y.clip(*tree.capped))
        self.examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs)
        steps = {tree.schema.names.index(name): step for name, step in tree.round_to.items()}
        self.table = table or Table(self.examples, round_to=steps)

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

    def on(self, node: int, arrived: Arrivals, best: list[Candidate] | None = None) -> pd.DataFrame:
        """The worksheet of a node, given the rows that reach it, and perhaps the learner's candidates there."""
        examples, target, (rows, part) = self.examples, self.tree.schema.target, arrived
        y, weight = examples.y[rows], part if examples.weight is None else part * examples.weight[rows]
        best = best or candidates(self.learner, self.table, rows, part)
        two_way = two_way_splits(self.table, rows, part)
        splits = [[own.split, other] for own, other in zip(best, two_way, strict=True)]
        if self.tree.n_children[node]:
            splits[self.tree.feature[node]].append(self.wording.splits(node)[0])
        cuts = [sorted({cut for split in own if split for cut in split.cuts}) for own in splits]
        features = binned_features(examples, rows, target.centred(y, weight), weight, cuts)
        verdicts = self._verdicts(node, rows, y.min() == y.max(), best)
        lines = [self._line(node, here, j, best[j], two_way[j], *verdicts[j]) for j, here in enumerate(features)]
        names = CLASS_FIGURES if examples.n_classes else NUMBER_FIGURES
        columns = ["split", "known", *names, f"{names[-1]}_two_way"]
        if any(line.get("grouped") for line in lines):
            columns += [f"{name}_grouped" for name in names]
        for feature, line in enumerate(lines):
            line |= self._test(node, feature, best[feature])
        columns += [name for name in TEST_FIGURES if any(name in line for line in lines)]
        index = pd.Index(self.tree.schema.names, name="feature")
        sheet = pd.DataFrame(lines, index, [*columns, "score", "chosen", "tied", "note"])
        n_rows = part.sum() if examples.copies is None else part @ examples.copies[rows]
        sheet.attrs = {"node": int(node), "rows": float(n_rows), "score": self.learner.score_name}
        sheet.attrs |= _impurities(target, y, weight)
        return sheet

    def _line(
        self, node: int, here: Binned, feature: int, best: Candidate, two_way: Split | None, tied: bool, note: str
    ) -> dict[str, Any]:
        """One feature's line. Its split is the tree's own, or else the learner's best, or else the best two-way one."""
        schema, x, say, split = self.tree.schema, here.x, self.wording.say, best.split or two_way
        chosen = bool(feature == self.tree.feature[node])
        line = {"score": best.score, "chosen": chosen, "tied": tied, "note": note}
        if chosen:
            split = self.wording.splits(node)[0]
            if best.split is not None and not _same_groups(_branches(split, x), _branches(best.split, x)):
                better = candidate_in_words(self.wording, self.learner, best)
                line |= {"note": say("chosen; on these rows its best split is {}", better)}
                line["score"] = self._own_score(node, here, _branches(split, x))
            if self.tree.chosen_by is not None and not self.tree.by_learner[node]:
                line["note"] = say("forced") if self.tree.chosen_by[node] == FORCED else say("made by a person")
            line["split"] = _in_words(self.wording, [branch.asked for branch in self.wording.branches(node, {})])
        else:
            line["split"] = candidate_in_words(self.wording, self.learner, best if best.split else Candidate(two_way))
        if schema.columns[feature].kind is Kind.IGNORED:  # it is not even read
            return line
        branch = _branches(split, x)
        figures = _figures(schema.target, here, branch)
        line |= {
            "known": np.average(~np.isnan(x), weights=here.weight),
            **_suffixed(figures, tuple(figures), "_grouped"),
        }
        line |= _suffixed(_figures(schema.target, here, _branches(two_way, x)), TWO_WAY_FIGURES, "_two_way")
        if schema.n_levels[feature]:
            per_level = np.nan_to_num(x, nan=-1).astype(np.int64)
            line["grouped"] = not _same_groups(branch, per_level)
            figures = _figures(schema.target, here, per_level)
        return line | figures

    def _test(self, node: int, feature: int, best: Candidate) -> dict[str, Any]:
        """The test of a line's split on these rows. If the tree's split is not their best, its test in training."""
        tree = self.tree
        if best.test is not None and best.split is not None:
            found = zip(TEST_FIGURES, (*best.test[:-1], float(np.exp(best.test.log_p))), strict=True)
            figures = {name: figure for name, figure in found if not np.isnan(figure)}
            if feature != tree.feature[node]:
                return figures
            own = self.wording.splits(node)[0]
            if (own.cuts, own.levels, own.branches) == (best.split.cuts, [*best.split.levels], [*best.split.branches]):
                return figures
        if feature != tree.feature[node] or not self.wording.test(node):
            return {}
        assert tree.statistic is not None and tree.degrees_of_freedom is not None and tree.log_p is not None
        freedom = dict(zip(("df", "df_within"), tree.degrees_of_freedom[node].tolist(), strict=False))
        return {"statistic": tree.statistic.item(node), **freedom, "adjusted_p": float(np.exp(tree.log_p[node]))}

    def _own_score(self, node: int, here: Binned, branch: np.ndarray) -> float:
        """The tree's own split, in the learner's score. NaN if that is not one of the textbook's figures."""
        tree, name = self.tree, self.learner.score_name.replace(" ", "_")
        if name != "impurity_removed":
            return _figures(tree.schema.target, here, branch).get(name, np.nan)
        if tree.missing[node] >= 0 and len(self.wording.splits(node)) == 1:
            branch = np.where(branch < 0, tree.missing[node], branch)
        if n_classes := self.examples.n_classes:
            class_weight = split_weights(n_classes, tree.class_weight, tree.costs)
            here = here._replace(weight=here.weight * class_weight[here.y])
        name = {"gini": "gini_removed", "entropy": "gain", "squared_error": "error_reduction"}.get(tree.criterion, "")
        return _figures(tree.schema.target, here, branch).get(name, np.nan)

    def _verdicts(self, node: int, rows: np.ndarray, pure: bool, candidates: list[Candidate]) -> list[tuple[bool, str]]:
        """Per feature, whether it ties for the best score, and what became of it."""
        say, chosen = self.wording.say, self.tree.feature[node]
        objections = [_objection(self.examples, rows, pure, *pair) for pair in enumerate(candidates)]
        scores = np.where(list(map(bool, objections)), -np.inf, [candidate.score for candidate in candidates])
        best = (scores > -np.inf) & np.isclose(scores, scores.max(), TIED, 0)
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


def _objection(examples: Examples, rows: np.ndarray, pure: bool, feature: int, candidate: Candidate) -> str:
    """The plainest reason that a feature cannot win, if there is one."""
    if examples.schema.columns[feature].kind is Kind.IGNORED:
        return SET_ASIDE
    if pure:
        return PURE
    if candidate.split is not None and not candidate.objection:
        return ""
    x = examples.X[:, feature][rows]
    if np.isnan(x).all():
        return ALL_MISSING
    return CONSTANT if np.nanmin(x) == np.nanmax(x) else candidate.objection or NOT_ALLOWED


def candidate_in_words(wording: Wording, learner: Learner, candidate: Candidate) -> str:
    """A candidate's branches, with that of missing values if they count in its score."""
    seen = candidate.missing_seen and not getattr(learner, "surrogates", False)
    return "" if candidate.split is None else split_in_words(wording, candidate.split, candidate.missing, seen)


def split_in_words(wording: Wording, split: Split, missing: int = STOP, missing_seen: bool = False) -> str:
    """The branches of a split that need not be the tree's own, with that of missing values if some were seen."""
    missing = missing if missing_seen else STOP
    n_branches = max(max(split.branches, default=len(split.cuts)), missing) + 1
    routes = [Missing.ALL if branch == missing else Missing.NONE for branch in range(n_branches)]
    return _in_words(wording, split_conditions(split, n_branches, routes), missing_seen)


def _in_words(wording: Wording, conditions: list[Condition], missing_seen: bool = False) -> str:
    if len(conditions) > LONG_LIST:
        return wording.say("{:,} branches", len(conditions))
    if conditions[-1].above == np.inf and len(conditions) == 2:
        return f"{wording.say('not missing')} | {wording.say('missing')}"
    missing = missing_seen or conditions[0].feature in wording.with_missing
    return " | ".join(wording.phrase(conditions[k], missing, named=False) for k in wording.order(conditions))


def _branches(split: Split | None, x: np.ndarray) -> np.ndarray:
    """The branch of each value; -1 for a missing one, unless the split asks only whether it is missing."""
    if split is not None and split.threshold == np.inf:
        return np.isnan(x).astype(np.int64)
    if split is None or split.cuts:
        return np.where(np.isnan(x), -1, np.searchsorted(split.cuts if split else [], x))
    place = np.searchsorted(split.levels, x).clip(max=len(split.levels) - 1)
    return np.where(np.take(split.levels, place) == x, np.take(split.branches, place), -1)


def _same_groups(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two numberings from -1 part the rows alike."""
    n_pairs = len(pd.unique((one + 1) * (other.max() + 2) + other))
    return n_pairs == len(pd.unique(one)) == len(pd.unique(other))


def _suffixed(figures: dict[str, float], names: tuple[str, ...], suffix: str) -> dict[str, float]:
    return {name + suffix: figures[name] for name in names if name in figures}


def _figures(target: Target, here: Binned, branch: np.ndarray) -> dict[str, float]:
    """The textbook's figures for one split, given each row's branch.

    They are worked out on the rows that have a branch. As in C4.5, a gain is then scaled by their share, and the
    other rows count as one more branch in the split information.
    """
    all_weights = np.bincount(branch + 1, here.weight)
    taken = np.flatnonzero(all_weights[1:]) + 1
    if not len(taken):
        return {}
    sums = target.sums(branch + 1, len(all_weights), here.y, here.weight)[taken]
    weights, whole = all_weights[taken], all_weights.sum()
    values = sums / weights[:, None]
    if target.classes is None:
        return {"error_reduction": float(weights @ (values[:, 0] - sums.sum() / weights.sum()) ** 2 / whole)}
    gain, gini_removed = (
        max(float(weights @ (_impurity(sums.sum(axis=0), name) - class_impurity(values, name)) / whole), 0.0)
        for name in ("entropy", "gini")
    )
    information = _impurity(all_weights, "entropy")
    return {
        "gain": gain,
        "split_information": information,
        "gain_ratio": gain / information if information > 0 else np.nan,
        "gini": float(np.average(class_impurity(values, "gini"), weights=weights)),
        "gini_removed": gini_removed,
    }


def _impurity(weights: np.ndarray, criterion: str) -> float:
    return float(class_impurity(weights[None, :] / weights.sum(), criterion)[0])


def _impurities(target: Target, y: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    if target.classes is not None:
        totals = np.bincount(y, weight)
        return {name: _impurity(totals, name) for name in ("entropy", "gini")}
    return {"variance": float(np.average(target.centred(y, weight) ** 2, weights=weight))}
