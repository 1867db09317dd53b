"""The best cut of a sorted column.

A block of entries is scanned in three passes: a scalar one that only keeps running totals, a vectorised one
that scores every cut, and, only if some cut beats the best so far, a search for it.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, subroutine
from sapwood.learn.criteria import (
    ENTROPY,
    GINI,
    POISSON,
    ROWS,
    SQUARED_ERROR,
    SUMS,
    WEIGHT,
    Judge,
    score,
    term,
)
from sapwood.learn.sorting import position_of, rank_of

BLOCK = 256
LEFT_TERMS, RIGHT_TERMS, LEFT_WEIGHT, SCORE, CLASS_LEFT, CLASS_RIGHT = range(6)  # the rows of a scan's buffer


class Instances(NamedTuple):
    """The rows at work, by the position in their entries."""

    label: np.ndarray  # uint16: which sum each adds to; empty for regression
    amount: np.ndarray  # weight times (target less centre); empty for classes
    weight: np.ndarray  # empty if every weight is 1


def scan_buffer(n_sums: int) -> np.ndarray:
    return np.empty((6, max(BLOCK, n_sums) + 8))


@inlined
def weight_at(weight: np.ndarray, position: np.uint64) -> float:
    return weight[position] if len(weight) else 1.0


@inlined
def summand_at(instances: Instances, position: np.uint64, weight: float) -> float:
    """What a row adds to the last sum, where there is one sum or there are two classes."""
    return instances.amount[position] if len(instances.amount) else weight * instances.label[position]


@subroutine
def add_entries(stats: np.ndarray, n_sums: int, entries: np.ndarray, instances: Instances) -> None:
    """Add these entries' rows to ``stats``."""
    weight = last_sum = 0.0
    for i in range(len(entries)):
        position = position_of(entries[i])
        w = weight_at(instances.weight, position)
        weight += w
        if len(instances.amount):
            last_sum += instances.amount[position]
        else:
            stats[np.uint64(SUMS) + instances.label[position]] += w
    stats[ROWS] += len(entries)
    stats[WEIGHT] += weight
    stats[SUMS + n_sums - 1] += last_sum


@inlined
def best_cut(
    judge: Judge,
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
    Only ``first <= c < stop < len(entries)`` is tried, and the judge's other limits are not looked at.
    ``left`` is overwritten.
    """
    best, place = floor, -1
    criterion, weight, scores = judge.criterion, total[WEIGHT], buffer[SCORE]
    for start in range(0, stop, BLOCK):
        size = min(BLOCK, stop - start)
        block = entries[start : start + size + 1]
        # Naming the criterion in each call lets the compiler make a loop without branches for it.
        if criterion == GINI:
            if judge.n_sums == 2:
                _run_one_sum(np.int64(GINI), judge, block, instances, left, total, buffer)
            else:
                _run_classes(np.int64(GINI), judge, block, instances, left, total, buffer)
            hopeful = _score_block(np.int64(GINI), judge, block, weight, buffer, floor)
        elif criterion == SQUARED_ERROR:
            _run_one_sum(np.int64(SQUARED_ERROR), judge, block, instances, left, total, buffer)
            hopeful = _score_block(np.int64(SQUARED_ERROR), judge, block, weight, buffer, floor)
        elif criterion == ENTROPY:
            _run_classes(np.int64(ENTROPY), judge, block, instances, left, total, buffer)
            hopeful = _score_block(np.int64(ENTROPY), judge, block, weight, buffer, floor)
        else:
            _run_one_sum(np.int64(POISSON), judge, block, instances, left, total, buffer)
            hopeful = _score_block(np.int64(POISSON), judge, block, weight, buffer, floor)
        if hopeful:
            for i in range(max(first - start, 0), size):
                if scores[i] > floor:
                    best, place, floor = scores[i], start + i, scores[i] + judge.tolerance
    return best, place


@inlined
def _run_one_sum(
    criterion: int,
    judge: Judge,
    block: np.ndarray,
    instances: Instances,
    left: np.ndarray,
    total: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Running terms where one sum and the weight say it all: regression, and two classes."""
    left_terms, right_terms, left_weight = buffer[LEFT_TERMS], buffer[RIGHT_TERMS], buffer[LEFT_WEIGHT]
    last, table = SUMS + judge.n_sums - 1, judge.table
    running, weight = left[last], left[WEIGHT]
    for i in range(len(block) - 1):
        position = position_of(block[i])
        w = weight_at(instances.weight, position)
        running += summand_at(instances, position, w)
        weight += w
        left_terms[i], left_weight[i] = running, weight
    left[last], left[WEIGHT] = running, weight
    total_last, total_first = total[last], total[SUMS]
    for i in range(len(block) - 1):
        running = left_terms[i]
        on_left, on_right = term(criterion, table, running), term(criterion, table, total_last - running)
        if criterion == GINI:
            other = left_weight[i] - running
            on_left += term(criterion, table, other)
            on_right += term(criterion, table, total_first - other)
        left_terms[i], right_terms[i] = on_left, on_right


@inlined
def _run_classes(
    criterion: int,
    judge: Judge,
    block: np.ndarray,
    instances: Instances,
    left: np.ndarray,
    total: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Running terms for any number of classes. They are added up afresh for each block, so no error builds."""
    left_terms, right_terms, left_weight = buffer[LEFT_TERMS], buffer[RIGHT_TERMS], buffer[LEFT_WEIGHT]
    class_left, class_right, table = buffer[CLASS_LEFT], buffer[CLASS_RIGHT], judge.table
    sums, totals = left[SUMS:], total[SUMS:]
    on_left, on_right, weight = 0.0, 0.0, left[WEIGHT]
    for k in range(judge.n_sums):
        class_left[k], class_right[k] = (
            term(criterion, table, sums[k]),
            term(criterion, table, totals[k] - sums[k]),
        )
        on_left += class_left[k]
        on_right += class_right[k]
    for i in range(len(block) - 1):
        position = position_of(block[i])
        label, w = instances.label[position], weight_at(instances.weight, position)
        before = sums[label]
        sums[label] = after = before + w
        if criterion == GINI:
            on_left += w * (before + after)
            on_right -= w * (2 * totals[label] - (before + after))
        else:
            new_left, new_right = term(criterion, table, after), term(criterion, table, totals[label] - after)
            on_left += new_left - class_left[label]
            on_right += new_right - class_right[label]
            class_left[label], class_right[label] = new_left, new_right
        weight += w
        left_terms[i], right_terms[i], left_weight[i] = on_left, on_right, weight
    left[WEIGHT] = weight


@inlined
def _score_block(
    criterion: int, judge: Judge, block: np.ndarray, weight: float, buffer: np.ndarray, floor: float
) -> bool:
    """Score every cut between different values. Does any beat ``floor``?"""
    left_terms, right_terms, left_weight = buffer[LEFT_TERMS], buffer[RIGHT_TERMS], buffer[LEFT_WEIGHT]
    scores, hopeful = buffer[SCORE], False
    for i in range(len(block) - 1):
        value = -np.inf
        if rank_of(block[i]) != rank_of(block[i + 1]):
            value = score(criterion, judge.table, left_terms[i], right_terms[i], left_weight[i], weight)
        scores[i] = value
        hopeful |= value > floor
    return hopeful
