"""What the greedy learners share: copies, steering, candidates, merged rows and sparse matrices."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

import sapwood
from sapwood.data.examples import training_examples
from sapwood.learn.candidates import candidates
from sapwood.learn.engine import coding, driver
from sapwood.learn.engine import table as tables
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.c45 import C45Settings
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.grow import grow
from sapwood.learn.greedy.id3 import ID3Settings
from sapwood.learn.model.model_tree import ModelTreeSettings, learn_model_tree
from sapwood.tree.tree import FORCED
from tests.cart import oracle
from tests.tables import assert_same_tree, random_table, target

LEARNERS = [
    (CartSettings("gini", min_samples_leaf=7, min_samples_split=20), 3),
    (CartSettings("entropy", min_samples_leaf=4, surrogates=True), 2),
    (CartSettings("squared_error", max_leaf_nodes=12, level_penalty=True, held_out=True), "squared_error"),
    (CartSettings("poisson", min_impurity_decrease=0.002), "poisson"),
    (ID3Settings(level_penalty=True), 2),
    (C45Settings(), 3),
]
every_learner = pytest.mark.parametrize(("settings", "kind"), LEARNERS)


def examples_of(kind, n_rows=150, seed=0, weight=None, levels=5):
    X, signal = random_table(seed, n_rows, levels=levels)
    return training_examples(X, target(signal, kind), weight, classify=isinstance(kind, int))


@pytest.fixture(params=["sorted", "counted", "in runs"])
def layout(request, monkeypatch):
    """Even a small table's numbers are counted in the second case, and treated as very many buckets in the third."""
    if request.param == "in runs":
        monkeypatch.setattr(coding, "MANY_BUCKETS", 0)
    if request.param != "sorted":
        for name, value in {"LEAST_TABLE": 0, "ROWS_PER_STAT": 1e-3}.items():
            monkeypatch.setattr(coding, name, value)


@every_learner
def test_copies_count_as_rows(settings, kind, layout):
    examples, random = examples_of(kind, levels=12), np.random.default_rng(0)
    copies = random.integers(1, 6, examples.n_rows)
    table = Table(replace(examples, weight=copies * 1.0, copies=copies))
    some = np.flatnonzero(copies > 1)
    for rows, own in [(None, None), (some, random.integers(1, copies[some]))][
        : 1 if isinstance(settings, C45Settings) else 2
    ]:
        expanded = np.arange(examples.n_rows).repeat(copies) if rows is None else rows.repeat(own)
        tree, expected = grow(settings, table, 1, rows, own), grow(settings, Table(examples.take(expanded)))
        assert_same_tree(tree, expected)
        np.testing.assert_allclose(tree.rows, expected.rows)


@every_learner
def test_merging_identical_rows_changes_nothing(settings, kind, monkeypatch):
    random = np.random.default_rng(0)
    examples = replace(examples_of(kind, 40).take(random.integers(0, 40, 800)), weight=random.uniform(1, 2, 800))
    examples = replace(examples, y=np.where(random.random(800) < 0.02, examples.y[0], examples.y))
    apart, merged = Table(examples), Table(examples)
    assert apart.merged is None
    monkeypatch.setattr(tables, "LEAST_MERGED", 0)
    assert merged.merged.table.examples.n_rows < 60
    for rows in (None, np.arange(100)):
        tree, expected = grow(settings, merged, 1, rows), grow(settings, apart, 1, rows)
        assert_same_tree(tree, expected)
        np.testing.assert_allclose(tree.rows, expected.rows)


def assert_best_among(tree, examples, criterion, allowed):
    """At each node, no division that is ``allowed(x, first, weight)`` gains more than the tree's."""
    inside = oracle.members(tree, examples.X)
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    for node, rows in enumerate(inside):
        X, y, w = examples.X[rows], examples.y[rows], weight[rows]
        gains = [
            oracle.gain(criterion, y, w, first, scored)
            for j, x in enumerate(X.T)
            for first, scored in oracle.candidates(x, tree.schema.n_levels[j], True)
            if 0 < first.sum() < len(y) and allowed(j, x, first, w)
        ]
        if tree.n_children[node]:
            first = inside[tree.first_child[node]][rows]
            assert allowed(tree.feature[node], X[:, tree.feature[node]], first, w)
            assert oracle.gain(criterion, y, w, first, np.ones_like(first)) == pytest.approx(max(gains), abs=1e-9)
        else:
            assert not gains or len(set(y)) == 1


