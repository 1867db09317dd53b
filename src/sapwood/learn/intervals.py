"""Intervals that hold a given share of new targets.

Each node's quantiles give a curve: how far from its median a new target lies at each level. Two things make the curve
of training rows too narrow or too rough, and both fade as a leaf grows.

- The splits were chosen to make those rows alike. The variance in a leaf of n rows is therefore multiplied by
  1 + optimism / n. Where a fit has held-out rows, the optimism is what makes the leaves' errors as large as theirs.
- A few rows say little about a spread. So the curve is drawn toward the mean curve of the parent's leaves, by the
  credibility rule of `shrinkage` on squared sizes. The parent's own curve would not do: it includes the distance
  between its children.

Levels are handled as log odds, in which the tails of real tables are nearly straight.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from sapwood.learn.shrinkage import shrunk_values
from sapwood.learn.tally import tally
from sapwood.tree import predict
from sapwood.tree.schema import Kind
from sapwood.tree.ties import TIE
from sapwood.tree.tree import MEDIAN_AND_RANGE, QUANTILE_LEVELS, Tree

# These were tuned on the list AMOUNTS in benchmarks/tables.py.
LEAST_ROWS = 5  # a smaller node has the interval of the first above it that is so large
PULL = 25.0  # a leaf of so many rows is drawn half way; one of twice as many, a fifth of the way
OPTIMISM = 4.8  # in rows, where no held-out rows measure it; it grows with the root of the number of columns
FEW_CUTS = 0.3  # what a flag or a category counts for among those columns
LEAST_ROOM = 0.35  # the share of that optimism which is left if all leaves are of one size
OPTIMISM_OF_TERM = 3.0  # likewise, for each term of an equation
VARIANCE_PER_ABSOLUTE = 1.5  # by how many percent a variance grows for each percent of absolute error
LEAST_OPTIMISM = 1.0  # that of rows which had no say in the splits

GRID = np.linspace(-7, 7, 43)  # the log odds at which curves are kept
_GRID_LEVELS = 1 / (1 + np.exp(-GRID))
_MEDIAN = MEDIAN_AND_RANGE[1]

_curves: WeakKeyDictionary[Tree, np.ndarray] = WeakKeyDictionary()


def check_request(tree: Tree, coverage: float) -> None:
    """Raise a ValueError unless the tree can give such intervals."""
    if not isinstance(coverage, float | np.floating) or not 0 < coverage < 1:
        raise ValueError(f"coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}")
    if tree.schema.target.task != "regression":
        raise ValueError("intervals are for a model that predicts a number, and this one predicts a class")
    leaves = tree.n_children == 0
    if has_lone_rows(tree) and tree.optimism is None and (tree.quantiles is None or not tree.impurity[leaves].any()):
        raise ValueError(
            "this model's leaves hold a row or two each, which show no spread. For intervals, fit a smaller tree "
            "(min_samples_leaf=5, say), or use model.recounted(X, y) with rows that it was not grown on"
        )
    if tree.quantiles is None or (tree.equations is not None and tree.error_quantiles is None):
        raise ValueError(
            "this model does not know how its targets are spread: it was imported, fitted on Dask or saved by an "
            "earlier release. For intervals, use model.recounted(X, y), or fit it again"
        )


def has_lone_rows(tree: Tree) -> bool:
    """Whether the leaves hold a row or two each, as those of a tree grown without limits do."""
    return bool(tree.rows[0] < 3 * tree.n_leaves)


def intervals(tree: Tree, X: np.ndarray, threads: int = 1, *, coverage: float) -> np.ndarray:
    """(rows, 2): the low and the high end for each encoded row. They always hold the row's prediction."""
    curves = _curves[tree] if tree in _curves else _curves.setdefault(tree, _drawn_curves(tree))
    reached = predict.apply(tree, X, threads)
    if tree.equations is None:
        nodes = np.arange(tree.n_nodes)
        return _ends(tree, curves, nodes, tree.value[:, 0], np.ones(tree.n_nodes), coverage).take(reached, axis=0)
    predicted = predict.predict(tree, X, threads)
    return _ends(tree, curves, reached, predicted, np.interp(predicted, *np.array(tree.error_scale).T), coverage)


