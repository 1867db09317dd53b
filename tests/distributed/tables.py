"""Tables to fit twice, and the comparison of the two trees."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone


def mixed_table(n_rows, seed=0):
    """Every kind of column, with missing values and ties, and a target of each kind."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "smooth": random.normal(size=n_rows),
            "gappy": np.where(random.random(n_rows) < 0.2, np.nan, random.lognormal(size=n_rows)),
            "mostly_zero": np.where(random.random(n_rows) < 0.6, 0, random.exponential(size=n_rows)),
            "count": random.integers(0, 7, n_rows),
            "colour": random.choice(np.array(["red", "green", "blue", "grey", None]), n_rows),
            "town": random.choice([f"town {k}" for k in range(20)], n_rows),
            "flag": random.random(n_rows) < 0.3,
            "size": pd.Categorical.from_codes(random.integers(0, 3, n_rows), ["S", "M", "L"], ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n_rows), "D"),
            "noise": random.random(n_rows),
        }
    )
    signal = (
        frame["smooth"]
        + (frame["gappy"].isna() | (frame["gappy"] < 0.5))
        + frame["mostly_zero"]
        + (frame["colour"] == "red")
        + frame["town"].str.endswith(("1", "7"))
        + frame["count"] * frame["flag"] / 3
        + (frame["day"] > "2021-06-01")
        + random.normal(size=n_rows)
    )
    targets = {
        "two": np.where(signal > 2, "yes", "no"),
        "five": pd.qcut(signal, 5, labels=False),
        "number": signal,
        "events": random.poisson(np.exp(signal / 3 - 1)),
        "weight": random.uniform(0.5, 2, n_rows) * (random.random(n_rows) > 0.05),
    }
    return frame, pd.DataFrame(targets)


def cut_up(table, cuts):
    """A Dask frame or Series with these partitions: their number, or the rows at which they part."""
    if isinstance(cuts, int):
        cuts = np.linspace(0, len(table), cuts + 1)[1:-1].astype(int)
    pieces = [dask.delayed(table.iloc[start:stop]) for start, stop in pairwise([0, *cuts, len(table)])]
    return dd.from_delayed(pieces, table.iloc[:0])


def assert_same_tree(ours, local):
    assert ours.schema.columns == local.schema.columns
    assert (ours.schema.named, ours.schema.target.name) == (local.schema.named, local.schema.target.name)
    np.testing.assert_array_equal(ours.schema.classes, local.schema.classes)
    for name in ("n_children", "feature", "threshold", "missing", "missing_seen", "rows"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(local, name), name)
    for mine, theirs in zip(ours.splits, local.splits, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    for name in ("weight", "value", "impurity"):
        expected = getattr(local, name)
        np.testing.assert_allclose(getattr(ours, name), expected, 1e-9, 1e-12 * abs(expected).max(), err_msg=name)


def assert_fits_alike(model, X, y, weight=None, cuts=4):
    """Fit in memory and on the cluster. Returns the latter."""
    local = clone(model).fit(X, y, weight)
    ours = clone(model).fit(cut_up(X, cuts), cut_up(y, cuts), None if weight is None else cut_up(weight, cuts))
    assert_same_tree(ours.tree_, local.tree_)
    return ours
