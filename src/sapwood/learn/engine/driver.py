"""Growing one tree: threads share the columns of each large node, and then take whole subtrees.

At each node a learner takes four steps: it adds up the node's totals (OPEN), finds a candidate split for each column
(SEARCH), chooses one (CHOOSE), and gives every row its branch (DIVIDE). The engine then halves the block (NEXT) and
parts its sorted columns (PARTITION). A learner's kernel runs these steps in a loop, so no Python runs for a small
node.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64
from sapwood._threads import checkpoint, parallel_map, parallel_work, spans
from sapwood.learn.engine.log import Grown, Log, Logs, close_leaf
from sapwood.learn.engine.stack import BLOCK, STATE, Stack, halve, next_place, pop

NEXT, OPEN, SEARCH, CHOOSE, DIVIDE, LEAF, PARTITION, PAUSE = range(8)

UNLIMITED = 2**31
EFFORT_PER_CALL = 20_000_000  # cells: about a twentieth of a second, after which Python can hear Ctrl-C
SHARED_EFFORT = 100_000  # a block with fewer cells is done before a second thread has woken
LARGE_SHARE = 1.5  # times one thread's part of the rows: a node this large would keep the others waiting
PIECES = 6  # a thread's part is cut into at least so many subtrees, so that all finish together
LOG_SIZE = 16_384


class Job(NamedTuple):
    """A learner on a table."""

    # A kernel of (inputs, stack, log, node, scratch, spill, step, first, stop). It takes `step`, on the columns
    # `first:stop`, and further steps for as long as `carries_on` says. It returns the step that is due.
    run: Callable[..., int]
    inputs: Any  # what it reads and never changes
    allocate: Callable[[], tuple[Any, Any]]  # a thread's record of its open node, and its scratch
    n_table_rows: int
    row_effort: int  # the cost of searching one row, in cells
    root: np.ndarray  # one BLOCK, with what the learner hands down
    max_leaves: int | None = None  # if given, the split that gains most is always made next
    most_splits: int = 1  # that one node can log
    most_levels: int = 0
    n_stats: int = 0  # to log for each node. Only a job that blends rows has any


@inlined
def advance(stack: Stack, log: Log, weight: np.ndarray, spill: np.ndarray, step: int) -> int:
    """Take the step LEAF or NEXT, and return the one that is then due. ``weight`` is per row, or empty."""
    state, block = stack.state[0], stack.current[0]
    if step == LEAF:
        close_leaf(stack, log)
        return NEXT
    if not 0 < state.n_blocks < len(stack.blocks) or state.effort <= 0 or log.filled[0].full:
        return PAUSE
    waiting = stack.blocks[next_place(state)]
    if len(stack.parts) and waiting.start + 2 * waiting.size >= len(stack.rows):
        return PAUSE
    pop(stack)
    if block.low == block.high:
        return OPEN
    if state.splits_left == 0:
        return LEAF
    state.splits_left, state.effort = state.splits_left - 1, state.effort - block.size
    block.final |= state.splits_left == 0
    halve(stack, weight, spill)
    return NEXT if block.final or (block.size == 2 and not block.blended) else PARTITION


@inlined
def carries_on(stack: Stack, step: int) -> bool:
    return int64(step) != PAUSE and stack.current[0].size < stack.state[0].large


class _Subtree(NamedTuple):
    """A block on its way to another thread."""

    block: np.void
    arrays: tuple[np.ndarray, ...]  # the first four of a `Stack`

    def size(self) -> int:
        return int(self.block["size"])


class Growth:
    """One tree while it grows, from the ``entries`` of some ``rows`` (None for all). The entries are overwritten."""

    def __init__(self, job: Job, entries: np.ndarray, rows: np.ndarray | None, threads: int) -> None:
        self.job, self.rows, self.n_rows = job, rows, entries.shape[1]
        self.threads = threads if self.n_rows * job.row_effort >= SHARED_EFFORT else 1
        self.blends = job.n_stats > 0
        self.logs = Logs(
            job.n_table_rows, min(LOG_SIZE, 2 * self.n_rows), job.most_splits, job.most_levels, job.n_stats
        )
        self.helpers: dict[int, Worker] = {}
        self.trunk = Worker(self)
        root = job.root.copy()[0]
        root["size"], root["parent"], root["gain"] = self.n_rows, -1, np.inf
        at_position = np.arange(self.n_rows, dtype=np.uint32) if rows is None else rows.astype(np.uint32)
        keys, parts = np.zeros(self.n_rows, np.int32), np.ones(self.n_rows * self.blends)
        self.trunk.take(_Subtree(root, (entries, at_position, keys, parts)))

    def run(self) -> Grown:
        trunk, job = self.trunk, self.job
        in_turn = self.threads == 1 or job.max_leaves is not None
        large = EFFORT_PER_CALL // job.row_effort
        if self.threads > 1:
            share = (
                0 if in_turn else self.n_rows / self.threads * (LARGE_SHARE / PIECES if self.blends else LARGE_SHARE)
            )
            large = min(large, max(int(share), SHARED_EFFORT // job.row_effort))
        batch: list[_Subtree] = []
        while trunk.busy:
            if in_turn or trunk.next_block["size"] >= large:
                self.take_steps(NEXT, large)
            else:
                batch.append(trunk.give_away())
            # Blends make ever more copies of rows, so these must not all wait for the end.
            if not trunk.busy or (self.blends and sum(map(_Subtree.size, batch)) >= self.n_rows):
                parallel_work(self._grow_subtree, batch, _Subtree.size, self.threads)
        self.helpers.clear()
        del self.trunk, trunk  # the entries are as large as the table, and the tree can be too
        return self.logs.read(self.rows)

    def take_steps(self, step: int, large: int, until: int = NEXT) -> int:
        """Work on the trunk from ``step`` to a pause, or at a ``large`` block to the step ``until`` or its last."""
        trunk = self.trunk
        trunk.prepare(large, EFFORT_PER_CALL // self.job.row_effort + 1)
        while True:
            step = self._share_columns(step) if step in (SEARCH, PARTITION) else trunk.run(step)
            if step in (until, NEXT, PAUSE):
                return step

    def _share_columns(self, step: int) -> int:
        trunk = self.trunk
        n_columns = int(trunk.state["n_columns"]) if step == SEARCH else len(trunk.stack.entries)
        effort = int(trunk.stack.current[0]["size"]) * self.job.row_effort
        threads = self.threads if len(trunk.stack.entries) and effort >= SHARED_EFFORT else 1
        tasks = spans(n_columns, threads * (1 + effort // (EFFORT_PER_CALL * threads)))
        helper = self._helper if threads > 1 else lambda: trunk
        return parallel_map(lambda span: trunk.run(step, span, helper()), tasks, threads)[0]

    def _helper(self) -> "Worker":
        if (thread := threading.get_ident()) not in self.helpers:
            self.helpers[thread] = Worker(self)
        return self.helpers[thread]

    def _grow_subtree(self, subtree: _Subtree) -> list[_Subtree]:
        """Finish a small subtree. Of a larger one make one split, and hand back the halves."""
        worker, row_effort = self._helper(), self.job.row_effort
        worker.take(subtree)
        small = self.blends or subtree.size() <= max(
            self.n_rows // (PIECES * self.threads), SHARED_EFFORT // row_effort
        )
        while worker.busy:
            worker.prepare(UNLIMITED, EFFORT_PER_CALL // row_effort + 1 if small else 1)
            worker.run(NEXT)
            if not small:
                break
        return [worker.give_away() for _ in range(worker.state["n_blocks"])]


class Worker:
    """One thread's stack, log and buffers."""

    def __init__(self, growth: Growth) -> None:
        self.job, self.new_log, self.blends = growth.job, growth.logs.new, growth.blends
        self.node, self.scratch = self.job.allocate()
        self.spill = np.empty(growth.n_rows + 1, np.uint64)
        self.log = self.new_log()
        states = np.zeros(2, STATE)
        self.state = states[0]
        self.state["best_first"] = self.job.max_leaves is not None
        self.state["splits_left"] = -1 if self.job.max_leaves is None else min(self.job.max_leaves, UNLIMITED) - 1
        place = np.empty(growth.n_rows * (1 + self.blends), np.uint32)
        self.stack = Stack(place, place, place, place, np.empty(32, BLOCK), np.zeros(2, BLOCK), states, place)

    def run(self, step: int, span: tuple[int, int] = (0, UNLIMITED), helper: "Worker | None" = None) -> int:
        own = helper or self
        return self.job.run(self.job.inputs, self.stack, self.log, self.node, own.scratch, own.spill, step, *span)

    @property
    def busy(self) -> bool:
        checkpoint()
        return bool(self.state["n_blocks"])

    @property
    def next_block(self) -> Any:
        return self.stack.blocks[0 if self.state["best_first"] else self.state["n_blocks"] - 1]

    def take(self, subtree: _Subtree) -> None:
        self.stack = Stack._make((*subtree.arrays, *self.stack[4:]))
        self.stack.blocks[0], self.state["n_blocks"] = subtree.block, 1

    def give_away(self) -> _Subtree:
        """A block that may outgrow its place leaves with a copy of its rows."""
        block = self.next_block.copy()
        arrays: tuple[np.ndarray, ...] = self.stack[:4]
        self.state["n_blocks"] -= 1
        if self.blends:
            arrays = tuple(array[..., block["start"] : block["start"] + block["size"]].copy() for array in arrays)
            block["start"] = 0
        return _Subtree(block, arrays)

    def prepare(self, large: int, effort: int) -> None:
        """Set the limits of the next call, and make room for its first step, since kernels cannot allocate."""
        self.state["large"], self.state["effort"] = large, effort
        stack = self.stack
        if self.log.filled[0]["full"]:
            self.log = self.new_log()
        if self.state["n_blocks"] == len(stack.blocks):
            self.stack = stack._replace(blocks=np.concatenate([stack.blocks, stack.blocks]))
        if self.blends and self.state["n_blocks"]:
            end = int(self.next_block["start"] + self.next_block["size"])
            if end + self.next_block["size"] >= len(stack.rows):
                # Pages that are never touched cost nothing, so a generous size saves copying again.
                longer = [np.empty((*array.shape[:-1], 3 * end + 1), array.dtype) for array in stack[:4]]
                for new, old in zip(longer, stack, strict=False):
                    new[..., :end] = old[..., :end]
                self.stack = Stack._make((*longer, *self.stack[4:]))


class Survey:
    """A root whose columns have all been searched. Any of its candidates can then be tried out."""

    def __init__(self, job: Job, entries: np.ndarray, rows: np.ndarray | None, threads: int) -> None:
        growth = Growth(job, entries, rows, threads)
        self.job, self._worker = job, growth.trunk
        self.node, self.rows, self.keys = growth.trunk.node, growth.trunk.stack.rows, growth.trunk.stack.keys
        self.searched = growth.take_steps(NEXT, large=0, until=CHOOSE) == CHOOSE  # it may be too small, or pure
        self.n_columns = int(growth.trunk.state["n_columns"])
        self._root = growth.trunk.stack.current.copy()
        if self.searched:
            growth.trunk.run(CHOOSE)

    def divide(self, place: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """Give the ``rows`` their ``keys`` by one candidate. Returns the node, the split and the levels, as logged."""
        worker, log = self._worker, self._worker.log
        worker.stack.current[:], worker.state["n_blocks"] = self._root, 0
        log.filled["n_nodes"] = log.filled["n_splits"] = log.filled["n_levels"] = 0
        self.node.summary["chosen"] = place
        worker.run(DIVIDE)
        return log.nodes[0], log.splits[:1], log.levels[: log.filled[0]["n_levels"]]
