"""The best stump on each side of many cuts at once.

Each side of each cut is a *lane*: lane ``j`` holds the rows left of cut ``j``, lane ``CUTS + j`` the rest.
A row's lanes are the bits of one word. A column is scanned once for all lanes, with the same arithmetic in
each and a weight of 0 where the row is no member, which the compiler turns into vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, subroutine
from sapwood.learn.criteria import NEGLIGIBLE, ROWS, SUMS, WEIGHT
from sapwood.learn.optimal.objective import SQUARES, Objective, leaf_loss
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import position_of, rank_of

CUTS = 32
LANES = 2 * CUTS
BITS = np.uint32(1) << np.arange(CUTS, dtype=np.uint32)

# Where the parts of a scan's state begin. They share rows, so the compiler sees that they do not overlap.
BEFORE, AFTER = 0, LANES  # in the row of a class
LEADING, SETTLED = 0, LANES  # in the last row, for classes
PASSED, DRIFT, MEAN, TOTAL, GAIN = range(0, 5 * LANES, LANES)  # for regression

# The rows of `Lanes.cost`: as one leaf; as at most two, of any size; as at most two, of an allowed size.
AS_LEAF, RELAXED, ALLOWED = range(3)


class Lanes(NamedTuple):
    member: np.ndarray  # uint32, by row: bit j is set if it lies left of cut j
    stats: np.ndarray  # (stats, lanes)
    cost: np.ndarray  # (3, lanes)
    column: np.ndarray  # per lane: the column of its allowed stump; -1 if a leaf is better
    passed: np.ndarray  # per lane: how many of its rows the scan has passed
    saved: np.ndarray  # per lane: the loss that the scanned column's best stump saves
    # The state of a scan, in the narrowest type that holds its sums: more lanes then fit one instruction.
    few: np.ndarray  # int16
    many: np.ndarray  # int32
    sums: np.ndarray  # float64

    @classmethod
    def allocate(cls, objective: Objective) -> "Lanes":
        state = (objective.n_classes + 1, 2 * LANES) if objective.n_classes else (1, 5 * LANES)
        return cls(
            np.empty(len(objective.instances.weight), np.uint32),
            np.empty((objective.n_stats, LANES)),
            np.empty((3, LANES)),
            np.empty(LANES, np.int64),
            np.empty(LANES),
            np.empty(LANES),
            _aligned(state, np.int16),
            _aligned(state, np.int32),
            _aligned(state, np.float64),
        )


def _aligned(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """An array that starts on a cache line: a scan reads back what it has just written, vector by vector."""
    size = shape[0] * shape[1]
    room: np.ndarray = np.empty(size + 32, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


@inlined
def _spread(totals: np.ndarray, member: np.uint32, amount: float) -> None:
    """Add an amount to the lanes of a row."""
    for j in range(CUTS):
        left = amount if member & BITS[j] else 0.0
        totals[j] += left
        totals[CUTS + j] += amount - left


@subroutine
def open_lanes(objective: Objective, entries: np.ndarray, lanes: Lanes) -> None:
    """Sum the lanes' stats, and cost each lane as a leaf. Without copies, the caller has counted their rows."""
    instances, stats = objective.instances, lanes.stats
    for stat in range(ROWS if len(instances.copies) else WEIGHT, len(stats)):
        for lane in range(LANES):
            stats[stat, lane] = 0.0
    for i in range(len(entries)):
        row = position_of(entries[i])
        member, weight = lanes.member[row], instances.weight[row]
        _spread(stats[WEIGHT], member, weight)
        if len(instances.copies):
            _spread(stats[ROWS], member, instances.copies[row])
        if objective.n_classes == 0:
            _spread(stats[SUMS], member, instances.amount[row])
            _spread(stats[SQUARES], member, np.square(instances.amount[row]) / weight)
        elif len(objective.credit) == 0:
            _spread(stats[SUMS + instances.label[row]], member, weight)
        else:
            for predicted in range(objective.n_classes):
                _spread(stats[SUMS + predicted], member, weight * objective.credit[instances.label[row], predicted])
    for lane in range(LANES):
        cost = leaf_loss(objective, stats, lane) + objective.price
        lanes.cost[AS_LEAF, lane] = lanes.cost[RELAXED, lane] = lanes.cost[ALLOWED, lane] = cost
        lanes.column[lane] = -1


@subroutine
def try_column(objective: Objective, entries: np.ndarray, column: int, lanes: Lanes) -> None:
    """Lower each lane's cost to that of its best stump on this column."""
    limited = objective.min_rows > 1
    for kind in range(RELAXED if limited else ALLOWED, ALLOWED + 1):
        min_rows = objective.min_rows if kind == ALLOWED else 1
        for lane in range(LANES):
            lanes.passed[lane] = 0.0
        if objective.n_classes == 0:
            _scan_numbers(objective, entries, min_rows, lanes)
        elif objective.counted and lanes.stats[WEIGHT, 0] + lanes.stats[WEIGHT, CUTS] < 2**15:
            _scan_classes(objective, entries, min_rows, lanes, lanes.few)
        elif objective.counted:
            _scan_classes(objective, entries, min_rows, lanes, lanes.many)
        else:
            _scan_classes(objective, entries, min_rows, lanes, lanes.sums)
        for lane in range(LANES):
            cost = lanes.cost[AS_LEAF, lane] - lanes.saved[lane] + objective.price
            if cost < lanes.cost[kind, lane] - objective.tolerance:
                lanes.cost[kind, lane] = cost
                if kind == ALLOWED:
                    lanes.column[lane] = column
            lanes.cost[RELAXED, lane] = min(lanes.cost[RELAXED, lane], cost)


