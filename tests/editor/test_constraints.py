"""Forced splits, round cuts and directions, from Python and the command line."""

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood import CARTClassifier, CARTRegressor
from sapwood.estimators import pruning
from tests.cli.conftest import run  # noqa: F401
from tests.editor import oracle
from tests.editor.loans import loans, status

X, LOSS = loans()
Y = status(LOSS)
NOISE = np.random.default_rng(5).normal(size=len(X))
FIRST = ["home", ("rate", 15)]


def assert_forced(tree):
    assert [tree.schema.names[j] for j in tree.feature[:3]] == ["home", "rate", "rate"]
    assert tree.threshold[1:3].tolist() == [15, 15]


@pytest.mark.parametrize(
    ("parameters", "validates"),
    [
        ({}, False),
        ({"prune_rule": "1se", "prune_risk": "error"}, False),
        ({"ccp_alpha": 10.0}, False),
        ({"min_impurity_decrease": 10.0}, False),
        ({"max_leaf_nodes": 4}, False),
        ({}, True),
        ({"prune": "reduced_error"}, True),
        ({"prune": "early"}, True),
    ],
)
def test_forced_splits_of_no_use_are_never_pruned(parameters, validates):
    held_out = {"X_val": X, "y_val": NOISE[::-1] > 1} if validates else {}
    model = CARTClassifier(first_splits=FIRST, cv=3, **parameters).fit(X, NOISE > 1, **held_out)
    assert_forced(model.tree_)
    assert model.pruning_table_.leaves.min() == 4
    assert "Forced, not learned: the split at nodes 0, 1, 2." in model.to_text()
    with pytest.raises(ValueError, match="forced splits alone make 4 leaves"):
        model.pruned(3)


def test_every_fold_keeps_the_constraints(monkeypatch):
    trees, grow = [], pruning.grow
    monkeypatch.setattr(pruning, "grow", lambda *given, **named: trees.append(tree := grow(*given, **named)) or tree)
    CARTRegressor(first_splits=FIRST, round_to={"debt": 5}, monotonic_cst={"rate": "down"}, cv=3).fit(X, LOSS - X.rate)
    assert len(trees) >= 4 and min(tree.rows[0] for tree in trees) == 200
    for tree in trees:
        assert_forced(tree)
        assert {cut % 5 for cut in tree.threshold[tree.feature == 2] if cut < np.inf} == {0}
        lower = tree.first_child[tree.feature == 1]
        assert (tree.value[lower] >= tree.value[lower + 1]).all()


def test_the_held_out_loss_of_the_smallest_tree_is_that_of_the_forced_splits():
    folds = [(np.flatnonzero(X.index % 3 != k), np.flatnonzero(X.index % 3 == k)) for k in range(3)]
    model = CARTRegressor(first_splits=[("rate", 15)], shrinkage=0, cv=folds).fit(X, LOSS)
    high = X.rate > 15
    errors = [LOSS[test] - high[test].map(LOSS[train].groupby(high[train]).mean()) for train, test in folds]
    assert model.pruning_table_.loss.iloc[-1] == pytest.approx(np.mean(np.concatenate(errors) ** 2))


def test_a_forced_cut_of_a_date_or_an_ordered_category():
    model = CARTRegressor(first_splits=[("opened", "2020-06-30"), ("grade", "fair")], max_depth=2).fit(X, LOSS)
    questions = oracle.questions_of(model.tree_)
    assert (questions[()].cuts, questions[0,].cuts) == ([pd.Timestamp("2020-06-30")], ["fair"])


