"""The stack of instances that wait to become nodes.

An *instance* is a row, or after a blend a part of one. A *block* is a run of instances with its own sorted
entries, whose positions count from the block's start. Splitting a node only gives each of its instances a
*key*, the branch that it takes. The block is then halved between its keys, again and again, until each piece
has one key and is a node. So a split of any number of branches needs one kind of step, and that step has two
sides.

A blended instance is copied to both halves, so they can outgrow their block. The lighter half goes on top and
is finished first: the stack never holds more blocks than the weight can be halved.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import HALF, POSITION, position_of, rank_of

BLENDED = -1  # the key of an instance that takes every branch
LEAST_SHARE = 1e-6  # a branch with no more than this share of the known weight gets no blended instances
ABSENT = POSITION  # an instance's position in the half that it does not go to

INSTANCE = np.dtype([("part", np.float64), ("row", np.uint32), ("key", np.int32)])

BLOCK = np.dtype(
    [
        *((name, np.int64) for name in ("start", "size", "parent", "depth")),
        ("low", np.int64),  # the range of its keys
        ("high", np.int64),
        ("n_blended", np.int64),
        ("share", np.float64),  # of the parent's known weight; blended instances are scaled by it on opening
    ]
)

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("key", np.int32),
        ("feature", np.int32),  # -1 at a leaf
        ("below", np.float64),  # the values on each side of a cut
        ("above", np.float64),
        ("gaps", np.bool_),  # whether some instances lacked the feature
    ],
    align=True,
)

N_BLOCKS, N_LOGGED, FIRST_ID = range(3)


class Stack(NamedTuple):
    """One thread's waiting blocks, and its log of the nodes that it has opened."""

    entries: np.ndarray  # (sorted features, instances)
    instances: np.ndarray  # INSTANCE
    blocks: np.ndarray  # BLOCK
    place: np.ndarray  # uint64, per position of the block last halved: its position in each half
    moved: np.ndarray  # INSTANCE: a buffer
    nodes: np.ndarray  # NODE
    stats: np.ndarray  # (nodes, stats)
    state: np.ndarray  # N_BLOCKS, N_LOGGED, and the FIRST_ID in the log


@inlined
def top(stack: Stack) -> Any:
    return stack.blocks[stack.state[N_BLOCKS] - 1]


@inlined
def has_small_step(stack: Stack, large: int) -> bool:
    """Is there a block of under ``large`` instances on top, and room to halve it or to log it?"""
    if not 0 < stack.state[N_BLOCKS] < len(stack.blocks) or stack.state[N_LOGGED] == len(stack.nodes):
        return False
    block = top(stack)
    return block.size < large and block.start + block.size + block.n_blended <= len(stack.instances)


@inlined
def log_node(stack: Stack) -> int:
    """Log the top block, which has one key, as a leaf. Returns its place in the log."""
    block, node = top(stack), stack.nodes[stack.state[N_LOGGED]]
    node.parent, node.key, node.feature, node.gaps = block.parent, block.low, -1, False
    node.below = node.above = np.nan
    if block.n_blended:
        instances = stack.instances[block.start :]
        for i in range(block.size):
            instances[i].part *= block.share if instances[i].key == BLENDED else 1.0
    stack.state[N_LOGGED] += 1
    return stack.state[N_LOGGED] - 1


@inlined
def open_id(stack: Stack) -> int:
    """The number by which its children know the node last logged."""
    return stack.state[FIRST_ID] + stack.state[N_LOGGED] - 1


@inlined
def close_leaf(stack: Stack) -> None:
    stack.state[N_BLOCKS] -= 1


@inlined
def give_key(stack: Stack, entries: np.ndarray, key: int) -> None:
    instances = stack.instances[top(stack).start :]
    for i in range(len(entries)):
        instances[position_of(entries[i])].key = key


