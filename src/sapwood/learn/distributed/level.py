"""Splitting a batch of nodes: one pass over the blocks for histograms and, where needed, one for cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from sapwood.learn.distributed.cluster import Cluster, at_homes, gather, merged_at_homes, shared, task
from sapwood.learn.distributed.grid import Grid
from sapwood.learn.distributed.histograms import Histogram, Pass, count, merge_histograms, plan_pass
from sapwood.learn.distributed.inside import Wanted, collect, no_cells, search_cells
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.distributed.search import Draft, Findings, decide, draft
from sapwood.learn.distributed.top import Frontier, Node, Path, locate


@dataclass(eq=False)
class Coded:
    """A table that is ready for histograms."""

    blocks: list[Delayed]
    codes: list[Delayed]  # computed in the first pass, so that a spilled block is read once for both
    grid: Delayed
    rules: Delayed


class _Drafts(NamedTuple):
    by_slot: dict[int, Draft]
    again: list[Node]


def split_nodes(
    cluster: Cluster,
    table: Coded,
    rules: Rules,
    top: Mapping[Path, Node],
    nodes: Sequence[Node],
    shifts: Sequence[np.ndarray],
) -> list[Node]:
    """Those of ``nodes`` that are split, with their questions; their children; and any to count again."""
    plan, frontier = shared(plan_pass(nodes, shifts)), shared(Frontier.of(top, nodes, rules.header.schema))
    homes = cluster.homes(table.blocks)
    located = at_homes(homes, locate, table.blocks, frontier)
    counts = at_homes(homes, count, table.blocks, table.codes, located, plan, table.rules)
    histogram = merged_at_homes(homes, merge_histograms, counts)
    drafts = task(_draft_all, shared(nodes), plan, histogram, table.grid, table.rules)
    wanted = task(_wanted, drafts, plan, cluster.task_size)
    plan, drafts, wanted, *kept = cluster.keep([plan, drafts, wanted, *located, *table.codes])
    located, table.codes = kept[: len(located)], kept[len(located) :]
    found = []
    if n_groups := cluster.fetch(task(_count_groups, wanted)):
        cells = at_homes(homes, collect, table.blocks, table.codes, located, plan, wanted, table.rules)
        found = [task(_search_group, group, drafts, table.rules) for group in gather(cells, no_cells(rules), n_groups)]
    return cluster.fetch(task(_decide_all, drafts, found, table.grid, table.rules))


def _draft_all(nodes: Sequence[Node], plan: Pass, histogram: Histogram, grid: Grid, rules: Rules) -> _Drafts:
    results = [draft(node, slot, plan, histogram, grid, rules) for slot, node in enumerate(nodes)]
    return _Drafts(
        {slot: result for slot, result in enumerate(results) if isinstance(result, Draft)},
        [result for result in results if isinstance(result, Node)],
    )


def _wanted(drafts: _Drafts, plan: Pass, task_size: int) -> Wanted | None:
    return Wanted.of(drafts.by_slot, plan, task_size) if drafts.by_slot else None


def _count_groups(wanted: Wanted | None) -> int:
    return 0 if wanted is None else int(wanted.groups.max(initial=-1)) + 1


def _search_group(cells: pd.DataFrame, drafts: _Drafts, rules: Rules) -> dict[int, Findings]:
    return search_cells(cells, drafts.by_slot, rules)


def _decide_all(drafts: _Drafts, found: list[dict[int, Findings]], grid: Grid, rules: Rules) -> list[Node]:
    nodes = list(drafts.again)
    for slot, drafted in drafts.by_slot.items():
        nodes += decide(drafted, [group[slot] for group in found if slot in group], grid, rules)
    return nodes
