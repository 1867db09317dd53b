"""Every score against scikit-learn's or SciPy's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

from sapwood.evaluation.metrics import Predictions


def layouts(y, leaves, group, weight, **more):
    """The same predictions by row, by leaf, and summed."""
    grouped = Predictions(y, leaves, weight, group, **more)
    return [replace(grouped, values=leaves[group], group=None), grouped, grouped.summed()]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_of_classes(n_classes, weighted):
    random = np.random.default_rng(n_classes)
    leaves = random.dirichlet(np.ones(n_classes), 12)
    leaves[3], leaves[4] = leaves[2], np.eye(n_classes)[0]  # a tie between leaves, and a pure leaf
    group, y = random.integers(0, 11, 500), random.integers(0, n_classes, 500)
    weight = random.exponential(size=500) if weighted else None
    p = leaves[group]
    auc = metrics.roc_auc_score(y, p[:, 1] if n_classes == 2 else p, sample_weight=weight, multi_class="ovr")
    brier = np.average(((np.eye(n_classes)[y] - p) ** 2).sum(axis=1), weights=weight)
    if n_classes == 2:
        brier = metrics.brier_score_loss(y, p[:, 1], sample_weight=weight)
    for scored in layouts(y, leaves, group, weight):
        assert scored.accuracy() == pytest.approx(metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=weight))
        assert scored.log_loss() == pytest.approx(metrics.log_loss(y, p, sample_weight=weight))
        assert scored.brier() == pytest.approx(brier)
        assert scored.auc() == pytest.approx(auc)
    counts = random.integers(1, 4, 500)
    repeated, is_event = np.repeat(p[:, 0], counts), np.repeat(y == 0, counts)
    for scored in layouts(y, leaves, group, counts.astype(float), event=0):
        assert scored.gini() == pytest.approx(2 * metrics.roc_auc_score(is_event, repeated) - 1)
        assert scored.ks() == pytest.approx(ks_2samp(repeated[is_event], repeated[~is_event]).statistic)


def test_costs_decide_and_an_unknown_class_is_a_mistake():
    leaves, costs = np.array([[0.7, 0.3], [0.9, 0.1]]), np.array([[0.0, 2.0], [10.0, 0.0]])
    y, group = np.tile([0, 1, 0, 1, -1], 4), np.tile([0, 0, 1, 1, 1], 4)
    for scored in layouts(y, leaves, group, None, costs=costs):
        assert scored.cost() == pytest.approx((2 + 0 + 0 + 10 + 1) / 5)
        assert scored.accuracy() == pytest.approx(2 / 5)


def test_one_class_alone_cannot_be_ranked():
    scored = Predictions(np.zeros(3, int), np.array([[0.7, 0.3], [0.9, 0.1], [0.5, 0.5]]))
    assert np.isnan([scored.auc(), scored.gini(), scored.ks()]).all()


def test_scores_of_numbers():
    random = np.random.default_rng(0)
    leaves, group = random.uniform(0.5, 4, (9, 1)), random.integers(0, 9, 300)
    y, weight = random.poisson(leaves[group, 0]).astype(float), random.exponential(size=300)
    scored = Predictions(y, leaves, weight, group)
    peers = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
        "poisson_deviance": metrics.mean_poisson_deviance,
    }
    for name, peer in peers.items():
        assert getattr(scored, name)() == pytest.approx(peer(y, leaves[group, 0], sample_weight=weight))
