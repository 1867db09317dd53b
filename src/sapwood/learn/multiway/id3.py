"""ID3 (Quinlan 1986), with thresholds on ordered columns and a branch for gaps."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.cart.prepare import cart_weights
from sapwood.learn.depth_first.grow import Grown, grow, sides_of, survey
from sapwood.learn.multiway.candidates import Test, Verdict
from sapwood.learn.multiway.search import Plan, multiway_learner
from sapwood.learn.multiway.shape import branch_per_level, multiway_shape
from sapwood.learn.scan import UNWEIGHTED
from sapwood.learn.sorting import select_rows, sort_columns
from sapwood.learn.tally import assemble
from sapwood.learn.thresholds import midpoint
from sapwood.tree.routing import Cells
from sapwood.tree.tables import Split
from sapwood.tree.tree import Tree


def grow_id3(
    examples: Examples,
    max_depth: int | None = None,
    min_gain: float = 0.0,
    threads: int = 1,
    rows: np.ndarray | None = None,
    entries: np.ndarray | None = None,
) -> Tree:
    """Grow a tree on the examples, or on some distinct ``rows`` of them.

    ``entries``, if given, is `sort_columns` of the whole table. It is left as it is.
    """
    grown, threshold = grow_id3_nodes(examples, max_depth, min_gain, threads, rows, entries)
    shape, counted = multiway_shape(grown, examples.schema.n_levels, threshold, blend=False)
    return assemble(examples, shape, counted, "entropy")


def grow_id3_nodes(
    examples: Examples,
    max_depth: int | None,
    min_gain: float,
    threads: int = 1,
    rows: np.ndarray | None = None,
    entries: np.ndarray | None = None,
) -> tuple[Grown, np.ndarray]:
    """The nodes of that tree that have rows, and each one's threshold."""
    if entries is None:
        entries = sort_columns(examples.X, threads)
    elif rows is None:
        entries = entries.copy()
    if rows is not None:
        entries = select_rows(entries, rows, threads)
    plan = _plan(examples, max_depth, min_gain)
    grown = grow(multiway_learner(plan, entries.shape[1]), entries, rows, threads)
    threshold = grown.midpoints()
    threshold[np.isnan(threshold) & (plan.n_levels[grown.nodes["feature"]] == 0)] = np.inf  # is it there?
    return grown, threshold


def _plan(examples: Examples, max_depth: int | None, min_gain: float) -> Plan:
    weight, cost = cart_weights(examples)
    if len(cost):
        weight = cost[examples.y] * (weight if len(weight) else 1)
    return Plan(
        Cells.of(examples.X),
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
    plan, entries = _plan(here, None, 0.0), sort_columns(here.X)
    node = survey(multiway_learner(plan, here.n_rows), entries)
    tests = [Test(None, np.nan, Verdict.ONE_VALUE)] * len(entries)
    for feature, test in enumerate(() if node is None else node.candidates):
        if test["verdict"] != Verdict.ELIGIBLE:
            continue
        if plan.n_levels[feature]:
            split = branch_per_level(feature, plan.n_levels[feature])
        else:
            below, above = sides_of(test["cut"], entries[feature], here.X[:, feature])
            split = Split(feature, np.inf if np.isnan(above) else midpoint(below, above))
        tests[feature] = Test(split, max(float(test["gain"]), 0.0), Verdict.ELIGIBLE)
    return tests
