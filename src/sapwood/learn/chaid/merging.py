"""Merging each column's categories at a node into groups that differ in the target.

A group is named by its first category, and holds its stats in that category's row. The other rows are left empty.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import int64, kernel, subroutine
from sapwood.learn.chaid.significance import ROWS, SUMS, WEIGHT, Test, compare_groups
from sapwood.tree.ties import TIE

MOST_CATEGORIES = 256  # merging takes time with the cube of their number
ANY = -1


class Merging(NamedTuple):
    """The rules of merging."""

    n_classes: int  # 0 for a number
    log_alpha: float  # a pair with a larger p is merged
    min_rows: float  # of a group


class _Scratch(NamedTuple):
    firsts: np.ndarray  # the groups that merging starts from
    left: np.ndarray  # the places among those of the groups that are still there
    log_p: np.ndarray  # for each pair of places, its test; NaN until that is worked out
    pair: np.ndarray  # the stats of two groups


def merge(
    stats: np.ndarray, start: np.ndarray, ordered: np.ndarray, columns: np.ndarray, rules: Merging
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's group, and the `Test` of each column's groups. Only some ``columns`` are merged and tested.

    Column ``j`` has the categories ``start[j]:start[j + 1]``, of which the last is the missing value.
    """
    stats = stats.copy()
    group, sizes, tests = np.arange(len(stats)), start[1:] - start[:-1], np.empty((len(ordered), len(Test._fields)))
    for column in columns[(~ordered & (sizes > MOST_CATEGORIES))[columns]]:
        levels = start[column] + stats[start[column] : start[column + 1], WEIGHT].nonzero()[0]
        _pool_nearly_equal(stats, group, levels, max(rules.n_classes, 1))
    most = min(sizes.max(), MOST_CATEGORIES)
    firsts, left = np.empty((2, most), np.int64)
    scratch = _Scratch(firsts, left, np.empty((most, most)), np.empty((2, stats.shape[1])))
    _merge_columns(stats, start, ordered, columns, rules, scratch, group, tests)
    return group, tests


@kernel
def _merge_columns(
    stats: np.ndarray,
    start: np.ndarray,
    ordered: np.ndarray,
    columns: np.ndarray,
    rules: Merging,
    scratch: _Scratch,
    group: np.ndarray,
    tests: np.ndarray,
) -> None:
    """In an ordered column the missing value *floats*: it is left out until the end, and may then join any group."""
    for column in columns:
        first, stop = start[column], start[column + 1]
        floats = ordered[column] and stats[stop - 1, WEIGHT] > 0
        n_groups = _merge_categories(stats, group, first, stop - floats, ordered[column], rules, scratch)
        test = compare_groups(stats[first:stop], rules.n_classes)
        if floats and n_groups:
            partner = _most_similar(stats, stop - 1, n_groups, rules.n_classes, scratch)
            may_stay_alone = min(stats[stop - 1, ROWS], stats[partner, ROWS]) >= rules.min_rows
            _move(stats, stop - 1, partner)
            joined = compare_groups(stats[first:stop], rules.n_classes)
            if not (may_stay_alone and (n_groups == 1 or _is_less(test.log_p, joined.log_p))):
                test, group[stop - 1] = joined, partner
        for k in range(len(test)):
            tests[column, k] = test[k]


