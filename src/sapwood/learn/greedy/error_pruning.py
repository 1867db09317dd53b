"""C4.5's collapsing, and its error-based pruning with subtree raising (Quinlan 1993, chapter 4).

Pruning walks the tree with the training rows, children first. To see what raising a subtree would do, it
takes a node's rows on a *trial* walk through its heaviest child. A node's instances are always one run of a
single array: blended ones are scaled in place on the way down and scaled back on the way up, so memory does
not grow with missing values.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import boolean, inlined, int64, kernel, subroutine, uint64
from sapwood._threads import checkpoint
from sapwood.data.examples import Examples
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, add, clear
from sapwood.learn.engine.stack import LEAST_SHARE
from sapwood.learn.scan import UNWEIGHTED, weight_at
from sapwood.learn.tally import Shape, Tally
from sapwood.tree.routing import Cells, cell, choose_branch
from sapwood.tree.tables import Splits, starts
from sapwood.tree.tree import BLEND, STOP

SMALL = 1e-6  # to C4.5, gains and counts that differ by no more than this are equal
NO_BETTER = 1e-3  # a subtree must mend more training errors than this, or it collapses
WORTH_A_SPLIT = 0.1  # and must save more estimated errors than this, or the simpler tree is taken
STEPS_PER_CALL = 10_000_000  # about a twentieth of a second, after which Python can hear Ctrl-C

ARRIVING, DESCENDING, ON_TRIAL = range(3)

INSTANCE = np.dtype([("part", np.float64), ("row", np.uint32), ("key", np.int32)])  # a row, or a part of one

VISIT = np.dtype(
    [
        *((name, np.int64) for name in ("node", "start", "stop", "stage")),
        ("trial", np.int64),  # whether the walk only asks "what if", and changes nothing
        ("branch", np.int64),  # the branches from this one on have been visited
        ("missing_start", np.int64),  # the blended instances move down the run, branch by branch
        ("n_missing", np.int64),
        ("errors", np.float64),  # estimated, of the leaves visited under it
        ("raised_errors", np.float64),  # what the trial found
    ]
)


class _Draft(NamedTuple):
    """A tree being simplified. A node asks the question, and has the children, of the grown node
    ``source``."""

    source: np.ndarray  # -1 at a leaf
    first_child: np.ndarray
    n_children: np.ndarray
    splits: Splits
    missing: np.ndarray
    missing_seen: np.ndarray
    stats: np.ndarray
    errors: np.ndarray  # estimated, of each finished node's subtree
    n_known: np.ndarray  # while its parent is being visited: the instances that take its branch
    share: np.ndarray  # and its share of the blended ones


class _Walk(NamedTuple):
    cells: Cells
    labels: np.ndarray
    weight: np.ndarray
    copies: np.ndarray
    confidence: float
    z: float
    raising: bool
    complete: bool  # nothing is ever blended, so a trial need only add the other branches' rows
    instances: np.ndarray  # INSTANCE
    spill: np.ndarray
    cursor: np.ndarray  # per branch, and one more for missing values
    branch_weight: np.ndarray  # likewise
    trial_stats: np.ndarray
    visits: np.ndarray  # VISIT, from the root down


def simplify(
    shape: Shape, counted: Tally, examples: Examples, weight: np.ndarray, confidence: float | None, raising: bool
) -> tuple[Shape, Tally]:
    """Collapse a grown tree and, given a ``confidence``, prune it. ``weight`` is per row, or empty."""
    n_nodes = len(shape.n_children)
    draft = _Draft(
        np.empty(n_nodes, np.int64),
        starts(shape.n_children)[:-1] + 1,
        *shape,
        np.column_stack(counted[:3]),
        counted.weight - counted.sums.max(axis=1),
        np.empty(n_nodes, np.int64),
        np.empty(n_nodes),
    )
    _collapse(draft)
    if confidence is not None:
        _prune(draft, examples, weight, confidence, raising)
    kept = np.zeros(n_nodes, np.int64)
    kept = kept[: _list_nodes(draft, kept)]
    source = draft.source[kept]
    inner = source >= 0
    simpler = Shape(
        shape.n_children[source] * inner,
        shape.splits.select(source * inner, inner),
        np.where(inner, BLEND, STOP),
        draft.missing_seen[kept] & inner,
    )
    return simpler, tally_of(draft.stats[kept])


def tally_of(stats: np.ndarray) -> Tally:
    """A (nodes, stats) matrix of classes as a `Tally`."""
    return Tally(stats[:, ROWS].copy(), stats[:, WEIGHT].copy(), stats[:, SUMS:].copy(), np.empty(0))


def _prune(draft: _Draft, examples: Examples, weight: np.ndarray, confidence: float, raising: bool) -> None:
    instances, splits = np.empty(examples.n_rows, INSTANCE), draft.splits
    instances["part"], instances["row"] = 1.0, np.arange(examples.n_rows)
    every_level = len(splits.level) == examples.schema.n_levels[splits.feature].sum()
    walk = _Walk(
        Cells.of(examples.X),
        examples.y,
        weight,
        UNWEIGHTED if examples.copies is None else examples.copies.astype(np.float64),
        float(confidence),
        -NormalDist().inv_cdf(confidence),
        bool(raising),
        bool(every_level and not np.isnan(examples.X.min(axis=0)[splits.feature]).any()),
        instances,
        np.empty_like(instances),
        np.empty(draft.n_children.max() + 1, np.int64),
        np.empty(draft.n_children.max() + 1),
        np.empty(draft.stats.shape[1]),
        np.zeros(len(splits.feature) + 1, VISIT),
    )
    walk.visits["stop"][0], depth = examples.n_rows, 1
    while depth:
        checkpoint()
        depth = _walk_on(draft, walk, depth, STEPS_PER_CALL)


@kernel
def _collapse(draft: _Draft) -> None:
    """``errors`` starts as each node's own training errors, and becomes those of the grown leaves under
    it."""
    for node in range(len(draft.source) - 1, -1, -1):
        draft.source[node] = -1
        if draft.n_children[node]:
            below = 0.0
            for child in range(draft.first_child[node], draft.first_child[node] + draft.n_children[node]):
                below += draft.errors[child]
            if below < draft.errors[node] - NO_BETTER:
                draft.source[node] = node
            draft.errors[node] = below


@kernel
def _list_nodes(draft: _Draft, queue: np.ndarray) -> int:
    """Put the nodes that are left in ``queue``, breadth first, and count them."""
    done, length = 0, 1
    while done < length:
        source, done = draft.source[queue[done]], done + 1
        for branch in range(draft.n_children[source] if source >= 0 else 0):
            queue[length], length = draft.first_child[source] + branch, length + 1
    return length


@subroutine
def _estimated_errors(stats: np.ndarray, confidence: float, z: float) -> float:
    """A leaf's errors if its error rate is at the upper limit of its confidence interval."""
    n, majority = stats[WEIGHT], 0.0
    for k in range(SUMS, len(stats)):
        majority = max(majority, stats[k])
    if n < SMALL:
        return 0.0
    errors = n - majority
    counted = max(errors, 1.0)
    if counted + 0.5 >= n:
        margin = max(n - counted, 0.0)
    else:
        p = (counted + 0.5) / n
        upper = (p + z * z / (2 * n) + z * np.sqrt(p * (1 - p) / n + z * z / (4 * n * n))) / (1 + z * z / n)
        margin = n * upper - counted
    if errors < 1:  # the normal approximation fails here, but the limit for no errors is known exactly
        faultless = n * (1 - confidence ** (1 / n))
        margin = faultless + errors * (margin - faultless)
    return errors + margin


