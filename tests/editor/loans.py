"""A seeded table with every kind of column, and a few edits that suit any learner."""

import numpy as np
import pandas as pd

GRADES = ["low", "fair", "good", "top"]
HOMES = ["family", "other", "own", "rent"]
FIRST_DAY = pd.Timestamp("2020-01-01")


def loans(seed=0, n_rows=300, missing=0.1):
    """The features, and a loss that depends on them."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "term": random.choice([36.0, 60.0], n_rows),
            "rate": random.uniform(5, 25, n_rows).round(2),
            "debt": random.uniform(0, 50, n_rows).round(),
            "home": random.choice(HOMES, n_rows, p=[0.2, 0.05, 0.35, 0.4]),
            "grade": pd.Categorical(random.choice(GRADES, n_rows), GRADES, ordered=True),
            "opened": FIRST_DAY + pd.to_timedelta(random.integers(0, 400, n_rows), "D"),
        }
    )
    loss = X.rate / 5 + X.debt / 25 + (X.home == "rent") + X.term / 30 - X.grade.cat.codes / 3
    for name in ("debt", "home", "grade", "opened"):
        X[name] = X[name].mask(random.random(n_rows) < missing)
    return X, (loss + random.normal(size=n_rows)).rename("loss")


def status(loss):
    return pd.Series(np.where(loss > loss.quantile(0.7), "bad", "good"), name="status")


def target_for(estimator, loss):
    if type(estimator).__name__.endswith("Classifier"):
        return status(loss)
    return loss.clip(lower=0).round() if getattr(estimator, "criterion", "") == "poisson" else loss


def make_edits(editor):
    """Bands, groups, an ordered column, dates, each way for missing values, a learned split and a grown subtree."""
    editor.split(0, "debt", at=[20, 35], missing="own")
    editor.split((0,), "home", branches=[["rent"], ["own", "family"], [...]])
    editor.split((1,), "opened", at="2020-07-01", missing=1)
    editor.split((1, 0), "grade", at=["low", "good"])
    editor.split((0, 0), "rate")
    editor.grow((2,), max_depth=2)
    editor.split((3,), "term")
    editor.collapse((3,))
    return editor
