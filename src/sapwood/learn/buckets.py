"""Splits from a histogram: a matrix with one row of stats for each *bucket*, that is, a level or a value.

Whoever can fill one, from a node's rows or from sums over many machines, gets the same search.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, subroutine, uint64
from sapwood.learn.criteria import (
    ENTROPY,
    GINI,
    SUMS,
    WEIGHT,
    Scoring,
    add,
    breaks_constraint,
    clear,
    gini_floor,
    purity_of_branches,
    score_of,
    score_of_last,
)
from sapwood.learn.sorting import order_key, sort_keys

FEW_LEVELS = 12  # up to here every subset can be tried: 2,047 of them
FEW_CLASSES = 10  # up to here the heuristic also starts from each class against the rest
MANY_LEVELS = 100  # ... unless there are more levels than this, where each start is dear
POWER_STEPS = 8
SWEEPS = 4


class Buckets(NamedTuple):
    """A histogram and the buffers for searching it."""

    stats: np.ndarray  # (buckets, stats)
    order: np.ndarray  # uint64: bucket numbers in the order of a scan
    side: np.ndarray  # uint8, per bucket: its branch in the best subset found
    kept: np.ndarray  # the same, while the heuristic tries others
    left: np.ndarray  # stats
    axis: np.ndarray  # (2, stats): a direction among the classes, and the next one

    @classmethod
    def allocate(cls, n_buckets: int, n_sums: int) -> "Buckets":
        width = SUMS + n_sums
        order, (side, kept) = np.arange(n_buckets, dtype=np.uint64), np.empty((2, n_buckets), np.uint8)
        return cls(np.empty((n_buckets, width)), order, side, kept, np.empty(width), np.empty((2, width)))


@inlined
def best_bucket_cut(
    scoring: Scoring,
    buckets: np.ndarray,
    first: int,
    stop: int,
    left: np.ndarray,
    total: np.ndarray,
    purity: float,
    floor: float,
) -> tuple[float, int]:
    """`scan.best_cut`, for the (buckets, stats) of an ordered column. ``purity`` is that of the ``total``."""
    best, place, criterion, n_sums = floor, -1, scoring.criterion, scoring.n_sums
    if n_sums > 2:
        for i in range(stop):
            add(left, buckets[i], n_sums, 1.0)
            value = score_of(scoring, left, total)
            if value > floor and i >= first:
                best, place, floor = value, i, value + scoring.tolerance
        return best, place
    # The weight and the last sum say it all, and stay in registers.
    of_classes, own = n_sums == 2, uint64(SUMS + n_sums - 1)
    weight, last, totals = left[WEIGHT], left[own], (total[SUMS], total[own], total[WEIGHT])
    screen = gini_floor(totals, floor - purity) if criterion == ENTROPY else -np.inf
    for i in range(stop):
        weight, last = weight + buckets[i, WEIGHT], last + buckets[i, own]
        if screen > -np.inf and score_of_last(int64(GINI), of_classes, last, weight, totals) <= screen:
            continue
        value = score_of_last(criterion, of_classes, last, weight, totals)
        if value > floor and i >= first and not (scoring.direction and breaks_constraint(scoring, last, weight, total)):
            best, place, floor = value, i, value + scoring.tolerance
    return best, place


@subroutine
def _best_prefix(
    scoring: Scoring, stats: np.ndarray, order: np.ndarray, left: np.ndarray, total: np.ndarray, floor: float
) -> tuple[float, int]:
    """Move the buckets into ``left`` one by one. The score and place of the first best stop that beats
    ``floor``; the place is -1 if none does."""
    best, place = floor, -1
    for i in range(len(order)):
        add(left, stats[order[i]], scoring.n_sums, 1.0)
        value = score_of(scoring, left, total)
        if value > floor:
            best, place, floor = value, i, value + scoring.tolerance
    return best, place


@kernel
def best_subset(scoring: Scoring, buckets: Buckets, n_buckets: int, total: np.ndarray, floor: float) -> float:
    """The score of the best division of the buckets in two, or -inf if none beats ``floor``.

    The division is left in ``buckets.side``. It is exact for few levels, and for two classes or regression
    unless a limit on leaves rules out the best of all.
    """
    bound = purity_of_branches(scoring, buckets.stats[:n_buckets])  # which are at least as pure as any two
    if n_buckets < 2 or bound <= floor:
        return -np.inf
    best = -np.inf
    if scoring.n_sums <= 2:
        # Breiman's theorem: the best subset is a prefix of the levels in order of their mean.
        _point_at(buckets.axis[0], scoring.n_sums, int64(0))
        best = _best_along(scoring, buckets, n_buckets, total, floor)
        if (scoring.min_rows == 1 and scoring.min_weight <= 0) or n_buckets > FEW_LEVELS:
            return best
        free = Scoring(scoring.criterion, scoring.n_sums, 1, scoring.tolerance, 0, -np.inf, np.inf, -np.inf)
        floor = max(floor, best + scoring.tolerance)
        clear(buckets.left, scoring.n_sums)
        if _best_prefix(free, buckets.stats, buckets.order[: n_buckets - 1], buckets.left, total, floor)[1] < 0:
            return best
    if n_buckets <= FEW_LEVELS:
        return max(best, _best_of_all(scoring, buckets, n_buckets, total, floor))
    return _best_by_projection(scoring, buckets, n_buckets, total, floor)


@inlined
def _point_at(axis: np.ndarray, n_sums: int, label: int) -> None:
    clear(axis, n_sums)
    axis[SUMS + label] = 1.0


@inlined
def _project(stats: np.ndarray, axis: np.ndarray, n_sums: int) -> float:
    along = 0.0
    for k in range(SUMS, SUMS + n_sums):
        along += stats[k] * axis[k]
    return along / stats[WEIGHT] if stats[WEIGHT] > 0 else 0.0


@subroutine
def _best_along(scoring: Scoring, buckets: Buckets, n_buckets: int, total: np.ndarray, floor: float) -> float:
    """Order the buckets by their means along ``axis[0]``, and take the best prefix if it beats ``floor``."""
    order, low = buckets.order[:n_buckets], uint64(255)
    while low < n_buckets:
        low = low << uint64(1) | uint64(1)
    for bucket in range(n_buckets):
        mean = _project(buckets.stats[bucket], buckets.axis[0], scoring.n_sums)
        order[bucket] = order_key(mean) & ~low | uint64(bucket)
    sort_keys(order)
    for i in range(n_buckets):
        order[i] &= low
    clear(buckets.left, scoring.n_sums)
    best, place = _best_prefix(scoring, buckets.stats, order[: n_buckets - 1], buckets.left, total, floor)
    if place < 0:
        return -np.inf
    for i in range(n_buckets):
        buckets.side[order[i]] = i > place
    return best


@inlined
def _best_of_all(scoring: Scoring, buckets: Buckets, n_buckets: int, total: np.ndarray, floor: float) -> float:
    """Try every subset, in Gray-code order, so that each differs from the last by one level."""
    best, subset, best_subset = -np.inf, 0, 0
    clear(buckets.left, scoring.n_sums)
    for step in range(1, 1 << (n_buckets - 1)):
        bucket = 0
        while not step >> bucket & 1:
            bucket += 1
        subset ^= 1 << bucket
        add(buckets.left, buckets.stats[bucket], scoring.n_sums, 1.0 if subset >> bucket & 1 else -1.0)
        value = score_of(scoring, buckets.left, total)
        if value > floor:
            best, best_subset, floor = value, subset, value + scoring.tolerance
    if best_subset:
        for bucket in range(n_buckets):
            buckets.side[bucket] = not best_subset >> bucket & 1
    return best


@inlined
def _best_by_projection(scoring: Scoring, buckets: Buckets, n_buckets: int, total: np.ndarray, floor: float) -> float:
    """The heuristic for many levels and many classes.

    Levels are ordered along the first principal component of their class shares (Coppersmith, Hong and Hosking
    1999) and, for few classes, along each class. Each order's best prefix is improved by moving single levels.
    """
    best = -np.inf
    for attempt in range(1 + (scoring.n_sums if scoring.n_sums <= FEW_CLASSES and n_buckets <= MANY_LEVELS else 0)):
        if attempt == 0:
            _principal_axis(buckets, n_buckets, scoring.n_sums, total)
        else:
            _point_at(buckets.axis[0], scoring.n_sums, attempt - 1)
        value = _best_along(scoring, buckets, n_buckets, total, -np.inf)
        if value > -np.inf:
            value = _move_levels(scoring, buckets, n_buckets, total, value)
        if value > floor:
            best, floor = value, value + scoring.tolerance
            for bucket in range(n_buckets):
                buckets.kept[bucket] = buckets.side[bucket]
    for bucket in range(n_buckets):
        buckets.side[bucket] = buckets.kept[bucket]
    return best


@inlined
def _move_levels(scoring: Scoring, buckets: Buckets, n_buckets: int, total: np.ndarray, value: float) -> float:
    """Send each level to the other side in turn, and leave it there if the score rises."""
    left, side = buckets.left, buckets.side
    clear(left, scoring.n_sums)
    for bucket in range(n_buckets):
        add(left, buckets.stats[bucket], scoring.n_sums, 1.0 - side[bucket])
    for _ in range(SWEEPS):
        before = value
        for bucket in range(n_buckets):
            sign = 2.0 * side[bucket] - 1.0
            add(left, buckets.stats[bucket], scoring.n_sums, sign)
            moved = score_of(scoring, left, total)
            if moved > value + scoring.tolerance:
                value, side[bucket] = moved, 1 - side[bucket]
            else:
                add(left, buckets.stats[bucket], scoring.n_sums, -sign)
        if value == before:
            break
    return value


@inlined
def _principal_axis(buckets: Buckets, n_buckets: int, n_sums: int, total: np.ndarray) -> None:
    """Power iteration on the weighted covariance of the levels' class shares."""
    axis, image = buckets.axis[0], buckets.axis[1]
    for k in range(n_sums):
        axis[SUMS + k] = 1 / (k + 1.5)  # any direction that treats no two classes alike
    for _ in range(POWER_STEPS):
        centre = _project(total, axis, n_sums)
        clear(image, n_sums)
        for bucket in range(n_buckets):
            add(image, buckets.stats[bucket], n_sums, _project(buckets.stats[bucket], axis, n_sums) - centre)
        size = 0.0
        for k in range(SUMS, SUMS + n_sums):
            size = max(size, abs(image[k]))
        if size == 0:
            return
        for k in range(SUMS, SUMS + n_sums):
            axis[k] = image[k] / size