@kernel
def _walk_on(draft: _Draft, walk: _Walk, depth: int, steps: int) -> int:
    """Carry on with the ``depth`` visits under way, and return how many there are after so many steps."""
    while depth and steps > 0:
        visit = walk.visits[depth - 1]
        if visit.stage == ARRIVING:
            steps -= 1 + visit.stop - visit.start
            _arrive(draft, walk, visit)
        if visit.branch:
            _descend(draft, walk, visit, walk.visits[depth])
            depth += 1
            continue
        if not visit.trial and draft.source[visit.node] >= 0:
            heaviest = _heaviest_child(draft, draft.source[visit.node])
            if walk.raising and visit.stage == DESCENDING and draft.source[heaviest] >= 0:
                _start_trial(draft, walk, visit, heaviest, walk.visits[depth])
                depth += 1
                continue
            as_leaf = _estimated_errors(draft.stats[visit.node], walk.confidence, walk.z)
            if as_leaf < min(visit.errors, visit.raised_errors) + WORTH_A_SPLIT + SMALL:
                draft.source[visit.node], visit.errors = -1, as_leaf
            elif visit.raised_errors < visit.errors + WORTH_A_SPLIT + SMALL:
                draft.source[visit.node], visit.stage = draft.source[heaviest], ARRIVING
                continue
        if not visit.trial:
            draft.errors[visit.node] = visit.errors
        depth -= 1
        if depth:
            _come_back(draft, walk, walk.visits[depth - 1], visit)
    return depth


