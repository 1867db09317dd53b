"""The encoded rows, in blocks that stay on the workers."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
from dask.delayed import Delayed

from sapwood.data.examples import Examples, examples_for
from sapwood.data.flags import flags_and_missing
from sapwood.data.partitions import Partition, Survey
from sapwood.data.sampling import with_counts
from sapwood.learn.distributed.cluster import Cluster, merged, task
from sapwood.learn.distributed.hold_out import HoldOut
from sapwood.learn.distributed.source import Partitioned
from sapwood.learn.outliers import extremes
from sapwood.tree.schema import Kind, Schema
from sapwood.tree.tables import starts

BLOCKS_PER_THREAD = 2  # at least, so that every thread has work
BLOCK_SIZE = 2**25  # bytes; small partitions are joined up to this, since each block sends a whole histogram
SAMPLE = 16  # times the root of the number of rows: several for each quantile that is wanted


class Block(NamedTuple):
    """The arrays of `Examples`."""

    X: np.ndarray  # column by column
    y: np.ndarray
    weight: np.ndarray | None
    copies: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Block":
        weight, copies = (None if array is None else array[rows] for array in (self.weight, self.copies))
        return Block(self.X.T.take(rows, axis=1).T, self.y[rows], weight, copies)

    def examples(self, schema: Schema) -> Examples:
        return Examples(schema, self.X, self.y, self.weight, copies=self.copies)


class Summary(NamedTuple):
    """What the client learns of some blocks while they are encoded."""

    flag: np.ndarray  # per column, as in `Column`
    had_missing: np.ndarray
    n_rows: int  # counting copies
    extremes: np.ndarray  # of a numeric target: see `outliers.extremes`
    weight: float
    root_of_squares: float  # of the weights

    @classmethod
    def of(cls, block: Block) -> "Summary":
        weight = np.ones(len(block.y)) if block.weight is None else block.weight
        n_rows = len(block.y) if block.copies is None else int(block.copies.sum())
        ends = extremes(block.y, block.copies)
        X = block.X if len(block.y) else np.zeros((1, block.X.shape[1]))
        flags, had_missing = map(np.array, flags_and_missing(X))
        return cls(flags, had_missing, n_rows, ends, weight.sum(), scipy.linalg.norm(weight))

    @classmethod
    def merge(cls, parts: list["Summary"]) -> "Summary":
        flag, had_missing, n_rows, ends, weight, roots = zip(*parts, strict=True)
        by_column = np.all(flag, axis=0), np.any(had_missing, axis=0)
        return cls(*by_column, sum(n_rows), extremes(np.concatenate(ends)), sum(weight), math.hypot(*roots))


@dataclass(frozen=True, eq=False)
class Table:
    """A table on the workers, and what the client knows of it."""

    header: Examples  # without rows: the schema, the class weights and the costs
    blocks: list[Delayed]
    n_rows: int  # counting copies
    sample: Delayed  # some rows of X, at random
    summary: Summary

    @property
    def row_size(self) -> int:
        return 8 * (len(self.header.schema.columns) + 2)


def encode_table(
    cluster: Cluster, source: Partitioned, found: Survey, header: Examples, counts: bool, hold_out: HoldOut | None
) -> tuple[Table, list[Delayed]]:
    """Leave the rows on the workers. The table to grow on, and the blocks that are held out."""
    schema, n_rows = header.schema, found.n_rows
    fitting = min(BLOCK_SIZE, cluster.task_size) // (8 * len(schema.columns))
    runs = _runs(found.rows, min(fitting, n_rows // (BLOCKS_PER_THREAD * cluster.threads)))
    first_rows = dict(zip(found.rows, starts(list(found.rows.values())).tolist(), strict=False))
    pairs = source.map(_encode_sides, schema=schema, counts=counts, hold_out=hold_out, first_rows=first_rows)
    blocks, held = ([task(_join_side, [pairs[i] for i in run], side) for run in runs.values()] for side in range(2))
    share = min(min(SAMPLE * np.sqrt(n_rows), cluster.task_size / (8 * len(schema.columns))) / n_rows, 1.0)
    sample = task(np.concatenate, [task(_sample, block, share, seed) for seed, block in enumerate(blocks)])
    summaries = [task(Summary.of, block) for block in blocks + (held if hold_out else [])]
    totals = [merged(Summary.merge, summaries[: len(blocks)]), merged(Summary.merge, summaries)]
    # One request, so that each block is summed and sampled while it is in memory.
    grown_on, everything, sample, *kept = cluster.keep([*totals, sample, *blocks, *(held if hold_out else [])])
    grown_on, everything = cluster.fetch(grown_on), cluster.fetch(everything)
    columns = tuple(
        replace(column, flag=bool(flag) and column.kind is Kind.NUMBER, had_missing=bool(had_missing))
        for column, flag, had_missing in zip(schema.columns, everything.flag, everything.had_missing, strict=True)
    )
    header = replace(header, schema=replace(schema, columns=columns))
    summary = grown_on._replace(extremes=everything.extremes)
    return Table(header, kept[: len(blocks)], grown_on.n_rows, sample, summary), kept[len(blocks) :]


def with_targets_clipped(cluster: Cluster, blocks: list[Delayed], limits: tuple[float, float]) -> list[Delayed]:
    return cluster.keep([task(_clip, block, limits) for block in blocks])


def _clip(block: Block | None, limits: tuple[float, float]) -> Block | None:
    return block and block._replace(y=block.y.clip(*limits))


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
    X, y, weight = partition.X, partition.y, partition.weight
    if not len(X) or (schema.classes is not None and not (y.isna() | y.isin(schema.classes)).any()):
        return None
    examples = examples_for(schema, X, y, weight)
    return Block(np.asfortranarray(examples.X), examples.y, examples.weight)


def _encode_sides(
    number: int,
    partition: Partition,
    schema: Schema,
    counts: bool,
    hold_out: HoldOut | None,
    first_rows: dict[int, int],
) -> tuple[Block, ...]:
    """The partition's rows to grow on and, if some are held out, those."""
    if (block := encode_partition(number, partition, schema)) is None:
        return ()
    if counts:
        block = block._replace(copies=with_counts(block.examples(schema)).copies)
    if hold_out is None:
        return (block,)
    held = hold_out.held(block.examples(schema), first_rows[number], partition.groups)
    if block.copies is None:
        return block.take(np.flatnonzero(~held.astype(bool))), block.take(np.flatnonzero(held))
    return tuple(
        block._replace(weight=copies.astype(np.float64), copies=copies).take(np.flatnonzero(copies))
        for copies in (block.copies - held, held)
    )


def _sample(block: Block, share: float, seed: int) -> np.ndarray:
    n_rows = len(block.y)
    return block.X[np.random.default_rng(seed).choice(n_rows, int(np.ceil(share * n_rows)), replace=False)]


def _join_side(pairs: list[tuple[Block, ...]], side: int) -> Block:
    return join([pair[side] for pair in pairs])


def join(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    X, y, *optional = zip(*blocks, strict=True)
    by_column = np.concatenate([part.T for part in X], axis=1)
    return Block(by_column.T, np.concatenate(y), *(None if p[0] is None else np.concatenate(p) for p in optional))
