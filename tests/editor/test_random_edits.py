"""Random sequences of steps, against a tree that pandas counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, roc_auc_score

import sapwood
from tests.editor import oracle
from tests.editor.loans import FIRST_DAY, GRADES, HOMES, loans, target_for
from tests.tables import assert_same_tree

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.LimitWarning")

N_STEPS = 25
ESTIMATORS = [
    sapwood.CARTClassifier(shrinkage=0, cv=3),
    sapwood.CARTRegressor(shrinkage=0, cv=3),
    sapwood.ID3Classifier(max_depth=4),
    sapwood.C45Classifier(),
    sapwood.CHAIDClassifier(),
    sapwood.CHAIDRegressor(),
]


def random_split(random):
    """The arguments of a split, and its question but for where missing values go by default."""
    column, n_cuts = str(random.choice(["rate", "debt", "home", "grade", "opened"])), random.integers(1, 3)
    cuts, groups = [], []
    if column == "home":
        groups = [group.tolist() for group in np.array_split(random.permutation(HOMES), n_cuts + 1)]
    elif column == "grade":
        cuts = [GRADES[k] for k in sorted(random.choice(3, n_cuts, replace=False))]
    else:
        cuts = sorted(random.choice(np.arange(8, 24), n_cuts, replace=False).tolist())
        cuts = [FIRST_DAY + pd.Timedelta(days=12 * cut) for cut in cuts] if column == "opened" else cuts
    missing = [None, "own", 0, 1][random.integers(4)]
    arguments = {"column": column, "missing": missing} | ({"branches": groups} if groups else {"at": cuts[::-1]})
    route = n_cuts + 1 if missing == "own" else missing
    return arguments, oracle.Question(column, cuts, groups, route, n_cuts + 1 + (missing == "own"))


def take_step(editor, questions, random, X):
    """Make a random step, and give the questions that it should lead to; or None if it was rightly refused."""
    paths = oracle.paths_of(editor.tree)
    parts = oracle.parts_at_nodes(questions, X, 1.0)
    path = paths[min(random.integers(len(paths), size=2)) if random.random() < 0.2 else random.integers(len(paths))]
    node = path if random.random() < 0.5 else paths.index(path)
    others = {other: own for other, own in questions.items() if other[: len(path)] != path}
    action = random.choice(["own", "best", "grow", "collapse"], p=[0.55, 0.15, 0.15, 0.15])
    if action == "collapse" and path in questions:
        editor.collapse(node)
        return others
    if action in ("own", "collapse"):
        arguments, question = random_split(random)
        taken = question._replace(missing=-1 if question.missing is None else question.missing).branches(X)
        taken = taken[parts[path] > 0]
        try:
            editor.split(node, **arguments)
        except ValueError:
            assert taken[taken >= 0].nunique() < 2
            return None
        if question.missing is None:
            made = oracle.learned_question(editor.tree, editor.node(path))
            question = question._replace(missing=made.missing, n_branches=made.n_branches)
        return others | {path: question}
    if parts[path].sum() < 10:
        return None
    if action == "grow":
        editor.grow(node, [None, 1, 2][random.integers(3)])
    elif editor.ranking(node)[0][1].split is not None:
        editor.split(node)
    else:
        return None
    return others | {own: asked for own, asked in oracle.questions_of(editor.tree).items() if own[: len(path)] == path}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
@pytest.mark.parametrize("seed", range(2))
def test_counts_values_and_scores_follow_every_step(estimator, weighted, seed):
    random = np.random.default_rng([seed, weighted, ESTIMATORS.index(estimator)])
    (X, loss), (X_val, loss_val) = loans(seed, 200), loans(seed + 1000, 100)
    y, y_val = target_for(estimator, loss), target_for(estimator, loss_val)
    weight = random.choice([0, 0.5, 1.25, 4], len(X), p=[0.1, 0.3, 0.3, 0.3]) if weighted else None
    editor = estimator.edit(X, y, weight, X_val=X_val, y_val=y_val)
    done, undone = [{}], []
    for _ in range(N_STEPS):
        chance = random.random()
        if chance < 0.15 and len(done) > 1:
            editor.undo()
            undone.append(done.pop())
        elif chance < 0.4 and undone:
            editor.redo()
            done.append(undone.pop())
        elif (questions := take_step(editor, done[-1], random, X if weight is None else X[weight > 0])) is not None:
            done, undone = [*done, questions], []
        assert (editor.can_undo, editor.can_redo) == (len(done) > 1, bool(undone))
        oracle.assert_counted(editor.tree, done[-1], X, y, weight)
        assert_rows(editor, done[-1], random, X, weight)
    assert_held_out(editor, done[-1], oracle.figures(done[-1], X, y, weight), X_val, y_val)
    exec(editor.script(), made := {"X": X, "y": y, "sample_weight": weight})
    assert_same_tree(made["model"].tree_, editor.model.tree_)


def assert_rows(editor, questions, random, X, weight):
    """This also fills the editor's caches, which later steps must empty."""
    weight = np.ones(len(X)) if weight is None else weight
    parts = oracle.parts_at_nodes(questions, X, weight)
    path = list(parts)[random.integers(len(parts))]
    assert editor.rows(path).tolist() == np.flatnonzero(parts[path] * weight).tolist()


def assert_held_out(editor, questions, trained, X, y):
    model = editor.model
    predicted = model.predict_proba(X)[:, 0] if hasattr(model, "classes_") else model.predict(X)
    if not model.tree_.blends:
        expected = oracle.answers(questions, dict(zip(trained.path, trained.value, strict=True)), X)
        np.testing.assert_allclose(predicted, expected, atol=1e-9)
        np.testing.assert_allclose(editor.nodes.held_out_rows, oracle.figures(questions, X, y).rows)
    if hasattr(model, "classes_"):
        assert editor.scores["held_out"]["auc"] == pytest.approx(roc_auc_score(y == "bad", predicted))
    else:
        assert editor.scores["held_out"]["rmse"] == pytest.approx(mean_squared_error(y, predicted) ** 0.5)
