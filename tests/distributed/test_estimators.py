"""Pruning, predicting and refusing, on a Dask frame."""

import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import check_random_state

import sapwood
from sapwood import CARTClassifier, CARTRegressor, ID3Classifier
from sapwood.data.examples import training_examples
from sapwood.learn.distributed import top
from sapwood.learn.distributed.hold_out import HoldOut
from tests.distributed.tables import assert_fits_alike, assert_same_tree, cut_up, mixed_table

X, TARGETS = mixed_table(1003)
X_VAL, VALIDATION = mixed_table(400, seed=1)

PRUNED = [
    (CARTClassifier(prune_risk="error", costs={("yes", "no"): 3}), "two"),
    (CARTRegressor(prune_rule="1se"), "number"),
    (ID3Classifier(prune=True), "two"),
]


def assert_pruned_alike(ours, local):
    assert 1 < ours.get_n_leaves() < ours.pruning_table_["leaves"].max()
    assert_same_tree(ours.tree_, local.tree_)
    pd.testing.assert_frame_equal(ours.pruning_table_, local.pruning_table_)


@pytest.mark.parametrize(("model", "target"), PRUNED)
def test_pruning_on_a_validation_set(cluster, model, target):
    y, y_val = TARGETS[target], VALIDATION[target]
    local = clone(model).fit(X, y, X_val=X_VAL, y_val=y_val)
    for given in (X_VAL, y_val), (cut_up(X_VAL, [0, 150]), cut_up(y_val, [0, 150])):
        assert_pruned_alike(clone(model).fit(cut_up(X, 3), cut_up(y, 3), X_val=given[0], y_val=given[1]), local)


@pytest.mark.parametrize(("model", "target"), PRUNED)
def test_pruning_on_a_held_out_share_whatever_the_partitions(cluster, model, target):
    y, hold_out = TARGETS[target], HoldOut(5, check_random_state(0).randint(2**31 - 1))
    held = hold_out.held(training_examples(X, y, classify=target != "number"), 0, None)
    assert held.mean() == pytest.approx(0.2, abs=0.04)
    local = clone(model).fit(X[~held], y[~held], X_val=X[held], y_val=y[held])
    for cuts in 2, [1, 7, 500]:
        assert_pruned_alike(clone(model).set_params(cv=5).fit(cut_up(X, cuts), cut_up(y, cuts)), local)


def test_pruning_at_a_given_alpha(cluster):
    assert assert_fits_alike(CARTClassifier(ccp_alpha=0.01), X, TARGETS["two"]).get_n_leaves() < 10


def test_a_table_too_small_to_prune_is_kept_whole(cluster):
    assert assert_fits_alike(CARTRegressor(), X[["smooth"]][:12], TARGETS["number"][:12]).tree_.note == "too_small"


def test_a_validation_set_of_other_classes(cluster):
    with pytest.raises(ValueError, match="none of the classes"):
        CARTClassifier().fit(
            cut_up(X, 2), cut_up(TARGETS["two"], 2), X_val=cut_up(X, 2), y_val=cut_up(TARGETS["five"], 2)
        )


def test_the_model_saves_and_prints_like_any_other(cluster, tmp_path):
    model = CARTClassifier(max_depth=3).fit(cut_up(X, 3), cut_up(TARGETS["two"], 3))
    model.save(tmp_path / "model.json")
    assert sapwood.load(tmp_path / "model.json").to_text() == model.to_text()


def test_predictions_are_lazy():
    def fail(partition):
        raise AssertionError("computed")

    model = CARTClassifier(max_depth=3).fit(X, TARGETS["two"])
    lazy = cut_up(X, 2).map_partitions(fail, meta=X[:0])
    assert isinstance(model.predict(lazy), dd.Series)
    assert list(model.predict_proba(lazy).columns) == ["no", "yes"]
    with pytest.raises(ValueError, match="lacks the column 'smooth'"):
        model.predict(lazy.drop(columns="smooth"))


@pytest.mark.parametrize(("model", "target"), [(CARTClassifier(), "two"), (CARTRegressor(), "number")])
def test_answers_and_scores(cluster, model, target):
    model.set_params(max_depth=4, prune=False).fit(X, TARGETS[target])
    rows, y, weight = X_VAL[X_VAL.columns[::-1]], VALIDATION[target], VALIDATION["weight"]
    lazy = [cut_up(table, [0, 3, 250]) for table in (rows, y, weight)]
    for method in filter(lambda name: hasattr(model, name), ("predict", "predict_proba", "apply")):
        answers = getattr(model, method)(lazy[0]).compute()
        assert answers.index.equals(rows.index)
        np.testing.assert_array_equal(answers, getattr(model, method)(rows))
    assert model.score(*lazy[:2]) == pytest.approx(model.score(rows, y), rel=1e-12)
    assert model.score(*lazy) == pytest.approx(model.score(rows, y, weight), rel=1e-12)


@pytest.mark.parametrize(
    "name", ["C45Classifier", "ModelTreeRegressor", "OptimalTreeClassifier", "OptimalTreeRegressor"]
)
def test_other_learners_are_refused_by_name(name):
    with pytest.raises(TypeError, match=f"{name} is not distributed"):
        getattr(sapwood, name)().fit(cut_up(X, 2), cut_up(TARGETS["five"], 2))


def test_other_options_are_refused_by_name():
    lazy = cut_up(X, 2), cut_up(TARGETS["two"], 2)
    with pytest.raises(ValueError, match="missing='surrogate' is not distributed"):
        CARTClassifier(missing="surrogate").fit(*lazy)
    with pytest.raises(ValueError, match="as cv is not distributed"):
        CARTClassifier(cv=KFold()).fit(*lazy)
    for name, value in ("criterion", "absolute_error"), ("max_features", 2), ("round_to", {"x": 1}):
        with pytest.raises(ValueError, match=f"{name}.* is not distributed"):
            CARTRegressor(**{name: value}).fit(lazy[0], cut_up(TARGETS["number"], 2))
    with pytest.raises(TypeError, match="compare is not distributed"):
        sapwood.compare(*lazy)
    model = CARTClassifier(max_depth=1).fit(X, TARGETS["two"])
    with pytest.raises(TypeError, match="decision_path is not distributed"):
        model.decision_path(lazy[0])
    with pytest.raises(TypeError, match="lazy DataFrame"):
        model.worksheet(*lazy)


def test_a_tree_too_large_to_hold_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(top, "MAX_NODES", 100)
    with pytest.raises(ValueError, match=r"passed 100 nodes.*max_depth"):
        CARTRegressor().fit(cut_up(X, 2), cut_up(TARGETS["number"], 2))


def test_dask_is_imported_only_for_its_frames_and_needs_no_client():
    script = """
import sys, pandas, sapwood
table = pandas.DataFrame({"x": [1, 2, 3, 4], "y": list("aabb")})
model = sapwood.CARTClassifier().fit(table[["x"]], table["y"])
assert model.score(table[["x"]], table["y"]) == 1 and "dask" not in sys.modules
import dask.dataframe
lazy = dask.dataframe.from_pandas(table, 2)
assert sapwood.CARTClassifier().fit(lazy[["x"]], lazy["y"]).to_text() == model.to_text()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
