"""The quantiles of the training targets at each node, from one sort of the target."""

from dataclasses import replace

import numpy as np

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood.data.examples import Examples
from sapwood.data.sampling import sampling_of
from sapwood.learn import outliers
from sapwood.learn.scan import UNWEIGHTED, weight_at
from sapwood.learn.sorting import HALF, position_of, sort_columns
from sapwood.tree import predict
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.ties import TIE
from sapwood.tree.tree import QUANTILE_LEVELS, Tree

LEAST_ROWS = 20  # a smaller node keeps only its median and range: all its quantiles would be a list of its rows
MOST_LEAVES = 1_000  # beyond the chosen subtree, a grown tree gets quantiles as far as the subtree of this size
MOST_BANDS, ROWS_PER_BAND = 8, 60  # of the predictions, in each of which the size of an equation's errors is measured
LARGE_LEAF = 100  # rows, on average: copies of them would hardly change an interval, and are not looked for
LEAST_SCALE = 0.01  # of the largest band's

_LEVELS = np.array(QUANTILE_LEVELS)

# A node's run of entries; and the nodes of its subtree, and its own place among all nodes in depth-first order.
_BLOCK = np.dtype([(name, np.int64) for name in ("start", "n_rows", "n_nodes", "place")])


def with_quantiles(
    tree: Tree, examples: Examples, reached: np.ndarray | None = None, threads: int = 1, n_draws: int | None = None
) -> Tree:
    """The tree with what its medians, ranges and intervals need of the examples that it was counted on.

    ``reached`` is each row's node, and ``n_draws`` the number of rows without copies, if they are known. A tree
    of classes needs nothing.
    """
    if tree.schema.target.task != "regression":
        return tree
    reached = predict.apply(tree, examples.X, threads) if reached is None else reached
    quantiles = node_quantiles(tree, reached, examples.y, examples.weight)
    fences = tree.capped or outliers.fences_of(examples, examples.n_copies)
    tree = tree.with_figures(quantiles=quantiles, fences=fences, rows_per_draw=_rows_per_draw(tree, examples, n_draws))
    if tree.equations is None:
        return tree
    predicted = predict.predict(tree, examples.X, threads)
    errors = examples.y.clip(*fences or (-np.inf, np.inf)) - predicted
    scale = _error_scale(predicted, errors, examples.weight)
    scaled = node_quantiles(tree, reached, errors / np.interp(predicted, *scale.T), examples.weight)
    error_scale = tuple(map(tuple, scale.tolist()))
    return replace(tree, error_quantiles=scaled, error_scale=error_scale)


def with_quantiles_near(grown: Tree, table: PruningTable, examples: Examples, n_draws: int | None = None) -> Tree:
    """`with_quantiles`, for those subtrees of a pruning sequence that anyone is likely to want. The rest have NaN."""
    largest = min(table.chosen or 0, int(np.argmax(table.leaves <= MOST_LEAVES)))
    if grown.schema.target.task != "regression" or not largest:
        return with_quantiles(grown, examples, n_draws=n_draws)
    assert grown.alpha is not None
    inner = grown.alpha > table.alpha[largest] * (1 + TIE)
    quantiles = np.full((grown.n_nodes, len(QUANTILE_LEVELS)), np.nan)
    near = with_quantiles(grown.collapsed(inner), examples, n_draws=n_draws)
    quantiles[np.append(True, inner[grown.parent[1:]])] = near.quantiles
    return grown.with_figures(quantiles=quantiles, fences=near.fences, rows_per_draw=near.rows_per_draw)


def _rows_per_draw(tree: Tree, examples: Examples, n_draws: int | None) -> float | None:
    if examples.copies is not None or examples.n_rows > LARGE_LEAF * tree.n_leaves:
        return None
    n_draws = n_draws or sampling_of(examples, "relative").n_draws
    return examples.n_rows / n_draws if n_draws < examples.n_rows else None


