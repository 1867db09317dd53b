import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from sapwood import CARTClassifier, CARTRegressor

X = np.random.default_rng(0).normal(size=(150, 4)).astype(np.float32)
AMOUNT = 3 * X[:, 0] + X[:, 1]
LABEL = (AMOUNT > 0) * 1
CRITERIA = {
    CARTClassifier: ["gini", "entropy", "log_loss"],
    CARTRegressor: ["squared_error", "friedman_mse", "absolute_error"],
}
BOTH = pytest.mark.parametrize(("kind", "y"), [(CARTClassifier, LABEL), (CARTRegressor, AMOUNT)])


@pytest.mark.skipif(not sklearn.__version__.startswith("1.10."), reason="the adapter knows the tests of 1.10 only")
def test_scikit_learns_own_tree_tests():
    done = subprocess.run(
        [sys.executable, "-m", "tests.numbers.sklearn_adapter"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "SAPWOOD_COMPILE": "always"},
        capture_output=True,
        text=True,
    )
    output, passed = done.stdout[-5000:] + done.stderr[-2000:], re.search(r"(\d+) passed", done.stdout)
    assert passed and int(passed[1]) >= 345, output
    if sklearn.__version__ == "1.10.0":  # a later one may add a test of something that we do otherwise
        assert done.returncode == 0, output


@pytest.mark.parametrize(
    ("wrapper", "kind"),
    [
        (ensemble.BaggingClassifier, CARTClassifier),
        (ensemble.BaggingRegressor, CARTRegressor),
        (ensemble.AdaBoostClassifier, CARTClassifier),
        (ensemble.AdaBoostRegressor, CARTRegressor),
        (CalibratedClassifierCV, CARTClassifier),
        (OneVsRestClassifier, CARTClassifier),
    ],
)
@pytest.mark.parametrize("prune", [False, True])
def test_wrappers_learn(wrapper, kind, prune):
    model = wrapper(kind(max_depth=3, prune=prune, cv=3))
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=4, random_state=0)
    y = LABEL if is_classifier(model) else AMOUNT
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.7


def test_boosted_stumps_are_scikit_learns():
    stumps = CARTClassifier(max_depth=1, prune=False), tree.DecisionTreeClassifier(max_depth=1)
    ours, theirs = (ensemble.AdaBoostClassifier(own, n_estimators=8, random_state=0).fit(X, LABEL) for own in stumps)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)


@BOTH
def test_inspection_finds_the_column_that_matters(kind, y):
    model = kind(max_depth=2, cv=3).fit(X, y)
    assert RFE(model, n_features_to_select=1).fit(X, y).support_[0]
    assert SelectFromModel(model).fit(X, y).get_support()[0]
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0
    (curve,) = partial_dependence(model, X, [0], grid_resolution=5).average
    assert curve[0] < curve[-1]


@BOTH
def test_several_outputs_need_a_wrapper(kind, y):
    wrapper, both = MultiOutputClassifier if kind is CARTClassifier else MultiOutputRegressor, np.c_[y, 1 - y]
    with pytest.raises(ValueError, match=wrapper.__name__):
        kind().fit(X, both)
    np.testing.assert_allclose(wrapper(kind(prune=False)).fit(X, both).predict(X), both)


@BOTH
def test_a_usual_grid_runs(kind, y):
    grid = {
        "criterion": CRITERIA[kind],
        "max_depth": [None, *np.arange(2, 4)],
        "min_samples_split": [2, 0.1],
        "min_samples_leaf": [1, np.int64(5), 0.05],
        "max_features": [None, "sqrt", "log2", 0.5, 2],
        "min_weight_fraction_leaf": [0, 0.1],
        "max_leaf_nodes": [None, 5],
        "ccp_alpha": np.linspace(0, 0.02, 2),
        "categorical_features": ["from_dtype"],
    }
    one_by_one = [{name: values} for name, values in grid.items()]
    assert GridSearchCV(kind(prune=False), one_by_one, cv=2, error_score="raise").fit(X, y).best_score_ > 0.7
