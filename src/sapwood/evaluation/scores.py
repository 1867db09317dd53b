"""The scores and the baseline that one model's assessment and a comparison of several have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sapwood.tree.target import decide

METRICS = ("accuracy", "cost", "rmse")


def usual_metric(classify: bool, has_costs: bool) -> str:
    return "rmse" if not classify else "cost" if has_costs else "accuracy"


def row_losses(metric: str, actual: np.ndarray, predicted: np.ndarray, costs: Mapping | None) -> np.ndarray:
    """Each answer's squared error, or its cost. A mistake that is not listed costs 1."""
    if metric == "rmse":
        return (actual.astype(np.float64) - predicted.astype(np.float64)) ** 2
    losses = (actual != predicted).astype(np.float64)
    if metric == "cost":
        for (truth, answer), cost in (costs or {}).items():
            losses[(actual == truth) & (predicted == answer)] = cost
    return losses


def as_score(metric: str, mean_loss: float) -> float:
    return float(np.sqrt(mean_loss) if metric == "rmse" else 1 - mean_loss if metric == "accuracy" else mean_loss)


def baseline_class(counts: np.ndarray, costs: np.ndarray | None) -> int:
    """Of the classes that have rows, the commonest, or the cheapest to give to all."""
    present = np.flatnonzero(counts)
    shares = counts[None, present] / counts.sum()
    return int(present[decide(shares, None if costs is None else costs[np.ix_(present, present)])[0]])


def costs_among(y: Any, costs: Mapping) -> dict[Any, float]:
    """The costs that a model of these rows can take: a class of one row is absent from one fold."""
    present = set(pd.unique(y))
    return {pair: cost for pair, cost in costs.items() if present.issuperset(pair)}
