"""Growing a CHAID tree.

1. Numbers are banded once, so that every column is a set of categories.
2. At a node, each column's categories are merged until the groups that are left differ significantly in the target.
3. The p of those groups is multiplied by the number of ways in which they could have been made.
4. The node is split on the column of least adjusted p, if that is significant. Nothing is pruned.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, isclose, log
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sapwood._threads import checkpoint
from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling, sampling_of
from sapwood.learn.chaid.categories import Categories
from sapwood.learn.chaid.merging import Merging, merge
from sapwood.learn.chaid.significance import (
    LEAST_EXPECTED,
    WEIGHT,
    Test,
    compare_groups,
    log_bonferroni,
    log_p_allowing_for_skew,
)
from sapwood.learn.engine.table import Table
from sapwood.learn.levels import MANY_LEVELS
from sapwood.learn.tally import Shape, assemble, tally, tally_rows
from sapwood.tree.tables import Split, Splits
from sapwood.tree.ties import TIE
from sapwood.tree.tree import STOP, Tree

LEAST_STACKED = 32  # different rows of a class: the counts of a smaller cross table may well be round numbers
NO_TEST = Test(np.nan, np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class ChaidSettings:
    """The names mean what the estimators' parameters do. Sizes are in rows, and features are positions."""

    alpha_split: float = 0.05
    alpha_merge: float = 0.05
    n_intervals: int = 10
    max_depth: int | None = 3
    min_samples_split: int = 100
    min_samples_leaf: int = 50
    round_to: Mapping[int, float] = field(default_factory=dict)
    weights_are: str = "auto"
    level_penalty: bool = True
    allow_for_skew: bool = False  # see `log_p_allowing_for_skew`
    design_effect: float = 1.0  # as in `Sampling`

    score_name: ClassVar[str] = "logworth"  # minus the common logarithm of the adjusted p

    def categories(self, table: Table) -> Categories:
        """The table's categories, which are made once."""
        if table not in self._categories:
            sampling = replace(chaid_sampling(table.examples, self.weights_are), design_effect=self.design_effect)
            self._categories[table] = Categories(sampling, self.n_intervals, self.round_to, table.threads)
        return self._categories[table]

    @cached_property
    def _categories(self) -> "WeakKeyDictionary[Table, Categories]":
        return WeakKeyDictionary()


class Grouping(NamedTuple):
    """A column's merged categories at a node."""

    feature: int
    group: np.ndarray  # per category of the column: the first category of its group, counted across the table
    stats: np.ndarray  # per category of the column
    test: Test  # with the adjusted p, which may exceed 1
    log_ways: float  # the logarithm of the Bonferroni multiplier
    like_chance: bool  # ruled out by the level penalty


class Question(NamedTuple):
    """A grouping as a tree holds it; the names are those of `Tree`."""

    splits: tuple[Split, ...] = ()
    n_children: int = 0
    missing: int = STOP
    missing_seen: bool = False
    test: Test = NO_TEST


def grow_chaid(
    settings: ChaidSettings,
    categories: Categories,
    rows: np.ndarray | None = None,
    *,
    depth: int = 0,
    features: Sequence[int] | None = None,
) -> Tree:
    """Grow a tree, breadth first, on all rows or on some distinct ``rows``.

    For a subtree, ``depth`` is that of its root. Only ``features`` are asked about, if they are given.
    """
    n_rows, max_depth = categories.examples.n_rows, inf if settings.max_depth is None else settings.max_depth
    rows = np.arange(n_rows) if rows is None else np.asarray(rows, np.int64)
    questions, reached = [Question()], np.zeros(n_rows, np.int32)
    waiting = deque([(0, rows, depth)] if depth < max_depth else [])
    while waiting:
        checkpoint()
        node, here, depth = waiting.popleft()
        if categories.count(here) < settings.min_samples_split:
            continue
        found = groupings(settings, categories, here, features=features, ruled_out_too=False)
        if (best := _choose(settings, categories, here, found)) is None:
            continue
        questions[node], branch_of = question_of(categories, best)
        children = range(len(questions), len(questions) + questions[node].n_children)
        questions += [Question()] * len(children)
        child_of = (children[0] + branch_of).astype(np.int32)  # per category
        reached[here] = child = child_of.take(categories.codes[:, best.feature][here])
        if depth + 1 < max_depth:
            waiting += [(own, here.compress(child == own), depth + 1) for own in children]
    return _finish(categories, questions, rows, reached[rows])


