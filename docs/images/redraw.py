"""Redraw the pictures of the docs: ``python docs/images/redraw.py``."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

import sapwood

HERE = Path(__file__).parent
DATA = HERE.parents[1] / "tests" / "data"


def table(name, target=None):
    frame = pd.read_csv(DATA / name)
    return frame.iloc[:, :-1], frame.iloc[:, -1].rename(target or frame.columns[-1])


def draw_trees():
    iris = load_iris(as_frame=True)
    X, y = iris.data, pd.Series(iris.target_names[iris.target], name="species")
    model = sapwood.CARTClassifier().fit(X, y)
    model.draw(HERE / "iris.svg", X, y, direction="right")
    model.draw(HERE / "iris-path.svg", row=X.iloc[70], direction="right")

    X, y = table("watermelon.csv")
    sapwood.ID3Classifier().fit(X.drop(columns="编号"), y).draw(HERE / "watermelon.svg", impurity=True, lang="zh")

    X, y = table("reference/penguins-mass.train.csv")
    sapwood.CARTRegressor().fit(X, y).draw(HERE / "penguins.svg", X, y)
    X, y = table("reference/cpu.train.csv", "performance")
    sapwood.ModelTreeRegressor().fit(X, y).draw(HERE / "model-tree.svg")


def draw_credit():
    """A made-up table with about 5% bad loans."""
    rng, n_rows = np.random.default_rng(0), 20_000
    loans = pd.DataFrame(
        {
            "debt ratio": rng.gamma(4, 6, n_rows).round(),
            "age": rng.integers(18, 80, n_rows),
            "owns home": rng.random(n_rows) < 0.5,
            "term": rng.choice(["6 months", "12 months", "36 months", "60 months"], n_rows),
        }
    )
    log_odds = -3.85 + 1.2 * (loans["debt ratio"] > 35) + 0.9 * (loans["age"] < 28) - 0.8 * loans["owns home"]
    log_odds += 1.1 * loans["term"].isin(["36 months", "60 months"])
    status = pd.Series(np.where(rng.logistic(size=n_rows) < log_odds, "bad", "good"), name="loan")
    model = sapwood.CARTClassifier(max_leaf_nodes=7, min_samples_leaf=200).fit(loans, status)
    model.draw(HERE / "credit.svg", shape="slide", title="Who defaults?")


def draw_pruning():
    model = sapwood.CARTClassifier(min_samples_leaf=10).fit(*table("reference/credit-g.train.csv"))
    model.plot_pruning().figure.savefig(HERE / "pruning.png", dpi=110)


if __name__ == "__main__":
    draw_trees()
    draw_credit()
    draw_pruning()
