"""The best cut of a sorted column.

A block of entries is scanned in three passes: a scalar one that only keeps running totals, a vectorised one
that scores every cut, and, only if some cut beats the best so far, a search for it.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import boolean, inlined, int64, subroutine, uint64
from sapwood.learn.criteria import (
    ENTROPY,
    GINI,
    POISSON,
    ROWS,
    SQUARED_ERROR,
    SUMS,
    WEIGHT,
    Scoring,
    breaks_constraint,
    gini_floor,
    purity_of,
    score,
    score_of_last,
    term,
)
from sapwood.learn.sorting import position_of, rank_of

UNWEIGHTED = np.empty(0)  # in place of weights that are all 1

ZERO_ONE = np.array([0.0, 1.0])  # a label as a float: quicker to load than to convert

BLOCK = 256
WORTH_SCREENING = 32  # entries
# Where each per-cut array starts in a scan's buffer. At fixed distances the compiler knows that none overlaps.
# They are not multiples of 4 kB, which the processor would mistake for overlaps.
LEFT_WEIGHT, LEFT, RIGHT, MOVED, SCORE = range(0, 5 * (BLOCK + 48), BLOCK + 48)


class Instances(NamedTuple):
    """The rows at work, by the position in their entries."""

    label: np.ndarray  # uint16: which sum each adds to; empty for regression
    amount: np.ndarray  # weight times (target less centre); empty for classes
    weight: np.ndarray  # empty if every weight is 1
    copies: np.ndarray  # how many rows each counts as; empty if 1


def scan_buffer() -> np.ndarray:
    buffer = np.ones(SCORE + BLOCK + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :]  # vectors that straddle cache lines load at half speed


@inlined
def weight_at(weight: np.ndarray, position: np.uint64) -> float:
    return weight[position] if len(weight) else 1.0


@subroutine
def add_entries(stats: np.ndarray, n_sums: int, entries: np.ndarray, instances: Instances) -> None:
    """Add these entries' rows to ``stats``."""
    n_rows = weight = first_sum = last_sum = 0.0
    for i in range(len(entries)):
        position = position_of(entries[i])
        w = weight_at(instances.weight, position)
        n_rows, weight = n_rows + weight_at(instances.copies, position), weight + w
        if len(instances.amount):
            last_sum += instances.amount[position]
        elif n_sums == 2:  # two sums stay in registers
            second = w * ZERO_ONE[instances.label[position]]
            first_sum, last_sum = first_sum + (w - second), last_sum + second
        else:
            stats[uint64(SUMS) + instances.label[position]] += w
    stats[ROWS] += n_rows
    stats[WEIGHT] += weight
    stats[SUMS] += first_sum
    stats[SUMS + n_sums - 1] += last_sum


@subroutine
def best_cut(
    scoring: Scoring,
    entries: np.ndarray,
    first: int,
    stop: int,
    instances: Instances,
    left: np.ndarray,
    total: np.ndarray,
    buffer: np.ndarray,
    floor: float,
) -> tuple[float, int]:
    """The score and place of the first best cut that beats ``floor``; the place is -1 if none does.

    Cut ``c`` parts ``entries[:c + 1]``, with the rows that ``left`` starts with, from the rest of ``total``.
    Only ``first <= c < stop < len(entries)`` is tried, and the limits on rows and weight are not looked at.
    ``left`` is overwritten.
    """
    best, place, totals = floor, -1, (total[SUMS], total[SUMS + (scoring.n_sums > 1)], total[WEIGHT])
    for start in range(0, stop, BLOCK):
        size = min(BLOCK, stop - start)
        block = entries[start : start + size]
        _run_weight(block, instances.weight, left, buffer)
        # Naming the criterion in each call lets the compiler make loops without branches for it.
        if scoring.n_sums > 2 and scoring.criterion == GINI:
            hopeful = _score_classes(int64(GINI), scoring, block, instances, left, total, buffer, floor)
        elif scoring.n_sums > 2 and scoring.criterion == ENTROPY:
            hopeful = _score_classes(int64(ENTROPY), scoring, block, instances, left, total, buffer, floor)
        elif scoring.n_sums > 2:
            hopeful = _score_classes(scoring.criterion, scoring, block, instances, left, total, buffer, floor)
        else:
            _run_one_sum(scoring.n_sums, block, instances, left, buffer)
            screened = scoring.criterion == ENTROPY and size >= WORTH_SCREENING
            hopeful, of_classes = True, scoring.n_sums == 2
            if scoring.criterion == GINI or screened:
                bar = gini_floor(totals, floor - purity_of(scoring, total)) if screened else floor
                hopeful = _score_one_sum(int64(GINI), boolean(True), size, totals, buffer, bar)
            if scoring.criterion == SQUARED_ERROR:
                hopeful = _score_one_sum(int64(SQUARED_ERROR), boolean(False), size, totals, buffer, floor)
            elif scoring.criterion == ENTROPY:
                hopeful = hopeful and _score_one_sum(int64(ENTROPY), boolean(True), size, totals, buffer, floor)
            elif scoring.criterion == POISSON:
                hopeful = _score_one_sum(int64(POISSON), boolean(False), size, totals, buffer, floor)
            elif scoring.criterion != GINI:
                hopeful = _score_one_sum(scoring.criterion, of_classes, size, totals, buffer, floor)
        if hopeful:
            scores, following = buffer[SCORE:], entries[start + 1 :]
            for i in range(uint64(max(first - start, 0)), uint64(size)):
                if (scores[i] > floor) & (rank_of(block[i]) != rank_of(following[i])):
                    if scoring.direction and breaks_constraint(
                        scoring, buffer[LEFT:][i], buffer[LEFT_WEIGHT:][i], total
                    ):
                        continue
                    best, place, floor = scores[i], start + int64(i), scores[i] + scoring.tolerance
    return best, place