@inlined
def _may_cut(lanes: Lanes, lane: int, min_rows: int) -> bool:
    return min(lanes.passed[lane], lanes.stats[ROWS, lane] - lanes.passed[lane]) >= min_rows


@subroutine
def _scan_classes(objective: Objective, entries: np.ndarray, min_rows: int, lanes: Lanes, state: np.ndarray) -> None:
    """Find the most credit that two leaves can earn, in the same time for any number of classes.

    For the rows passed so far, a class's BEFORE is the credit for predicting it throughout, and LEADING the
    largest of these. SETTLED is what LEADING was at the last place where the column can be cut. A class's
    AFTER is the most credit for predicting it from some such place on. Only the row's own class needs an
    update, because SETTLED never falls.
    """
    instances, shared, number = objective.instances, state[objective.n_classes], state.dtype.type
    for k in range(len(state)):
        for place in range(2 * LANES):
            state[k, place] = 0
    previous = rank_of(entries[0])
    for i in range(len(entries)):
        can_cut = rank_of(entries[i]) != previous
        row, previous = position_of(entries[i]), rank_of(entries[i])
        member, label, weight = lanes.member[row], instances.label[row], instances.weight[row]
        if min_rows > 1:
            if can_cut:
                for lane in range(LANES):
                    if _may_cut(lanes, lane, min_rows):
                        shared[SETTLED + lane] = shared[LEADING + lane]
            _spread(lanes.passed, member, weight_at(instances.copies, row))
            can_cut = False
        if len(objective.credit) == 0:
            _credit(state[label], shared, member, number(weight), can_cut)
            continue
        for predicted in range(objective.n_classes):
            share = objective.credit[label, predicted]
            if share > 0:
                _credit(state[predicted], shared, member, number(weight * share), can_cut)
                can_cut = False
    for lane in range(LANES):
        most = shared[LEADING + lane]
        for k in range(objective.n_classes):
            most = max(most, state[k, AFTER + lane])
        lanes.saved[lane] = most - shared[LEADING + lane]


@inlined
def _credit(own: np.ndarray, shared: np.ndarray, member: np.uint32, credit: Any, can_cut: bool) -> None:
    number = own.dtype.type
    for j in range(CUTS):
        left = credit if member & BITS[j] else number(0)
        _credit_lane(own, shared, j, left, can_cut)
        _credit_lane(own, shared, CUTS + j, number(credit - left), can_cut)


@inlined
def _credit_lane(own: np.ndarray, shared: np.ndarray, lane: int, credit: Any, can_cut: bool) -> None:
    leading, settled = shared[LEADING + lane], shared[SETTLED + lane]
    settled = leading if can_cut else settled
    before, after = own.dtype.type(own[BEFORE + lane] + credit), own[AFTER + lane]
    own[BEFORE + lane] = before
    own[AFTER + lane] = (after if after > settled else settled) + credit
    shared[LEADING + lane] = leading if leading > before else before
    shared[SETTLED + lane] = settled


@subroutine
def _scan_numbers(objective: Objective, entries: np.ndarray, min_rows: int, lanes: Lanes) -> None:
    """With weight ``w`` of a lane's ``W`` passed, whose summed DRIFT from the lane's mean is ``d``, a cut
    saves ``W d² / (w (W - w))`` of the squared error."""
    instances, state = objective.instances, lanes.sums[0]
    for lane in range(LANES):
        total = lanes.stats[WEIGHT, lane]
        state[PASSED + lane] = state[DRIFT + lane] = state[GAIN + lane] = 0.0
        state[TOTAL + lane], state[MEAN + lane] = total, lanes.stats[SUMS, lane] / total if total > 0 else 0.0
    previous = rank_of(entries[0])
    for i in range(len(entries)):
        if rank_of(entries[i]) != previous:
            for lane in range(LANES):
                passed, total, best = state[PASSED + lane], state[TOTAL + lane], state[GAIN + lane]
                both, least = passed * (total - passed), NEGLIGIBLE * total * total
                gain = np.square(state[DRIFT + lane]) / (both if both > least else least)
                state[GAIN + lane] = (
                    gain if (gain > best) & (min_rows == 1 or _may_cut(lanes, lane, min_rows)) else best
                )
        row, previous = position_of(entries[i]), rank_of(entries[i])
        member, weight, amount = lanes.member[row], instances.weight[row], instances.amount[row]
        if min_rows > 1:
            _spread(lanes.passed, member, weight_at(instances.copies, row))
        for j in range(CUTS):
            left = 1.0 if member & BITS[j] else 0.0
            state[PASSED + j] += left * weight
            state[DRIFT + j] += left * (amount - weight * state[MEAN + j])
            state[PASSED + CUTS + j] += (1 - left) * weight
            state[DRIFT + CUTS + j] += (1 - left) * (amount - weight * state[MEAN + CUTS + j])
    for lane in range(LANES):
        lanes.saved[lane] = state[GAIN + lane] * state[TOTAL + lane]
