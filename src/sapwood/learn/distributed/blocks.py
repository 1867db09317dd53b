"""The encoded rows, in blocks that stay on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from sapwood.data.examples import Examples, examples_for
from sapwood.data.partitions import Partition, naming
from sapwood.learn.distributed.cluster import Cluster, shared, task
from sapwood.tree.schema import Schema

BLOCKS_PER_THREAD = 2  # at least, so that every thread has work
BLOCK_SIZE = 2**25  # bytes; small partitions are joined up to this, since each block sends a whole histogram


class Block(NamedTuple):
    """The arrays of `Examples`."""

    X: np.ndarray  # column by column
    y: np.ndarray
    weight: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Block":
        weight = None if self.weight is None else self.weight[rows]
        return Block(self.X.T.take(rows, axis=1).T, self.y[rows], weight)


@dataclass(frozen=True, eq=False)
class Table:
    """A table on the workers, and what the client knows of it."""

    header: Examples  # without rows: the schema, the class weights and the costs
    blocks: list[Delayed]
    n_rows: int

    @property
    def row_size(self) -> int:
        return 8 * (len(self.header.schema.columns) + 2)


class HoldOut(NamedTuple):
    """One row, at random, of each run of ``every``. Which does not depend on the partitions."""

    every: int
    seed: int

    def marks(self, start: int, stop: int) -> np.ndarray:
        run, place = np.divmod(np.arange(start, stop), self.every)
        return pd.util.hash_array(run + (self.seed << 32)) % np.uint64(self.every) == place

    def count(self, n_rows: int) -> int:
        return n_rows // self.every + int(self.marks(n_rows - n_rows % self.every, n_rows).sum())


def encode_blocks(
    cluster: Cluster,
    partitions: Sequence[Delayed],
    rows: dict[int, int],
    schema: Schema,
    hold_out: HoldOut | None,
) -> tuple[list[Delayed], list[Delayed]]:
    """The blocks to grow on, and those held out. ``rows`` is `Survey.rows`."""
    n_rows, known = sum(rows.values()), shared(schema)
    fitting = min(BLOCK_SIZE, cluster.task_size) // (8 * len(schema.columns))
    most = min(fitting, n_rows // (BLOCKS_PER_THREAD * cluster.threads))
    groups: list[list[Delayed]] = []
    starts, start = [], 0
    for number, size in rows.items():
        if not groups or start + size - starts[-1] > most:
            groups.append([])
            starts.append(start)
        groups[-1].append(task(encode_partition, number, partitions[number], known))
        start += size
    blocks = [group[0] if len(group) == 1 else task(_join, group) for group in groups]
    if hold_out is None:
        return blocks, []
    pairs = [
        task(_divide, block, start, shared(hold_out)) for block, start in zip(blocks, starts, strict=True)
    ]
    return [task(getitem, pair, 0) for pair in pairs], [task(getitem, pair, 1) for pair in pairs]


def encode_partition(number: int, partition: Partition, schema: Schema) -> Block | None:
    """None if the partition has no row of a known class, or none at all."""
    with naming(number):
        X, y, weight = partition.weighty()
        if not len(X) or (schema.classes is not None and not (y.isna() | y.isin(schema.classes)).any()):
            return None
        examples = examples_for(schema, X, y, weight)
        return Block(np.asfortranarray(examples.X), examples.y, examples.weight)


def _join(blocks: list[Block]) -> Block:
    X, y, weight = zip(*blocks, strict=True)
    by_column = np.concatenate([part.T for part in X], axis=1)
    return Block(by_column.T, np.concatenate(y), None if weight[0] is None else np.concatenate(weight))


def _divide(block: Block, start: int, hold_out: HoldOut) -> tuple[Block, Block]:
    held = hold_out.marks(start, start + len(block.y))
    return block.take(np.flatnonzero(~held)), block.take(np.flatnonzero(held))