@inlined
def _run_one_sum(n_sums: int, block: np.ndarray, instances: Instances, left: np.ndarray, buffer: np.ndarray) -> None:
    """For regression and for two classes, the weight and the last sum say it all."""
    running = left[SUMS + n_sums - 1]
    for i in range(len(block)):
        position = position_of(block[i])
        if n_sums == 1:
            running += instances.amount[position]
        else:
            running += weight_at(instances.weight, position) * ZERO_ONE[instances.label[position]]
        buffer[LEFT + i] = running
    left[SUMS + n_sums - 1] = running


@inlined
def _run_weight(block: np.ndarray, weights: np.ndarray, left: np.ndarray, buffer: np.ndarray) -> None:
    weight = left[WEIGHT]
    if len(weights):
        for i in range(len(block)):
            weight += weights[position_of(block[i])]
            buffer[LEFT_WEIGHT + i] = weight
    else:
        for i in range(_padded(len(block))):
            buffer[LEFT_WEIGHT + i] = weight + np.int32(i + 1)
    left[WEIGHT] = buffer[LEFT_WEIGHT + len(block) - 1]


@inlined
def _score_one_sum(
    criterion: int, of_classes: bool, size: int, totals: tuple[float, float, float], buffer: np.ndarray, floor: float
) -> bool:
    """Score every place in the block, also between equal values. Does any beat ``floor``?"""
    hopeful = False
    for i in range(_padded(size)):
        buffer[SCORE + i] = value = score_of_last(
            criterion, of_classes, buffer[LEFT + i], buffer[LEFT_WEIGHT + i], totals
        )
        hopeful |= (value > floor) & (i < size)
    return hopeful


@inlined
def _score_classes(
    criterion: int,
    scoring: Scoring,
    block: np.ndarray,
    instances: Instances,
    left: np.ndarray,
    total: np.ndarray,
    buffer: np.ndarray,
    floor: float,
) -> bool:
    """The same for any number of classes. Each row changes one term on either side; the terms are added up afresh
    for each block, so no error builds."""
    sums, totals, size = left[SUMS:], total[SUMS:], len(block)
    on_left = on_right = 0.0
    for k in range(scoring.n_sums):
        on_left += term(criterion, sums[k])
        on_right += term(criterion, totals[k] - sums[k])
    at_once = criterion == GINI  # logarithms are better taken in a pass of their own
    for i in range(size):
        position = position_of(block[i])
        label, w = instances.label[position], weight_at(instances.weight, position)
        had, rest = sums[label], totals[label] - sums[label]
        sums[label] = had + w
        if at_once:
            on_left += _change(criterion, had, w)
            on_right += _change(criterion, rest, -w)
            buffer[LEFT + i], buffer[RIGHT + i] = on_left, on_right
        else:
            buffer[LEFT + i], buffer[RIGHT + i], buffer[MOVED + i] = had, rest, w
    if not at_once:
        for i in range(_padded(size)):
            buffer[LEFT + i] = _change(criterion, buffer[LEFT + i], buffer[MOVED + i])
            buffer[RIGHT + i] = _change(criterion, buffer[RIGHT + i], -buffer[MOVED + i])
        for i in range(size):
            on_left, on_right = on_left + buffer[LEFT + i], on_right + buffer[RIGHT + i]
            buffer[LEFT + i], buffer[RIGHT + i] = on_left, on_right
    weight, hopeful = total[WEIGHT], False
    for i in range(_padded(size)):
        value = score(criterion, buffer[LEFT + i], buffer[RIGHT + i], buffer[LEFT_WEIGHT + i], weight)
        buffer[SCORE + i] = value
        hopeful |= (value > floor) & (i < size)
    return hopeful


@inlined
def _padded(size: int) -> int:
    """Whole vectors: scoring a few stale places is quicker than finishing a short block one by one."""
    return (size + 7) & ~7


@inlined
def _change(criterion: int, total: float, by: float) -> float:
    if criterion == GINI:
        return by * (2 * total + by)
    return term(criterion, total + by) - term(criterion, total)