def with_optimism(tree: Tree, loss: float) -> Tree:
    """The tree whose intervals answer to this mean loss on held-out rows, unless wild targets are part of that."""
    if tree.quantiles is None or not np.isfinite(loss) or tree.fences != tree.capped:
        return tree
    leaves = tree.n_children == 0
    source = _sources(tree)[leaves]
    own = tree.weight[leaves] / tree.weight[0] * tree.impurity[source] * (2 if tree.criterion == "poisson" else 1)
    excess = (loss - own.sum()) * (VARIANCE_PER_ABSOLUTE if tree.criterion == "absolute_error" else 1)
    per_row = (own / _sizes(tree)[source]).sum()
    return replace(tree, optimism=max(float(excess / per_row), LEAST_OPTIMISM) if per_row else LEAST_OPTIMISM)


def _usual_optimism(tree: Tree) -> float:
    """A split has the more room to follow noise, the more cuts it could choose from and the smaller a leaf could be.

    CHAID's have little: they are on a few bands, and passed a test.
    """
    rows = tree.rows[(tree.n_children == 0) & (tree.rows > 0)]
    if len(rows) == 1:
        return LEAST_OPTIMISM
    labels = (Kind.CATEGORY, Kind.ORDERED, Kind.IGNORED)  # a file has a large, unused category as ignored
    choice = sum(FEW_CUTS if column.flag or column.kind in labels else 1 for column in tree.schema.columns)
    room = LEAST_ROOM if tree.statistic is not None else max(float(1 - rows.min() / rows.mean()), LEAST_ROOM)
    return OPTIMISM * (2 + choice) ** 0.5 * room


def _sizes(tree: Tree) -> np.ndarray:
    """How many independent rows of equal weight each node is worth."""
    return _draws(tree) if tree.effective_rows is None else np.maximum(tree.effective_rows, 1)


def _draws(tree: Tree) -> np.ndarray:
    """How many different rows each node has."""
    return np.maximum(tree.rows / (tree.rows_per_draw or 1), 1)


def _tamed(tree: Tree) -> np.ndarray:
    """The quantiles, with wild targets at their fences: one would otherwise widen all the leaves near its own."""
    assert tree.quantiles is not None
    return tree.quantiles if tree.fences is None else tree.quantiles.clip(*tree.fences)


def _sources(tree: Tree) -> np.ndarray:
    """Per node, the one whose quantiles speak for it."""
    assert tree.quantiles is not None
    usable = (_draws(tree) >= LEAST_ROWS) & ~np.isnan(tree.quantiles[:, 0])
    source = np.where(usable, np.arange(tree.n_nodes), np.maximum(tree.parent, 0))
    while (source != (further := source[source])).any():
        source = further
    return source


def _limits(tree: Tree) -> tuple[float, float]:
    """What no target is expected to pass: 0, if none was negative, or an end of the range that many rows share."""
    least, low, high, most = _tamed(tree)[0, [QUANTILE_LEVELS.index(level) for level in (0.0, 0.05, 0.95, 1.0)]]
    shared = tree.rows[0] * 0.05 > 1
    floor = least if shared and low == least else 0.0 if least >= 0 else -np.inf
    return floor, most if shared and high == most else np.inf


def _drawn_curves(tree: Tree) -> np.ndarray:
    """(nodes, GRID): how far from the node's prediction a new target lies at each level."""
    source, sizes, optimism = _sources(tree), _sizes(tree), tree.optimism or _usual_optimism(tree)
    if tree.equations is not None:
        assert tree.error_quantiles is not None
        widening = np.sqrt(1 + (optimism + OPTIMISM_OF_TERM * np.diff(tree.equations.start)) / sizes)[:, None]
        return _drawn_to_parents(tree, (_own_curves(tree.error_quantiles, _draws(tree)) * widening)[source])
    quantiles, widening = _tamed(tree), np.sqrt(1 + optimism / sizes)[:, None]
    own, median = _own_curves(quantiles, _draws(tree)), quantiles[:, [_MEDIAN]]
    ends = median[source] + _drawn_to_parents(tree, ((own - median) * widening)[source])
    floor, ceiling = _limits(tree)
    ends[own[source] <= floor], ends[own[source] >= ceiling] = floor, ceiling
    return np.maximum.accumulate(ends.clip(floor, ceiling), axis=1) - tree.value


