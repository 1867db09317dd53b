"""Counting a block's rows into buckets: for each node and feature, a run of them and then one for missing values.

A bucket is a power of two adjacent codes. Large nodes get narrow ones, and only over the codes that they
hold. To be small to send, a bucket keeps no more than is needed to work out its stats:

- classes without weights: each class's rows, as integers;
- classes with weights: the rows, then each class's sample weight;
- regression: the stats, then the weighted sum of squares.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT
from sapwood.learn.distributed.blocks import Block
from sapwood.learn.distributed.grid import buckets_for
from sapwood.learn.distributed.rules import Rules, copies_of
from sapwood.learn.distributed.top import Located, Node
from sapwood.learn.scan import weight_at

SQUARES = SUMS + 1

# A code's bucket is `base + (code >> shift)`. That of a missing value would lie beyond `missing`, and is held there.
PLACE = np.dtype([(name, np.int32) for name in ("start", "base", "shift", "missing")])


class Pass(NamedTuple):
    """What every block is told, to count the rows of some nodes."""

    places: np.ndarray  # (features, slots) PLACE; a node's buckets are adjacent
    centres: np.ndarray  # per slot

    @property
    def n_buckets(self) -> int:
        return int(self.places["missing"][-1, -1]) + 1


class Histogram(NamedTuple):
    buckets: np.ndarray
    # Per slot, for regression:
    lowest: np.ndarray  # target
    highest: np.ndarray
    purest: np.ndarray  # the summed purity of the rows, each taken alone


def bucket_type(rules: Rules) -> tuple[int, np.dtype]:
    """The width and the type of a bucket."""
    n_classes = rules.header.n_classes
    if n_classes and rules.weight_scale is None:
        return n_classes, np.dtype(np.int32 if rules.n_rows < 2**31 else np.int64)
    return n_classes + 1 if n_classes else SQUARES + 1, np.dtype(np.float64)


def shifts_for(node: Node, fixed: np.ndarray, most: int) -> np.ndarray:
    """Per feature, how often its codes are halved to give the node's buckets, of which ``most`` fit."""
    wanted = max(min(buckets_for(node.rows), most), 2)
    return np.where(fixed, 0, np.ceil(np.log2(np.maximum((node.last - node.first + 1) / wanted, 1)))).astype(int)


def count_buckets(node: Node, shifts: np.ndarray) -> np.ndarray:
    """Per feature, with the one for missing values."""
    return (node.last >> shifts) - (node.first >> shifts) + 2


def plan_pass(nodes: Sequence[Node], shifts: Sequence[np.ndarray]) -> Pass:
    sizes = np.array(list(map(count_buckets, nodes, shifts)))
    places = np.empty(sizes.shape, PLACE)
    places["missing"] = sizes.cumsum().reshape(sizes.shape) - 1
    places["start"], places["shift"] = places["missing"] + 1 - sizes, shifts
    places["base"] = places["start"] - (np.array([node.first for node in nodes]) >> places["shift"])
    return Pass(places.T.copy(), np.array([node.centre for node in nodes]))


@inlined
def bucket_of(place: tuple[np.uint64, ...], code: int) -> np.uint64:
    base, shift, missing = place
    return min(base + (np.uint64(code) >> shift), missing)


@inlined
def unpacked(place: Any) -> tuple[np.uint64, ...]:
    """A PLACE for `bucket_of`, which a loop can keep in registers. A negative base wraps, and wraps back."""
    return np.uint64(place.base), np.uint64(place.shift), np.uint64(place.missing)


def count(block: Block, codes: np.ndarray, located: Located, plan: Pass, rules: Rules) -> Histogram:
    width, dtype = bucket_type(rules)
    buckets, y = np.zeros((plan.n_buckets, width), dtype), block.y.take(located.rows)
    weight, copies, summary = (
        rules.scaled_weights(block, located.rows),
        copies_of(block, located.rows),
        np.empty((3, 0)),
    )
    if rules.header.n_classes:
        weight = weight[:0] if rules.weight_scale is None else weight
        _count_classes(codes, located, plan.places, y.astype(np.uint16), weight, copies, buckets)
        return Histogram(buckets, *summary)
    summary = np.array([[np.inf], [-np.inf], [0.0]]).repeat(len(plan.centres), axis=1)
    filled = np.diff(located.starts) > 0
    summary[0, filled] = np.minimum.reduceat(y, first := located.starts[:-1][filled])
    summary[1, filled] = np.maximum.reduceat(y, first)
    y -= located.spread(plan.centres)
    purest = y * (np.log(y, out=np.zeros_like(y), where=y > 0) if rules.criterion == "poisson" else y)
    summary[2, filled] = np.add.reduceat(purest * weight if len(weight) else purest, first)
    _count_numbers(codes, located, plan.places, y, weight, copies, buckets)
    return Histogram(buckets, *summary)


@kernel
def _count_classes(
    codes: np.ndarray,
    located: Located,
    places: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    copies: np.ndarray,
    buckets: np.ndarray,
) -> None:
    rows, starts = located
    for feature in range(len(codes)):
        for slot in range(len(starts) - 1):
            column, place = codes[feature], unpacked(places[feature, slot])
            for i in range(np.uint64(starts[slot]), np.uint64(starts[slot + 1])):
                bucket = bucket_of(place, column[rows[i]])
                if len(weight):
                    buckets[bucket, ROWS] += int(weight_at(copies, np.uint64(i)))
                    buckets[bucket, labels[i] + np.uint16(1)] += weight[i]
                else:
                    buckets[bucket, labels[i]] += int(copies[i]) if len(copies) else 1


@kernel
def _count_numbers(
    codes: np.ndarray,
    located: Located,
    places: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    copies: np.ndarray,
    buckets: np.ndarray,
) -> None:
    rows, starts = located
    for feature in range(len(codes)):
        for slot in range(len(starts) - 1):
            column, place = codes[feature], unpacked(places[feature, slot])
            for i in range(np.uint64(starts[slot]), np.uint64(starts[slot + 1])):
                bucket, w, target = (buckets[bucket_of(place, column[rows[i]])], weight_at(weight, np.uint64(i)), y[i])
                bucket[ROWS] += weight_at(copies, np.uint64(i))
                bucket[WEIGHT] += w
                bucket[SUMS] += w * target
                bucket[SQUARES] += w * target * target


def merge_histograms(parts: list[Histogram]) -> Histogram:
    buckets, lowest, highest, purest = zip(*parts, strict=True)
    total = buckets[0].copy()
    for more in buckets[1:]:
        total += more
    return Histogram(total, reduce(np.minimum, lowest), reduce(np.maximum, highest), reduce(np.add, purest))


def stats_of(buckets: np.ndarray, rules: Rules) -> np.ndarray:
    """The stats of some buckets, with the weights of classes and costs applied."""
    n_classes = rules.header.n_classes
    if not n_classes:
        return buckets[:, :SQUARES].copy()
    stats, ones = np.empty((len(buckets), SUMS + n_classes)), np.ones(n_classes)
    stats[:, ROWS] = buckets @ ones if rules.weight_scale is None else buckets[:, ROWS]
    np.multiply(buckets[:, -n_classes:], rules.class_factors, out=stats[:, SUMS:])
    stats[:, WEIGHT] = stats[:, SUMS:] @ ones
    return stats
