"""The score that `sapwood fit` prints, and what it says of its own choices."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sapwood
from tests.defaults.tables import coded, counted, linear, noisy
from tests.defaults.test_repeats import visits


@pytest.fixture
def random():
    return np.random.default_rng(0)


def save(name, X, y, **more):
    X.assign(y=y, **more).to_csv(name, index=False)


@pytest.mark.parametrize("options", ["", "-a id3", "-a c45", "--no-prune --cluster local"])
def test_the_score_is_honest_about_copies(run, random, options):
    X, y = noisy(random, 600)
    save("t.csv", pd.concat([X] * 3), np.tile(y, 3))
    assert run(f"fit t.csv -t y --json {options}").json["score"]["value"] < 0.79


def test_groups(run, random):
    X, y, subject = visits(random)
    save("t.csv", X, y, subject=subject)
    leaky, honest = (run(f"fit t.csv -t y --json --no-prune {how} subject").json for how in ("--ignore", "--groups"))
    assert honest["score"]["value"] < 0.65 < 0.9 < leaky["score"]["value"]


def test_fit_says_what_it_took_the_weights_for(run, random):
    X, y, counts = counted(*coded(random, 5000))
    save("t.csv", X, y, n=counts)
    assert "n is read as counts" in run("fit t.csv -t y --weights n").out
    assert "n is read as relative weights" in run("fit t.csv -t y --weights n --weights-are relative").out
    assert "n is read as numbers of rows" in run("fit t.csv -t y --weights n -a c45 --folds 0").out
    score = run("fit t.csv -t y --weights n --json").json["score"]
    assert (score["rows"], score["beats_baseline"]) == (5000, True)


def test_an_uneven_event_is_judged_by_its_ranking(run, random):
    for name in "train.csv", "test.csv":
        X = noisy(random, 3000)[0]
        y = np.where(random.random(3000) < 0.02 + 0.15 * (X.v0 > 1), "bad", "good")
        save(name, X, y)
    facts = run("fit train.csv -t y --test test.csv --json -o m.json").json
    assert (facts["event"], [score["metric"] for score in facts["scores"]]) == ("bad", ["auc", "accuracy"])
    bad = sapwood.load("m.json").predict_proba(pd.read_csv("test.csv"))[:, 0]
    assert facts["score"]["value"] == pytest.approx(roc_auc_score(y == "bad", bad))
    assert "no better than the baseline" not in run("fit train.csv -t y").out


def test_a_large_tree_comes_with_the_score_of_a_readable_one(run, random):
    save("train.csv", *linear(random, 4000))
    save("test.csv", *(new := linear(random, 1000)))
    text = run("fit train.csv -t y --test test.csv -o m.json").out
    (said,) = re.findall(r"pass --max-leaves 20\. Cut to 20 leaves, .* of ([\d.]+)\.", text)
    errors = sapwood.load("m.json").pruned(20).predict(new[0]) - new[1]
    assert float(said) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)


@pytest.mark.parametrize(("method", "decision"), [("reduced-error", "prune"), ("early", "stop")])
def test_pruning_node_by_node(run, random, method, decision):
    save("train.csv", *noisy(random, 80))
    save("more.csv", *noisy(random, 80))
    line = f"fit train.csv -t y -a id3 --pruning {method} --folds 0"
    assert re.search(
        rf"score before +score after +decision(?s:.*) {decision}\n", run(f"{line} --validation more.csv").out
    )
    assert "--validation" in run(line, code=1).err


@pytest.mark.parametrize(("criterion", "other"), [("absolute_error", "Model tree"), ("linear", "CART")])
def test_compare_gives_a_criterion_to_the_learner_that_has_it(run, criterion, other):
    options = f"-t petal_width -a cart,model --criterion {criterion} --folds 2 --repeats 1"
    assert f"--criterion does not apply to {other}" in run(f"compare iris {options}").err
