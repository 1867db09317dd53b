"""The table of segments: each leaf's figures on new rows beside those of training, and what has changed."""

import numpy as np
import pandas as pd

from sapwood.evaluation import inference
from sapwood.evaluation.outcomes import Totals, ratio, training_totals
from sapwood.tree.tree import Tree

# On a million rows every difference is significant, so a change must also be this large a part of the training figure.
SMALLEST_CHANGE = 0.1

Columns = dict[str, np.ndarray]


def measure_of(tree: Tree) -> str:
    """What a segment's outcomes come to: an event's "rate", a number's "mean", or else its prediction's "accuracy"."""
    target = tree.schema.target
    return "mean" if target.classes is None else "accuracy" if target.ranked_output is None else "rate"


def outcome_of(tree: Tree, per_output: np.ndarray) -> np.ndarray:
    """Of (nodes, outputs), each node's entry for the event, the number, or else the class that the node predicts."""
    output = tree.schema.target.ranked_output
    return per_output[np.arange(tree.n_nodes), tree.decision if output is None else output]


def segment_table(tree: Tree, new: Totals) -> pd.DataFrame:
    """A row for each leaf, and for each question at which some rows end, in falling order of the model's value."""
    old, measure = training_totals(tree), measure_of(tree)
    predicted, trained = outcome_of(tree, tree.value), outcome_of(tree, old.sums)
    nodes = np.flatnonzero((tree.n_children == 0) | (new.weight > 0) | (old.weight > 0))
    train_figure = ratio(trained, old.weight)
    nodes = nodes[np.lexsort((-train_figure[nodes], -predicted[nodes]))]
    table = {"leaf": nodes, "predicted": predicted[nodes], f"train_{measure}": train_figure[nodes]}
    table |= _population(new, old, nodes)
    if new.sums.size:
        table |= _outcomes(tree, new, old, nodes, train_figure[nodes])
        table["rank_change"] = _rank_changes(table, measure)
    return pd.DataFrame(table)


def _population(new: Totals, old: Totals, nodes: np.ndarray) -> Columns:
    rows, share, train_share = new.rows[nodes], *(totals.weight[nodes] / totals.weight.sum() for totals in (new, old))
    shares = share, new.whole_sample_size, train_share, old.whole_sample_size
    return {
        "rows": rows if (rows % 1).any() else rows.astype(np.int64),
        "weight": new.weight[nodes],
        "share": share,
        "train_share": train_share,
        "cum_share": share.cumsum() / share.cumsum()[-1],
        "train_cum_share": train_share.cumsum() / train_share.cumsum()[-1],
        "psi": inference.psi_terms(*shares),
        "share_change": _changes(share - train_share, train_share, inference.compare_rates(*shares)),
    }


def _outcomes(tree: Tree, new: Totals, old: Totals, nodes: np.ndarray, before: np.ndarray) -> Columns:
    measure, sums, weight = measure_of(tree), outcome_of(tree, new.sums)[nodes], new.weight[nodes]
    figure, n, m = ratio(sums, weight), new.sample_size[nodes], old.sample_size[nodes]
    if new.variance is None:
        low, high = inference.wilson_interval(figure, n)
        scale, p_values = np.minimum(before, 1 - before), inference.compare_rates(figure, n, before, m)
    else:
        variance = new.variance[nodes]
        low, high = inference.t_interval(figure, variance, n)
        if tree.criterion == "poisson":
            low = np.maximum(low, 0)
        if tree.schema.target.exposure:  # counts vary at least as Poisson's do, even if all are 0
            least, most = inference.poisson_interval(sums, weight)
            low, high = np.fmin(low, least), np.fmax(high, most)
            variance = np.maximum(variance, ratio(before * n, weight))
        if tree.criterion == "squared_error":  # a few rows of a skewed number usually understate its variance
            variance = np.maximum(variance, tree.impurity[nodes])
        scale = np.minimum(np.abs(before), np.sqrt(variance))
        p_values = inference.compare_means(figure - before, variance, n, m)
    table = {measure: figure, f"{measure}_low": low, f"{measure}_high": high}
    table["outcome_change"] = _changes(figure - before, scale, p_values)
    if measure == "accuracy":
        return table
    trained = outcome_of(tree, old.sums)[nodes]
    return table | {
        "events": sums if measure == "mean" or (sums % 1).any() else sums.astype(np.int64),
        "lift": ratio(figure, sums.sum() / weight.sum()),
        "cum_events": ratio(sums.cumsum(), sums.cumsum()[-1]),
        "train_cum_events": ratio(trained.cumsum(), trained.cumsum()[-1]),
    }


def _changes(difference: np.ndarray, scale: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    """1 for a clear rise since training, -1 for a clear fall, and otherwise 0."""
    clear = inference.significant(p_values) & (np.abs(difference) >= SMALLEST_CHANGE * scale)
    return np.where(clear, np.sign(difference), 0).astype(np.int64)


def _rank_changes(table: Columns, measure: str) -> np.ndarray:
    """1 for a segment that rose clearly past one that the model puts above it, -1 for one that fell, otherwise 0.

    The two intervals must not overlap. Of the two, the one to be named is the one that left its training figure.
    """
    if measure == "accuracy":  # of different classes, so there is no order to keep
        return np.zeros(len(table["leaf"]), np.int64)
    low, high, before = table[f"{measure}_low"], table[f"{measure}_high"], table[f"train_{measure}"]
    rising = -table["predicted"]
    n_above, n_not_below = (np.searchsorted(rising, rising, side) for side in ("left", "right"))
    least_above = np.fmin.accumulate(np.append(np.inf, high))[n_above]
    most_below = np.fmax.accumulate(np.append(low, -np.inf)[::-1])[::-1][n_not_below]
    return ((low > least_above) & (low > before)).astype(np.int64) - ((high < most_below) & (high < before))
