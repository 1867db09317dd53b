"""Pictures, rules and explanations beside dtreeviz and scikit-learn: ``python -m benchmarks.pictures``.

Every library draws the same tree: scikit-learn grows it, and sapwood imports it.
"""

import logging
import tempfile
import warnings
from pathlib import Path

import dtreeviz
import matplotlib as mpl
import matplotlib.pyplot as plt
from sklearn.tree import DecisionTreeClassifier, plot_tree

import sapwood
from benchmarks.tables import continuous
from benchmarks.timing import best_time, header, race, row, seconds


def beside_peers(folder, n_leaves, every_kind):
    X, y = continuous(5_000, n_classes=3)
    theirs = DecisionTreeClassifier(max_leaf_nodes=n_leaves, random_state=0).fit(X, y)
    ours = sapwood.from_sklearn(theirs)
    names = {"feature_names": [f"x{j}" for j in range(X.shape[1])], "class_names": ["0", "1", "2"]}

    def by_dtreeviz(charts):
        dtreeviz.model(theirs, X, y, target_name="y", **names).view(fancy=charts).save(str(folder / "their.svg"))

    def by_scikit_learn():
        plot_tree(theirs, filled=True, ax=plt.figure(figsize=(24, 12)).add_subplot())
        plt.savefig(folder / "their.png", dpi=192)
        plt.close()

    svg, png = folder / "our.svg", folder / "our.png"
    race(f"SVG, {n_leaves} leaves, dtreeviz", lambda: ours.draw(svg), lambda: by_dtreeviz(False), 10)
    if not every_kind:  # the peers take too long over the rest
        return
    race("the same with a chart in each node", lambda: ours.draw(svg, X, y), lambda: by_dtreeviz(True), 10)
    race(f"PNG, {n_leaves} leaves, plot_tree", lambda: ours.draw(png, max_leaves=n_leaves), by_scikit_learn)


def alone(folder):
    X, y = continuous(20_000, n_classes=3)
    medium = sapwood.CARTClassifier(max_leaf_nodes=500, prune=False).fit(X, y)
    small = medium.pruned(12)
    huge = sapwood.CARTRegressor(prune=False).fit(*continuous(100_000, n_classes=0))
    size = f"{huge.get_n_leaves():,} leaves"
    calls = {
        "SVG, 500 leaves (at most 0.5 s)": lambda: medium.draw(folder / "our.svg"),
        f"rules, {size} (a few seconds)": huge.rules,
        f"text, {size}": huge.to_text,
        f"SVG folded to 500 of {size}": lambda: huge.draw(folder / "our.svg"),
        f"explain one row, {size}": lambda: huge.explain(X[0]),
        "worksheet, 20,000 x 20": lambda: small.worksheet(X, y),
        f"report, {small.get_n_leaves()} leaves, 20,000 x 20": lambda: small.report(folder / "our.html", X, y),
    }
    small.worksheet(X, y), small.explain(X[0])  # compile
    header("call", "time")
    for name, call in calls.items():
        row(name, seconds(best_time(call)))


if __name__ == "__main__":
    mpl.use("agg")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # dtreeviz asks for a font that may be absent
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        alone(Path(name))
        header("picture", "sapwood", "peer", "ratio", "target")
        beside_peers(Path(name), 500, every_kind=False)
        beside_peers(Path(name), 50, every_kind=True)
