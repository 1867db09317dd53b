"""Merging one column's categories at a node into groups that differ in the target."""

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


def merged(stats: np.ndarray, ordered: bool, floating: bool, rules: Merging) -> tuple[np.ndarray, Test]:
    """Each category's group, which is named by its first category, and the test of those groups.

    ``stats`` has a row for each category at the node, and is overwritten. A ``floating`` category is the last.
    """
    group, n = np.arange(len(stats)), len(stats) - floating
    if not ordered and n > MOST_CATEGORIES:
        _pool_nearly_equal(stats, group, rules.n_classes)
    leaders, pair = np.flatnonzero(stats[:n, WEIGHT]), np.empty((2, stats.shape[1]))
    _merge(stats, group, leaders, ordered, rules, np.empty((len(leaders), len(leaders))), np.arange(len(leaders)), pair)
    test = compare_groups(stats, rules.n_classes)
    if not floating:
        return group, test
    may_stay_alone = stats[stats[:, WEIGHT] > 0, ROWS].min() >= rules.min_rows
    partner = _join_floating(stats, rules.n_classes, pair)
    joined = compare_groups(stats, rules.n_classes)
    if may_stay_alone and is_less(test.log_p, joined.log_p):
        return group, test
    group[-1] = partner
    return group, joined


@kernel
def is_less(log_p: float, other: float) -> bool:
    """Whether one p is below another by more than rounding."""
    return log_p < other * (1 + TIE) - TIE


@kernel
def _merge(
    stats: np.ndarray,
    group: np.ndarray,
    leaders: np.ndarray,
    ordered: bool,
    rules: Merging,
    log_p: np.ndarray,
    left: np.ndarray,
    pair: np.ndarray,
) -> None:
    """Merge the most similar pair of groups while it is too similar, and then the groups that are too small.

    ``leaders`` are the groups to start from, and ``left`` the places among them of those that are still there.
    ``log_p[i, j]`` is the test of a pair of places, or NaN until that is worked out. ``pair`` is a buffer.
    """
    log_p[:, :] = np.nan
    by_size = False
    while len(left) > 1:
        by_size = by_size or len(left) == 2
        needy = ANY
        if by_size:
            needy = 0
            for i in range(len(left)):
                needy = i if stats[leaders[left[i]], ROWS] < stats[leaders[left[needy]], ROWS] else needy
            if stats[leaders[left[needy]], ROWS] >= rules.min_rows:
                return
        first = second = ANY
        for i in range(len(left) - 1):
            for j in range(i + 1, i + 2 if ordered else len(left)):
                if needy in (ANY, i, j):
                    a, b = left[i], left[j]
                    if np.isnan(log_p[a, b]):
                        log_p[a, b] = _compare_pair(stats, leaders[a], leaders[b], rules.n_classes, pair)
                    if first == ANY or is_less(log_p[left[first], left[second]], log_p[a, b]):
                        first, second = i, j
        if not by_size and log_p[left[first], left[second]] <= rules.log_alpha:
            by_size = True
            continue
        kept, gone = leaders[left[first]], leaders[left[second]]
        _move(stats, gone, kept)
        for category in range(len(group)):
            group[category] = kept if group[category] == gone else group[category]
        log_p[left[first], :] = log_p[:, left[first]] = np.nan
        for i in range(second, len(left) - 1):
            left[i] = left[i + 1]
        left = left[:-1]


@kernel
def _join_floating(stats: np.ndarray, n_classes: int, pair: np.ndarray) -> int:
    """Move the last category into the group that is most like it, and return that group."""
    floating, partner, best = len(stats) - 1, ANY, -np.inf
    for group in range(floating):
        if stats[group, WEIGHT] > 0:
            log_p = _compare_pair(stats, group, floating, n_classes, pair)
            if partner == ANY or is_less(best, log_p):
                partner, best = group, log_p
    _move(stats, floating, int64(partner))
    return partner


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


def _pool_nearly_equal(stats: np.ndarray, group: np.ndarray, n_classes: int) -> None:
    """Reduce very many levels to `MOST_CATEGORIES` groups at once, which is much what the first merges would do.

    Levels are ordered by their mean, or by their most over-represented class and its share, and neighbours are pooled.
    """
    sums = stats[:, SUMS : SUMS + max(n_classes, 1)]
    values = sums / stats[:, [WEIGHT]]
    top = (values - sums.sum(axis=0) / stats[:, WEIGHT].sum()).argmax(axis=1)
    distinct, rank = np.unique(2 * top + values[group, top], return_inverse=True)
    _, first, pool = np.unique(rank * MOST_CATEGORIES // len(distinct), return_index=True, return_inverse=True)
    group[:] = first[pool]
    pooled = np.zeros_like(stats)
    np.add.at(pooled, group, stats)
    stats[:] = pooled
