"""An edited model of any learner is a model like any other."""

import io
import pickle
from contextlib import closing
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood
from tests.editor.loans import loans, make_edits, status, target_for
from tests.shipping.databases import DuckDB, SQLite
from tests.shipping.runners import check_onnx, check_python, check_sql
from tests.tables import assert_same_tree

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.LimitWarning")

X, LOSS = loans()
NEW, NEW_LOSS = loans(1, 150, missing=0.25)
NEW = NEW.assign(home=NEW.home.mask(NEW.index % 9 == 0, "boat"), rate=NEW.rate.mask(NEW.index % 7 == 0))

LEARNERS = {
    "cart": sapwood.CARTClassifier(cv=3),
    "cart with costs": sapwood.CARTClassifier(cv=3, class_weight="balanced", costs={("bad", "good"): 3}),
    "surrogates": sapwood.CARTClassifier(missing="surrogate", max_depth=3, prune=False),
    "regression": sapwood.CARTRegressor(cv=3),
    "medians": sapwood.CARTRegressor("absolute_error", max_depth=3, prune=False),
    "poisson": sapwood.CARTRegressor("poisson", cv=3),
    "id3": sapwood.ID3Classifier(max_depth=3),
    "c45": sapwood.C45Classifier(),
    "chaid": sapwood.CHAIDClassifier(),
    "chaid regression": sapwood.CHAIDRegressor(),
    "optimal": sapwood.OptimalTreeClassifier(max_depth=2, cv=2),
    "optimal regression": sapwood.OptimalTreeRegressor(max_depth=2, prune=False),
    "model tree": sapwood.ModelTreeRegressor(max_depth=2, prune=False),
}
IMPORTED = {"imported": DecisionTreeClassifier, "imported regression": DecisionTreeRegressor}
CASES = [(name, start) for name in LEARNERS for start in ("root", "fitted")] + [(name, "fitted") for name in IMPORTED]
CASES += [("cart", "loaded"), ("c45", "loaded"), ("model tree", "loaded")]
NUMBERS = ["term", "rate", "debt"]


@cache
def fitted(name):
    if name in IMPORTED:
        peer = IMPORTED[name](max_depth=3, random_state=0)
        return sapwood.from_sklearn(peer.fit(X[NUMBERS], target_for(peer, LOSS)))
    return clone(LEARNERS[name]).fit(X, target_for(LEARNERS[name], LOSS))


def reloaded(model):
    return sapwood.load(io.BytesIO(model._file_text()))


@cache
def edited(name, start):
    if start == "root":
        return make_edits(LEARNERS[name].edit(X, target_for(LEARNERS[name], LOSS)))
    model = reloaded(fitted(name)) if start == "loaded" else fitted(name)
    editor = model.edit(X, target_for(model, LOSS))
    editor.split((1,), "debt", at=[10.5, 30], missing="own")  # the other branch stays as it was learned
    editor.grow((1, 1), max_depth=1)
    return editor


@pytest.fixture(params=CASES, ids=", ".join)
def editor(request):
    return edited(*request.param)


def answers(model, rows):
    return model.predict_proba(rows) if hasattr(model, "classes_") else model.predict(rows)


@pytest.mark.parametrize("name", [*LEARNERS, *IMPORTED])
def test_a_model_is_the_same_before_the_first_step_and_is_never_changed(name):
    model = fitted(name)
    before, editor = model._file_text(), model.edit(X, target_for(model, LOSS))
    np.testing.assert_allclose(answers(editor.model, NEW), answers(model, NEW), rtol=1e-12)
    assert editor.model.to_text() == model.to_text()
    editor.collapse(0)
    assert model._file_text() == before


@pytest.mark.parametrize("name", LEARNERS)
def test_growing_at_the_root_gives_the_automatic_tree(name):
    editor = LEARNERS[name].edit(X, target_for(LEARNERS[name], LOSS))
    editor.grow()
    assert_same_tree(editor.tree, fitted(name).tree_)
    np.testing.assert_allclose(answers(editor.model, NEW), answers(fitted(name), NEW), rtol=1e-12)