def groupings(
    settings: ChaidSettings,
    categories: Categories,
    rows: np.ndarray,
    parts: np.ndarray | None = None,
    *,
    features: Sequence[int] | None = None,
    ruled_out_too: bool = True,
) -> list[Grouping]:
    """Steps 2 and 3, for each of the ``features`` (None for all) that is left with two groups or more.

    Unless ``ruled_out_too``, no time is spent on those that the level penalty rules out.
    """
    stats, columns, ordered = categories.stats(rows, parts), categories.columns, categories.ordered
    n_classes, first, last = categories.examples.n_classes, categories.start[:-1], categories.start[1:] - 1
    present = stats[:, WEIGHT] > 0
    n_present, floating = np.add.reduceat(present, first), ordered & present[last]
    like_chance = ~ordered & (n_present > MANY_LEVELS) & bool(settings.level_penalty)
    for feature in like_chance.nonzero()[0]:
        like_chance[feature] = _is_like_chance(compare_groups(stats[columns[feature]], n_classes))
    wanted = ~like_chance | ruled_out_too
    if features is not None:
        wanted &= np.isin(np.arange(len(columns)), features)
    rules = Merging(n_classes, log(settings.alpha_merge), settings.min_samples_leaf * (1 - TIE))
    group, tests = merge(stats, categories.start, ordered, wanted.nonzero()[0], rules)
    is_first_of_group = present & (group == np.arange(len(group)))
    n_groups = np.add.reduceat(is_first_of_group, first) * wanted
    found, shapes = [], np.array([n_present, n_groups, ordered, floating]).T.tolist()
    for feature in (n_groups > 1).nonzero()[0].tolist():
        statistic, freedom, freedom_within, log_p = tests[feature].tolist()
        own, log_ways = columns[feature], log_bonferroni(*shapes[feature])
        test = Test(statistic, freedom, freedom_within, log_p + log_ways)
        found.append(Grouping(feature, group[own], stats[own], test, log_ways, bool(like_chance[feature])))
    return found


def _is_like_chance(unmerged: Test) -> bool:
    """Whether the levels differ by less than twice what chance would give: the charge of `learn.levels`."""
    return unmerged.statistic <= 2 * (unmerged.freedom if np.isnan(unmerged.freedom_within) else 1)


def _choose(
    settings: ChaidSettings, categories: Categories, rows: np.ndarray, found: list[Grouping]
) -> Grouping | None:
    """Step 4. Of equals, the first wins."""
    found = [own for own in found if is_significant(settings, own.test)]
    while found:
        least = min(own.test.log_p for own in found)
        best = found.pop([isclose(own.test.log_p, least, rel_tol=TIE, abs_tol=TIE) for own in found].index(True))
        if not rests_on_few_rows(settings, categories, rows, best):
            return best
    return None


def is_significant(settings: ChaidSettings, test: Test) -> bool:
    return test.statistic > 0 and min(test.log_p, 0) <= log(settings.alpha_split)


def rests_on_few_rows(settings: ChaidSettings, categories: Categories, rows: np.ndarray, grouping: Grouping) -> bool:
    """Whether a significant grouping is no longer so when a rare class, or a skewed number, is allowed for."""
    if not settings.allow_for_skew:
        return False
    skewness = categories.skewness(rows, grouping.stats.sum(axis=0))
    if not categories.weighted and settings.min_samples_leaf >= LEAST_EXPECTED * np.square(skewness).max():
        return False  # no group can be too small
    groups = np.zeros_like(grouping.stats)
    np.add.at(groups, grouping.group - categories.start[grouping.feature], grouping.stats)
    log_p = log_p_allowing_for_skew(groups[groups[:, WEIGHT] > 0], grouping.test, skewness)
    return not is_significant(settings, grouping.test._replace(log_p=log_p + grouping.log_ways))


def question_of(categories: Categories, grouping: Grouping) -> tuple[Question, np.ndarray]:
    """The question, and the branch of each category. If no row lacked the value, one that does takes the heaviest."""
    feature, weight = grouping.feature, grouping.stats[:, WEIGHT]
    present, seen = weight.nonzero()[0], bool(weight[-1])
    branch_of = np.searchsorted(sorted(set(grouping.group[present].tolist())), grouping.group)
    branch = branch_of[present]
    weight = np.bincount(branch, weight[present])
    missing = branch[-1] if seen else np.argmax(weight >= weight.max() * (1 - TIE))
    known, branch = present[: len(present) - seen], branch[: len(present) - seen]
    if not categories.ordered[feature]:
        split = Split(feature, levels=known.tolist(), branches=branch.tolist())
    else:
        split = Split.at(feature, categories.cuts[feature][known[:-1][branch[:-1] < branch[1:]]].tolist() or [np.inf])
    test = grouping.test._replace(log_p=min(grouping.test.log_p, 0.0))
    return Question((split,), len(weight), int(missing), seen, test), branch_of


def _finish(categories: Categories, questions: list[Question], rows: np.ndarray, reached: np.ndarray) -> Tree:
    examples = categories.examples
    splits, n_children, missing, seen, tests = zip(*questions, strict=True)
    shape = Shape(np.array(n_children), Splits.pack(splits), np.array(missing), np.array(seen))
    criterion = examples.schema.target.usual_criterion
    tree = assemble(examples, shape, tally_rows(shape, reached, examples, rows, criterion), criterion)
    statistic, between, within, log_p = np.transpose(tests)
    freedom = np.column_stack([between] if examples.n_classes else [between, within])
    effective_rows = None
    if categories.weighted and examples.copies is None:
        weight, squares = (
            tally(shape.n_children, reached, np.zeros(len(rows), np.int32), amount[rows], 1, "gini").weight
            for amount in (categories.weight, categories.squared_weight)
        )
        effective_rows = weight * (weight / squares)
    return replace(tree, statistic=statistic, degrees_of_freedom=freedom, log_p=log_p, effective_rows=effective_rows)


def chaid_sampling(examples: Examples, weights_are: str, groups: np.ndarray | None = None) -> Sampling:
    """With ``weights_are="counts"``, every row is a draw of its own even if there are no weights."""
    if examples.copies is not None or (weights_are == "counts" and examples.weight is None and groups is None):
        return Sampling(examples, None if examples.weight is None else "counts")
    return sampling_of(examples, weights_are, groups, LEAST_STACKED)
