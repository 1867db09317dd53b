"""Which score suits a job, and the baseline that a tree must beat."""

import numpy as np

from sapwood.tree.target import decide

UNEVEN_SHARE = 1 / 3  # below it, always answering the commoner class is about as accurate as a useful tree
LEAST_EVENTS = 10  # with fewer, some folds would have none to rank

_OF_CRITERION = {"poisson": "poisson_deviance", "absolute_error": "mae"}


def suitable_metrics(totals: np.ndarray, rows: np.ndarray, has_costs: bool, criterion: str = "") -> list[str]:
    """The names of methods of `Predictions`, of which the first leads. The arrays have each class's weight and rows,
    and are empty for a number."""
    if not len(totals):
        return [_OF_CRITERION.get(criterion, "rmse")]
    first = "cost" if has_costs else "accuracy"
    if len(totals) != 2 or rows.min() < LEAST_EVENTS:
        return [first]
    return ["auc", first] if not has_costs and totals.min() < UNEVEN_SHARE * totals.sum() else [first, "auc"]


def baseline_class(totals: np.ndarray, costs: np.ndarray | None) -> int:
    """Of the classes that have rows, the commonest, or the cheapest to give to all."""
    present = np.flatnonzero(totals)
    shares = totals[None, present] / totals.sum()
    return int(present[decide(shares, None if costs is None else costs[np.ix_(present, present)])[0]])