@inlined
def close_split(stack: Stack, feature: int, low: int, high: int, n_blended: int) -> Any:
    """Split the node last logged, whose keys now run from ``low`` to ``high``. Returns its NODE."""
    block, node = top(stack), stack.nodes[stack.state[N_LOGGED] - 1]
    block.parent, block.depth, block.share = open_id(stack), block.depth + 1, 1.0
    block.low, block.high, block.n_blended = low, high, n_blended
    node.feature = feature
    return node


@kernel
def halve(stack: Stack, weight: np.ndarray) -> int:
    """Part the top block's instances at the middle of its keys, and return how many there were.

    ``weight`` is per row. The entries are left for `partition`.
    """
    under, over = top(stack), stack.blocks[stack.state[N_BLOCKS]]
    start, size, n_blended = under.start, under.size, under.n_blended
    instances, moved = stack.instances[start:], stack.moved
    middle, highest = (under.low + under.high) // 2, under.high
    last_low, first_high, low_weight, high_weight = under.low, under.high, 0.0, 0.0
    for i in range(size):
        key, w = (int64(instances[i].key), instances[i].part * weight_at(weight, uint64(instances[i].row)))
        is_low, is_high = (key != BLENDED) & (key <= middle), key > middle
        last_low = max(last_low, key * is_low)
        first_high = min(first_high, key + (highest + 1) * (not is_high))
        low_weight, high_weight = low_weight + w * is_low, high_weight + w * is_high
    stack.blocks[stack.state[N_BLOCKS]] = under
    stack.state[N_BLOCKS] += 1
    high_on_top = high_weight <= low_weight
    lower, upper = (under, over) if high_on_top else (over, under)
    lower.high, upper.low = last_low, first_high
    if n_blended:
        lower.share *= low_weight / (low_weight + high_weight)
        upper.share *= high_weight / (low_weight + high_weight)
        under.n_blended *= under.share > LEAST_SHARE
        over.n_blended *= over.share > LEAST_SHARE

    n_under = n_over = uint64(0)
    blends_under, blends_over = under.n_blended > 0, over.n_blended > 0
    for i in range(size):
        key = instances[i].key
        blended, on_top = key == BLENDED, (key > middle) == high_on_top
        stays = (blended & blends_under) | ((not blended) & (not on_top))
        moves = (blended & blends_over) | ((not blended) & on_top)
        stack.place[i] = (n_over if moves else ABSENT) << HALF | (n_under if stays else ABSENT)
        moved[n_over] = instances[i]
        instances[n_under] = instances[i]
        n_under, n_over = n_under + uint64(stays), n_over + uint64(moves)
    under.size, over.size, over.start = n_under, n_over, start + int64(n_under)
    for i in range(n_over):
        instances[n_under + i] = moved[i]
    return size


@kernel
def partition(stack: Stack, size: int, spill: np.ndarray, first: int, stop: int) -> None:
    """After `halve`, part the entries of the sorted features ``first:stop``, keeping each half sorted.

    Every entry is written to both halves, and the cursors move on only where it belongs: no branch to
    mispredict.
    """
    under, over, place = stack.blocks[stack.state[N_BLOCKS] - 2], top(stack), stack.place
    for feature in range(first, stop):
        entries, tail = stack.entries[feature, under.start :], stack.entries[feature, over.start :]
        if rank_of(entries[0]) == rank_of(entries[size - 1]):
            # No node below looks further than the same test.
            entries[under.size - 1] = tail[0] = tail[over.size - 1] = entries[0]
            continue
        n_under = n_over = uint64(0)
        for i in range(size):
            rank, both = entries[i] & ~POSITION, place[position_of(entries[i])]
            entries[n_under], spill[n_over] = rank | position_of(both), rank | both >> HALF
            n_under += uint64(position_of(both) != ABSENT)
            n_over += uint64(both >> HALF != ABSENT)
        for i in range(over.size):
            tail[i] = spill[i]
