"""Seeded random tables, and comparing trees."""

import numpy as np
import pandas as pd


def random_table(seed, n_rows=60, gaps=0.15, levels=5):
    """Continuous, tied and text columns, and a signal that depends on them."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": random.normal(size=n_rows),
            "colour": random.choice([f"c{i}" for i in range(levels)], n_rows),
            "tied": random.integers(0, 4, n_rows).astype(float),
            "rounded": random.normal(size=n_rows).round(1),
            "flag": random.choice(["no", "yes"], n_rows),
        }
    )
    signal = X.smooth + X.colour.isin(["c0", "c3"]) + X.tied / 2 + random.normal(size=n_rows)
    return X.mask(random.random(X.shape) < gaps), signal.to_numpy()


def target(signal, kind):
    """`kind` classes, or "squared_error" or "poisson"."""
    if kind == "poisson":
        return np.floor(np.maximum(signal, 0) * 2)
    if kind == "squared_error":
        return signal
    return signal.argsort().argsort() * kind // len(signal)


def assert_same_tree(one, other):
    assert one.n_children.tolist() == other.n_children.tolist()
    assert one.missing.tolist() == other.missing.tolist()
    for mine, theirs in zip(one.splits, other.splits, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    np.testing.assert_allclose(one.value, other.value, atol=1e-9)
