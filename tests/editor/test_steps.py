"""Single steps: what they make, what they refuse, and what they point out."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import log_loss, roc_auc_score

import sapwood
from sapwood import CARTClassifier, CARTRegressor, LimitWarning
from tests.editor.loans import loans, status, target_for
from tests.tables import assert_same_tree

pytestmark = pytest.mark.filterwarnings("error::sapwood.LimitWarning")

X, LOSS = loans()
Y = status(LOSS)


def test_a_whole_job():
    editor = CARTClassifier(min_samples_leaf=0.05).edit(X, Y)
    sheet = editor.candidates(0)
    assert sheet.index[0] == "rate" and sheet.score.is_monotonic_decreasing
    editor.split(0, "term")
    editor.split(1, "debt", at=[20, 35], missing="own")
    editor.split((1,), "home", branches=[["rent"], ["own", "family", "other"]])
    editor.grow(3, max_depth=2)
    with pytest.warns(LimitWarning, match="Node 4 is a leaf already"):
        editor.collapse(4)
    editor.undo()
    editor.redo()
    short = X[X.term == 36].debt
    bands = [(short <= 20).sum(), short.between(20, 35, "right").sum(), (short > 35).sum(), short.isna().sum()]
    assert editor.nodes.rows[3:7].tolist() == bands
    assert editor.history.action.tolist() == ["start", "split", "split", "split", "grow", "collapse"]
    assert "Made by a person: the split at nodes 0, 1, 2." in str(editor)


@pytest.mark.parametrize(
    "estimator",
    [
        CARTClassifier(prune=False, max_depth=2, class_weight={"bad": 3}),
        CARTRegressor(prune=False, max_depth=2, min_samples_leaf=20, round_to={"rate": 2}),
        CARTRegressor("absolute_error", prune=False, max_depth=2),
        sapwood.ID3Classifier(max_depth=2),
        sapwood.C45Classifier(prune=False, max_depth=2),
        sapwood.CHAIDRegressor(max_depth=2),
    ],
    ids=repr,
)
def test_the_best_splits_make_the_learners_own_tree(estimator):
    y, weight = target_for(estimator, LOSS), np.linspace(0.5, 2, len(X))
    editor = estimator.edit(X, y, weight)
    expected = estimator.fit(X, y, weight).tree_
    for node in np.flatnonzero(expected.n_children):
        editor.split(node)
    assert_same_tree(editor.tree, expected)


@pytest.mark.parametrize("column", X.columns)
def test_a_suggestion_is_the_best_split_in_the_tables_own_values(column):
    editor = CARTRegressor().edit(X, LOSS)
    editor.split(0, column)
    leaves = editor.model.apply(X)
    editor.split(0, column, **editor.suggestion(0, column))
    assert (editor.model.apply(X) == leaves).all()


def test_candidates_say_where_missing_values_would_go():
    editor = CARTRegressor(prune=False).edit({"x": [1, 2, 3, 4, np.nan]}, [0, 0, 9, 9, 0])
    assert editor.candidates(0).split.item() == "<= 2.5 or missing | > 2.5"


def test_candidates_follow_a_node_whose_rows_have_changed():
    editor = CARTRegressor(prune=False).edit(X, LOSS)

    def assert_ranked_on(rows):
        alone = CARTRegressor(prune=False).edit(X[rows], LOSS[rows]).candidates(0)
        pd.testing.assert_series_equal(editor.candidates((0,)).score, alone.score)

    editor.split(0, "term")
    assert_ranked_on(X.term == 36)
    editor.split(0, "rate", at=12)
    assert_ranked_on(X.rate <= 12)
    editor.undo()
    assert_ranked_on(X.term == 36)
    editor.redo()
    assert_ranked_on(X.rate <= 12)


@pytest.mark.parametrize(("lacking", "branch"), [(0.0, 0), (5.0, 1), (9.0, 2)])
def test_missing_values_join_the_branch_that_they_are_most_like(lacking, branch):
    editor = CARTRegressor(prune=False).edit({"x": [1, 1, 2, 3, 3, 3, np.nan]}, [0, 0, 5, 10, 10, 10, lacking])
    editor.split(0, "x", at=[1, 2])
    assert editor.model.apply({"x": [np.nan]}) == 1 + branch


def test_without_missing_values_in_training_they_take_the_heaviest_branch():
    editor = CARTRegressor(prune=False).edit({"x": [1, 2, 3, 3]}, [0, 5, 9, 9], [1.5, 4, 1, 1])
    editor.split(0, "x", at=[1, 2])
    assert editor.model.apply({"x": [np.nan]}) == 2


def test_asking_only_whether_a_value_is_there():
    editor = CARTClassifier().edit(X, Y)
    for column, arguments in (("debt", {"at": [], "missing": "own"}), ("home", {"branches": [[...], [None]]})):
        editor.split(0, column, **arguments)
        assert (editor.model.apply(X) == 1 + X[column].isna()).all()
        assert f"[2] {column} is missing" in str(editor)


def test_a_profile_is_the_target_across_a_column():
    editor = CARTClassifier().edit(X, Y)
    levels = editor.profile(0, "home")
    np.testing.assert_allclose(levels.rate, (Y == "bad").groupby(X.home, dropna=False).mean())
    for band in editor.profile(0, "rate", 5).itertuples():
        own = Y[X.rate.between(band.low, band.high)]
        assert (band.rows, band.rate) == pytest.approx((len(own), (own == "bad").mean()))


def test_a_preview_changes_nothing():
    editor = CARTClassifier().edit(X, Y)
    preview = editor.preview(0, "rate", at=15)
    assert editor.tree.n_nodes == 1 and not editor.can_undo
    assert preview.scores["train"]["auc"] == pytest.approx(roc_auc_score(Y == "bad", X.rate > 15))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda e: e.split(9, "rate"), "no node 9"),
        (lambda e: e.split(-1, "rate"), "no node -1"),
        (lambda e: e.split((0, 0), "rate"), "node 1 is a leaf"),
        (lambda e: e.split("root", "rate"), "by its number, or by its path"),
        (lambda e: e.split(0, "rat"), "'rate'"),
        (lambda e: e.split(1, "term"), "does not have a split"),
        (lambda e: e.split(0, "rate", at=99), "all the node's rows down one branch"),
        (lambda e: e.split(0, "rate", at=[10, 10]), "must differ"),
        (lambda e: e.split(0, "rate", at=np.nan), "finite"),
        (lambda e: e.split(0, "rate", at="high"), "'high'"),
        (lambda e: e.split(0, "opened", at="soon"), "'soon'"),
        (lambda e: e.split(0, "grade", at="top"), "no level of 'grade' lies above"),
        (lambda e: e.split(0, at=3), "name the column"),
        (lambda e: e.split(0, "home", at="own"), "no order"),
        (lambda e: e.split(0, "rate", branches=[[1], [2]]), "not levels"),
        (lambda e: e.split(0, "home", branches=[["rent"], ["own"]]), "'family', 'other'.* no branch takes"),
        (lambda e: e.split(0, "home", branches=[["rnt"], [...]]), "no level 'rnt'"),
        (lambda e: e.split(0, "home", branches=[["rent"], ["rent", ...]]), "in two branches"),
        (lambda e: e.split(0, "home", branches=[["rent"], [], [...]]), "needs a level"),
        (lambda e: e.split(0, "grade", branches=[["low", "top"], [...]]), "runs of levels"),
        (lambda e: e.split(0, "debt", at=20, missing=2), "a branch from 0 to 1"),
        (lambda e: e.split(0, "home", at=1, branches=[[...]]), "either"),
        (lambda e: e.grow(0, max_depth=0), "max_depth"),
        (lambda e: e.collapse(3), "no node 3"),
    ],
)
def test_an_impossible_step_changes_nothing(step, message):
    editor = CARTClassifier().edit(X, Y)
    editor.split(0, "term")
    editor.split(2, "rate")
    editor.undo()
    tree, script = editor.tree, editor.script()
    with pytest.raises((ValueError, TypeError), match=message):
        step(editor)
    assert editor.tree is tree and editor.script() == script
    editor.redo()
    assert editor.tree.n_leaves == 3


def test_there_is_an_end_to_undoing_and_redoing():
    editor = CARTClassifier().edit(X, Y)
    for step in (editor.undo, editor.redo):
        with pytest.raises(ValueError, match=f"no step to {step.__name__}"):
            step()


@pytest.mark.parametrize(
    ("parameters", "at", "message"),
    [
        ({"min_samples_leaf": 0.1}, 6, r"fewer rows \(\d+\) than min_samples_leaf \(30\)"),
        ({"min_samples_split": 400}, 15, r"fewer rows \(300\) than min_samples_split \(400\)"),
        ({"min_weight_fraction_leaf": 0.2}, 7, "min_weight_fraction_leaf"),
        ({"min_impurity_decrease": 0.5}, 15, "min_impurity_decrease"),
        ({"max_leaf_nodes": 2}, [10, 20], r"3 leaves, more than max_leaf_nodes \(2\)"),
        ({"round_to": {"rate": 0.5}}, 14.655, "14.655 of rate is not a multiple of 0.5"),
        ({"first_splits": ["term"]}, 15, "first_splits asks for another split, on term"),
        ({"first_splits": [("rate", 12)]}, 15, "first_splits asks for another split, on rate"),
        ({"monotonic_cst": {"rate": "down"}}, 15, "against the monotonic constraint on rate"),
        ({}, [15, 99], "No row takes branch 2"),
    ],
)
def test_a_split_that_breaks_a_limit_is_made_and_pointed_out(parameters, at, message):
    editor = CARTClassifier(**parameters).edit(X, Y)
    with pytest.warns(LimitWarning, match=message) as caught:
        editor.split(0, "rate", at=at)
    assert editor.warnings == [str(caught[0].message)] != editor.warnings_in("zh")
    assert caught[0].filename == __file__
    assert editor.nodes.rows[1] == (X.rate <= np.min(at)).sum()
    assert "never" not in str(editor)


def test_depth_and_the_loss_of_a_forced_split_are_pointed_out():
    editor = CARTClassifier(max_depth=1, first_splits=["term"], prune=False).fit(X, Y).edit(X, Y)
    with pytest.warns(LimitWarning, match="Nothing was grown"):
        editor.grow(1)
    with pytest.warns(LimitWarning, match=r"depth 2, beyond max_depth \(1\)"):
        editor.split(1, "rate")
    with pytest.warns(LimitWarning, match="removes a split that first_splits asks for"):
        editor.collapse(0)


def test_a_warning_that_is_made_an_error_changes_nothing():
    editor = CARTClassifier(min_samples_leaf=100).edit(X, Y)
    with warnings.catch_warnings(action="error"), pytest.raises(LimitWarning):
        editor.split(0, "rate", at=7)
    assert editor.tree.n_nodes == 1


def test_growing_keeps_the_limits_of_the_whole_table():
    limits = {"min_samples_leaf": 0.05, "max_depth": 4, "max_leaf_nodes": 7, "round_to": {"rate": 2.5}}
    editor = CARTRegressor(prune=False, **limits).edit(X, LOSS)
    editor.split(0, "term")
    editor.grow(2)
    tree = editor.tree
    assert (tree.n_leaves, tree.rows.min() >= 15, tree.max_depth <= 4) == (7, True, True)
    assert set(tree.threshold[tree.feature == 1] % 2.5) == {0}


def test_a_subtree_that_was_pruned_for_a_shrinkage_gets_it():
    (many, loss), (new, new_loss) = loans(2, 1000), loans(3, 1000)
    y, new_y = loss > 7.5, new_loss > 7.5
    editor = CARTClassifier(cv=3).edit(many, y, X_val=new, y_val=new_y)
    editor.split(0, "term")
    before = editor.scores["held_out"]["log_loss"]
    editor.grow(2)
    assert editor.model.predict_proba(new).min() > 0
    assert editor.scores["held_out"]["log_loss"] == pytest.approx(log_loss(new_y, editor.model.predict_proba(new)))
    assert editor.scores["held_out"]["log_loss"] < before


@pytest.mark.parametrize("node", [1, 2])
def test_a_wild_target_does_not_spread_from_a_pruned_subtree_or_into_it(node):
    editor = CARTRegressor(cv=3).edit(X, LOSS.mask(X.index == 0, 1e6))
    editor.split(0, "term")
    editor.grow(node)
    assert editor.model.predict(X).max() < LOSS.max()
    assert editor.nodes["mean"][0] > 3000


def test_an_editor_keeps_its_own_rows_and_can_be_pickled():
    table, y = X[["term", "rate"]].to_numpy(copy=True), LOSS.to_numpy(copy=True)
    editor = CARTRegressor().edit(table, y)
    table[:], y[:] = 0, 0
    editor = pickle.loads(pickle.dumps(editor))
    editor.split(0, 1, at=15)
    np.testing.assert_allclose(editor.nodes["mean"][1:], LOSS.groupby(X.rate > 15).mean())


def test_held_out_rows_have_weights_too():
    weight = np.linspace(0.5, 9, len(X))
    editor = CARTClassifier().edit(X, Y, X_val=X, y_val=Y, sample_weight_val=weight)
    editor.split(0, "rate", at=15)
    expected = roc_auc_score(Y == "bad", X.rate > 15, sample_weight=weight)
    assert editor.scores["held_out"]["auc"] == pytest.approx(expected)


def test_a_table_of_counts_is_told_in_people_on_both_sets_of_rows():
    table, y, people = {"deck": ["up", "up", "down", "down"]}, [0, 1, 0, 1], [20, 80, 150, 50]
    editor = CARTClassifier(weights_are="counts").edit(table, y, people, X_val=table, y_val=y, sample_weight_val=people)
    editor.split(0, "deck")
    assert editor.nodes.rows.tolist() == editor.nodes.held_out_rows.tolist() == [300, 200, 100]
    assert editor.model.validate(table, y, people).segments.rows.tolist() == [100, 200]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_table_without_names(form):
    table = form(X[["term", "rate"]].to_numpy())
    editor = CARTRegressor().edit(table, LOSS)
    editor.split(0, 1, at=15)
    assert editor.candidates(1).index[0] == "x1"
    np.testing.assert_allclose(editor.model.predict(table), LOSS.groupby(X.rate > 15).transform("mean"))


def test_a_script_keeps_a_users_text_as_text():
    name, levels = "a'b\")\n# 名", ['x"y', "it's\n", "\\"]
    table, y = pd.DataFrame({name: levels * 20}), [0.0, 1.0, 5.0] * 20
    editor = CARTRegressor(random_state=None).edit(table, y)
    editor.split(0, name, branches=[[level] for level in levels])
    exec(editor.script(), made := {"X": table, "y": y})
    assert made["model"].predict(table).tolist() == y


def test_a_script_prunes_on_the_same_held_out_rows():
    (new, new_loss), weight = loans(1), np.linspace(0.1, 9, len(X))
    given = {"X_val": new, "y_val": status(new_loss), "sample_weight_val": weight}
    editor = CARTClassifier(prune="reduced_error").edit(X, Y, **given)
    editor.split(0, "term")
    editor.grow(2)
    exec(editor.script(), made := {"X": X, "y": Y, **given})
    assert_same_tree(made["model"].tree_, editor.tree)
