"""The same questions on new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import sapwood
from sapwood import CARTClassifier, CARTRegressor
from tests.editor import oracle
from tests.editor.loans import loans, status, target_for

X, LOSS = loans()
NEW, NEW_LOSS = loans(1, 80, missing=0.2)
NEW = NEW.assign(home=NEW.home.mask(NEW.index % 9 == 0, "boat"))

LEARNERS = [
    CARTClassifier(cv=3),
    CARTClassifier(prune=False, class_weight="balanced"),
    CARTRegressor(prune=False, max_depth=5),
    sapwood.ID3Classifier(max_depth=4),
    sapwood.C45Classifier(),
    sapwood.CHAIDRegressor(),
    sapwood.OptimalTreeClassifier(max_depth=2, prune=False),
    sapwood.ModelTreeRegressor(max_depth=2, prune=False),
]


@pytest.mark.parametrize("weight", [None, np.arange(80) % 4 * 0.75], ids=["plain", "weighted"])
@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_the_counts_are_those_of_the_new_rows(estimator, weight):
    model, y = clone(estimator).fit(X, target_for(estimator, LOSS)), target_for(estimator, NEW_LOSS)
    before, again = model.to_text(), model.recounted(NEW, y, weight)
    oracle.assert_counted(again.tree_, oracle.questions_of(model.tree_), NEW, y, weight)
    assert type(again) is type(model) and model.to_text() == before
    assert not hasattr(again, "edits_")


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_the_training_rows_give_the_same_model(estimator):
    model = clone(estimator).fit(X, y := target_for(estimator, LOSS))
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    np.testing.assert_allclose(getattr(model.recounted(X, y), method)(NEW), getattr(model, method)(NEW))


@pytest.mark.parametrize(("criterion", "average"), [("squared_error", "mean"), ("absolute_error", "median")])
def test_predictions_are_the_new_rows_and_an_empty_leaf_has_its_parents(criterion, average):
    model = CARTRegressor(criterion, max_depth=1, prune=False).fit(X[["rate"]], LOSS)
    again = model.recounted(NEW, NEW_LOSS)
    np.testing.assert_allclose(again.predict(NEW), NEW_LOSS.groupby(model.apply(NEW)).transform(average))
    low = model.apply(NEW) == 1
    np.testing.assert_allclose(model.recounted(NEW[low], NEW_LOSS[low]).predict(NEW), NEW_LOSS[low].agg(average))


def test_shrinkage_is_applied_to_the_new_counts():
    model = CARTRegressor(max_depth=1, prune=False, shrinkage=10).fit(X, LOSS)
    leaves = NEW_LOSS.groupby(model.apply(NEW))
    expected = (leaves.transform("sum") + 10 * NEW_LOSS.mean()) / (leaves.transform("size") + 10)
    np.testing.assert_allclose(model.recounted(NEW, NEW_LOSS).predict(NEW), expected)


def test_a_constraint_holds_on_rows_that_go_against_it():
    model = CARTRegressor(max_depth=3, prune=False, monotonic_cst={"rate": "up"}).fit(X[["rate"]], LOSS)
    again = model.recounted(NEW, -NEW_LOSS)
    assert (np.diff(again.predict(pd.DataFrame({"rate": np.linspace(5, 25, 99)}))) >= 0).all()


def test_a_model_trees_equations_are_fitted_anew():
    x = pd.DataFrame({"x": np.linspace(-1, 1, 400)})
    model = sapwood.ModelTreeRegressor(max_depth=1, smoothing=False).fit(x, x.x.abs())
    np.testing.assert_allclose(model.recounted(x, 5 + 3 * x.x).predict(x), 5 + 3 * x.x, atol=1e-6)


def test_a_recounted_model_has_intervals_for_the_new_rows():
    many, loss = loans(4, 1000)
    again = CARTRegressor(max_depth=2, prune=False).fit(X, LOSS).recounted(many, 100 + 10 * loss)
    assert (100 + 10 * NEW_LOSS).between(*again.predict_interval(NEW, 0.9).T).mean() == pytest.approx(0.9, abs=0.08)


def test_mistakes():
    with pytest.raises(NotFittedError):
        CARTClassifier().recounted(X, status(LOSS))
    model = CARTClassifier(max_depth=1, prune=False).fit(X, status(LOSS))
    with pytest.raises(ValueError, match=r"80 row.* class of 'status' that the model does not have"):
        model.recounted(X, status(LOSS).mask(X.index < 80, "open"))
    with pytest.raises(ValueError, match="rate"):
        model.recounted(X.drop(columns="rate"), status(LOSS))