@pytest.mark.parametrize(("criterion", "kind"), [("gini", 3), ("squared_error", "squared_error")])
def test_the_least_weight_of_a_leaf(criterion, kind, layout):
    examples = examples_of(kind, 80, weight=np.random.default_rng(0).exponential(size=80))
    tree, least = (
        grow(CartSettings(criterion, min_weight_fraction_leaf=0.08), Table(examples)),
        0.08 * examples.weight.sum(),
    )
    assert tree.n_leaves > 5
    assert_best_among(tree, examples, criterion, lambda j, x, first, w: min(w[first].sum(), w[~first].sum()) >= least)


def test_the_best_of_the_round_cuts_is_taken(layout):
    examples, multiples = examples_of("squared_error", 60), {0: np.arange(-10, 11) / 2, 3: np.arange(-15, 16) * 3 / 10}
    tree = grow(CartSettings("squared_error"), Table(examples, round_to={0: 0.5, 3: 0.3}))

    def allowed(j, x, first, _):
        known = ~np.isnan(x)
        return j not in multiples or any(((x <= cut) == first)[known].all() for cut in multiples[j])

    assert_best_among(tree, examples, "squared_error", allowed)
    for feature, cuts in multiples.items():
        assert set() < set(tree.threshold[tree.feature == feature]) <= {*cuts, np.inf}


def test_first_splits_are_made_whatever_they_gain(layout):
    examples = examples_of(2)
    settings = CartSettings(first_splits=[(4, None), (4, None), (3, 0.25)], min_impurity_decrease=0.9)
    tree = grow(settings, Table(examples))
    inner = tree.n_children > 0
    assert set(tree.feature[inner]) == {3, 4}
    assert tree.feature[0] == 4
    assert (tree.chosen_by[inner] == FORCED).all()
    assert (tree.threshold[tree.parent[~inner]] == 0.25).all()  # also where the flag could not be split again
    pure = grow(CartSettings(first_splits=[(0, 1.0)]), Table(replace(examples, y=examples.y * 0)))
    assert pure.threshold[0] == 1.0
    assert pure.rows[1] >= np.count_nonzero(examples.X[:, 0] <= 1)


def test_features_are_drawn_evenly_and_alike_on_any_number_of_threads(monkeypatch):
    table = Table(examples_of(2))
    roots = [grow(CartSettings(max_depth=1, max_features=1, seed=seed), table).feature[0] for seed in range(150)]
    assert np.bincount(roots, minlength=5).min() > 15
    monkeypatch.setattr(driver, "SHARED_EFFORT", 50)
    settings = CartSettings(max_features=2, seed=3)
    assert_same_tree(grow(settings, table, 1), grow(settings, table, 3))


def test_a_subtree_starts_from_any_depth_and_features():
    examples = examples_of(2)
    tree = grow(CartSettings(max_depth=5, surrogates=True), Table(examples), depth=2, features=[1, 3])
    assert tree.max_depth == 3
    assert set(tree.splits.feature) == {1, 3}


@pytest.mark.parametrize(
    ("settings", "kind"),
    [*LEARNERS[:-1], (C45Settings(prune=False), 3), (ModelTreeSettings(prune=False), "squared_error")],
)
def test_the_best_candidate_is_the_trees_own_split(settings, kind, layout):
    examples = examples_of(kind, 200, seed=1)
    table, rows = Table(examples), np.arange(200)
    tree = learn_model_tree(examples, settings) if isinstance(settings, ModelTreeSettings) else grow(settings, table)
    found = candidates(settings, table, rows)
    best = max((own for own in found if own.split and not own.objection), key=lambda own: own.score)
    np.testing.assert_equal(best.split[:4], tree.splits.unpack()[0][0][:4])
    assert (best.missing, best.missing_seen) == (tree.missing[0], tree.missing_seen[0])


