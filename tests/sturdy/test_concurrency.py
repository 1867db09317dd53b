import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV

import sapwood
from sapwood._threads import checkpoint, count_threads, parallel_map, parallel_work
from tests.tables import random_table

X, SIGNAL = random_table(0, 22_000)
MODELS = [
    sapwood.CARTClassifier(cv=2, max_depth=8),
    sapwood.ID3Classifier(max_depth=4),
    sapwood.C45Classifier(max_depth=4),
    sapwood.CHAIDClassifier(),
    sapwood.ModelTreeRegressor(max_depth=3),
    sapwood.OptimalTreeClassifier(max_depth=1, prune=False, time_limit=600),
]


def answers(model):
    return clone(model).fit(X, SIGNAL > 1 if is_classifier(model) else SIGNAL).predict(X)


@pytest.fixture(scope="module")
def expected():
    return [answers(model) for model in MODELS]


def test_many_threads_fit_at_once(expected):
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(answers, MODELS * 3)), expected * 3)


def test_many_threads_share_one_model():
    model = sapwood.CARTRegressor(prune=False).fit(X, SIGNAL)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda start: model.predict(X[start:]), range(16)))
    np.testing.assert_equal(found, [model.predict(X)[start:] for start in range(16)])


def test_joblib_processes(expected):
    np.testing.assert_equal(joblib.Parallel(2)(joblib.delayed(answers)(model) for model in MODELS), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_fitting(expected):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_equal(pool.map_async(answers, MODELS).get(600), expected)


def test_grid_search_workers_take_only_their_share_of_the_cores():
    search = GridSearchCV(MODELS[0], {"max_depth": [1, 2]}, scoring=lambda model, X, y: count_threads(model.n_jobs))
    search.set_params(n_jobs=2, cv=2, refit=False).fit(X[:100], SIGNAL[:100] > 1)
    assert search.best_score_ == max(joblib.cpu_count() // 2, 1)


def test_nested_calls_use_no_more_threads_than_cores():
    inner = parallel_map(lambda _: parallel_map(lambda _: threading.get_ident(), range(50), 9), range(50), 9)
    assert len({thread for threads in inner for thread in threads}) <= max(joblib.cpu_count(), 2)


def test_a_failure_stops_the_other_tasks():
    def task(item):
        if item == 1:
            raise KeyError("first")
        for _ in range(6000):
            checkpoint()
            time.sleep(0.01)
        finished.append(item)
        return []

    finished = []
    with pytest.raises(KeyError, match="first"):
        parallel_work(task, [1, 0, 0, 0], lambda item: item, 2)
    assert not finished


ENDLESS = """
import numpy as np, sapwood, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
X, y = np.arange(200_000.0).repeat(10).reshape(-1, 10), np.arange(200_000) % 2  # a tree 200,000 deep
sapwood.CARTClassifier().fit(X[:20_000], y[:20_000] > 1)
sapwood.CARTClassifier().fit(X[:200], y[:200])
print("fitting", flush=True)
sapwood.CARTClassifier().fit(X, y)
"""


def test_ctrl_c_ends_a_fit_that_would_take_hours():
    process = subprocess.Popen(
        [sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        assert process.stdout.readline() == "fitting\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    finally:
        process.kill()
