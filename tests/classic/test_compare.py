import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sapwood import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, compare
from sapwood.evaluation.significance import corrected_t_test, holm, pairwise_p_values
from tests import reference

TREES = {"ID3": ID3Classifier(), "C4.5": C45Classifier()}


def test_the_correction_widens_the_paired_t_test():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 25))
    paired = stats.ttest_rel(first, second)
    assert corrected_t_test(first, second, 0) == pytest.approx(paired.pvalue)
    expected = 2 * stats.t.sf(abs(paired.statistic) / np.sqrt(1 + 25 / 4), 24)
    assert corrected_t_test(first, second, 1 / 4) == pytest.approx(expected)
    assert corrected_t_test(first, first + 1e-17, 1 / 4) == 1


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    scores = np.random.default_rng(0).normal([0, 1, 3], size=(10, 3))
    assert pairwise_p_values(scores, 0.1)[2, 0] == pytest.approx(3 * corrected_t_test(*scores.T[::2], 0.1))


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_brier_score"])
def test_scores_are_those_of_scikit_learn_on_the_same_folds(scoring):
    X, y = reference.table("vote")
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    y = (y == "democrat") * 1
    result = compare(X, y, TREES, cv=cv, scoring=scoring)
    expected = cross_validate(C45Classifier(), X, y, cv=cv, scoring=scoring, return_train_score=True)
    row = result.table.loc["C4.5"]
    assert row.test == pytest.approx(expected["test_score"].mean())
    assert row.train == pytest.approx(expected["train_score"].mean())
    assert row.test_std == pytest.approx(expected["test_score"].std(ddof=1))
    assert result.test_share == pytest.approx(0.5, abs=0.01)


def test_wine_has_no_clear_winner():
    result = compare(*reference.table("wine"), repeats=2)
    assert set(result.table.index) == {"ID3", "C4.5", "CART", "CHAID", "optimal", "baseline"}
    assert result.winner is None
    assert "no clear winner" in result.verdict
    assert result.table.p_value["baseline"] < 0.001


def test_a_real_winner_is_named():
    X = np.random.default_rng(0).normal(size=(300, 3))
    result = compare(X, X.sum(axis=1), {"tree": CARTRegressor(prune=False), "line": LinearRegression()})
    assert (result.winner, result.scoring) == ("line", "rmse")
    assert result.table.index.tolist() == ["line", "tree", "baseline"]
    assert result.verdict.startswith("line wins")
    assert np.isnan(result.table.leaves["line"])


def test_noise_rarely_has_a_winner():
    winners = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        result = compare(random.normal(size=(80, 4)), random.integers(0, 2, 80), TREES, repeats=2)
        winners += result.winner is not None
    assert winners <= 1


def test_a_model_is_not_better_than_its_twin():
    result = compare(*reference.table("iris"), {"one": ID3Classifier(), "other": ID3Classifier()}, repeats=1)
    assert (result.winner, result.p_values.loc["one", "other"]) == (None, 1)


def test_costs_reach_the_models_and_the_baseline():
    X, y = reference.table("credit-g")
    costs, cv, tree = {("bad", "good"): 5}, KFold(3), CARTClassifier(max_depth=2, prune=False)
    result = compare(X, y, {"CART": tree}, costs=costs, cv=cv)
    charged = []
    for train, test in cv.split(X):
        fitted = CARTClassifier(max_depth=2, prune=False, costs=costs).fit(X.iloc[train], y.iloc[train])
        actual = y.iloc[test].to_numpy()
        charged.append(np.mean((fitted.predict(X.iloc[test]) != actual) * np.where(actual == "bad", 5, 1)))
    assert result.table.test["CART"] == pytest.approx(np.mean(charged))
    assert result.table.test["baseline"] == pytest.approx((y == "good").mean(), abs=1e-3)  # always "bad"
    assert not result.greater_is_better
    assert tree.costs is None


