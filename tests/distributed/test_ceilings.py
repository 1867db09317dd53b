"""Exactness rests on this: no part of a bucket scores above the bucket's ceiling."""

from itertools import product

import numpy as np
import pytest

from sapwood._jit import kernel
from sapwood.learn.criteria import CRITERIA, Scoring, purity_of
from sapwood.learn.distributed.ceilings import class_ceiling, number_ceiling


@kernel
def ceiling_of(scoring, left, bucket, squares, total):
    if scoring.n_sums == 1:
        return number_ceiling(scoring, left, bucket, squares, total)
    return class_ceiling(scoring, left, bucket, total)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_against_every_part_of_small_buckets(criterion):
    random, n_sums = np.random.default_rng(0), 4 if criterion in ("gini", "entropy") else 1
    scoring, finite = Scoring(CRITERIA[criterion], n_sums, 1, 0.0), 0
    parts = np.array(list(product([0, 1], repeat=5)))
    for _ in range(200):
        n_left, n_right = random.integers(0, 15, 2)
        weight = random.lognormal(size=n_left + 5 + n_right)
        y = random.lognormal(size=len(weight))
        sums = np.eye(n_sums)[random.integers(0, n_sums, len(weight))] if n_sums > 1 else y[:, None]
        rows = np.column_stack([np.ones(len(weight)), weight, weight[:, None] * sums])
        inside, left, total = slice(n_left, n_left + 5), rows[:n_left].sum(axis=0), rows.sum(axis=0)
        ceiling = ceiling_of(scoring, left, rows[inside].sum(axis=0), (weight * y * y)[inside].sum(), total)
        sides = [side for side in left + parts @ rows[inside] if 0 < side[0] < total[0]]
        assert max(purity_of(scoring, side) + purity_of(scoring, total - side) for side in sides) <= ceiling + 1e-9
        finite += np.isfinite(ceiling)
    assert finite > 100