def test_exports(editor):
    model = editor.model
    rows = NEW[model.feature_names_in_]
    check_python(model, rows)
    check_onnx(model, rows)
    for kind in (DuckDB, SQLite):
        with closing((database := kind()).connection):
            check_sql(database, model, rows)


def test_saving_and_pickling(editor):
    model = editor.model
    for other in (reloaded(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(answers(other, NEW), answers(model, NEW))
        assert (other.to_text(), other.edits_) == (model.to_text(), model.edits_)


def test_the_script_makes_the_same_model(editor):
    exec(editor.script(), made := {"X": X, "y": target_for(editor.model, LOSS)})
    np.testing.assert_array_equal(answers(made["model"], NEW), answers(editor.model, NEW))
    assert made["model"].to_text() == editor.model.to_text()


def test_texts_and_pictures(editor, tmp_path):
    model, y = editor.model, target_for(editor.model, LOSS)
    assert "Made by a person" in model.to_text()
    assert "Made by a person" not in model.to_text(lang="zh")
    assert model.to_dot().count(" -> ") == model.tree_.n_nodes - 1
    assert model.explain(NEW[:1]).leaf == model.apply(NEW[:1])[0]
    model.draw(tmp_path / "tree.svg", X, y)
    assert "Made by a person" in " ".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert model.worksheet(X, y, editor.node((1,))).note.eq("made by a person").sum() == 1


def test_rules_and_validation(editor):
    model = editor.model
    y, reached = target_for(model, NEW_LOSS), pd.Series(model.apply(NEW)).value_counts()
    assert model.rules(NEW, y).set_index("leaf").rows[reached.index].tolist() == reached.tolist()
    assert model.validate(NEW, y).segments.rows.sum() == pytest.approx(len(NEW))
    own = model.validate(X, target_for(model, LOSS))
    assert own.on_training_rows
    assert own.scores == pytest.approx(editor.scores["train"] | {"psi": 0}, abs=1e-9)


@pytest.mark.parametrize("name", ["regression", "medians", "chaid regression", "model tree", "imported regression"])
def test_an_edited_regressor_has_intervals(name):
    model = edited(name, "fitted").model
    low, high = model.predict_interval(NEW, 0.8).T
    assert 0.65 < NEW_LOSS.between(low, high).mean() < 0.95
    leaves = model.rules().set_index("leaf").query("rows > 0")
    np.testing.assert_allclose(leaves["median"], LOSS.groupby(model.apply(X)).median()[leaves.index])


def test_leaves_stay_medians_under_absolute_error():
    model = edited("medians", "root").model
    np.testing.assert_allclose(model.predict(X), LOSS.groupby(model.apply(X)).transform("median"))


def test_shap_values_add_up():
    model = edited("regression", "root").model
    np.testing.assert_allclose(model.shap_values(NEW).sum(axis=1) + model.expected_value_, model.predict(NEW))


def test_an_edited_tree_claims_no_proof_and_no_test():
    assert fitted("optimal").is_optimal_ and not edited("optimal", "fitted").model.is_optimal_
    editor = edited("chaid", "fitted")
    assert np.isfinite(editor.tree.log_p[0]) and np.isnan(editor.tree.log_p[editor.node((1,))])


def test_pruning_an_edited_model_gives_its_own_subtrees():
    model = edited("cart", "root").model
    smaller = model.pruned(8)
    assert 1 < smaller.get_n_leaves() <= 8
    assert pd.Series(smaller.apply(X)).groupby(model.apply(X)).nunique().max() == 1


@pytest.mark.parametrize("name", ["cart", "c45", "chaid", "optimal"])
def test_a_new_fit_forgets_the_edits(name):
    model = edited(name, "root").model.fit(X, status(LOSS))
    assert not hasattr(model, "edits_")
    assert model.to_text() == fitted(name).to_text()


def test_editing_goes_on_from_a_saved_file():
    first = edited("cart", "root").model
    editor = reloaded(first).edit(X, status(LOSS))
    editor.collapse((2,))
    assert editor.model.edits_ == [*first.edits_, {"action": "collapse", "node": [2]}]
    assert editor.tree.by_learner.tolist().count(False) == 5