def node_quantiles(tree: Tree, reached: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """(nodes, levels) quantiles of the rows that end at each node or below it; NaN if there are none.

    They are those of NumPy's method "averaged_inverted_cdf", with a weight counting as so many copies of its row.
    """
    y, reached = np.require(y, np.float64, ["C", "W"]), np.require(reached, np.int64, ["C", "W"])
    weight = UNWEIGHTED if weight is None else np.require(weight, np.float64, ["C", "W"])
    entries, blocks = sort_columns(y[:, None])[0], np.zeros(tree.n_nodes, _BLOCK)
    quantiles = np.full((tree.n_nodes, len(QUANTILE_LEVELS)), np.nan)
    _label_by_node(tree.n_children, reached, entries, blocks)
    _descend(tree.n_children, tree.rows, blocks, entries, np.empty_like(entries), y, weight, _LEVELS, quantiles)
    return quantiles


@kernel
def _label_by_node(n_children: np.ndarray, reached: np.ndarray, entries: np.ndarray, blocks: np.ndarray) -> None:
    """Put in place of each entry's rank its node's place in depth-first order, in which a subtree is one run."""
    for node in reached:
        blocks[node].n_rows += 1
    child = len(n_children)
    for node in range(len(n_children) - 1, -1, -1):
        blocks[node].n_nodes = 1
        for _ in range(n_children[node]):
            child -= 1
            blocks[node].n_nodes += blocks[child].n_nodes
            blocks[node].n_rows += blocks[child].n_rows
    for node in range(len(n_children)):
        place = blocks[node].place + 1
        for _ in range(n_children[node]):
            blocks[child].place = place
            place, child = place + blocks[child].n_nodes, child + 1
    for i in range(len(entries)):
        row = position_of(entries[i])
        entries[i] = uint64(blocks[reached[row]].place) << HALF | row


@kernel
def _descend(
    n_children: np.ndarray,
    rows: np.ndarray,
    blocks: np.ndarray,
    entries: np.ndarray,
    spill: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    levels: np.ndarray,
    quantiles: np.ndarray,
) -> None:
    """Read each node's quantiles from its entries, and deal those to its children, keeping their order."""
    first_child = 1
    for node in range(len(n_children)):
        start, n_left = blocks[node].start, blocks[node].n_rows
        if n_left:
            _read(entries[start : start + n_left], y, weight, levels, rows[node] < LEAST_ROWS, quantiles[node])
        for child in range(first_child + n_children[node] - 1, first_child - 1, -1):
            if blocks[child].n_rows < n_left:
                _move_to_end(entries[start : start + n_left], uint64(blocks[child].place) << HALF, spill)
            n_left -= blocks[child].n_rows
            blocks[child].start = start + n_left
        first_child += int64(n_children[node])


@inlined
def _move_to_end(entries: np.ndarray, least: np.uint64, spill: np.ndarray) -> None:
    """Move the entries from ``least`` up behind the others."""
    n_kept = n_moved = uint64(0)
    for entry in entries:
        entries[n_kept] = spill[n_moved] = entry
        n_kept, n_moved = n_kept + uint64(entry < least), n_moved + uint64(entry >= least)
    for i in range(n_moved):
        entries[n_kept + uint64(i)] = spill[i]


@inlined
def _read(
    entries: np.ndarray, y: np.ndarray, weight: np.ndarray, levels: np.ndarray, small: bool, quantiles: np.ndarray
) -> None:
    """The quantiles of some sorted entries. Where a level falls exactly between two rows, it is midway."""
    last, total = len(entries) - 1, 0.0 if len(weight) else float(len(entries))
    for i in range(len(entries) if len(weight) else 0):
        total += weight[position_of(entries[i])]
    quantiles[0], quantiles[-1] = y[position_of(entries[0])], y[position_of(entries[last])]
    i, before = 0, 0.0
    for k in range(1, len(levels) - 1):
        if small and levels[k] != 0.5:
            continue
        goal = (levels[k] - TIE) * total
        if not len(weight):
            i = int64(goal)
            before = float(i)
        while i < last and before + weight_at(weight, position_of(entries[i])) < goal:
            i, before = i + 1, before + weight_at(weight, position_of(entries[i]))
        between = i < last and before + weight_at(weight, position_of(entries[i])) < (levels[k] + TIE) * total
        quantiles[k] = (y[position_of(entries[i])] + y[position_of(entries[i + int64(between)])]) / 2


def _error_scale(predicted: np.ndarray, errors: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """(bands, 2): in bands of about as many rows, the mean prediction, and the relative size of the errors."""
    weight = np.ones(len(errors)) if weight is None else weight
    n_bands = min(max(len(errors) // ROWS_PER_BAND, 1), MOST_BANDS)
    sample = np.sort(predicted[:: 1 + len(errors) // 10_000])  # the edges need not be exact
    band = np.searchsorted(sample[len(sample) * np.arange(1, n_bands) // n_bands], predicted)
    total, middle, size = (np.bincount(band, weight * amount) for amount in (1.0, predicted, np.abs(errors)))
    middle, size = middle[total > 0] / total[total > 0], size[total > 0] / total[total > 0]
    return np.column_stack([np.sort(middle), np.maximum(size / (size.max() or 1), LEAST_SCALE)])
