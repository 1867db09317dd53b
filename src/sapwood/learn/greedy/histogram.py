"""Counting a node's rows into the buckets of the counted columns, and listing the columns in which they differ.

One pass over the rows' lists fills the buckets of all counted columns. A small node marks each bucket that it
fills, and so costs no more for the table's other buckets and columns.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, prefetch, subroutine, uint64
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, clear, copy, subtract
from sapwood.learn.engine.coding import Codes
from sapwood.learn.engine.stack import Stack
from sapwood.learn.engine.table import Columns
from sapwood.learn.greedy.node import NO_SPLIT, Histogram, Node
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.sorting import end_of_known, position_of, rank_of
from sapwood.tree.routing import cell, lowest_bit

WORD_BITS = 5  # a word of marks has 2^5 buckets
GROUP_BITS = 10  # and a group of words 2^10
AHEAD = 12  # rows
CELLS_PER_BUCKET = 4  # in a node with more, looking at every bucket is quicker than marking


def new_histogram(n_buckets: int, width: int) -> Histogram:
    n_groups = (n_buckets >> GROUP_BITS) + 1
    return Histogram(
        stats=np.empty((n_buckets, width)),
        bucket=np.empty(2 * n_buckets + 1, np.int64),
        side=np.empty(n_buckets, np.uint8),
        branch=np.empty(n_buckets, np.int32),
        sums=np.zeros(n_buckets * width),
        marks=np.zeros(n_groups << GROUP_BITS - WORD_BITS, np.uint32),
        marked_groups=np.zeros(n_groups, np.bool_),
    )


@subroutine
def list_columns(columns: Columns, stack: Stack, node: Node, instances: Instances, n_sums: int) -> int:
    """Fill the current node's histogram, and start a candidate for each column in which its rows differ.

    Returns their number. They are in the order of the features.
    """
    block, histogram = stack.current[0], node.histogram
    counts_alone = len(instances.amount) + len(instances.weight) + len(instances.copies) == 0
    if len(columns.codes.row_span):
        rows = stack.rows[block.start : block.start + block.size]
        _count(columns.codes, rows, instances, n_sums, counts_alone, len(rows) * columns.cells_per_row, histogram)
    for j in range(len(columns.sorted_features)):
        if varies(stack, int64(j)):
            _mark(histogram, uint64(columns.layout[columns.sorted_features[j]].first_bucket))
    marked = histogram.bucket[len(histogram.branch) :]
    marked = marked[: _take_marks(histogram, marked)]
    i = n_columns = n_buckets = int64(0)
    while i < len(marked):
        feature, start, first_bucket = columns.codes.feature[marked[i]], i, n_buckets
        column = columns.layout[feature]
        while i < len(marked) and marked[i] < column.stop_bucket:
            i += 1
        if column.sorted < 0:
            n_buckets = collect(
                histogram, marked[start:i], column.commonest, node.total, n_sums, counts_alone, n_buckets
            )
        start_candidate(node.candidates[n_columns], int64(feature), first_bucket, n_buckets)
        n_columns += n_buckets - first_bucket != 1
    return n_columns


@inlined
def varies(stack: Stack, column: int) -> bool:
    """Do the current node's rows differ in this one of the sorted columns?"""
    block = stack.current[0]
    return rank_of(stack.entries[column, block.start]) != rank_of(stack.entries[column, block.start + block.size - 1])


@inlined
def start_candidate(candidate: Any, feature: int, first_bucket: int, stop_bucket: int) -> None:
    candidate.feature, candidate.first_bucket, candidate.stop_bucket = feature, first_bucket, stop_bucket
    candidate.verdict, candidate.first_cell, candidate.stop_cell = NO_SPLIT, 0, 0


@inlined
def row_stats(instances: Instances, position: np.uint64) -> tuple[np.uint64, float, float, float]:
    """The place in a stats vector of the sum that a row adds to, and how much it adds; its copies and its weight."""
    copies, weight = weight_at(instances.copies, position), weight_at(instances.weight, position)
    if len(instances.amount):
        return uint64(SUMS), instances.amount[position], copies, weight
    return uint64(SUMS) + uint64(instances.label[position]), weight, copies, weight


@inlined
def _mark(histogram: Histogram, bucket: np.uint64) -> None:
    histogram.marks[bucket >> uint64(WORD_BITS)] |= np.uint32(uint64(1) << (bucket & uint64(2**WORD_BITS - 1)))
    histogram.marked_groups[bucket >> uint64(GROUP_BITS)] = True


@inlined
def _count(
    codes: Codes,
    rows: np.ndarray,
    instances: Instances,
    n_sums: int,
    counts_alone: bool,
    n_cells: int,
    histogram: Histogram,
) -> None:
    """Add the rows to the buckets that they list, and mark those. If they have no weights, only their classes are
    counted."""
    cells, sums, width = codes.cells, histogram.sums, uint64(SUMS + n_sums)
    marking = n_cells < CELLS_PER_BUCKET * len(histogram.branch)
    for i in range(uint64(len(rows))):
        if i + uint64(2 * AHEAD) < len(rows):  # the rows of a deep node lie far apart
            prefetch(codes.row_span, rows[i + uint64(2 * AHEAD)])
            prefetch(cells, codes.row_span[rows[i + uint64(AHEAD)], 0])
            prefetch(cells, codes.row_span[rows[i + uint64(AHEAD)], 1])
        listed = range(uint64(codes.row_span[rows[i], 0]), uint64(codes.row_span[rows[i], 1]))
        own, amount, copies, weight = row_stats(instances, uint64(i))
        if counts_alone and not marking:
            for j in listed:
                sums[uint64(cells[j]) * width + own] += 1.0
            continue
        for j in listed:
            bucket = uint64(cells[j])
            sums[bucket * width + own] += amount
            if not counts_alone:
                sums[bucket * width + uint64(ROWS)] += copies
                sums[bucket * width + uint64(WEIGHT)] += weight
            if marking:
                _mark(histogram, bucket)
    for bucket in range(uint64(0 if marking else len(histogram.branch))):
        stats = sums[bucket * width :]
        if (_class_total(stats, n_sums) if counts_alone else stats[ROWS]) > 0:
            _mark(histogram, uint64(bucket))


