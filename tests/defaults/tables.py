"""Tables whose truth is known."""

import numpy as np
import pandas as pd


def normal(random, rows):
    return pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("v")


def noisy(random, rows):
    """No model can be right on more than 75% of these rows."""
    X = normal(random, rows)
    return X, (X.v0 + random.normal(size=rows) > 0) * 1


def coded(random, rows, levels=(3, 3, 4)):
    X = pd.DataFrame({f"c{j}": random.choice(list("pqrst")[:k], rows) for j, k in enumerate(levels)})
    return X, pd.Series(random.random(rows) < 0.25 + 0.3 * (X.c0 == "p") + 0.3 * (X.c1 != "q"))


def counted(X, y):
    table = X.assign(y=y).value_counts().reset_index()
    return table[list(X)], table.y, table["count"]


def rare(random, rows):
    """0.6% of the rows have the event."""
    X = normal(random, rows)
    return X, random.random(rows) < 1 / (1 + np.exp(6.7 - 1.5 * X.v0 - X.v1))


def linear(random, rows):
    X = normal(random, rows)
    return X, 3 * X.v0 + X.v1 + random.normal(size=rows)
