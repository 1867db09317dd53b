"""Trying every cut inside the buckets that could hold the best one.

Their cells, and no others, go to the workers that search them. Buckets are searched independently, so they are
dealt into as many groups as it takes for each to fit a task.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood._jit import kernel
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, Judge, add, clear, score_of
from sapwood.learn.distributed.blocks import Block
from sapwood.learn.distributed.cluster import GROUP
from sapwood.learn.distributed.histograms import Pass, bucket_of
from sapwood.learn.distributed.rules import Lane, Rules
from sapwood.learn.distributed.search import Cut, Draft, Findings, with_direction
from sapwood.learn.sorting import position_of, sort_columns
from sapwood.tree.tables import starts

CELL_SIZE = 32  # bytes


class Wanted(NamedTuple):
    """The opened buckets of a pass. They are numbered in order."""

    buckets: np.ndarray  # each one's number in the histogram
    groups: np.ndarray
    features: np.ndarray  # those that have any

    @classmethod
    def of(cls, drafts: dict[int, Draft], plan: Pass, task_size: int) -> "Wanted":
        """``drafts`` are by slot."""
        opened = [
            (draft.opened + plan.places["start"][0, slot], draft.sizes, draft.features)
            for slot, draft in drafts.items()
        ]
        buckets, sizes, features = (np.concatenate(parts) for parts in zip(*opened, strict=True))
        groups = np.unique((sizes.cumsum() - sizes) * CELL_SIZE // task_size, return_inverse=True)[1]
        return cls(buckets, groups.astype(np.int32), np.unique(features))


def cell_frame(
    opened: np.ndarray, value: np.ndarray, y: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> pd.DataFrame:
    weights = {"weight": weight} if len(weight) == len(y) else {"weight": np.ones(len(y))}
    return pd.DataFrame({"opened": opened, "value": value, "y": y, **weights, GROUP: group}, copy=False)


def no_cells(rules: Rules) -> pd.DataFrame:
    numbers, values = np.empty(0, np.int32), np.empty(0)
    return cell_frame(numbers, values, rules.header.y, values, numbers)


def collect(block: Block, codes: np.ndarray, plan: Pass, wanted: Wanted, rules: Rules) -> pd.DataFrame:
    """The block's cells in the opened buckets."""
    rows, slots = plan.frontier.find(block.X)
    numbers = np.full(plan.n_buckets, -1, np.int32)
    numbers[wanted.buckets] = np.arange(len(wanted.buckets))
    is_open, found, pieces = numbers >= 0, np.empty((2, len(rows) + 1), np.int64), []
    for feature in wanted.features:
        chosen, buckets = found[
            :, : _find_cells(codes[feature], rows, slots, plan.places[feature], is_open, found)
        ]
        pieces.append((chosen.copy(), numbers.take(buckets), block.X[:, feature].take(chosen)))
    chosen, opened, values = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    weight = rules.scaled_weights(block, chosen)
    return cell_frame(opened, values, block.y.take(chosen), weight, wanted.groups.take(opened))


@kernel
def _find_cells(
    column: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    places: np.ndarray,
    is_open: np.ndarray,
    found: np.ndarray,
) -> int:
    """Write the row and the bucket of each cell in an opened bucket to ``found``, and count them."""
    n_found = np.uint64(0)
    for i in range(len(rows)):
        bucket = bucket_of(places[np.uint32(slots[i])], column[np.uint64(rows[i])])
        found[0, n_found], found[1, n_found] = rows[i], bucket
        n_found += np.uint64(is_open[bucket])
    return np.int64(n_found)


class _Cells(NamedTuple):
    """One node's cells."""

    opened: np.ndarray  # the bucket's place in `Draft.opened`
    value: np.ndarray
    weight: np.ndarray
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
    opened, value, y, weight = (cells[name].to_numpy() for name in ("opened", "value", "y", "weight"))
    owner = np.repeat(np.arange(len(drafts), dtype=np.min_scalar_type(len(drafts))), np.diff(first)).take(
        opened
    )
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
                _Cells(opened.take(own) - first[i], value.take(own), w, place, amount), draft, rules
            )
    return found


def _search_node(cells: _Cells, draft: Draft, rules: Rules) -> Findings:
    entries, n_opened, cuts = sort_columns(cells.value[:, None])[0], len(draft.opened), []
    for number, lane in enumerate(draft.lanes):
        ends, left = np.full((2, n_opened), np.nan), draft.before + lane.seed[draft.features]
        best = _Best(np.full(n_opened, -np.inf), *np.empty((2, n_opened)), np.empty_like(left))
        _sweep(draft.judge, rules.directions, lane, draft.features, cells, entries, left, ends, best)
        floor = max(draft.floor, best.score.max() - draft.judge.tolerance)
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
    judge: Judge,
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
            directed = with_direction(judge, directions[feature])
            score = score_of(directed, stats, lane.total[feature]) + lane.bonus[feature]
            if score > best.score[bucket] + judge.tolerance:
                best.score[bucket], best.below[bucket], best.above[bucket] = score, below, value
                clear(best.left[bucket], judge.n_sums)
                add(best.left[bucket], stats, judge.n_sums, 1.0)
        ends[1, bucket] = value
        stats[ROWS] += 1
        stats[WEIGHT] += cells.weight[cell]
        stats[cells.place[cell]] += cells.amount[cell]
