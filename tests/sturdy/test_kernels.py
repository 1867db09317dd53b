"""Compiling and caching."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sapwood._jit import kernel
from sapwood.learn.logarithm import log2

FIT = "import sapwood; print(sapwood.CARTClassifier().fit([[1], [2]], [3, 4]).predict([[2]])[0])"
MIDPOINT = "from sapwood.learn.thresholds import midpoint; print(midpoint(1.0, 2.0))"


def start(code, cache, **options):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache), "SAPWOOD_COMPILE": "always"}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    return subprocess.Popen([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, text=True, **options)


def test_two_cold_processes_share_one_cache_and_a_third_compiles_nothing(tmp_path):
    cold = [start(FIT, tmp_path), start(FIT, tmp_path)]
    assert [process.communicate()[0] for process in cold] == ["4\n", "4\n"]
    watched = f"from numba.core import event\nwith event.install_recorder('numba:compile') as seen:\n {FIT}\n"
    assert start(watched + "print(len(seen.buffer))", tmp_path).communicate()[0] == "4\n0\n"


def test_it_runs_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert start(MIDPOINT, tmp_path / "file" / "cache").communicate()[0] == "1.5\n"


def test_a_change_to_a_callee_in_another_file_is_noticed(tmp_path):
    header = "from sapwood._jit import kernel\n"
    (tmp_path / "outer.py").write_text(header + "from inner import g\n@kernel\ndef f(): return g()")
    for value in (1, 2):
        (tmp_path / "inner.py").write_text(header + f"@kernel\ndef g(): return {value}")
        assert start("from outer import f; print(f())", tmp_path, cwd=tmp_path).communicate()[0] == f"{value}\n"


def test_only_a_terminal_is_told_about_compiling(tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    start(MIDPOINT, tmp_path / "one", stderr=terminal).communicate()
    os.close(terminal)
    assert b"compiling" in os.read(screen, 1000)
    assert start(MIDPOINT, tmp_path / "two", stderr=subprocess.PIPE).communicate()[1] == ""


def test_numba_is_not_imported_before_it_is_needed(tmp_path):
    code = "import sys, sapwood; sapwood.CARTClassifier(); print('numba' in sys.modules)"
    assert start(code, tmp_path).communicate()[0] == "False\n"


@kernel
def logarithms(x, out):
    for i in range(len(x)):
        out[i] = log2(x[i])


def test_the_logarithm_is_as_exact_as_it_says():
    random = np.random.default_rng(0)
    x = np.concatenate([10 ** random.uniform(-300, 300, 10_000), random.uniform(0.5, 2, 10_000), [1, 2, 1024]])
    logarithms(x, out := np.empty_like(x))
    np.testing.assert_array_max_ulp(out, np.log2(x), 3)
