"""On worker processes, the tree is the one-machine tree."""

import dask
import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor, ID3Classifier
from tests.distributed.tables import assert_fits_alike, cut_up, mixed_table

X, TARGETS = mixed_table(3000)
COSTS = {("yes", "no"): 4}

CASES = {
    "gini": (CARTClassifier(max_depth=6), "two"),
    "entropy": (CARTClassifier("entropy", max_depth=4), "five"),
    "squared error": (CARTRegressor(max_depth=5), "number"),
    "poisson": (CARTRegressor("poisson", max_depth=4), "events"),
    "costs": (CARTClassifier(max_depth=4, costs=COSTS, class_weight="balanced"), "two"),
    "ID3": (ID3Classifier(max_depth=3), "five"),
    "ID3 with a least gain": (ID3Classifier(min_gain=0.08, max_depth=4, costs=COSTS), "two"),
    "ID3 with a weightless class": (ID3Classifier(max_depth=2, class_weight={"yes": 1e-9}), "two"),
    "least sizes": (CARTClassifier(min_samples_leaf=0.05, min_samples_split=500), "five"),
    "least gain": (CARTRegressor(min_impurity_decrease=0.03), "number"),
    "best first": (CARTClassifier(max_leaf_nodes=9), "five"),
    "monotonic": (CARTRegressor(max_depth=4, monotonic_cst={"smooth": 1, "gappy": 1, "day": 1}), "number"),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_by_histograms(by_histograms, case, weighted):
    model, target = CASES[case]
    assert_fits_alike(model.set_params(prune=False), X, TARGETS[target], TARGETS["weight"] if weighted else None)


@pytest.mark.parametrize("cuts", [1, 19, [0, 0, 1, 2900, 3000]])
def test_any_partitioning(by_histograms, cuts):
    order = TARGETS["five"].argsort(kind="stable")  # so that most partitions lack most classes
    assert_fits_alike(CARTClassifier(max_depth=3, prune=False), X.iloc[order], TARGETS["five"].iloc[order], cuts=cuts)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (CARTClassifier(costs=COSTS), "two"),
        (ID3Classifier(), "five"),
        (CARTRegressor(min_impurity_decrease=1e-3, max_depth=12), "number"),
        (CARTRegressor(min_samples_leaf=30, monotonic_cst={"smooth": 1, "day": 1}), "number"),
    ],
)
def test_small_nodes_are_finished_by_one_worker(cluster, model, target):
    with dask.config.set({"sapwood.subtree-size": "60kB"}):
        assert_fits_alike(model.set_params(prune=False), X, TARGETS[target], TARGETS["weight"])


def test_small_table_goes_to_one_worker(cluster):
    assert_fits_alike(CARTClassifier(max_leaf_nodes=40, prune=False), X, TARGETS["five"])


def test_tasks_too_small_for_a_level_or_its_cells(by_histograms):
    with dask.config.set({"sapwood.task-size": "8kB"}):
        assert_fits_alike(CARTRegressor(max_depth=2, prune=False), X, TARGETS["number"])


@pytest.mark.parametrize("model", [CARTClassifier(), CARTRegressor()])
def test_pure_noise_where_the_best_cut_could_be_anywhere(by_histograms, model):
    random = np.random.default_rng(1)
    noise, y = pd.DataFrame(random.normal(size=(50_000, 5))), pd.Series(random.integers(0, 3, 50_000))
    assert_fits_alike(model.set_params(max_depth=4, prune=False), noise, y)


EDGES = {
    "tiny": ([1e-9, 2e-9, 3e-9, 4e-9], [0, 0, 1, 1]),
    "huge": ([-np.inf, 1e308, 1.7e308, np.inf], [0, 1, 0, 1]),
    "neighbours": ([1.0, np.nextafter(1, 2), -0.0, 0.0], [0, 1, 1, 0]),
    "tie": ([1, 2, 3, 4], [0, 1, 1, 0]),
    "only missing values tell": ([5, 5, np.nan, np.nan], [0, 0, 1, 1]),
    "nothing tells": ([np.nan] * 4, [0, 1, 1, 0]),
    "alternating": (np.arange(1000) / 7, np.arange(1000) % 2),
}


@pytest.mark.parametrize("learner", [CARTClassifier, ID3Classifier])
@pytest.mark.parametrize("edge", EDGES)
def test_awkward_values_in_twin_columns(by_histograms, edge, learner):
    x, y = EDGES[edge]
    assert_fits_alike(learner(max_depth=2, prune=False), pd.DataFrame({"a": x, "b": x}), pd.Series(y), cuts=2)


def test_targets_on_very_different_scales(by_histograms):
    y = np.where(X["flag"], 1e9 + TARGETS["number"] * 1e-3, TARGETS["number"] * 1e-12)
    model = CARTRegressor(max_depth=3, prune=False)
    ours = model.fit(cut_up(X, 3), cut_up(pd.Series(y), 3)).tree_
    local = model.fit(X, y).tree_
    np.testing.assert_array_equal(ours.feature, local.feature)
    np.testing.assert_array_equal(ours.threshold, local.threshold)