def _drawn_to_parents(tree: Tree, curves: np.ndarray) -> np.ndarray:
    """An inner node keeps its own curve, for the rows that stop there."""
    leaves = np.flatnonzero(tree.n_children == 0)
    weight = tree.weight[leaves]
    means = [tally(tree.n_children, leaves, point, weight, 0, "squared_error").sums for point in curves[leaves].T]
    pooled = replace(tree, value=np.hstack(means), effective_rows=_sizes(tree) ** 2)
    curves[leaves] = shrunk_values(pooled, PULL**2)[leaves]
    return curves


def _own_curves(quantiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(nodes, GRID): straight lines through the quantiles, which go on beyond the range as they ran from the median.

    A new target lies below the k-th of n with the chance k / (n + 1).
    """
    n, known = sizes[:, None], ~np.isnan(quantiles)
    rank = np.clip(np.where(known, QUANTILE_LEVELS, 0.5) * n + 0.5, 1, n)
    odds, quantiles = np.log(rank / (n + 1 - rank)), np.where(known, quantiles, quantiles[:, [_MEDIAN]])
    curves = np.repeat(quantiles[:, :1], len(GRID), axis=1)
    for start, run, rise in zip(odds.T, np.diff(odds).T, np.diff(quantiles).T, strict=False):
        curves += rise[:, None] * np.clip((GRID - start[:, None]) / np.maximum(run, 1e-9)[:, None], 0, 1)
    reach = np.maximum(odds[:, -1:], 1e-9)
    beyond = np.maximum(np.abs(GRID) - reach, 0) / reach
    return curves + beyond * (np.where(GRID < 0, quantiles[:, :1], quantiles[:, -1:]) - quantiles[:, [_MEDIAN]])


def _ends(
    tree: Tree, curves: np.ndarray, nodes: np.ndarray, predicted: np.ndarray, scale: np.ndarray, coverage: float
) -> np.ndarray:
    """The intervals about these predictions, each with its node's curve at its own scale.

    Half of the misses belong on each side. But none lie below the floor, so an interval that starts there gives its
    share of them to the other side. The ceiling is treated likewise.
    """
    floor, ceiling = _limits(tree)
    tail, rows = (1 - coverage) / 2, np.arange(len(nodes))
    tails = np.full((2, len(nodes)), tail)
    for side, sign, limit in ((1, 1, floor), (0, -1, ceiling)):
        if np.isinf(limit):
            continue
        room = sign * (limit - predicted) / scale
        room += TIE * np.abs(room)
        at_limit = rows[sign * _read(curves, nodes, sign * _log_odds(tail)) <= room]
        n_points = sum(sign * curve[nodes[at_limit]] <= room[at_limit] for curve in curves.T)
        tails[side, at_limit] = np.clip(_GRID_LEVELS[n_points - 1], tail, 2 * tail)
    low = predicted + scale * np.minimum(_read(curves, nodes, _log_odds(tails[0])), 0)
    high = predicted + scale * np.maximum(_read(curves, nodes, -_log_odds(tails[1])), 0)
    return np.column_stack([low.clip(np.minimum(floor, predicted)), high.clip(None, np.maximum(ceiling, predicted))])


def _log_odds(level: float | np.ndarray) -> np.ndarray:
    return np.log(level / (1 - level))


def _read(curves: np.ndarray, nodes: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each node's curve at these log odds. Beyond the grid it runs straight on."""
    place = (odds - GRID[0]) / (GRID[1] - GRID[0])
    left = np.clip(place, 0, len(GRID) - 2).astype(np.intp)
    start = curves[nodes, left]
    return start + (place - left) * (curves[nodes, left + 1] - start)
