"""The encoded rows, in blocks that stay on the workers."""

from dataclasses import dataclass, replace
from operator import getitem
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from sapwood.data.describe import whole_columns
from sapwood.data.examples import Examples, examples_for
from sapwood.data.partitions import Partition, Survey
from sapwood.learn.distributed.cluster import Cluster, merged, task
from sapwood.learn.distributed.source import Partitioned
from sapwood.tree.schema import Kind, Schema

BLOCKS_PER_THREAD = 2  # at least, so that every thread has work
BLOCK_SIZE = 2**25  # bytes; small partitions are joined up to this, since each block sends a whole histogram
SAMPLE = 16  # times the root of the number of rows: several for each quantile that is wanted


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
    sample: Delayed  # some rows of X, at random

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


def encode_table(
    cluster: Cluster, source: Partitioned, found: Survey, header: Examples, hold_out: HoldOut | None
) -> tuple[Table, list[Delayed]]:
    """Leave the rows on the workers. The table to grow on, and the blocks that are held out."""
    schema, n_rows = header.schema, found.n_rows
    fitting = min(BLOCK_SIZE, cluster.task_size) // (8 * len(schema.columns))
    runs = _runs(found.rows, min(fitting, n_rows // (BLOCKS_PER_THREAD * cluster.threads)))
    parts = source.map(encode_partition, schema=schema)
    blocks = [parts[run[0]] if len(run) == 1 else task(_join, [parts[i] for i in run]) for run in runs.values()]
    whole, held = merged(_all_whole, [task(_whole, block) for block in blocks]), []
    if hold_out is not None:
        pairs = [task(_divide, block, start, *hold_out) for block, start in zip(blocks, runs, strict=True)]
        blocks, held = ([task(getitem, pair, side) for pair in pairs] for side in range(2))
        n_rows -= hold_out.count(n_rows)
    share = min(min(SAMPLE * np.sqrt(n_rows), cluster.task_size / (8 * len(schema.columns))) / n_rows, 1.0)
    sample = task(np.concatenate, [task(_sample, block, share, seed) for seed, block in enumerate(blocks)])
    whole, sample, *kept = cluster.keep([whole, sample, *blocks, *held])  # while each block is in memory
    columns = tuple(
        replace(column, whole=is_whole and column.kind is Kind.NUMBER)
        for column, is_whole in zip(schema.columns, cluster.fetch(whole), strict=True)
    )
    header = replace(header, schema=replace(schema, columns=columns))
    return Table(header, kept[: len(blocks)], n_rows, sample), kept[len(blocks) :]


def _runs(rows: dict[int, int], most: int) -> dict[int, list[int]]:
    """By its first row, each run of partitions that make one block."""
    runs: dict[int, list[int]] = {}
    first = start = 0
    for number, size in rows.items():
        first = start if start + size - first > most else first
        runs.setdefault(first, []).append(number)
        start += size
    return runs


def encode_partition(_: int, partition: Partition, schema: Schema) -> Block | None:
    """None if the partition has no row of a known class, or none at all."""
    X, y, weight = partition
    if not len(X) or (schema.classes is not None and not (y.isna() | y.isin(schema.classes)).any()):
        return None
    examples = examples_for(schema, X, y, weight)
    return Block(np.asfortranarray(examples.X), examples.y, examples.weight)


def _sample(block: Block, share: float, seed: int) -> np.ndarray:
    n_rows = len(block.y)
    return block.X[np.random.default_rng(seed).choice(n_rows, int(np.ceil(share * n_rows)), replace=False)]


def _whole(block: Block) -> list[bool]:
    return whole_columns(block.X)


def _all_whole(parts: list[list[bool]]) -> list[bool]:
    return np.all(parts, axis=0).tolist()


def _join(blocks: list[Block]) -> Block:
    X, y, weight = zip(*blocks, strict=True)
    by_column = np.concatenate([part.T for part in X], axis=1)
    return Block(by_column.T, np.concatenate(y), None if weight[0] is None else np.concatenate(weight))


def _divide(block: Block, start: int, every: int, seed: int) -> tuple[Block, Block]:
    held = HoldOut(every, seed).marks(start, start + len(block.y))
    return block.take(np.flatnonzero(~held)), block.take(np.flatnonzero(held))