def sparse_table(n_rows=300):
    random = np.random.default_rng(0)
    X = (random.random((n_rows, 12)) < 0.1) * random.normal(size=(n_rows, 12)).round(1)
    X[:, 3], X[:, 5], X[:, 7] = random.normal(size=n_rows), X[:, 5] != 0, 0
    X[random.random(n_rows) < 0.05, 2] = np.nan
    return X, np.nansum(X, axis=1) + random.normal(size=n_rows) / 2


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (sapwood.CARTClassifier(cv=3), 2),
        (sapwood.CARTClassifier(prune=False, missing="surrogate", round_to={1: 0.5, 3: 0.25}), 4),
        (sapwood.CARTRegressor(prune=False, min_samples_leaf=2), "squared_error"),
        (sapwood.ID3Classifier(), 3),
        (sapwood.C45Classifier(), 2),
        (sapwood.ModelTreeRegressor(), "squared_error"),
    ],
    ids=repr,
)
def test_a_sparse_matrix_gives_its_dense_tables_tree(model, kind, form):
    X, signal = sparse_table()
    y = target(signal, kind)
    expected, answers = model.fit(X, y).tree_, model.predict(X)
    assert_same_tree(model.fit(form(X), y).tree_, expected)
    assert model.tree_.schema.columns == expected.schema.columns
    assert (model.predict(form(X)) == answers).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        *LEARNERS,
        (CartSettings("entropy"), 2),
        (CartSettings("entropy", min_samples_leaf=3), 4),
        (CartSettings("squared_error", min_samples_leaf=2, max_features=5), "squared_error"),
        (CartSettings("absolute_error", max_depth=4), "squared_error"),
        (CartSettings(monotonic=np.arange(12) % 3 - 1), 2),
    ],
)
def test_ruling_columns_out_by_their_runs_changes_nothing(settings, kind, weighted, monkeypatch):
    X, signal = sparse_table()
    weight = np.random.default_rng(0).uniform(0.5, 2, len(X)) if weighted else None
    examples = training_examples(X, target(signal, kind), weight, classify=isinstance(kind, int))
    expected = grow(settings, Table(examples))
    for name, value in {"LEAST_TABLE": 0, "MANY_BUCKETS": 0}.items():
        monkeypatch.setattr(coding, name, value)
    monkeypatch.setattr(driver, "SHARED_EFFORT", 100)
    table = Table(examples)
    assert len(table.columns.by_bucket)
    for threads in (1, 2):
        assert_same_tree(grow(settings, table, threads), expected)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_sparse_rows_leap_to_the_leaves_that_dense_ones_reach(missing):
    random = np.random.default_rng(0)
    X = (random.random((600, 120)) < 0.02) * random.normal(size=(600, 120))
    X[random.random(X.shape) < 0.002] = np.nan
    model = sapwood.CARTRegressor(prune=False, missing=missing).fit(X[:300], np.nansum(X[:300], axis=1))
    assert model.get_depth() > 64
    assert (model.apply(scipy.sparse.csr_array(X)) == model.apply(X)).all()


def test_a_sparse_matrix_is_neither_changed_nor_made_dense():
    rows, width = np.arange(400), 20_000
    X = scipy.sparse.csr_matrix(
        (np.tile([1.0, 2.0, 0.0], 400), (rows.repeat(3) % 4 + 5), np.arange(401) * 3), (400, width)
    )
    before = X.data.copy()
    model = sapwood.CARTClassifier(prune=False).fit(X, rows % 4)
    assert set(model.tree_.threshold[model.tree_.feature >= 0]) == {1.5}  # cells stored twice are added up
    assert model.score(X, rows % 4) == 1
    assert (X.data == before).all()
    with pytest.raises(ValueError, match="sparse X as a dense table"):
        sapwood.C45Classifier().fit(scipy.sparse.csr_matrix((100_000, 100_000)), np.arange(100_000) % 2)