@inlined
def _arrive(draft: _Draft, walk: _Walk, visit: Any) -> None:
    """Count the instances, and group them by branch."""
    node, instances = visit.node, walk.instances[visit.start : visit.stop]
    source, n_classes = draft.source[node], len(walk.trial_stats) - SUMS
    visit.stage, visit.branch, visit.errors, visit.raised_errors = DESCENDING, 0, 0.0, np.inf
    adding = visit.trial and walk.complete
    if adding and not len(instances):
        visit.errors = draft.errors[node]
        return
    if source < 0 or not visit.trial:
        stats = walk.trial_stats if visit.trial else draft.stats[node]
        clear(stats, n_classes)
        if adding:
            add(stats, draft.stats[node], n_classes, 1.0)
        n_rows = 0.0
        for i in range(len(instances)):
            part, row = instances[i].part, uint64(instances[i].row)
            stats[uint64(SUMS + walk.labels[row])] += part * weight_at(walk.weight, row)
            n_rows += part * weight_at(walk.copies, row)
        stats[ROWS], stats[WEIGHT] = n_rows, 0.0
        for k in range(n_classes):
            stats[WEIGHT] += stats[SUMS + k]
        if source < 0:
            visit.errors = _estimated_errors(stats, walk.confidence, walk.z)
            return
    visit.branch, visit.n_missing = draft.n_children[source], _group(draft, walk, source, instances)
    visit.missing_start = visit.stop - visit.n_missing
    if not visit.trial:
        draft.missing_seen[node] = visit.n_missing > 0


@subroutine
def _route(draft: _Draft, walk: _Walk, source: int, run: np.ndarray) -> None:
    """Set each instance's key to its branch, or for a missing value to the number of branches."""
    split, missing_key = draft.splits.start[source], int64(draft.n_children[source])
    feature, threshold = draft.splits.feature[split], draft.splits.threshold[split]
    if np.isnan(threshold):
        for i in range(len(run)):
            branch = choose_branch(draft.splits, draft.missing, source, walk.cells, int64(run[i].row))[0]
            run[i].key = missing_key if branch == BLEND else branch
    else:  # with no branch to mispredict, the processor waits for many rows' cells at once
        for i in range(len(run)):
            x = cell(walk.cells, int64(run[i].row), feature)
            run[i].key = (x > threshold) + missing_key * np.isnan(x)


