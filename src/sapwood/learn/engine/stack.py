"""The nodes that wait to be searched, and the partition that makes them.

A *block* is a run of positions in the stack's arrays. It has its own sorted entries, whose positions count from the
block's start. Splitting a node only gives each of its positions a *key*: the branch that it takes. The block is then
halved between its keys until each piece has one key and is a node. So a split with any number of branches needs one
kind of step, and that step has two sides.

In C4.5, a row that lacks the tested value is *blended*: a part of it goes to each half, so the halves can outgrow their
block. The lighter half then goes on top and is finished first, which keeps the copies few.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, subroutine, uint64
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import POSITION, position_of, rank_of

BLENDED = -1  # the key of a row that takes every branch
LEAST_SHARE = 1e-6  # a branch with no more than this share of the known weight gets no blended rows
SECOND = uint64(2**31)  # marks a position in the second half
ABSENT = POSITION  # a row's position in a half that it does not go to

BLOCK = np.dtype(
    [
        *((name, np.int64) for name in ("start", "size", "parent", "depth")),
        ("low", np.int64),  # the range of its keys
        ("high", np.int64),
        ("final", np.int64),  # whether its nodes are known to be leaves, and so need no entries
        ("blended", np.int64),  # whether it has blended rows
        ("share", np.float64),  # of the parent's known weight: what their parts are yet to be scaled by
        ("gain", np.float64),  # of the split that it waits for, with the tolerance of that; infinite for a new node
        ("tolerance", np.float64),
        # What a learner hands down from a node to its children:
        ("n_forced", np.int64),  # how many of the forced splits lie above
        ("seed", np.uint64),
        ("lower", np.float64),  # monotonic bounds on the means
        ("upper", np.float64),
        ("direction", np.int64),  # the constraint on the parent's feature
        ("middle", np.float64),  # the bound that it puts between the two children
    ]
)

STATE = np.dtype(
    [
        ("n_blocks", np.int64),
        ("best_first", np.int64),  # whether the blocks are a heap by gain, and not a stack
        ("splits_left", np.int64),
        ("large", np.int64),  # a block of this size goes back to the driver after every step
        ("effort", np.int64),  # the rows that may still be halved before a pause
        ("n_columns", np.int64),  # to search at the current node
        ("n_first", np.int64),  # the sizes of the current block's halves
        ("n_second", np.int64),
    ]
)


class Stack(NamedTuple):
    """One thread's blocks. Unless rows are blended, all threads share the first four arrays."""

    entries: np.ndarray  # (sorted features, positions)
    rows: np.ndarray  # uint32, per position
    keys: np.ndarray  # int32, per position
    parts: np.ndarray  # per position: how much of its row it stands for; empty if nothing is ever blended
    blocks: np.ndarray  # BLOCK: those that wait
    current: np.ndarray  # BLOCK: the one that was last taken, and a buffer
    state: np.ndarray  # one STATE
    place: np.ndarray  # uint32: where each position of the current block went; after a blend, in each half


@inlined
def _goes_before(block: Any, other: Any) -> bool:
    if abs(block.gain - other.gain) <= block.tolerance + other.tolerance:
        return block.start < other.start
    return block.gain > other.gain