@pytest.mark.parametrize("step", [0.1, 0.5, 3, 7.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_round_cut_is_the_best_of_all_round_cuts(seed, step):
    random = np.random.default_rng(seed)
    x = random.uniform(-20, 20, 120).round(1)  # many values are multiples themselves
    y, weight = (x > 4.2) * 2.0 - (x > 5.4) + random.normal(size=120), random.uniform(0.5, 2, 120)

    def error(cut):
        return sum(weight[own] @ (y[own] - np.average(y[own], weights=weight[own])) ** 2 for own in (x <= cut, x > cut))

    cuts = [cut for k in range(-200, 201) if x.min() <= (cut := round(k * step, 1)) < x.max()]
    model = CARTRegressor(max_depth=1, prune=False, round_to={"x": step}).fit({"x": x}, y, weight)
    assert model.tree_.threshold[0] in cuts
    assert error(model.tree_.threshold[0]) == pytest.approx(min(map(error, cuts)))
    assert f"Only multiples of {step} were tried as cuts of x." in model.to_text()


def test_the_best_round_cut_is_not_the_best_cut_rounded():
    table, y = {"x": [1, 2, 11, 12, 13, 14.2, 21, 22]}, [0, 0, 0, 0, 0, 9, 9, 9]
    assert CARTRegressor(max_depth=1).fit(table, y).tree_.threshold[0] < 15
    assert CARTRegressor(max_depth=1, round_to={"x": 10}).fit(table, y).tree_.threshold[0] == 20


def steps_along_rate(answer):
    """How each of some rows' answers changes as its rate alone rises."""
    return np.diff([answer(X[:60].assign(rate=rate)) for rate in np.linspace(5, 25, 41)], axis=0)


@pytest.mark.parametrize(("word", "sign", "note"), [("up", 1, "never falls"), ("down", -1, "never rises")])
@pytest.mark.parametrize("event", ["bad", "good"])
def test_directions_speak_of_the_event(event, word, sign, note):
    y = status(LOSS - X.rate / 5 + 2 * np.sin(X.rate / 2))  # rises and falls with the rate
    model = CARTClassifier(event=event, monotonic_cst={"rate": word}, cv=3).fit(X, y)
    steps = sign * steps_along_rate(lambda rows: model.predict_proba(rows)[:, list(model.classes_).index(event)])
    assert steps.min() >= -1e-12 and steps.max() > 0.01
    assert f"As rate rises, the probability of {event} {note}." in model.to_text()


def test_numbers_speak_of_the_second_class():
    model = CARTClassifier(monotonic_cst={"rate": -1}, max_depth=3, prune=False).fit(X, Y)
    assert "As rate rises, the probability of bad never falls." in model.to_text()
    assert steps_along_rate(lambda rows: model.predict_proba(rows)[:, 1]).min() < 0


@pytest.mark.filterwarnings("ignore::sapwood.LimitWarning")
@pytest.mark.parametrize("shrinkage", [0, 30])
def test_a_direction_holds_through_edits(shrinkage):
    editor = CARTRegressor(monotonic_cst={"rate": "up"}, shrinkage=shrinkage).edit(X, LOSS)
    editor.split(0, "rate", at=[11, 13, 20])
    editor.split((1,), "home", branches=[["rent"], ["own"], [...]])
    for band in (0, 2, 3):
        editor.grow((band,), max_depth=3)
    assert "As rate rises, the prediction never falls." in str(editor)
    assert "To keep a column's direction" in str(editor)
    assert steps_along_rate(editor.model.predict).min() >= 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"first_splits": ["trem"]}, "'trem'"),
        ({"first_splits": "term"}, "first_splits"),
        ({"first_splits": [("home", "own")]}, "no order"),
        ({"first_splits": [("rate", 99)]}, "no such split"),
        ({"first_splits": [("rate", "high")]}, "'high'"),
        ({"first_splits": [("rate", 15.2)], "round_to": {"rate": 1}}, "only multiples of 1"),
        ({"round_to": {"home": 1}}, "columns of numbers"),
        ({"round_to": {"rate": 0}}, "above 0"),
        ({"monotonic_cst": {"rate": "rising"}}, "'up', 'down'"),
        ({"monotonic_cst": {"home": "up"}}, "no order"),
    ],
)
def test_mistakes(parameters, message):
    with pytest.raises(ValueError, match=message):
        CARTClassifier(**parameters).fit(X, Y)


def test_the_command_line(run):  # noqa: F811
    X.assign(status=Y).to_csv("loans.csv", index=False)
    fit = "fit loans.csv --target status --folds 0 -o model.json"
    printed = run(f"{fit} --first home --first rate=15 --round debt=5 --monotone rate=up --min-leaf 5%").out
    model = sapwood.load("model.json")
    assert_forced(model.tree_)
    assert (model.round_to, model.monotonic_cst, model.min_samples_leaf_) == ({"debt": 5}, {"rate": "up"}, 15)
    assert model.tree_.rows.min() >= 15
    assert all(note in printed for note in ("Forced, not learned", "multiples of 5", "bad never falls"))
    for option, message in (("--round rate", "no value"), ("--monotone rate=more", "--monotone"), ("--first x", "'x'")):
        assert message in run(f"{fit} {option}", code=1).err