@inlined
def _group(draft: _Draft, walk: _Walk, source: int, run: np.ndarray) -> int:
    """Order the instances by branch, those that lack the value last. Set each child's ``n_known`` and ``share``,
    and count the instances that lack the value."""
    first, n_branches = draft.first_child[source], draft.n_children[source]
    cursor, weight, spill = walk.cursor, walk.branch_weight, walk.spill
    _route(draft, walk, source, run)
    for key in range(n_branches + 1):
        cursor[key], weight[key] = 0, 0.0
    for i in range(len(run)):
        spill[i] = run[i]
        cursor[np.uint32(run[i].key)] += 1
        weight[np.uint32(run[i].key)] += run[i].part * weight_at(walk.weight, uint64(run[i].row))
    n_known, known_weight = 0, 0.0
    for key in range(n_branches):
        draft.n_known[first + key], cursor[key] = cursor[key], n_known
        n_known, known_weight = n_known + draft.n_known[first + key], known_weight + weight[key]
    cursor[n_branches] = n_known
    for key in range(n_branches):
        draft.share[first + key] = weight[key] / known_weight if known_weight >= SMALL else 1 / n_branches
    for i in range(len(run)):
        place = cursor[np.uint32(spill[i].key)]
        cursor[np.uint32(spill[i].key)] = place + 1
        run[uint64(place)] = spill[i]
    return len(run) - n_known


@inlined
def _descend(draft: _Draft, walk: _Walk, visit: Any, below: Any) -> None:
    """Visit the last branch left. Its instances lie just before the blended ones."""
    visit.branch -= 1
    child = draft.first_child[draft.source[visit.node]] + visit.branch
    below.node, below.trial, below.stage = child, visit.trial, ARRIVING
    below.start, below.stop = visit.missing_start - draft.n_known[child], visit.missing_start
    if draft.share[child] > LEAST_SHARE:
        below.stop += visit.n_missing
        for i in range(visit.missing_start, below.stop):
            walk.instances[i].part *= draft.share[child]


@inlined
def _come_back(draft: _Draft, walk: _Walk, visit: Any, below: Any) -> None:
    """Take in a finished visit, and move the blended instances in front of its own, next to the branch before."""
    if visit.stage == ON_TRIAL:
        visit.raised_errors = below.errors
        return
    visit.errors += below.errors
    if visit.n_missing:
        source, run = draft.source[visit.node], walk.instances[below.start : visit.missing_start + visit.n_missing]
        _to_front(draft, walk, source, run, int64(draft.n_children[source]), boolean(True))
        if draft.share[below.node] > LEAST_SHARE:
            for i in range(visit.n_missing):
                run[i].part /= draft.share[below.node]
    visit.missing_start = below.start


@subroutine
def _to_front(draft: _Draft, walk: _Walk, source: int, run: np.ndarray, key: int, taking: bool) -> int:
    """Move to the front the instances that `_route` gives this key, or those that it does not, and count
    them."""
    _route(draft, walk, source, run)
    n_front = uint64(0)
    for i in range(len(run)):
        part, row, taken = run[i].part, run[i].row, run[i].key
        run[i].part, run[i].row = run[n_front].part, run[n_front].row
        run[n_front].part, run[n_front].row = part, row
        n_front += uint64((taken == key) == taking)
    return int64(n_front)


@inlined
def _heaviest_child(draft: _Draft, source: int) -> int:
    """Of equals, the last."""
    heaviest, most = -1, 0.0
    for child in range(draft.first_child[source], draft.first_child[source] + draft.n_children[source]):
        if draft.stats[child, WEIGHT] > most - SMALL:
            heaviest, most = child, draft.stats[child, WEIGHT]
    return heaviest


@inlined
def _start_trial(draft: _Draft, walk: _Walk, visit: Any, child: int, trial: Any) -> None:
    visit.stage = ON_TRIAL
    trial.node, trial.trial, trial.stage, trial.start, trial.stop = (child, True, ARRIVING, visit.start, visit.stop)
    if walk.complete:
        source, run = draft.source[visit.node], walk.instances[visit.start : visit.stop]
        branch = child - draft.first_child[source]
        trial.stop = visit.start + _to_front(draft, walk, source, run, branch, boolean(False))
