"""Writing down nodes as they are finished, and reading all threads' logs as one tree."""

import threading
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import boolean, inlined, int64, kernel
from sapwood.learn.engine.stack import Stack, push
from sapwood.learn.tally import Shape
from sapwood.tree.tables import Splits, runs, starts
from sapwood.tree.tree import STOP

ID_BITS = 32  # a node's id is the number of its log, and then its place there

NODE = np.dtype(
    [
        ("parent", np.int64),
        *((name, np.int32) for name in ("key", "n_children", "missing")),
        ("n_splits", np.int8),
        ("missing_seen", np.bool_),
        ("forced", np.bool_),
    ],
    align=True,
)

SPLIT = np.dtype(
    [
        ("threshold", np.float64),
        ("above", np.float64),  # the node's lowest value beyond the threshold
        ("feature", np.int32),
        ("n_levels", np.int32),
        ("flipped", np.bool_),
    ],
    align=True,
)

FILLED = np.dtype(
    [
        *((name, np.int64) for name in ("first_id", "n_nodes", "n_splits", "n_levels")),
        ("node_splits", np.int64),  # how many of the splits belong to the node being logged
        ("most_levels", np.int64),  # that one node can need
        ("full", np.int64),  # whether another node might not fit
    ]
)


class Log(NamedTuple):
    nodes: np.ndarray  # NODE
    splits: np.ndarray  # SPLIT: each inner node's primary split, and then its surrogates
    levels: np.ndarray  # the (level, branch) pairs of the splits on categories
    stats: np.ndarray  # (nodes, stats) if rows are blended, and so end in no one leaf; otherwise without columns
    reached: np.ndarray  # per row of the table: the id of its leaf. All logs share it
    filled: np.ndarray  # one FILLED


@inlined
def log_split(log: Log, feature: int, threshold: float, above: float, flipped: bool) -> None:
    filled = log.filled[0]
    split = log.splits[filled.n_splits]
    split.feature, split.threshold, split.above, split.n_levels, split.flipped = feature, threshold, above, 0, flipped
    filled.n_splits, filled.node_splits = filled.n_splits + 1, filled.node_splits + 1


@inlined
def log_level(log: Log, level: float, branch: int) -> None:
    """Add a level to the last split."""
    filled = log.filled[0]
    log.levels[filled.n_levels, 0], log.levels[filled.n_levels, 1] = int64(level), branch
    log.splits[filled.n_splits - 1].n_levels += 1
    filled.n_levels += 1


@inlined
def _log_node(log: Log, block: Any, n_children: int, missing: int, missing_seen: bool, forced: bool) -> int:
    filled = log.filled[0]
    node = log.nodes[filled.n_nodes]
    node.parent, node.key, node.n_children, node.n_splits = block.parent, block.low, n_children, filled.node_splits
    node.missing, node.missing_seen, node.forced = missing, missing_seen, forced
    filled.n_nodes, filled.node_splits = filled.n_nodes + 1, 0
    filled.full = max(filled.n_nodes, filled.n_splits) >= len(log.nodes)
    filled.full |= filled.n_levels + filled.most_levels > len(log.levels)
    return filled.first_id + filled.n_nodes - 1


@inlined
def close_leaf(stack: Stack, log: Log) -> None:
    """Finish the current block as a leaf. If it has a split that may no longer be made, it is in the log already."""
    block = stack.current[0]
    leaf = block.parent
    if block.low == block.high:
        leaf = _log_node(log, block, int64(0), int64(STOP), boolean(False), boolean(False))
    rows = stack.rows[block.start : block.start + block.size]
    for i in range(len(rows)):
        log.reached[rows[i]] = leaf


@inlined
def close_split(stack: Stack, log: Log, n_children: int, missing: int, missing_seen: bool, forced: bool) -> None:
    """Log the current node, whose splits are logged and whose rows have their keys, and let it wait to be halved."""
    block = stack.current[0]
    block.parent = _log_node(log, block, n_children, missing, missing_seen, forced)
    block.depth, block.low, block.high, block.share = block.depth + 1, 0, n_children - 1, 1.0
    push(stack.blocks, stack.state[0], block)


