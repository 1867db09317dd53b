"""Trying every cut inside the buckets that could hold the best one.

Their cells, and no others, go to the workers that search them. Buckets are searched independently, so they
are dealt into as many groups as it takes for each to fit a task.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood._jit import kernel
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, Scoring, add, clear, score_of
from sapwood.learn.distributed.blocks import Block
from sapwood.learn.distributed.cluster import GROUP
from sapwood.learn.distributed.histograms import Pass, bucket_of, unpacked
from sapwood.learn.distributed.rules import Lane, Rules, copies_of
from sapwood.learn.distributed.search import Cut, Draft, Findings, with_direction
from sapwood.learn.distributed.top import Located
from sapwood.learn.sorting import position_of, sort_columns
from sapwood.tree.tables import starts

CELL_SIZE = 40  # bytes


class Wanted(NamedTuple):
    """The opened buckets of a pass. They are numbered in order."""

    buckets: np.ndarray  # each one's number in the histogram
    groups: np.ndarray
    searched: np.ndarray  # (features, slots): whether it has any

    @classmethod
    def of(cls, drafts: dict[int, Draft], plan: Pass, task_size: int) -> "Wanted":
        """``drafts`` are by slot."""
        searched, first = np.zeros(plan.places.shape, np.bool_), plan.places["start"][0]
        for slot, draft in drafts.items():
            searched[draft.features, slot] = True
        buckets = np.concatenate([draft.opened + first[slot] for slot, draft in drafts.items()])
        sizes = np.concatenate([draft.sizes for draft in drafts.values()])
        groups = np.unique((sizes.cumsum() - sizes) * CELL_SIZE // task_size, return_inverse=True)[1]
        return cls(buckets, groups.astype(np.int32), searched)


def no_cells(rules: Rules) -> pd.DataFrame:
    """A frame like those of `collect`."""
    numbers, values = np.empty(0, np.int32), np.empty(0)
    return pd.DataFrame(
        {"opened": numbers, "value": values, "y": rules.header.y, "weight": values, "copies": values, GROUP: numbers}
    )


def collect(
    block: Block, codes: np.ndarray, located: Located, plan: Pass, wanted: Wanted, rules: Rules
) -> pd.DataFrame:
    """The block's cells in the opened buckets."""
    is_open, found, pieces = (np.zeros(plan.n_buckets, np.bool_), np.empty((2, len(located.rows) + 1), np.uint32), [])
    is_open[wanted.buckets] = True
    for feature in np.flatnonzero(wanted.searched.any(axis=1)):
        n_found = _find_cells(codes[feature], located, plan.places[feature], wanted.searched[feature], is_open, found)
        rows, buckets = found[:, :n_found].copy()
        pieces.append((rows, buckets, block.X[:, feature].take(rows)))
    rows, buckets, values = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    numbers = np.empty(plan.n_buckets, np.int32)
    numbers[wanted.buckets] = np.arange(len(wanted.buckets))
    opened, weight, copies = numbers.take(buckets), rules.scaled_weights(block, rows), copies_of(block, rows)
    cells = {"opened": opened, "value": values, "y": block.y.take(rows), "weight": weight if len(weight) else 1.0}
    return pd.DataFrame(
        {**cells, "copies": copies if len(copies) else 1.0, GROUP: wanted.groups.take(opened)}, copy=False
    )


@kernel
def _find_cells(
    column: np.ndarray,
    located: Located,
    places: np.ndarray,
    searched: np.ndarray,
    is_open: np.ndarray,
    found: np.ndarray,
) -> int:
    """Write the row and the bucket of each cell in an opened bucket to ``found``, and count them."""
    (rows, starts), n_found = located, np.uint64(0)
    for slot in range(len(places)):
        if not searched[slot]:
            continue
        place = unpacked(places[slot])
        for i in range(np.uint64(starts[slot]), np.uint64(starts[slot + 1])):
            bucket = bucket_of(place, column[rows[i]])
            if is_open[bucket]:
                found[0, n_found], found[1, n_found] = rows[i], bucket
                n_found += np.uint64(1)
    return int(n_found)


