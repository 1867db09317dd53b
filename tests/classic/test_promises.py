"""What holds for ID3, C4.5 and model trees alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sapwood import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, ModelTreeRegressor
from sapwood.learn.engine import driver
from tests.tables import assert_same_tree, random_table, target

MODELS = [ID3Classifier(), C45Classifier(), ModelTreeRegressor(), ModelTreeRegressor("linear")]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
every_classifier = pytest.mark.parametrize("model", MODELS[:2], ids=repr)


def table_for(model, n_rows, **options):
    X, signal = random_table(0, n_rows, **options)
    return X, target(signal, 3) if is_classifier(model) else signal + 2 * X.smooth.fillna(0).abs().to_numpy()


def assert_same_model(one, other, X):
    assert one.tree_.n_nodes > 1
    assert one.tree_.feature.tolist() == other.tree_.feature.tolist()
    np.testing.assert_allclose(one.tree_.threshold, other.tree_.threshold, atol=1e-12)
    answers = [getattr(model, "predict_proba", model.predict)(X) for model in (one, other)]
    np.testing.assert_allclose(*answers, atol=1e-7)


@parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_model
@pytest.mark.parametrize("levels", [5, 50])
def test_threads_and_pauses_change_nothing(model, levels, monkeypatch):
    X, y = table_for(model, 3000, levels=levels)
    alone = clone(model).set_params(n_jobs=1).fit(X, y)
    for name, value in {"SHARED_EFFORT": 500, "EFFORT_PER_CALL": 5000, "LOG_SIZE": 7}.items():
        monkeypatch.setattr(driver, name, value)
    for n_jobs in (1, 3):
        shared = clone(model).set_params(n_jobs=n_jobs).fit(X, y)
        assert_same_tree(alone.tree_, shared.tree_)
        assert np.array_equal(alone.predict(X), shared.predict(X))


@every_model
def test_row_order_changes_nothing(model):
    X, y = table_for(model, 500)
    order = np.random.default_rng(0).permutation(500)
    assert_same_model(clone(model).fit(X, y), clone(model).fit(X.iloc[order], y[order]), X)


@every_model
def test_whole_weights_are_repeated_rows(model):
    X, y = table_for(model, 300)
    weight = np.random.default_rng(0).integers(0, 5, 300)
    rows = np.repeat(np.arange(300), weight)
    assert_same_model(clone(model).fit(X, y, weight), clone(model).fit(X.iloc[rows], y[rows]), X)


@every_model
@pytest.mark.parametrize("weight", [1e-300, 1e300])
def test_extreme_weights_give_finite_answers(model, weight):
    X, y = table_for(model, 200)
    fitted = clone(model).fit(X, y, weight * np.random.default_rng(0).uniform(1, 2, 200))
    assert fitted.tree_.n_nodes > 1
    assert np.isfinite(getattr(fitted, "predict_proba", fitted.predict)(X)).all()


@pytest.mark.parametrize("model", [*MODELS[:2], ModelTreeRegressor(prune=False)], ids=repr)
def test_a_tiny_scale_splits_and_the_first_of_equal_columns_is_used(model):
    x = np.array([1e-9, 2e-9, 3e-9, 4e-9])
    tree = clone(model).fit(np.column_stack([x, x]), [0, 0, 1, 1]).tree_
    assert (tree.n_leaves, tree.feature[0]) == (2, 0)
    assert 2e-9 <= tree.threshold[0] < 3e-9


@every_classifier
@pytest.mark.parametrize("pair", [(1e308, 1.7e308), (-np.inf, 0), (0, np.inf), (-np.inf, np.inf), (1, 1 + 2**-52)])
def test_extreme_neighbours_get_a_finite_threshold(model, pair):
    X, y = np.repeat(pair, 3)[:, None], list("aaabbb")
    fitted = clone(model).fit(X, y)
    assert np.isfinite(fitted.tree_.threshold[0])
    assert fitted.predict(X).tolist() == y


@every_classifier
def test_identical_rows_are_one_leaf(model):
    fitted = clone(model).fit([[1, "u"]] * 3, list("abb"))
    assert (fitted.get_n_leaves(), fitted.predict([[1, "u"]]).tolist()) == (1, ["b"])


@every_model
def test_empty_and_set_aside_columns_are_harmless(model):
    X, y = table_for(model, 200)
    wider = X.assign(blank=np.nan, no_text=pd.Series([None] * 200, dtype="str"), name=[f"n{i}" for i in range(200)])
    with pytest.warns(UserWarning, match="identifier"):
        fitted = clone(model).fit(wider, y)
    assert_same_model(fitted, clone(model).fit(X, y), wider)


@every_model
def test_max_depth(model):
    assert clone(model).set_params(max_depth=1).fit(*table_for(model, 500)).get_depth() == 1


def test_a_tree_thousands_deep():
    x = np.arange(4000.0)
    assert ID3Classifier().fit(x[:, None], x % 2).get_depth() == 3999


@pytest.mark.parametrize("model", [*MODELS[:2], ModelTreeRegressor(prune=False), MODELS[3]], ids=repr)
def test_the_worksheet_agrees_with_the_tree(model):
    X, y = table_for(model, 400)
    fitted = clone(model).fit(X, y) if not isinstance(model, C45Classifier) else C45Classifier(prune=False).fit(X, y)
    for node in np.flatnonzero(fitted.tree_.n_children)[:6]:
        sheet = fitted.worksheet(X, y, node)
        assert sheet.note[sheet.chosen].item() in ("chosen", "chosen: the first of equals")


@every_model
@pytest.mark.parametrize(
    ("X", "y", "weight"),
    [
        ([[1], [2]], [0, 1, 1], None),
        ([[1], [2]], [0, np.nan], None),
        ([[1], [2]], [0, 1], [1, -1]),
        (np.empty((0, 2)), [], None),
        ([1, 2], [0, 1], None),
    ],
)
def test_bad_input_gets_the_errors_that_cart_gives(model, X, y, weight):
    messages = []
    for estimator in (clone(model), CARTClassifier() if is_classifier(model) else CARTRegressor()):
        with pytest.raises(ValueError) as error:
            estimator.fit(X, y, weight)
        messages.append(str(error.value))
    assert messages[0] == messages[1]
