"""When kernels are compiled, and that they give the same results when they are not."""

import subprocess

import numpy as np
import pytest

from sapwood._jit import kernel
from sapwood.learn.logarithm import log2
from tests.sturdy.processes import output, start

SMALL_FITS = """
import sys, sapwood
from sklearn.datasets import load_iris
X, y = load_iris(return_X_y=True, as_frame=True)
X["kind"] = list("abc") * 50
for name in "CARTClassifier CARTRegressor ID3Classifier C45Classifier CHAIDClassifier ModelTreeRegressor".split():
    model = getattr(sapwood, name)().fit(X[::3], y[::3])
    model.to_text(), model.predict(X)
print("numba" in sys.modules)
"""

# A kernel that tells how it is run: only Numba widens a byte.
PROBE = """
import numpy as np
from sapwood import _jit

@_jit.kernel
def double(values):
    return values[0] + values[0]

def how(size):
    return "compiled" if double(np.full(size, 200, np.uint8)) == 400 else "plain"
"""

EVERY_LEARNER = """
import hashlib, pathlib, warnings
import numpy as np, pandas as pd, sapwood
from sklearn.base import is_classifier
warnings.simplefilter("error", RuntimeWarning)
models = [
    sapwood.CARTClassifier(cv=3),
    sapwood.CARTClassifier(criterion="entropy", missing="surrogate", prune=False),
    sapwood.CARTRegressor(cv=3),
    sapwood.CARTRegressor(criterion="poisson", max_leaf_nodes=9, prune=False),
    sapwood.ID3Classifier(),
    sapwood.C45Classifier(),
    sapwood.CHAIDClassifier(),
    sapwood.CHAIDRegressor(),
    sapwood.ModelTreeRegressor(),
    sapwood.OptimalTreeClassifier(max_depth=2, prune=False, time_limit=600),
    sapwood.OptimalTreeRegressor(max_depth=2, prune=False, time_limit=600),
]
for seed, (n, n_levels) in enumerate([(40, 3), (90, 14), (700, 300)]):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.lognormal(0, 3, n), "tied": random.integers(0, 4, n), "flag": random.random(n) < 0.2})
    X["code"] = random.integers(0, n_levels, n).astype(str)
    y = X.tied + 2 * X.flag + (X.x > 1) + (X.code < "2") + random.random(n)
    X = X.mask((random.random(X.shape) < 0.1 * seed) & (X.columns != "flag"))
    weight = random.lognormal(0, 2, n) if seed % 2 else None
    for model in models[: 9 if n > 100 else None]:
        model.fit(X, pd.qcut(y, 2 + seed, labels=False) if is_classifier(model) else y, weight).save("m.json", True)
        answers = getattr(model, "predict_proba", model.predict)(X[::-1])
        print(seed, model, hashlib.sha256(pathlib.Path("m.json").read_bytes() + answers.tobytes()).hexdigest())
"""


@pytest.fixture
def probe(tmp_path):
    """Runs some code that can ask how a kernel is run, always with the same cache."""
    (tmp_path / "probe.py").write_text(PROBE)
    return lambda code, mode="auto", **env: output(
        f"from probe import *\n{code}", tmp_path, mode, cwd=tmp_path, env=env
    )


def test_small_jobs_do_not_import_numba(tmp_path):
    assert output(SMALL_FITS, tmp_path, "auto") == "False"


def test_a_large_job_is_compiled_from_its_start_and_so_is_all_that_follows(probe):
    assert probe("print(how(10), how(100_000), how(10))") == "plain compiled compiled"


def test_many_small_jobs_end_up_compiled_and_sooner_if_the_cache_has_them(tmp_path):
    until_compiled = """
from sapwood import _jit
from sapwood.learn.thresholds import midpoint
_jit.SECONDS_TO_LOAD, _jit.SECONDS_TO_COMPILE = 0.001, 0.2
print(next(call for call in range(10**7) if midpoint(1.0, 2.0) and midpoint.has_run))
"""
    cold, warm = (int(output(until_compiled, tmp_path, "auto")) for _ in range(2))
    assert 0 < warm < cold / 10


def test_the_compiler_can_be_forced_on_and_off(probe):
    assert probe("print(how(10))", "always") == "compiled"
    assert probe("print(how(100_000))", "never") == "plain"
    assert probe("print(how(100_000))", "always", NUMBA_DISABLE_JIT="1") == "plain"


def test_a_misspelt_mode_is_refused():
    assert "auto, always or never, not 'off'" in start(SMALL_FITS, mode="off", stderr=subprocess.PIPE).communicate()[1]


def test_every_learner_gives_the_same_model_and_answers_uncompiled(tmp_path):
    plain, compiled = (output(EVERY_LEARNER, mode=mode, cwd=tmp_path).splitlines() for mode in ("never", "always"))
    assert len(plain) >= 25
    assert plain == compiled


@kernel
def grow(records, one):
    records[0].size += one.size
    records[0].mean = one.mean / records[1].mean
    return records[0].size


def test_a_field_may_have_the_name_of_one_of_numpy_s_attributes():
    records = np.array([(5, 1.0), (7, 0.0)], [("size", np.int64), ("mean", np.float64)])
    result = grow(records, records[0])
    assert (result, type(result)) == (10, int)
    assert records.tolist() == [(10, np.inf), (7, 0.0)]


@kernel
def logarithms(x, out):
    for i in range(len(x)):
        out[i] = log2(x[i])


def test_the_logarithm_is_as_exact_as_it_says():
    random = np.random.default_rng(0)
    x = np.concatenate([10 ** random.uniform(-300, 300, 10_000), random.uniform(0.5, 2, 10_000), [1, 2, 1024]])
    logarithms(x, out := np.empty_like(x))
    np.testing.assert_array_max_ulp(out, np.log2(x), 3)