@inlined
def _class_total(stats: np.ndarray, n_sums: int) -> float:
    total = stats[SUMS] + stats[SUMS + 1]
    for k in range(SUMS + 2, SUMS + n_sums):
        total += stats[k]
    return total


@inlined
def _take_marks(histogram: Histogram, marked: np.ndarray) -> int:
    """List the marked buckets in order, clear their marks, and count them."""
    n_marked, n_words, per_group = uint64(0), (len(histogram.branch) >> WORD_BITS) + 1, 1 << GROUP_BITS - WORD_BITS
    for group in range(len(histogram.marked_groups)):
        if not histogram.marked_groups[group]:
            continue
        histogram.marked_groups[group] = False
        for word in range(group * per_group, min((group + 1) * per_group, n_words)):
            bits, histogram.marks[uint64(word)] = int64(histogram.marks[uint64(word)]), 0
            while bits:
                marked[n_marked] = (word << WORD_BITS) + lowest_bit(bits)
                n_marked, bits = n_marked + uint64(1), bits & bits - 1
    return int64(n_marked)


@inlined
def collect(
    histogram: Histogram,
    marked: np.ndarray,
    commonest: int,
    total: np.ndarray,
    n_sums: int,
    counts_alone: bool,
    first: int,
) -> int:
    """Move one column's marked buckets to the histogram's stats, from the place ``first``, and return the next place.

    The rows that they lack have the commonest value, whose bucket is put in its place among them.
    """
    stats, numbers, has_rest, n_below = histogram.stats, histogram.bucket, commonest >= 0, 0
    while has_rest and n_below < len(marked) and marked[n_below] < commonest:
        n_below += 1
    rest = stats[uint64(first + n_below)]
    if has_rest:
        copy(rest, total, n_sums)
        numbers[uint64(first + n_below)] = commonest
    for i in range(len(marked)):
        place, sums = uint64(first + i + (has_rest & (i >= n_below))), histogram.sums[marked[i] * (SUMS + n_sums) :]
        own, numbers[place] = stats[place], marked[i]
        copy(own, sums, n_sums)
        if counts_alone:
            own[ROWS] = own[WEIGHT] = _class_total(sums, n_sums)
        clear(sums, n_sums)
        if has_rest:
            subtract(rest, own, n_sums)
    if has_rest and rest[ROWS] > 0:
        return first + len(marked) + 1
    for i in range(first + n_below, first + len(marked) if has_rest else 0):
        copy(stats[i], stats[i + 1], n_sums)
        numbers[i] = numbers[i + 1]
    return first + len(marked)


class NodeColumn(NamedTuple):
    """One column of the current node. Its *items* are its entries or its buckets, in order; it has only one kind."""

    feature: int
    entries: np.ndarray
    buckets: np.ndarray  # (buckets, stats)
    numbers: np.ndarray  # of the buckets, in the table
    n_items: int
    n_known: int  # the items before those of missing values


@inlined
def read_column(columns: Columns, stack: Stack, node: Node, candidate: Any) -> NodeColumn:
    block, first, stop = stack.current[0], candidate.first_bucket, candidate.stop_bucket
    buckets, numbers = node.histogram.stats[first:stop], node.histogram.bucket[first:stop]
    if first < stop:
        n_known = stop - first - (numbers[stop - first - 1] == columns.layout[candidate.feature].of_missing)
        return NodeColumn(candidate.feature, node.no_entries, buckets, numbers, stop - first, n_known)
    entries = stack.entries[columns.layout[candidate.feature].sorted, block.start : block.start + block.size]
    n_known = end_of_known(entries, int64(0), len(entries))
    return NodeColumn(candidate.feature, entries, buckets, numbers, len(entries), n_known)


@inlined
def value_at(columns: Columns, stack: Stack, column: NodeColumn, item: int) -> float:
    if len(column.buckets):
        return columns.codes.value[column.numbers[item]]
    row = stack.rows[stack.current[0].start + int64(position_of(column.entries[item]))]
    return cell(columns.cells, int64(row), columns.layout[column.feature].in_cells)


@inlined
def size_at(column: NodeColumn, instances: Instances, item: int) -> tuple[float, float]:
    """An item's rows and weight."""
    if len(column.buckets):
        return column.buckets[item, ROWS], column.buckets[item, WEIGHT]
    position = position_of(column.entries[item])
    return weight_at(instances.copies, position), weight_at(instances.weight, position)


@inlined
def differ(column: NodeColumn, item: int, other: int) -> bool:
    """Do two items have different values?"""
    return len(column.buckets) > 0 or rank_of(column.entries[item]) != rank_of(column.entries[other])