@subroutine
def push(blocks: np.ndarray, state: Any, block: Any) -> None:
    place = state.n_blocks
    state.n_blocks += 1
    while state.best_first and place and _goes_before(block, blocks[(place - 1) // 2]):
        blocks[place], place = blocks[(place - 1) // 2], (place - 1) // 2
    blocks[place] = block


@inlined
def next_place(state: Any) -> int:
    """Which of the waiting blocks comes next."""
    return 0 if state.best_first else state.n_blocks - 1


@inlined
def pop(stack: Stack) -> None:
    """Make the next block the current one."""
    heap, state = stack.blocks, stack.state[0]
    place, last = next_place(state), state.n_blocks - 1
    stack.current[0], state.n_blocks = heap[place], last
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += _goes_before(heap[child + 1], heap[child])
        if child == last or _goes_before(heap[last], heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = heap[last]


@inlined
def halve(stack: Stack, weight: np.ndarray, spill: np.ndarray) -> None:
    """Part the current block's rows at the middle of its keys, and let both halves wait.

    ``weight`` is per row, or empty. The entries are left for `partition`.
    """
    block, half, state = stack.current[0], stack.current[1], stack.state[0]
    middle, low_share = (block.low + block.high) // 2, 0.5
    if block.blended:
        low_share = _low_share(stack, weight, middle)
    low_first = low_share >= 0.5
    shares = block.share * max(low_share, 1 - low_share), block.share * min(low_share, 1 - low_share)
    if len(stack.parts):
        _halve_blended(stack, middle, low_first, shares[0] > LEAST_SHARE, shares[1] > LEAST_SHARE)
    else:
        _halve_plain(stack, middle, spill)
    for second in range(2):
        stack.current[1] = block
        half.start, half.size = (
            (block.start + state.n_first, state.n_second) if second else (block.start, state.n_first)
        )
        half.low, half.high = (middle + 1, block.high) if low_first == (second == 1) else (block.low, middle)
        half.gain, half.share = np.inf, shares[second]
        half.blended = block.blended and half.share > LEAST_SHARE
        push(stack.blocks, state, half)


@inlined
def _halve_plain(stack: Stack, middle: int, spill: np.ndarray) -> None:
    """Every row is written to both halves and one cursor moves on, so there is no branch to mispredict."""
    block, state, place = stack.current[0], stack.state[0], stack.place
    rows, keys = stack.rows[block.start :], stack.keys[block.start :]
    n_first = n_second = uint64(0)
    for i in range(block.size):
        row, key = rows[i], keys[i]
        second = uint64(key > middle)
        rows[n_first], keys[n_first], spill[n_second] = row, key, uint64(key) << uint64(32) | uint64(row)
        place[i] = n_second | SECOND if second else n_first
        n_first, n_second = n_first + uint64(1) - second, n_second + second
    rows, keys = rows[n_first:], keys[n_first:]
    for i in range(n_second):
        rows[i], keys[i] = position_of(spill[i]), rank_of(spill[i])
    state.n_first, state.n_second = n_first, n_second


@inlined
def _low_share(stack: Stack, weight: np.ndarray, middle: int) -> float:
    """The share of the current block's known weight whose keys are at most ``middle``."""
    block, low, high = stack.current[0], 0.0, 0.0
    for i in range(block.start, block.start + block.size):
        key, w = stack.keys[i], stack.parts[i] * weight_at(weight, uint64(stack.rows[i]))
        low, high = low + w * ((key != BLENDED) & (key <= middle)), high + w * (key > middle)
    return low / (low + high)


@inlined
def _halve_blended(stack: Stack, middle: int, low_first: bool, blends_first: bool, blends_second: bool) -> None:
    """The second half is gathered beyond the block, and then moved down to the end of the first."""
    block, state = stack.current[0], stack.state[0]
    rows, keys, parts = stack.rows[block.start :], stack.keys[block.start :], stack.parts[block.start :]
    n_first, n_second, beyond = uint64(0), uint64(0), uint64(block.size)
    for i in range(block.size):
        row, key, part = rows[i], keys[i], parts[i]
        is_second = (key > middle) == low_first
        to_first = blends_first if key == BLENDED else not is_second
        to_second = blends_second if key == BLENDED else is_second
        stack.place[2 * i], stack.place[2 * i + 1] = n_first if to_first else ABSENT, n_second if to_second else ABSENT
        rows[n_first], keys[n_first], parts[n_first] = row, key, part
        rows[beyond + n_second], keys[beyond + n_second], parts[beyond + n_second] = row, key, part
        n_first, n_second = n_first + uint64(to_first), n_second + uint64(to_second)
    for i in range(n_second):
        rows[n_first + i], keys[n_first + i], parts[n_first + i] = rows[beyond + i], keys[beyond + i], parts[beyond + i]
    state.n_first, state.n_second = n_first, n_second


@inlined
def partition(stack: Stack, spill: np.ndarray, first: int, stop: int) -> None:
    """After `halve`, part the entries of the sorted columns ``first:stop``, keeping each half sorted."""
    block, state, place = stack.current[0], stack.state[0], stack.place
    size, first_size, second_size, blends = block.size, state.n_first, state.n_second, len(stack.parts) > 0
    for column in range(first, min(stop, len(stack.entries))):
        entries = stack.entries[column, block.start :]
        tail, n_first, n_second = entries[first_size:], uint64(0), uint64(0)
        if rank_of(entries[0]) == rank_of(entries[size - 1]):
            # The column is constant, and nodes below look no further than this same test.
            entries[first_size - 1] = tail[0] = tail[second_size - 1] = entries[0]
        elif blends:
            for i in range(size):
                rank, both = entries[i] & ~POSITION, position_of(entries[i]) << uint64(1)
                in_first, in_second = uint64(place[both]), uint64(place[both + uint64(1)])
                entries[n_first], spill[n_second] = rank | in_first, rank | in_second
                n_first, n_second = n_first + uint64(in_first != ABSENT), n_second + uint64(in_second != ABSENT)
        else:
            for i in range(size):
                position = uint64(place[position_of(entries[i])])
                entries[n_first] = spill[n_second] = entries[i] & ~POSITION | position
                second = position >> uint64(31)
                n_first, n_second = n_first + uint64(1) - second, n_second + second
        for i in range(n_second):
            tail[i] = spill[i] & ~SECOND


@inlined
def give_key(keys: np.ndarray, entries: np.ndarray, key: int) -> None:
    for i in range(len(entries)):
        keys[position_of(entries[i])] = int64(key)
