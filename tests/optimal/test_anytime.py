"""Time limits, threads and interruptions. Time is a counter or processor time here, never the wall's."""

import itertools
import threading
import time
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from sapwood import CARTClassifier, CARTRegressor, OptimalTreeClassifier, OptimalTreeRegressor
from sapwood.learn.optimal import clock, depth_two, search


def noise(n_rows=500, n_columns=10):
    random = np.random.default_rng(0)
    return random.random((n_rows, n_columns)), random.integers(0, 2, n_rows)


def use_watch(monkeypatch, watch):
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=watch))


@pytest.fixture
def ticks(monkeypatch):
    """Each look at the clock takes one second. Compile first, or the pauses would be counted in ticks."""
    for estimator in OptimalTreeClassifier, OptimalTreeRegressor:
        estimator().fit(*noise(40, 2))
    counter = itertools.count()
    use_watch(monkeypatch, lambda: next(counter))
    return counter


def test_a_hopeless_search_comes_back_in_time_and_beats_greedy(monkeypatch):
    X, y = noise()
    greedy = CARTClassifier(max_depth=5, prune=False).fit(X, y)
    OptimalTreeClassifier(prune=False).fit(X[:30], y[:30])
    use_watch(monkeypatch, time.thread_time)
    began = time.thread_time()
    model = OptimalTreeClassifier(5, time_limit=1, prune=False, n_jobs=1).fit(X, y)
    assert 0.9 < time.thread_time() - began < 1.5
    assert not model.is_optimal_
    assert model.score(X, y) > greedy.score(X, y)


@pytest.mark.parametrize(
    ("optimal", "greedy"), [(OptimalTreeClassifier, CARTClassifier), (OptimalTreeRegressor, CARTRegressor)]
)
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 9, "min_samples_leaf": 8}])
def test_more_time_is_never_worse_and_any_is_as_good_as_greedy(optimal, greedy, limits, ticks):
    X, y = noise(200, 4)
    X[::7, 1] = np.nan
    scores = [greedy(max_depth=4, prune=False, **limits).fit(X, y).score(X, y)]
    for seconds in 1, 10, 30, 100, 300, 1000:
        began = next(ticks)
        model = optimal(4, time_limit=seconds, prune=False, n_jobs=1, **limits).fit(X, y)
        assert next(ticks) - began <= seconds + 5
        assert not model.is_optimal_ and model.get_depth() <= 4
        assert model.get_n_leaves() <= limits.get("max_leaf_nodes", 16)
        assert model.tree_.rows.min() >= limits.get("min_samples_leaf", 1)
        scores.append(model.score(X, y))
    assert (np.diff(scores) > -1e-12).all() and scores[-1] > scores[0]


@pytest.mark.parametrize(("seconds", "tested"), [(10, False), (400, True)])
def test_choosing_the_size_shares_the_limit_and_claims_no_proof_if_cut_short(seconds, tested, ticks):
    began = next(ticks)
    model = OptimalTreeClassifier(time_limit=seconds, n_jobs=1).fit(*noise())
    assert next(ticks) - began <= seconds + 5
    assert hasattr(model, "size_table_") == tested and not model.is_optimal_


def test_compiling_does_not_count(monkeypatch):
    use_watch(monkeypatch, time.thread_time)
    began, began_by_clock = time.thread_time(), clock.now()
    assert numba.njit(lambda x: np.sort(x)[0])(np.ones(3)) == 1
    assert clock.now() - began_by_clock < (time.thread_time() - began) / 2


@pytest.mark.parametrize("estimator", [OptimalTreeClassifier, OptimalTreeRegressor])
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_threads_and_row_order_do_not_change_a_proved_tree(estimator, depth, monkeypatch):
    monkeypatch.setattr(search, "SHARED_ENTRIES", 0)
    random = np.random.default_rng(depth)
    X, y = random.integers(0, 4, (60, 4)), random.integers(0, 3, 60)  # many trees tie
    trees = []
    for n_jobs in 1, 2, 5:
        rows = random.permutation(len(y))
        model = estimator(depth, prune=False, time_limit=None, n_jobs=n_jobs).fit(X[rows], y[rows])
        assert model.is_optimal_
        trees.append([model.tree_.feature, model.tree_.threshold])
    np.testing.assert_array_equal(trees[0], trees[1])
    np.testing.assert_array_equal(trees[0], trees[2])


def test_a_deep_tree_without_errors_ends_the_search_alike_on_any_threads():
    X, _ = noise(1000, 5)
    y = X[:, 0] + X[:, 1] / 8 > 0.5
    one, two = (OptimalTreeClassifier(6, prune=False, time_limit=None, n_jobs=n).fit(X, y) for n in (1, 2))
    assert one.is_optimal_ and one.score(X, y) == 1
    np.testing.assert_array_equal(one.tree_.threshold, two.tree_.threshold)


@pytest.mark.parametrize("prune", [False, True])
def test_ctrl_c_stops_every_thread_within_a_few_kernel_calls(prune, monkeypatch):
    """Python raises KeyboardInterrupt in the main thread, when a kernel returns."""
    advance, calls, pressed_at = depth_two._advance, [], []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) > 50 and threading.current_thread() is threading.main_thread():
            pressed_at.append(len(calls))
            raise KeyboardInterrupt
        return advance(*arguments)

    monkeypatch.setattr(depth_two, "_advance", interrupted)
    model = OptimalTreeClassifier(6, time_limit=None, prune=prune, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noise(3000))
    assert len(calls) - pressed_at[0] < 5
    assert not hasattr(model, "tree_")


@pytest.mark.parametrize("min_rows", [1, 60])
def test_samples_of_a_large_table_give_a_head_start_and_change_no_proof(min_rows, monkeypatch):
    X, _ = noise(2000, 4)
    y = (X[:, 2] > 0.5) ^ (X[:, 3] > 0.5) ^ (X[:, 0] > 0.97)
    model = OptimalTreeClassifier(prune=False, min_samples_leaf=min_rows, time_limit=None)
    thresholds = model.fit(X, y).tree_.threshold
    monkeypatch.setattr(search, "FIRST_SAMPLE", 100)
    np.testing.assert_array_equal(model.fit(X, y).tree_.threshold, thresholds)

    def stop(*_):
        raise clock.TimeUp

    monkeypatch.setattr(search._Search, "_improve", stop)
    assert model.fit(X, y).score(X, y) > 0.95 and model.tree_.rows.min() >= min_rows