class Grown(NamedTuple):
    """A grown tree, breadth first. It has only the branches that some rows took."""

    shape: Shape
    above: np.ndarray  # per split: `SPLIT.above`
    forced: np.ndarray  # per node
    reached: np.ndarray  # for each of the rows that it grew on: its leaf
    stats: np.ndarray  # per node: `Log.stats`


class Logs:
    """The logs of one tree, each with room for ``size`` nodes. The other arguments are those of a `Job`."""

    def __init__(self, n_table_rows: int, size: int, most_splits: int, most_levels: int, n_stats: int) -> None:
        self.size, self.most_splits, self.most_levels, self.n_stats = size, most_splits, most_levels, n_stats
        self.reached = np.zeros(n_table_rows, np.int64)
        self.logs: list[Log] = []
        self.lock = threading.Lock()

    def new(self) -> Log:
        size, filled = self.size, np.zeros(2, FILLED)  # the spare one keeps other threads' counters off its cache line
        splits, levels = np.empty(size + self.most_splits, SPLIT), np.empty((size + 2 * self.most_levels, 2), np.int32)
        log = Log(np.empty(size, NODE), splits, levels, np.empty((size, self.n_stats)), self.reached, filled)
        with self.lock:
            filled[0] = len(self.logs) << ID_BITS, 0, 0, 0, 0, self.most_levels, False
            self.logs.append(log)
        return log

    def read(self, rows: np.ndarray | None) -> Grown:
        """Join the logs of a tree that grew on ``rows``. Which thread made a node changes nothing."""
        nodes, stats, splits, levels = (
            _joined([getattr(log, name)[: log.filled[0][count]] for log in self.logs])
            for name, count in (
                ("nodes", "n_nodes"),
                ("stats", "n_nodes"),
                ("splits", "n_splits"),
                ("levels", "n_levels"),
            )
        )
        first = starts([log.filled[0]["n_nodes"] for log in self.logs])
        reached = self.reached if rows is None else self.reached.take(rows)
        first_child, order = starts(nodes["n_children"]), np.zeros(len(nodes), np.int64)
        _order_breadth_first(nodes, first, first_child, np.full(first_child[-1] + len(nodes), -1), order, reached)
        first_split, nodes = starts(nodes["n_splits"]).take(order), nodes.take(order)
        n_splits = nodes["n_splits"] * (nodes["n_children"] > 0)
        kept = runs(first_split, n_splits)
        if len(levels):
            levels = levels[runs(starts(splits["n_levels"])[kept], splits["n_levels"][kept])]
        splits = splits.take(kept)
        fields = splits["feature"].copy(), splits["threshold"].copy(), splits["flipped"].copy()
        table = Splits(starts(n_splits), *fields, starts(splits["n_levels"]), levels[:, 0].copy(), levels[:, 1].copy())
        shape = Shape(nodes["n_children"].copy(), table, nodes["missing"].copy(), nodes["missing_seen"].copy())
        return Grown(shape, splits["above"], nodes["forced"], reached, stats.take(order, axis=0))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1 or not parts[0].dtype.names:
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)  # not field by field


@kernel
def _order_breadth_first(
    nodes: np.ndarray,
    first: np.ndarray,
    first_child: np.ndarray,
    buffer: np.ndarray,
    order: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Fill in ``order``, and turn the ids in ``reached`` into places in it. ``first`` is where each log's nodes start.

    A node whose split was never carried out becomes a leaf.
    """
    place, children, in_log = buffer[: len(nodes)], buffer[len(nodes) :], (1 << ID_BITS) - 1
    for i in range(1, len(nodes)):
        parent = first[nodes[i].parent >> ID_BITS] + (nodes[i].parent & in_log)
        children[first_child[parent] + nodes[i].key] = i
    length = 1
    for i in range(len(order)):
        node, place[order[i]] = nodes[order[i]], i
        if node.n_children and children[first_child[order[i]]] < 0:
            node.n_children, node.missing, node.missing_seen, node.forced = 0, STOP, False, False
        for branch in range(node.n_children):
            order[length], length = children[first_child[order[i]] + branch], length + 1
    for row in range(len(reached)):
        reached[row] = place[first[reached[row] >> ID_BITS] + (reached[row] & in_log)]
