"""Larger random tables than the recorded ones, against Weka itself where it is installed."""

import shutil
from pathlib import Path

import pytest

from benchmarks import weka
from sapwood import C45Classifier, ModelTreeRegressor

pytestmark = pytest.mark.skipif(not (shutil.which("java") and Path(weka.JAR).exists()), reason="needs Weka")


@pytest.mark.parametrize(("n_text", "gaps"), [(0, 0.0), (8, 0.1)])
def test_j48_has_as_many_leaves(n_text, gaps):
    X, y = weka.table(5000, 3, n_text, gaps)
    X = X.round(3)  # J48 does not cut between closer values
    assert C45Classifier().fit(X, y).get_n_leaves() == weka.weka("J48", X, y)[1] > 100


def test_m5p_has_as_many_leaves():
    X, y = weka.table(3000, 0, 4, 0.1)
    y = (y * 100).round()  # M5P's running sums are exact only for whole numbers
    assert ModelTreeRegressor().fit(X, y).get_n_leaves() == weka.weka("M5P", X, y)[1] > 10
