"""ID3 (Quinlan 1986), with thresholds on ordered columns and a branch for gaps."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.cart.prepare import cart_weights
from sapwood.learn.depth_first.grow import Grown, grow, sides_of, survey
from sapwood.learn.multiway.candidates import Test, Verdict
from sapwood.learn.multiway.columns import Columns, prepare_columns
from sapwood.learn.multiway.shape import branch_per_level, multiway_shape
from sapwood.learn.multiway.steps import multiway_learner
from sapwood.learn.multiway.workspace import Plan
from sapwood.learn.scan import UNWEIGHTED
from sapwood.learn.selection import Grower
from sapwood.learn.sorting import select_rows
from sapwood.learn.tally import assemble
from sapwood.learn.thresholds import midpoint
from sapwood.tree.routing import Cells
from sapwood.tree.tables import Split
from sapwood.tree.tree import Tree


def id3_grower(examples: Examples, max_depth: int | None, min_gain: float, threads: int) -> Grower:
    """What grows trees on some distinct rows of the examples, and last on all, preparing the columns once."""
    columns, entries = prepare_columns(examples.X, examples.schema.n_levels, threads)
    plan = _plan(examples, columns, max_depth, min_gain)

    def grow_tree(rows: np.ndarray | None, threads: int) -> Tree:
        own = entries if rows is None else select_rows(entries, rows, threads)
        grown, threshold = _grow_nodes(plan, own, rows, threads)
        return assemble(examples, *multiway_shape(grown, plan.n_levels, threshold, blend=False), "entropy")

    return grow_tree


def grow_id3_nodes(
    examples: Examples, max_depth: int | None, min_gain: float, threads: int = 1
) -> tuple[Grown, np.ndarray]:
    """The nodes that have rows, and each one's threshold: a tree before `multiway_shape` adds its empty
    branches."""
    columns, entries = prepare_columns(examples.X, examples.schema.n_levels, threads)
    return _grow_nodes(_plan(examples, columns, max_depth, min_gain), entries, None, threads)


def _grow_nodes(plan: Plan, entries: np.ndarray, rows: np.ndarray | None, threads: int) -> tuple[Grown, np.ndarray]:
    grown = grow(multiway_learner(plan, entries.shape[1]), entries, rows, threads)
    threshold = grown.midpoints()
    threshold[np.isnan(threshold) & (plan.n_levels[grown.nodes["feature"]] == 0)] = np.inf  # is it there?
    return grown, threshold


def _plan(examples: Examples, columns: Columns, max_depth: int | None, min_gain: float) -> Plan:
    weight, cost = cart_weights(examples)
    if len(cost):
        weight = cost[examples.y] * (weight if len(weight) else 1)
    return Plan(
        Cells.of(examples.X),
        columns,
        examples.y,
        examples.n_classes,
        examples.schema.n_levels,
        weight,
        UNWEIGHTED if examples.weight is None else examples.weight,
        int(min(max_depth or examples.n_rows, examples.n_rows)),
        c45=False,
        min_gain=float(min_gain),
        min_leaf=0.0,
        averaged=np.empty(0, np.bool_),
    )


def weigh_tests(here: Examples) -> list[Test]:
    """Each feature's test, scored by gain, at the node that these rows reach."""
    columns, entries = prepare_columns(here.X, here.schema.n_levels)
    plan = _plan(here, columns, None, 0.0)
    node = survey(multiway_learner(plan, here.n_rows), entries)
    tests = [Test(None, np.nan, Verdict.ONE_VALUE)] * len(plan.n_levels)
    for feature, test in enumerate(() if node is None else node.candidates):
        if test["verdict"] != Verdict.ELIGIBLE:
            continue
        if plan.n_levels[feature]:
            split = branch_per_level(feature, plan.n_levels[feature])
        else:
            below, above = sides_of(test["cut"], entries[feature - columns.counted_before[feature]], here.X[:, feature])
            split = Split(feature, np.inf if np.isnan(above) else midpoint(below, above))
        tests[feature] = Test(split, max(float(test["gain"]), 0.0), Verdict.ELIGIBLE)
    return tests