@subroutine
def _merge_categories(
    stats: np.ndarray, group: np.ndarray, first: int, stop: int, ordered: bool, rules: Merging, scratch: _Scratch
) -> int:
    """Merge the most similar pair while it is too similar, and then the smallest group while it is too small.

    Returns the number of groups.
    """
    firsts, left, log_p, n = scratch.firsts, scratch.left, scratch.log_p, int64(0)
    for category in range(first, stop):
        if stats[category, WEIGHT] > 0:
            firsts[n], left[n], n = category, n, n + 1
            for other in range(n):
                log_p[other, n - 1] = np.nan
    by_size = False
    while n > 1:
        by_size = by_size or n == 2
        smallest = 0
        for i in range(n):
            smallest = i if stats[firsts[left[i]], ROWS] < stats[firsts[left[smallest]], ROWS] else smallest
        if by_size and stats[firsts[left[smallest]], ROWS] >= rules.min_rows:
            break
        i, j = _most_similar_pair(stats, n, ordered, int64(smallest if by_size else ANY), rules.n_classes, scratch)
        if not by_size and log_p[left[i], left[j]] <= rules.log_alpha:
            by_size = True
            continue
        kept, gone = firsts[left[i]], firsts[left[j]]
        _move(stats, gone, kept)
        for category in range(first, stop):
            group[category] = kept if group[category] == gone else group[category]
        n -= 1
        for k in range(n):
            left[k] = left[k + (k >= j)]
            log_p[left[k], left[i]] = log_p[left[i], left[k]] = np.nan
    return n


@subroutine
def _most_similar_pair(
    stats: np.ndarray, n: int, ordered: bool, member: int, n_classes: int, scratch: _Scratch
) -> tuple[int, int]:
    """Of the allowed pairs among ``left[:n]`` that have this ``member``, or ANY, the first with the largest p."""
    firsts, left, log_p = scratch.firsts, scratch.left, scratch.log_p
    best, largest = (int64(ANY), int64(ANY)), -np.inf
    for i in range(n - 1):
        for j in range(i + 1, i + 2 if ordered else n):
            if member in (int64(ANY), i, j):
                a, b = left[i], left[j]
                if np.isnan(log_p[a, b]):
                    log_p[a, b] = _compare_pair(stats, firsts[a], firsts[b], n_classes, scratch.pair)
                if best[0] == ANY or _is_less(largest, log_p[a, b]):
                    best, largest = (i, j), log_p[a, b]
    return best


@subroutine
def _most_similar(stats: np.ndarray, category: int, n: int, n_classes: int, scratch: _Scratch) -> int:
    """Of the groups ``left[:n]``, the first with the largest p against this category."""
    best, largest = int64(ANY), -np.inf
    for i in range(n):
        other = scratch.firsts[scratch.left[i]]
        log_p = _compare_pair(stats, other, category, n_classes, scratch.pair)
        if best == ANY or _is_less(largest, log_p):
            best, largest = other, log_p
    return best


@subroutine
def _is_less(log_p: float, other: float) -> bool:
    """Whether one p is below another by more than rounding."""
    return log_p < other * (1 + TIE) - TIE


@subroutine
def _compare_pair(stats: np.ndarray, first: int, second: int, n_classes: int, pair: np.ndarray) -> float:
    for k in range(stats.shape[1]):
        pair[0, k], pair[1, k] = stats[first, k], stats[second, k]
    return compare_groups(pair, n_classes).log_p


@subroutine
def _move(stats: np.ndarray, source: int, destination: int) -> None:
    for k in range(stats.shape[1]):
        stats[destination, k] += stats[source, k]
        stats[source, k] = 0


def _pool_nearly_equal(stats: np.ndarray, group: np.ndarray, levels: np.ndarray, n_sums: int) -> None:
    """Reduce very many levels to `MOST_CATEGORIES` groups at once, which is much what the first merges would do.

    They are ordered by their mean, or by their most over-represented class and its share, and neighbours are pooled.
    """
    if len(levels) <= MOST_CATEGORIES:
        return
    own = stats[levels]
    values = own[:, SUMS : SUMS + n_sums] / own[:, [WEIGHT]]
    top = (values - np.average(values, axis=0, weights=own[:, WEIGHT])).argmax(axis=1)
    distinct, rank = np.unique(2 * top + values[np.arange(len(own)), top], return_inverse=True)
    _, first, pool = np.unique(rank * MOST_CATEGORIES // len(distinct), return_index=True, return_inverse=True)
    group[levels], stats[levels] = levels[first[pool]], 0
    np.add.at(stats, group[levels], own)
