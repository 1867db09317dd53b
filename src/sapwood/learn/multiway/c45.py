"""C4.5, release 8 (Quinlan 1993, 1996), as Weka's J48 has it."""

from dataclasses import dataclass

import numpy as np

from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.learn.depth_first.grow import SHARED_EFFORT, Grown, grow, sides_of, survey
from sapwood.learn.depth_first.weights import as_counts, total_count
from sapwood.learn.multiway.candidates import SMALL, Test, Verdict, averaged_features, choose_by_ratio
from sapwood.learn.multiway.columns import Columns, prepare_columns
from sapwood.learn.multiway.error_pruning import simplify
from sapwood.learn.multiway.shape import branch_per_level, multiway_shape
from sapwood.learn.multiway.steps import multiway_learner
from sapwood.learn.multiway.workspace import Plan
from sapwood.learn.scan import UNWEIGHTED
from sapwood.learn.tally import assemble
from sapwood.learn.thresholds import midpoint
from sapwood.tree.routing import Cells
from sapwood.tree.tables import Split
from sapwood.tree.tree import Tree

ON_THE_MIDPOINT = 1e-6  # a value this share of the gap above a midpoint is the midpoint, but for rounding


@dataclass(frozen=True)
class Settings:
    """The names mean what `C45Classifier`'s parameters do."""

    min_samples_leaf: float = 2
    max_depth: int | None = None
    prune: bool = True
    confidence: float = 0.25
    subtree_raising: bool = True


def learn_c45(examples: Examples, settings: Settings, threads: int = 1) -> Tree:
    """Grow a tree, collapse the splits that mend no errors, and prune it."""
    columns, entries = prepare_columns(examples.X, examples.schema.n_levels, threads)
    plan, scale = _plan(examples, columns, settings)
    grown = grow(multiway_learner(plan, examples.n_rows), entries, None, threads)
    del entries
    shape, counted = multiway_shape(grown, plan.n_levels, _thresholds(grown, examples.X, threads), blend=True)
    confidence = settings.confidence if settings.prune else None
    shape, counted = simplify(shape, counted, examples, plan.weight, confidence, settings.subtree_raising)
    present = (counted.weight >= SMALL) | (shape.n_children > 0)  # a leaf with next to nothing is empty
    counted = counted._replace(
        rows=counted.rows * present,
        weight=counted.weight * present / scale,
        sums=counted.sums * present[:, None] / scale,
    )
    return assemble(examples, shape, counted, "entropy")


def _plan(examples: Examples, columns: Columns, settings: Settings) -> tuple[Plan, float]:
    """The plan, and what the sample weights were multiplied by."""
    weight, scale = as_counts(examples.weight)
    n_rows, n_levels = examples.n_rows, examples.schema.n_levels
    plan = Plan(
        Cells.of(examples.X),
        columns,
        examples.y,
        examples.n_classes,
        n_levels,
        weight,
        weight,
        int(min(settings.max_depth or n_rows, n_rows)),
        c45=True,
        min_gain=0.0,
        min_leaf=float(settings.min_samples_leaf),
        averaged=averaged_features(n_levels, total_count(examples)),
    )
    return plan, scale


def _thresholds(grown: Grown, X: np.ndarray, threads: int) -> np.ndarray:
    thresholds, nodes = grown.midpoints(), grown.nodes
    cuts = np.flatnonzero(~np.isnan(thresholds))
    features = nodes["feature"][cuts]

    def lower(feature: int) -> None:
        own = cuts[features == feature]
        thresholds[own] = _lowered(thresholds[own], nodes["above"][own], X[:, feature])

    parallel_map(lower, np.unique(features).tolist(), threads if X.size >= SHARED_EFFORT else 1)
    return thresholds


def _lowered(middle: np.ndarray, above: np.ndarray, column: np.ndarray) -> np.ndarray:
    """C4.5's thresholds are values that the table has: the largest that is not above each midpoint."""
    values = np.sort(column)
    slack = np.where(np.isfinite(above), above * ON_THE_MIDPOINT - middle * ON_THE_MIDPOINT, 0)
    last = np.minimum(values.searchsorted(middle + slack, "right"), values.searchsorted(above)) - 1
    return np.where(np.isfinite(values[last]), values[last] + 0.0, middle)


def weigh_tests(examples: Examples, here: Examples, settings: Settings) -> list[Test]:
    """Each feature's test, scored by gain ratio, at the node that the rows ``here`` of the examples reach."""
    columns, entries = prepare_columns(here.X, here.schema.n_levels)
    plan, scale = _plan(examples, columns, settings)
    weight = UNWEIGHTED if here.weight is None else here.weight * scale
    plan = plan._replace(cells=Cells.of(here.X), labels=here.y, weight=weight, sample_weight=weight)
    node = survey(multiway_learner(plan, here.n_rows), entries)
    if node is None:
        return [Test(None, np.nan, Verdict.SMALL_BRANCHES)] * len(plan.n_levels)
    any_to_average = (plan.averaged & (node.candidates["verdict"] == Verdict.ELIGIBLE)).any()
    choose_by_ratio(node.candidates, plan.averaged)
    tests = []
    for feature, test in enumerate(node.candidates):
        verdict, split = Verdict(test["verdict"]), None
        ratio = test["gain"] / test["split_information"] if test["split_information"] else np.nan
        if verdict is Verdict.ELIGIBLE and test["gain"] <= SMALL * test["split_information"]:
            verdict = Verdict.NO_GAIN
        if plan.n_levels[feature] and verdict is not Verdict.ONE_VALUE:
            split = branch_per_level(feature, plan.n_levels[feature])
        elif test["penalty"] or verdict is Verdict.ELIGIBLE:
            below, above = sides_of(test["cut"], entries[feature - columns.counted_before[feature]], here.X[:, feature])
            middle = np.array([midpoint(below, above)])
            split = Split(feature, float(_lowered(middle, np.array([above]), examples.X[:, feature])[0]))
        tests.append(Test(split, float(ratio), verdict))
    if not any_to_average:
        return [test._replace(verdict=test.verdict or Verdict.MANY_LEVELS) for test in tests]
    return tests