class _Cells(NamedTuple):
    """One node's cells."""

    opened: np.ndarray  # the bucket's place in `Draft.opened`
    value: np.ndarray
    weight: np.ndarray
    copies: np.ndarray
    place: np.ndarray  # in a stats vector, of the sum that it adds to
    amount: np.ndarray


class _Best(NamedTuple):
    """Per opened bucket, its first best cut so far."""

    score: np.ndarray
    below: np.ndarray
    above: np.ndarray
    left: np.ndarray


def search_cells(cells: pd.DataFrame, drafts: dict[int, Draft], rules: Rules) -> dict[int, Findings]:
    """By slot, what some whole buckets hold."""
    first = starts([len(draft.opened) for draft in drafts.values()])
    opened, value, y, weight, copies = (cells[name].to_numpy() for name in ("opened", "value", "y", "weight", "copies"))
    owner = np.repeat(np.arange(len(drafts), dtype=np.min_scalar_type(len(drafts))), np.diff(first)).take(opened)
    order, bounds = owner.argsort(kind="stable"), starts(np.bincount(owner, minlength=len(drafts)))
    found = {}
    for i, (slot, draft) in enumerate(drafts.items()):
        if len(own := order[bounds[i] : bounds[i + 1]]):
            target, w = y.take(own), weight.take(own)
            if rules.header.n_classes:
                w *= rules.class_factors.take(target)
                place, amount = target + SUMS, w
            else:
                place, amount = np.full(len(own), SUMS, np.int32), w * (target - draft.node.centre)
            found[slot] = _search_node(
                _Cells(opened.take(own) - first[i], value.take(own), w, copies.take(own), place, amount), draft, rules
            )
    return found


def _search_node(cells: _Cells, draft: Draft, rules: Rules) -> Findings:
    entries, n_opened, cuts = sort_columns(cells.value[:, None])[0], len(draft.opened), []
    for number, lane in enumerate(draft.lanes):
        ends, left = np.full((2, n_opened), np.nan), draft.before + lane.seed[draft.features]
        best = _Best(np.full(n_opened, -np.inf), np.empty(n_opened), np.empty(n_opened), np.empty_like(left))
        _sweep(draft.scoring, rules.directions, lane, draft.features, cells, entries, left, ends, best)
        floor = max(draft.floor, best.score.max() - draft.scoring.tolerance)
        cuts += [
            Cut(
                int(draft.features[i]),
                draft.opened[i],
                best.below[i],
                number,
                best.above[i],
                best.score[i],
                best.left[i].copy(),
            )
            for i in np.flatnonzero(best.score >= floor)
        ]
    here = ~np.isnan(ends[0])
    return Findings(draft.opened[here], ends[0, here], ends[1, here], cuts)


@kernel
def _sweep(
    scoring: Scoring,
    directions: np.ndarray,
    lane: Lane,
    features: np.ndarray,
    cells: _Cells,
    entries: np.ndarray,
    left: np.ndarray,
    ends: np.ndarray,
    best: _Best,
) -> None:
    """Move the cells, by ascending value, into their buckets' ``left``, and score each cut on the way.

    ``ends`` starts as NaN, and is left with each bucket's lowest and highest value.
    """
    for i in range(len(entries)):
        cell = position_of(entries[i])
        bucket, value = cells.opened[cell], cells.value[cell]
        feature, stats, below = features[bucket], left[bucket], ends[1, bucket]
        if np.isnan(below):
            ends[0, bucket] = value
        elif below < value and lane.scanned[feature]:
            directed = with_direction(scoring, directions[feature])
            score = score_of(directed, stats, lane.total[feature]) + lane.bonus[feature]
            if score > best.score[bucket] + scoring.tolerance:
                best.score[bucket], best.below[bucket], best.above[bucket] = score, below, value
                clear(best.left[bucket], scoring.n_sums)
                add(best.left[bucket], stats, scoring.n_sums, 1.0)
        ends[1, bucket] = value
        stats[ROWS] += cells.copies[cell]
        stats[WEIGHT] += cells.weight[cell]
        stats[cells.place[cell]] += cells.amount[cell]
