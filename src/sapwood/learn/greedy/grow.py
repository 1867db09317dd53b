"""Growing a CART, ID3 or C4.5 tree on the engine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._jit import kernel
from sapwood.data.examples import Examples
from sapwood.learn.criteria import ABSOLUTE_ERROR, SUMS, WEIGHT
from sapwood.learn.engine.driver import (
    CHOOSE,
    DIVIDE,
    LEAF,
    NEXT,
    OPEN,
    PARTITION,
    SEARCH,
    Growth,
    Job,
    advance,
    carries_on,
)
from sapwood.learn.engine.log import Grown, Log
from sapwood.learn.engine.stack import BLOCK, Stack, partition
from sapwood.learn.engine.table import Columns, Table
from sapwood.learn.greedy.absolute_error import median_buffers, rank_targets
from sapwood.learn.greedy.c45 import choose_by_ratio, may_be_split
from sapwood.learn.greedy.cart import choose, is_worth_searching, keep_allowed
from sapwood.learn.greedy.divide import divide
from sapwood.learn.greedy.histogram import list_columns, new_histogram
from sapwood.learn.greedy.id3 import choose_by_gain, is_mixed
from sapwood.learn.greedy.node import (
    BY_SURROGATES,
    CANDIDATE,
    CART,
    EVERY_BRANCH,
    ID3,
    SUMMARY,
    Node,
    Rules,
    Sample,
    Settings,
    add_up,
)
from sapwood.learn.greedy.search import Scratch, search_columns
from sapwood.learn.greedy.sparse import list_runs, narrow, new_narrowed
from sapwood.learn.greedy.surrogates import MAX_SURROGATES
from sapwood.learn.scan import UNWEIGHTED, Instances, scan_buffer
from sapwood.learn.sorting import sort_columns
from sapwood.learn.weights import relative_weights
from sapwood.tree.tree import Tree

MEDIAN_EFFORT = 30  # a cell costs so many times more under absolute error
PADDING = 8  # floats in a cache line, so that two threads' small arrays never share one


def grow(
    settings: Settings,
    table: Table,
    threads: int = 1,
    rows: np.ndarray | None = None,
    copies: np.ndarray | None = None,
    *,
    depth: int = 0,
    features: Sequence[int] | None = None,
    last: bool = False,
) -> Tree:
    """Grow a tree on a table, or on some distinct ``rows`` of it.

    ``copies`` says how many of each of those rows' copies this tree gets. For a subtree, ``depth`` is that of its root.
    Only ``features`` are asked about, if they are given. The ``last`` tree of a table may use up its sorted columns.
    """
    examples = table.examples if copies is None else _with_copies(table.examples, rows, copies)
    grown = grow_nodes(settings, table, examples, threads, rows, depth=depth, features=features, last=last)
    return settings.finish(grown, examples, rows)


def grow_nodes(
    settings: Settings,
    table: Table,
    examples: Examples,
    threads: int = 1,
    rows: np.ndarray | None = None,
    *,
    depth: int = 0,
    features: Sequence[int] | None = None,
    last: bool = False,
) -> Grown:
    """`grow`, up to where the learner finishes the tree. ``examples`` are the table's, with this tree's copies."""
    merged, given, within = settings.criterion != "absolute_error" and table.merged, rows, np.empty(0)
    if merged:
        table, (examples, within) = merged.table, merged.examples(examples, rows, settings.criterion)
        assert examples.copies is not None
        rows = np.flatnonzero(examples.copies)
    job = job_for(settings, table, examples, rows, depth=depth, features=features, within=within)
    grown = Growth(job, entries_for(settings, table, threads, rows, last), rows, threads).run()
    if merged:
        leaf = np.empty(examples.n_rows, np.int64)
        leaf[rows] = grown.reached
        grown = grown._replace(reached=leaf.take(merged.record if given is None else merged.record[given]))
    splits = grown.shape.splits
    splits.threshold[:] = settings.thresholds(table, splits.feature, splits.threshold, grown.above)
    return grown


def entries_for(settings: Settings, table: Table, threads: int, rows: np.ndarray | None, last: bool) -> np.ndarray:
    """The sorted columns of some rows, to be overwritten. Absolute error needs the target as one more."""
    entries, y = table.entries(rows, threads, last), table.examples.y
    if settings.criterion != "absolute_error":
        return entries
    return np.concatenate([entries, sort_columns((y if rows is None else y[rows])[:, None])])


def _with_copies(examples: Examples, rows: np.ndarray | None, copies: np.ndarray) -> Examples:
    before = np.ones(examples.n_rows, np.int64) if examples.copies is None else examples.copies
    after = before.copy()
    after[slice(None) if rows is None else rows] = copies
    return replace(examples, weight=(1 if examples.weight is None else examples.weight) / before * after, copies=after)


class Inputs(NamedTuple):
    columns: Columns
    sample: Sample
    rules: Rules


def job_for(
    settings: Settings,
    table: Table,
    examples: Examples,
    rows: np.ndarray | None,
    *,
    depth: int = 0,
    features: Sequence[int] | None = None,
    within: np.ndarray = UNWEIGHTED,
) -> Job:
    """``examples`` are the table's, with the weights and copies that this tree has. ``within`` is `Sample`'s."""
    columns, n_classes, weight = table.columns, examples.n_classes, settings.weights(examples)
    n_rows = examples.n_rows if rows is None else len(rows)
    total_weight = float((weight if rows is None else weight[rows]).sum()) if len(weight) else n_rows
    rules = settings.rules(table, examples, total_weight)
    if rules.features["charged"].any():
        rules = rules._replace(rows_per_draw=table.rows_per_draw)
    if features is not None:
        rules.features["barred"] = ~np.isin(np.arange(len(rules.features)), features)
        rules.features["may_imitate"] &= ~rules.features["barred"]
    surrogates, blends = rules.missing == BY_SURROGATES, rules.missing == EVERY_BRANCH and table.has_missing
    y = np.require(examples.y, requirements=["C", "W"])  # a read-only array would be another type to compile for
    sample = Sample(
        n_classes,
        y if n_classes else np.empty(0, np.int32),
        np.empty(0) if n_classes else y,
        weight,
        relative_weights(examples, with_costs=False) if surrogates else UNWEIGHTED,
        UNWEIGHTED if examples.copies is None else examples.copies.astype(np.float64),
        within,
    )
    width, most_levels = SUMS + max(n_classes, 3 if surrogates else 2), int(examples.schema.n_levels.max()) + 1
    n_buckets, medians = len(columns.codes.feature), rules.criterion == ABSOLUTE_ERROR

    def allocate() -> tuple[Node, Scratch]:
        def per_row(wanted: object, dtype: type = np.float64) -> np.ndarray:
            return np.empty(n_rows if wanted else 0, dtype)

        copies = per_row(len(sample.copies))
        total, missing, known, left = np.empty((4, width + PADDING))
        node = Node(
            Instances(per_row(n_classes, np.uint16), per_row(not n_classes), per_row(len(weight) or blends), copies),
            Instances(per_row(surrogates, np.uint16), per_row(False), per_row(surrogates), copies),
            total,
            np.empty(n_classes, np.uint16),
            np.zeros(3, SUMMARY),
            np.empty(len(rules.features), CANDIDATE),
            new_histogram(n_buckets, width),
            new_narrowed(columns),
            per_row(False, np.uint64),
            *(per_row(medians, dtype) for dtype in (np.uint32, np.uint32, np.float64)),
        )
        subsets = np.empty(most_levels, np.uint64), np.empty(most_levels, np.uint8), np.empty((2, width))
        for_medians = median_buffers(n_rows, n_buckets) if medians else None
        return node, Scratch(missing, known, left, scan_buffer(), *subsets, for_medians)

    root = np.zeros(1, BLOCK)
    root["depth"] = root["n_forced"] = depth
    most_splits = 1 + MAX_SURROGATES * surrogates
    return Job(
        _take_steps,
        Inputs(columns, sample, rules),
        allocate,
        examples.n_rows,
        len(rules.features) * MEDIAN_EFFORT if medians else len(columns.sorted_features) + columns.cells_per_row,
        root,
        settings.start(root[0]),
        most_splits,
        most_splits * min(most_levels, n_rows),
        (SUMS + n_classes) * blends,
    )


@kernel
def _take_steps(
    inputs: Inputs,
    stack: Stack,
    log: Log,
    node: Node,
    scratch: Scratch,
    spill: np.ndarray,
    step: int,
    first: int,
    stop: int,
) -> int:
    """See `Job.run`."""
    columns, sample, rules = inputs
    block, state, summary = stack.current[0], stack.state[0], node.summary[0]
    while True:
        if step == OPEN:
            mixed = add_up(sample, rules, stack, log, node)
            if rules.criterion == ABSOLUTE_ERROR:
                rank_targets(sample.targets, stack, node, mixed and not block.final)
            if block.final or block.depth >= rules.max_depth or state.splits_left == 0:
                searched = False
            elif rules.learner == CART:
                searched = is_worth_searching(rules, block, node, mixed)
            else:
                searched = mixed and (
                    is_mixed(node.total, summary.n_sums) if rules.learner == ID3 else may_be_split(rules, node)
                )
            if searched:
                if narrow(columns, stack, node.narrowed):
                    n_columns = list_runs(columns, stack, node)
                else:
                    n_columns = list_columns(columns, stack, node, node.instances, summary.n_sums)
                state.n_columns = keep_allowed(rules, block, node.candidates[:n_columns])
            step = SEARCH if searched else LEAF
        elif step == SEARCH:
            search_columns(columns, rules, stack, node, scratch, first, stop)
            step = CHOOSE
        elif step == CHOOSE:
            candidates = node.candidates[: state.n_columns]
            if rules.learner == CART:
                summary.chosen = choose(rules, block, candidates, summary.tolerance)
            elif rules.learner == ID3:
                summary.chosen = choose_by_gain(rules, candidates, node.total[WEIGHT], summary.tolerance)
            else:
                summary.chosen = choose_by_ratio(rules, candidates, node.total[WEIGHT])
            step = DIVIDE if summary.chosen >= 0 else LEAF
            if step == LEAF and block.n_forced < len(rules.forced):  # a forced split that is impossible here is skipped
                block.n_forced, step = block.n_forced + 1, OPEN
        elif step == DIVIDE:
            divide(columns, sample, rules, stack, log, node)
            step = NEXT
        elif step == PARTITION:
            partition(stack, spill, first, stop)
            step = NEXT
        else:
            step = advance(stack, log, sample.weight, spill, step)
        if not carries_on(stack, step):
            return step
