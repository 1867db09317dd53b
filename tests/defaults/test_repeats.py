import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

from sapwood import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier, OptimalTreeClassifier, compare
from sapwood.data.examples import training_examples
from sapwood.data.sampling import sampling_of
from sapwood.learn.folds import ShuffledFolds
from tests.defaults.tables import coded, counted, linear, noisy, normal

LEARNERS = [CARTClassifier(), ID3Classifier(prune=True), OptimalTreeClassifier(2)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def repeated(how, y, random):
    rows = np.arange(len(y))
    events = random.choice(rows[y == 1], 3 * len(y))
    return {"stacked": np.tile(rows, 3), "bootstrap": random.choice(rows, len(y)), "oversampled": np.r_[rows, events]}[
        how
    ]


@pytest.mark.parametrize("model", LEARNERS, ids=repr)
def test_a_stacked_table_gives_the_size_of_the_plain_one(model, random):
    X, y = noisy(random, 600)
    plain = sklearn.clone(model).fit(X, y).get_n_leaves()
    stacked = sklearn.clone(model).fit(pd.concat([X] * 3), pd.concat([y] * 3))
    assert stacked.get_n_leaves() <= plain + 3
    assert stacked.tree_.rows[0] == 1800


@pytest.mark.parametrize("how", ["stacked", "bootstrap", "oversampled"])
@pytest.mark.parametrize("make", [noisy, lambda random, rows: coded(random, rows, [3] * 9)], ids=["numbers", "codes"])
def test_no_copy_crosses_a_fold(how, make, random):
    X, y = make(random, 500)
    rows = repeated(how, y, random)
    sampling = sampling_of(training_examples(X.iloc[rows], y.iloc[rows], classify=True))
    for train, test in ShuffledFolds(sampling, 5, np.random.RandomState(0)):
        assert np.isin(rows[test.rows], rows[train.rows]).mean() < 0.02


@pytest.mark.parametrize("how", ["stacked", "bootstrap", "oversampled"])
def test_copies_among_natural_repeats_do_not_swell_the_tree(how, random):
    X, y = coded(random, 2000, [3] * 6)  # three rows to a pattern
    rows = repeated(how, y, random)
    assert CARTClassifier().fit(X.iloc[rows], y.iloc[rows]).get_n_leaves() <= 12


def test_a_common_pattern_is_shared_among_the_folds_even_if_nearly_pure(random):
    X = random.random((3000, 10)) < 0.1
    sampling = sampling_of(training_examples(X, random.random(3000) < 0.005 + 0.1 * X.sum(axis=1), classify=True))
    sizes = [len(fold.test.rows) for fold in ShuffledFolds(sampling, 5, np.random.RandomState(0))]
    assert max(sizes) < 1.2 * min(sizes)


def test_a_column_of_many_levels_alone_is_tested_on_the_levels_that_it_has_met(random):
    level = random.integers(0, 300, 3000)
    X, y = pd.DataFrame({"code": level.astype(str)}), random.random(3000) < 0.1 + 0.8 * (level % 2)
    assert CARTClassifier().fit(X, y).score(X, y) > 0.85


def test_a_stacked_table_of_codes_has_its_own_number_of_draws(random):
    X, y = coded(random, 500)
    assert sampling_of(training_examples(X, y, classify=True)).n_draws == 500
    assert sampling_of(training_examples(pd.concat([X] * 4), pd.concat([y] * 4), classify=True)).n_draws == 500


def test_compare_is_honest_about_copies(random):
    X, y = noisy(random, 400)
    result = compare(pd.concat([X] * 2), pd.concat([y] * 2), {"full": CARTClassifier(prune=False)}, repeats=1)
    assert result.table.test["full"] < 0.75


def visits(random):
    """The target belongs to the subject, whom the features give away."""
    subject = np.repeat(np.arange(120), 8)
    X = normal(random, 120).iloc[subject].reset_index(drop=True) + 0.01 * normal(random, len(subject))
    return X, random.integers(0, 2, 120)[subject], subject


@pytest.mark.parametrize("model", LEARNERS[:2], ids=repr)
def test_groups_stay_in_one_fold(model, random):
    X, y, subject = visits(random)
    leaky, grouped = (sklearn.clone(model).fit(X, y, groups=groups).get_n_leaves() for groups in (None, subject))
    assert grouped <= 4 < 15 < leaky
    assert compare(X, y, {"tree": model}, groups=subject, repeats=1).table.test["tree"] < 0.65


def test_groups_reach_a_splitter_and_come_through_routing(random):
    X, y, subject = visits(random)
    assert CARTClassifier(cv=GroupKFold(5)).fit(X, y, groups=subject).get_n_leaves() <= 4
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(CARTClassifier(), {"max_depth": [None]}, cv=GroupKFold(2)).fit(X, y, groups=subject)
    assert search.best_estimator_.get_n_leaves() <= 4


@pytest.mark.parametrize(
    ("groups", "message"), [([1, 2], "has shape"), ([7] * 60, "same group"), ("id", "not its name")]
)
def test_bad_groups(groups, message, random):
    with pytest.raises((ValueError, TypeError), match=message):
        CARTClassifier().fit(*noisy(random, 60), groups=groups)


@pytest.mark.parametrize("model", LEARNERS, ids=repr)
def test_a_table_of_counts_learns_like_its_rows(model, random):
    X, y = coded(random, 20_000)
    short, long = sklearn.clone(model).fit(*counted(X, y)), sklearn.clone(model).fit(X, y)
    assert (short.weights_are_, long.weights_are_) == ("counts", None)
    assert np.abs(short.predict_proba(X) - long.predict_proba(X)).mean() < 0.01
    assert short.tree_.rows[0] == 20_000


def test_compare_shares_out_counts(random):
    X, y = coded(random, 5000)
    *short, counts = counted(X, y)
    models = {"CART": CARTClassifier()}
    scores = [compare(*table, models, repeats=1, **more).table.test["CART"] for table, more in
              (((X, y), {}), (short, {"sample_weight": counts}))]  # fmt: skip
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


@pytest.mark.parametrize("make", [noisy, coded, lambda random, rows: coded(random, rows, [4] * 10)])
def test_survey_weights_do_not_overfit(make, random):
    X, y = make(random, 1500)
    model = CARTClassifier().fit(X, y, random.integers(200, 3000, 1500))
    assert model.weights_are_ == "relative"
    assert model.get_n_leaves() <= 12


def test_effective_rows_are_kishs(random):
    (X, y), weight = linear(random, 400), random.lognormal(size=400)
    model = CARTRegressor().fit(X, y, weight)
    path = model.decision_path(X).T
    np.testing.assert_allclose(model.tree_.effective_rows, (path @ weight) ** 2 / (path @ weight**2))
    np.testing.assert_allclose(CARTRegressor().fit(X, y, weight * 1024).predict(X), model.predict(X))


def test_counts_must_be_whole(random):
    with pytest.raises(ValueError, match=r"whole numbers.*2\.5"):
        CARTClassifier(weights_are="counts").fit(*noisy(random, 40), [2.5] * 40)


def on_dask(model, X, y, **columns):
    frame = dd.from_pandas(X.assign(y=y, **columns).reset_index(drop=True), npartitions=3)
    return model.fit(frame[list(X)], frame.y, **{name: frame[name] for name in columns})


def test_dask_keeps_copies_and_groups_together_and_shares_out_counts(random):
    X, y = noisy(random, 1500)
    assert on_dask(CARTClassifier(), pd.concat([X] * 3), np.tile(y, 3)).get_n_leaves() <= 15
    X, y, subject = visits(random)
    assert on_dask(CARTClassifier(cv=3), X, y, groups=subject).get_n_leaves() <= 10
    X, y = coded(random, 20_000)
    *short, counts = counted(X, y)
    model = on_dask(CARTClassifier(), *short, sample_weight=counts)
    assert model.weights_are_ == "counts"
    assert model.score(X, y) > CARTClassifier().fit(X, y).score(X, y) - 0.01


@pytest.mark.parametrize(
    "model",
    [CARTClassifier(prune=False, max_depth=3), ID3Classifier(max_depth=3), C45Classifier(max_depth=3)],
    ids=repr,
)
def test_copies_are_no_evidence_for_a_random_code(model):
    random = np.random.default_rng(0)
    X, y = noisy(random, 600)
    X["code"], rows = random.integers(0, 150, 600).astype(str), np.tile(np.arange(600), 4)
    tree = clone(model).fit(X.iloc[rows], y.iloc[rows]).tree_
    assert tree.rows[tree.feature == 6].sum() < 0.1 * len(rows)
    by_code = X["code"].astype(int) % 2 ^ (random.random(600) < 0.05)
    assert clone(model).fit(X.iloc[rows], by_code.iloc[rows]).tree_.feature[0] == 6