def test_weights_count_in_fitting_and_scoring():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 4 == 0
    weight = np.where(y, 9.0, 1.0) * (np.arange(40) < 32)
    models = {"pipeline": make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=1))}
    table = compare(X, y, models, sample_weight=weight, weights_are="relative", cv=4, scoring="accuracy").table
    assert table.test["baseline"] == pytest.approx(0.75)
    assert table.leaves["pipeline"] == 2


@pytest.mark.parametrize("costs", [None, {("rare", "a"): 3}])
def test_a_class_of_one_row_and_a_tiny_table(costs):
    result = compare([[1], [2], [3], [4]], ["a", "a", "a", "rare"], TREES, costs=costs)
    assert "no clear winner" in result.verdict


def test_one_split_decides_nothing():
    X, y = reference.table("iris")
    result = compare(X, y, TREES, cv=[(np.arange(0, 100, 2), np.arange(1, 100, 2))])
    assert result.winner is None
    assert "one split" in str(result)


def test_any_kind_of_table_gives_the_same_result():
    X, y = reference.table("penguins")
    calls = []
    results = [
        compare(table, y, TREES, repeats=1, progress=lambda *done: calls.append(done)).folds.test
        for table in (X, pl.from_pandas(X), pl.from_pandas(X).to_arrow(), dict(X.items()))
    ]
    assert all(result.equals(results[0]) for result in results)
    assert calls[:15] == [(done, 15) for done in range(1, 16)]


def test_the_target_decides_the_task():
    X, y = reference.table("cpu")
    assert set(compare(X, y, cv=2, repeats=1).table.index) == {"CART", "CHAID", "optimal", "M5", "linear", "baseline"}
    assert compare(X, y % 3, cv=2, repeats=1).scoring == "accuracy"
    assert "M5" not in compare(X.replace(0, np.inf), y % 3, cv=2, repeats=1, task="regression").table.index


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimators": [ID3Classifier()]}, "must be a dict"),
        ({"estimators": {"baseline": ID3Classifier()}}, "is taken"),
        ({"estimators": {"a": ID3Classifier(), "b": CARTRegressor()}}, "'a' means classes, but 'b'"),
        ({"scoring": "acuracy"}, "did you mean 'accuracy'"),
        ({"scoring": "rmse"}, "does not suit classes"),
        ({"cv": 1}, "cv of compare"),
        ({"cv": KFold(), "repeats": 2}, "repeats needs"),
        ({"costs": {(0, 7): 2}}, "names the class 7"),
        ({"costs": {(0, 1): 2}, "task": "regression"}, "costs are for classes"),
        ({"estimators": TREES, "scoring": lambda *_: np.nan}, "fewer folds"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        compare(np.arange(20.0)[:, None], np.arange(20) % 2, **options)


def test_a_failing_model_is_named():
    with pytest.raises(ValueError, match="while comparing 'logistic' on fold 0"):
        compare(pd.DataFrame({"c": list("uv") * 10}), [0, 1] * 10, {"logistic": LogisticRegression()})


def test_names_are_shown_literally():
    result = compare(*reference.table("iris"), {"<b> $x^$": ID3Classifier()}, repeats=1)
    assert "<b>" not in result._repr_html_()
    ax = result.plot(Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text().startswith("<b> $x^$")
    assert "显著优于基线" in result.to_text(lang="zh")


def test_a_warning_is_given_once():
    X, y = reference.table("iris")
    with pytest.warns(UserWarning, match="identifier") as caught:
        compare(X.assign(name=[f"n{i}" for i in range(len(X))]), y, TREES, repeats=1)
    assert len(caught) == 1


def test_the_default_models_read_codes_as_categories():
    codes = np.arange(120)[:, None] % 6
    table = compare(codes, codes[:, 0] % 2, categorical_features=[0], cv=2, repeats=1).table
    assert table.leaves["CART"] == 2
