"""`validate`, against pandas, scikit-learn and SciPy."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import sapwood
from sapwood.evaluation import inference
from sapwood.tree.predict import trace
from sapwood.tree.tree import STOP
from tests import reference
from tests.explain import trees

CREDIT, NEW_CREDIT = reference.table("credit-g"), reference.table("credit-g", "test")
SHARES = ["leaf", "rule", "rows", "share", "train_share"]


def loans(seed, n_rows=6000, rates=(0.02, 0.1, 0.3), shares=(0.6, 0.3, 0.1)):
    random = np.random.default_rng(seed)
    band = random.choice(3, n_rows, p=shares)
    X = pd.DataFrame({"band": band, "noise": random.normal(size=n_rows)})
    return X, pd.Series(np.where(random.random(n_rows) < np.take(rates, band), "bad", "good"), name="status")


@pytest.fixture(scope="module")
def three_bands():
    return sapwood.CARTClassifier(max_leaf_nodes=3, prune=False).fit(*loans(0))


@pytest.mark.parametrize(
    "model",
    [
        sapwood.CARTClassifier(max_leaf_nodes=9, prune=False),
        sapwood.CARTClassifier(max_leaf_nodes=9, prune=False, class_weight="balanced"),
        sapwood.C45Classifier(),
        sapwood.ID3Classifier(max_depth=2),
        sapwood.OptimalTreeClassifier(max_depth=2),
    ],
    ids=["cart", "balanced", "c45", "id3", "optimal"],
)
def test_an_event(model):
    X, y = NEW_CREDIT
    validation = model.fit(*CREDIT).validate(X, y)
    segments, bad, p = validation.segments, y == "bad", model.predict_proba(X)[:, 0]
    assert list(segments) == [*SHARES, *"events rate rate_low rate_high train_rate lift cum_share cum_events".split()]  # noqa: SIM905
    assert validation.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, model.predict(X)),
            "log_loss": metrics.log_loss(y, model.predict_proba(X)),
            "brier": metrics.brier_score_loss(bad, p),
            "auc": metrics.roc_auc_score(bad, p),
            "gini": 2 * metrics.roc_auc_score(bad, p) - 1,
            "ks": stats.ks_2samp(p[bad], p[~bad], method="asymp").statistic,
            "psi": validation.scores["psi"],
        }
    )
    assert (np.diff(model.tree_.value[segments.leaf, 0]) <= 0).all()
    counted = bad.groupby(model.apply(X)).agg(["size", "sum"])
    trained = (CREDIT[1] == "bad").groupby(model.apply(CREDIT[0])).mean()
    filled = segments[segments.rows > 0]
    assert sorted(filled.leaf) == counted.index.tolist()
    for row in filled.itertuples():
        rows, events = counted.loc[row.leaf]
        interval = stats.binomtest(events, rows).proportion_ci(method="wilson")
        assert (row.rows, row.events, row.lift) == pytest.approx((rows, events, events / rows / bad.mean()))
        assert (row.rate_low, row.rate_high) == pytest.approx(tuple(interval))
        assert row.train_rate == pytest.approx(trained.get(row.leaf, np.nan), nan_ok=True)
    assert segments.cum_events.tolist() == pytest.approx(segments.events.cumsum() / bad.sum())
    assert segments[segments.rows == 0].rate.isna().all()
    assert validation.train_scores["auc"] == pytest.approx(model.validate(*CREDIT).scores["auc"])


@pytest.mark.parametrize("model", [sapwood.CARTRegressor(max_leaf_nodes=5, prune=False), sapwood.ModelTreeRegressor()])
def test_a_number(model):
    (X, y), training = reference.table("cpu", "test"), reference.table("cpu")
    validation = model.fit(*training).validate(X, y)
    assert list(validation.segments) == [*SHARES, "mean", "mean_low", "mean_high", "train_mean", "lift"]
    peers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for name, peer in peers.items():
        assert validation.scores[name] == pytest.approx(peer(y, model.predict(X)))
    for name, score in validation.train_scores.items():
        assert score == pytest.approx(peers[name](training[1], model.predict(training[0])))
    for row in validation.segments.query("rows > 1").itertuples():
        own = y[model.apply(X) == row.leaf]
        assert (row.mean_low, row.mean_high) == pytest.approx(tuple(stats.ttest_1samp(own, 0).confidence_interval()))
        assert row.train_mean == pytest.approx(training[1][model.apply(training[0]) == row.leaf].mean())


def test_many_classes_and_one_that_is_new():
    model = sapwood.CARTClassifier().fit(*reference.table("wine"))
    X, y = reference.table("wine", "test")
    validation = model.validate(X, y)
    auc = metrics.roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert set(validation.scores) == {"accuracy", "auc", "log_loss", "brier", "psi"}
    assert validation.scores["auc"] == pytest.approx(auc)
    y = y.mask(y.index < 6, "vinegar")
    validation = model.validate(X, y)
    right = (validation.segments.accuracy * validation.segments.share).sum()
    assert validation.scores["accuracy"] == pytest.approx(right) == (model.predict(X) == y).mean()
    assert "never seen" in str(validation)


@pytest.mark.parametrize("seed", range(6))
def test_rows_count_where_they_end(seed):
    """Whether they are stopped, blended or sent by a surrogate."""
    model = trees.random_case(seed, trees.ALL_ROUTES, classify=False)[0]
    X = trees.new_rows(seed)
    y, tree = np.random.default_rng(seed).normal(size=len(X)), model.tree_
    rows, sums = np.zeros((2, tree.n_nodes))
    for row, target in zip(sapwood.data.encode.encode(X, tree.schema), y, strict=True):
        for visit in trace(tree, row):
            rows[visit.node] += visit.part * (visit.branch == STOP)
            sums[visit.node] += visit.part * (visit.branch == STOP) * target
    validation = model.validate(X, y)
    filled = validation.segments.query("rows > 0")
    assert filled.rows.sum() == pytest.approx(len(X))
    assert filled.rows.tolist() == pytest.approx(rows[filled.leaf])
    assert filled["mean"].tolist() == pytest.approx(sums[filled.leaf] / rows[filled.leaf])
    assert validation.scores["r2"] == pytest.approx(metrics.r2_score(y, model.predict(X)))


def test_blended_training_rows_have_not_moved():
    X, y = reference.table("vote")
    model = sapwood.C45Classifier().fit(X, y)
    validation = model.validate(X, y)
    assert validation.scores["psi"] == pytest.approx(0, abs=1e-12)
    assert validation.segments.rate.tolist() == pytest.approx(validation.segments.train_rate.tolist())
    p = model.predict_proba(X)[:, model.classes_ == model.event_]
    assert validation.scores["auc"] == pytest.approx(metrics.roc_auc_score(y == model.event_, p))


def test_whole_weights_are_repeats_and_others_count_by_kish(three_bands):
    X, y = loans(1, 500)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = three_bands.validate(X, y, counts)
    repeated = three_bands.validate(X.loc[X.index.repeat(counts)], y.repeat(counts))
    assert weighted.scores == pytest.approx(repeated.scores)
    same = weighted.segments.drop(columns="rows").rename(columns={"weight": "rows"})
    pd.testing.assert_frame_equal(same, repeated.segments, check_dtype=False)
    scaled = three_bands.validate(X, y, np.full(len(y), 1000.5)).segments
    assert scaled.rate_low.tolist() == pytest.approx(three_bands.validate(X, y).segments.rate_low.tolist())


def test_a_population_that_moved_is_seen_without_outcomes(three_bands):
    X = loans(1, shares=(0.3, 0.3, 0.4))[0]
    validation = three_bands.validate(X)
    new, old = X.band.value_counts(normalize=True), loans(0)[0].band.value_counts(normalize=True)
    assert validation.scores == pytest.approx(
        {"psi": stats.entropy(new.sort_index(), old.sort_index()) + stats.entropy(old.sort_index(), new.sort_index())}
    )
    leaves = three_bands.apply(pd.DataFrame({"band": [2, 0], "noise": 0.0})).tolist()
    assert validation.changes[["leaf", "share_change"]].values.tolist() == [[leaves[0], 1], [leaves[1], -1]]
    assert "shifted a lot" in validation.findings[0]
    assert np.isfinite(three_bands.validate(X[X.band == 0]).scores["psi"])


def test_only_the_segment_that_changed_is_named(three_bands):
    assert three_bands.validate(*loans(2)).changes.empty
    validation = three_bands.validate(*loans(2, rates=(0.2, 0.1, 0.3)))
    safest = validation.segments.leaf.iloc[-1]
    assert validation.changes.drop(columns="rule").values.tolist() == [[safest, 0, 1, 1]]
    assert re.fullmatch(f"Leaf {safest}: the rate of bad rose .*; its rank went from 3 to 2.", validation.findings[1])


def test_few_rows_raise_no_alarm():
    validation = sapwood.CARTClassifier(prune=False).fit(*CREDIT).validate(NEW_CREDIT[0][:100])
    assert validation.scores["psi"] > 0.25
    assert "too few rows" in validation.findings[0]


@pytest.mark.parametrize("table", [[[12, 88], [30, 470]], [[0, 9], [41, 3]], [[5, 95], [10, 191]]])
def test_the_test_of_two_rates(table):
    (events, others), (old_events, old_others) = np.array(table, float)[:, :, None]
    n, m = events + others, old_events + old_others
    expected = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert inference.compare_rates(events / n, n, old_events / m, m) == pytest.approx(expected, abs=1e-6)


def test_rules_speak_of_missing_values_that_only_new_rows_have(three_bands):
    X = pd.DataFrame({"band": [0.25, np.nan], "noise": 0.0})
    assert set(three_bands.validate(X).segments.rule) == set(three_bands.rules(X).rule) != set(three_bands.rules().rule)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classify", [True, False])
def test_the_smallest_cases(classify):
    X, y = loans(0, 200)
    model = (
        sapwood.CARTClassifier(max_depth=2, prune=False)
        if classify
        else sapwood.CARTRegressor(max_depth=2, prune=False)
    )
    y = y if classify else X.noise
    model.fit(X, y)
    for each in (model, trees.model_of(replace(model.tree_.collapsed(np.zeros(model.tree_.n_nodes, bool))))):
        validation = pickle.loads(pickle.dumps(each.validate(X[:1], y[:1])))
        assert validation.segments.rows.sum() == 1
        assert "nan" not in str(validation) + validation.to_text(lang="zh") + validation._repr_html_()
    with pytest.raises(ValueError, match="no rows"):
        model.validate(X[:0])


def test_a_name_that_the_weights_inherited_is_not_taken_for_their_column():
    X, y = CREDIT
    table = X.assign(p=np.where(y == "good", 0.4, 1.0))
    model = sapwood.CARTClassifier(max_depth=2, prune=False).fit(X, y, 1 / table["p"])
    assert model.validate(table, y).scores == model.validate(X, y).scores
    pd.testing.assert_frame_equal(model.rules(table, y), model.rules(X, y))


def test_cumulative_shares_end_at_the_whole():
    model = sapwood.CARTClassifier(max_leaf_nodes=7, prune=False).fit(*CREDIT)
    for seed in range(10):
        weight = np.random.default_rng(seed).random(len(NEW_CREDIT[1]))
        assert model.validate(*NEW_CREDIT, weight).segments.cum_share.iloc[-1] == 1


def test_no_training_error_is_worked_out_from_capped_targets():
    X, y = reference.table("cpu")
    y = np.append(y[:-1], 1e8)
    validation = sapwood.CARTRegressor().fit(X, y).validate(X, y)
    assert validation.train_scores == {}
    assert "RMSE" in str(validation)
